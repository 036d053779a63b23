"""An array that grows."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from vertexflow.system.machine import available_memory

_SMALL, _AMPLE = 1 << 18, 1 << 26


class GrowingArray:
    """It grows in large steps, because untouched spare room costs no memory, while each copy does."""

    def __init__(self, dtype: DTypeLike) -> None:
        self.whole = np.empty(0, dtype)  # the values, then spare room
        self.length = 0

    @property
    def values(self) -> NDArray[Any]:
        return self.whole[: self.length]

    def pieces(self) -> Iterator[NDArray[Any]]:
        """All the values, to read or change in place. An array on disk gives them a few at a time."""
        yield self.values

    def room(self, count: int) -> NDArray[Any]:
        """The next `count` places. They become values when the caller raises `length`."""
        needed = self.length + count
        if needed > len(self.whole) or not self.whole.flags.writeable:
            grown = np.empty(max(needed + self.length, self._leap(needed)), self.whole.dtype)
            grown[: self.length] = self.values
            self.whole = grown
        return self.whole[self.length : needed]

    def _leap(self, needed: int) -> int:
        if needed < _SMALL or not self.length:  # one batch may be all
            return 0
        return _AMPLE if needed <= _AMPLE else available_memory() // 2 // self.whole.itemsize

    def extend(self, values: NDArray[Any]) -> None:
        self.room(len(values))[:] = values
        self.length += len(values)

    def borrow(self, values: NDArray[Any]) -> None:
        """Start with someone else's array, which is copied only if this one grows or is changed."""
        self.whole, self.length = values.view(), len(values)
        self.whole.flags.writeable = False

    def own(self) -> None:
        if not self.whole.flags.writeable:
            self.whole = self.whole.copy()

    def take(self) -> NDArray[Any]:
        """The values, which this array then lets go of."""
        values, self.whole, self.length = self.values, np.empty(0, self.whole.dtype), 0
        return values
