"""Ways to give each id a 32-bit code as it streams past. The one for text is in `text_numbering`.

Only the codes are kept for each edge, so long ids cost memory by the vertex, not by the edge.
"""

from __future__ import annotations

import functools
import operator
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import fetch_ahead, prefetch
from vertexflow.ids import Ids
from vertexflow.system.threads import in_threads, spans

if TYPE_CHECKING:
    from vertexflow.edges.packed import Packed

Codes: TypeAlias = NDArray[np.uint32]

_STEP = 1 << 16  # ids hashed between checks that the table has room


class Numbering(Protocol):
    @property
    def count(self) -> int:
        """The distinct ids so far."""

    def by_code(self) -> Ids:
        """The ids in the order of their codes. This ends the numbering."""

    def encode(self, ids: Ids | Packed, codes: Codes) -> bool:
        """Write the code of each id, or return False if these ids need a more general numbering."""

    def finish(self, columns: Iterable[Codes]) -> tuple[Ids, Codes]:
        """Given every code in use: the ids in id order, and the index that each code stands for."""


class OwnNumbering:
    """Integers from 0 to 2**32 - 1 are their own codes."""

    def __init__(self) -> None:
        self.highest = -1

    def encode(self, ids: Ids | Packed, codes: Codes) -> bool:
        """With no room for codes, this only checks the ids."""
        if not isinstance(ids, np.ndarray):
            return False
        highest = in_threads(lambda span: _narrow(ids[span], codes[span]), spans(len(ids), 2_000_000))
        if not all(0 <= some < 2**32 for some in highest):
            return False
        self.highest = max(self.highest, *highest) if len(ids) else self.highest
        return True

    def finish(self, columns: Iterable[Codes]) -> tuple[Ids | range, Codes | None]:
        """Ids without gaps come as a range, and codes that are already indices need no table."""
        used = self._used(columns)
        first, count = int(used.argmax()) if len(used) else 0, int(np.count_nonzero(used))
        ids = range(first, len(used)) if first + count == len(used) else np.flatnonzero(used)
        if count == len(used):
            return ids, None
        indices = np.cumsum(used, dtype=np.uint32)
        indices -= 1
        return ids, indices

    def _used(self, columns: Iterable[Codes]) -> NDArray[np.bool_]:
        tables: list[NDArray[np.bool_]] = []  # one for each thread, to avoid false sharing
        for codes in columns:
            parts = [codes[span] for span in spans(len(codes), least=self.highest // 2)]
            tables += [np.zeros(self.highest + 1, np.bool_) for _ in parts[len(tables) :]]
            in_threads(lambda pair: mark(*pair), list(zip(parts, tables, strict=False)))
        return functools.reduce(operator.ior, tables)


class HashNumbering:
    """Any 64-bit integers, coded in order of appearance through an open-addressing table."""

    def __init__(self) -> None:
        self.count = 0
        self._slots = np.zeros((0, 2), np.int64)  # an id and its code + 1, or zeros

    def encode(self, ids: Ids | Packed, codes: Codes) -> bool:
        if not isinstance(ids, np.ndarray):
            return False
        for start in range(0, len(ids), _STEP):
            some = ids[start : start + _STEP]
            self._make_room(self.count + len(some))
            self.count = _look_up(some, codes[start:], self._slots, self.count)
        return True

    def finish(self, columns: Iterable[Codes]) -> tuple[Ids, Codes]:
        ids = self.by_code()
        order = np.argsort(ids)
        return ids[order], inverse(order)

    def _make_room(self, count: int) -> None:
        needed = count * 3 // 2 + 1
        if needed > len(self._slots):
            ids = self.by_code()
            self._slots = np.zeros((1 << needed.bit_length(), 2), np.int64)
            _look_up(ids, np.empty(len(ids), np.uint32), self._slots, 0)

    def by_code(self) -> NDArray[np.int64]:
        """Empty the table into an array of ids by code."""
        ids = np.empty(self.count + 1, np.int64)
        ids[self._slots[:, 1]] = self._slots[:, 0]
        self._slots = np.zeros((0, 2), np.int64)
        return ids[1:]


def recode(codes: Codes, new_codes: Codes) -> None:
    """Replace each code by `new_codes[code]`, in place."""
    in_threads(lambda span: _recode(codes[span], new_codes), spans(len(codes)))


def inverse(order: NDArray[np.integer]) -> Codes:
    inverse = np.empty(len(order), np.uint32)
    inverse[order] = np.arange(len(order), dtype=np.uint32)
    return inverse


def mixed(bits: np.uint64) -> np.uint64:
    """One round of a multiplicative hash."""
    bits = bits * np.uint64(0x9E3779B97F4A7C15)
    return bits ^ (bits >> np.uint64(29))


@kernel
def _narrow(ids: NDArray[np.integer], codes: Codes) -> int:
    """Returns the highest id. Negative ones count as higher still."""
    highest = np.uint64(0)
    for i in range(len(ids)):
        highest = max(highest, np.uint64(np.int64(ids[i])))
        if len(codes):
            codes[i] = ids[i]
    return int(np.int64(highest))


@kernel
def mark(codes: Codes, used: NDArray[np.bool_]) -> None:
    for i in range(len(codes)):
        prefetch(codes, i + 1024)
        used[codes[i]] = True


@kernel
def _recode(codes: Codes, new_codes: Codes) -> None:
    for i in range(len(codes)):
        codes[i] = new_codes[fetch_ahead(new_codes, codes, i)]


def _home(one: int, mask: np.uint64) -> Any:
    return (mixed(mixed(np.uint64(one))) >> np.uint64(32)) & mask


@kernel
def _look_up(ids: NDArray[np.integer], codes: Codes, slots: NDArray[np.int64], count: int) -> int:
    mask = np.uint64(len(slots) - 1)
    for i in range(len(ids)):
        prefetch(slots, _home(ids[np.uint64(min(i + 32, len(ids) - 1))], mask) * np.uint64(2))
        slot = _home(ids[i], mask)
        while slots[slot, 0] != ids[i] and slots[slot, 1]:
            slot = (slot + np.uint64(1)) & mask
        if not slots[slot, 1]:
            count += 1
            slots[slot, 0] = ids[i]
            slots[slot, 1] = count
        codes[i] = slots[slot, 1] - 1
    return count
