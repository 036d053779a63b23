"""What the readers record for `graph.summary`."""

from __future__ import annotations

from dataclasses import dataclass, field

from vertexflow.io.display import printable


@dataclass
class LoadFacts:
    """What cannot be seen in the finished graph. Readers fill it in as they go."""

    edges_given: int | None = None
    self_loops_dropped: int = 0
    rows_filtered: int = 0
    lines_skipped: int = 0
    weight_column: str | None = None
    unused_column: int | str | None = None
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if (text := printable(text)) not in self.notes:
            self.notes.append(text)


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
