"""The stretch of one file that an MPI rank reads."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass
class Stretch:
    """A rank also reads the file's *head*, its first block, so that it makes the same guesses as the others.

    The head's rows count only on the rank whose stretch begins with them.
    """

    start: int  # in bytes
    stop: int
    size: int  # of the whole file
    is_misjudged: bool = False  # the rows after this stretch cannot be read rightly without reading it
    tallies: list[tuple[Counter[str], Callable[[Counter[str]], None]]] = field(default_factory=list)

    @property
    def has_head(self) -> bool:
        return self.start == 0 < self.stop

    @property
    def is_whole(self) -> bool:
        return self.start == 0 and self.stop == self.size


def whole_file() -> Stretch:
    return Stretch(0, 1, 1)
