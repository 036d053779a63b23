"""Processes that do one job together, each on its own part of the data: MPI ranks, or one process alone.

Every method is collective: all peers call it, in the same order. A process alone pays nothing for it.
"""

from __future__ import annotations

import contextlib
import pickle
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.system.shared_file import Array

Value = TypeVar("Value")


class Peers:
    """This process's `rank` among `count` peers, and its ways to talk to them. `Peers()` is alone.

    >>> peers = Peers()
    >>> peers.gather("mine"), peers.total(5), peers.before(5)
    (['mine'], 5, 0)
    """

    def __init__(self, transport: Any = None) -> None:
        self._transport = transport
        self.rank: int = transport.worker if transport else 0
        self.count: int = transport.workers if transport else 1
        self.count_here: int = transport.workers_here if transport else 1  # on this machine

    def exchange(self, values: Sequence[Value]) -> list[Value]:
        """Give `values[p]` to each peer p, and return what each gave us."""
        if self.count == 1:
            return list(values)
        batches = [b"" if to == self.rank else pickle.dumps(value, 5) for to, value in enumerate(values)]
        return [pickle.loads(batch) if len(batch) else values[self.rank] for batch in self._swap(batches)]

    def gather(self, value: Value) -> list[Value]:
        """Every peer's value, in order of rank."""
        if self.count == 1:
            return [value]
        return [pickle.loads(batch) for batch in self._swap([pickle.dumps(value, 5)] * self.count)]

    def total(self, value: Any) -> Any:
        """The sum of every peer's number or array."""
        return sum(self.gather(value))

    def before(self, value: int) -> int:
        """The sum of the earlier peers' numbers."""
        return sum(self.gather(value)[: self.rank])

    def in_turn(self, work: Callable[[Any], Any], value: Any = None) -> Any:
        """Call `work` on one peer after another, with what the last returned."""
        for rank in range(self.count):
            value = self.gather(work(value) if rank == self.rank else None)[rank]
        return value

    def in_step(self, pieces: Iterable[Value], empty: Value) -> Iterator[Value]:
        """The pieces, and then `empty` until every peer has run out, so that a loop over them may talk."""
        pieces = iter(pieces)
        while any(self.gather((piece := next(pieces, empty)) is not empty)):
            yield piece

    def deal(self, ranks: Array) -> Deal:
        """A way to send each of some items to its peer in `ranks`, and to get an answer for it."""
        return Deal(self, ranks)

    def together(self) -> contextlib.AbstractContextManager[None]:
        """A block that ends alike on every peer: if one raises, all do."""
        return self._transport.together() if self._transport else contextlib.nullcontext()

    def _swap(self, batches: Sequence[Any]) -> Sequence[Any]:
        return self._transport.exchange(batches)  # type: ignore[no-any-return]


ALONE = Peers()


class Deal:
    """Items arrive in the order of their senders, and each sender's in the order in which it holds them."""

    def __init__(self, peers: Peers, ranks: Array) -> None:
        self._peers = peers
        if peers.count > 1:
            self._ranks, self._starts = (
                ranks.astype(np.uint8, copy=False),
                np.zeros(peers.count + 1, np.int64),
            )
            self._is_sorted = _count(self._ranks, self._starts)
            self._arriving = [0] * peers.count

    def send(self, values: Any) -> Any:
        """The values of the items that come to this peer. They are a flat array, or a polars column."""
        parts = self.send_parts(values)
        if len(parts) == 1:
            return parts[0]
        if isinstance(values, np.ndarray):
            return np.concatenate(parts)
        import polars as pl

        return pl.concat(parts, rechunk=True)

    def send_parts(self, values: Any) -> list[Any]:
        """The same, with each sender's apart."""
        if self._peers.count == 1:
            return [values]
        if isinstance(values, np.ndarray):
            parts = self._swap(self._sorted(values), self._starts)
            if not self._is_sorted:  # our own part must not keep the whole sorted copy
                parts[self._peers.rank] = parts[self._peers.rank].copy()
        else:
            order = self._sorted(np.arange(len(values), dtype=np.uint32))
            parts = self._peers.exchange([values[order[first:end]] for first, end in pairwise(self._starts)])
        self._arriving = list(map(len, parts))
        return parts

    def reply(self, answers: Array) -> Array:
        """Given an answer for each item that came, the answer to each item that was sent."""
        if self._peers.count == 1:
            return answers
        returned = np.concatenate(self._swap(answers, np.cumsum([0, *self._arriving])))
        return self._sorted(returned, back=True)

    def _swap(self, values: Array, starts: Array) -> list[Array]:
        values = np.ascontiguousarray(values)
        batches = [values[first:end].view(np.uint8).data for first, end in pairwise(starts)]
        return [np.frombuffer(batch, values.dtype) for batch in self._peers._swap(batches)]

    def _sorted(self, values: Array, back: bool = False) -> Array:
        """The values in order of their ranks, or with `back`, from that order."""
        if self._is_sorted:
            return values
        bits = np.ascontiguousarray(values).view(f"u{values.itemsize}")
        moved = np.empty_like(bits)
        _move(self._ranks, self._starts.copy(), bits, moved, back)
        return moved.view(values.dtype)


@kernel
def _count(ranks: Array, starts: Array) -> int:
    """Find where each rank's items begin once they are sorted. Returns whether they already are."""
    last, is_sorted = 0, True
    for rank in ranks:
        starts[rank + 1] += 1
        last, is_sorted = rank, is_sorted & (rank >= last)
    for rank in range(len(starts) - 1):
        starts[rank + 1] += starts[rank]
    return is_sorted


@kernel
def _move(ranks: Array, cursors: Array, values: Array, moved: Array, back: bool) -> None:
    for at in range(len(ranks)):
        place = np.uint64(cursors[ranks[at]])
        cursors[ranks[at]] += 1
        if back:
            moved[at] = values[place]
        else:
            moved[place] = values[at]
