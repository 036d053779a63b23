"""Batches of edges in, a Graph's ids and rows out. An edge waits as 8 bytes, or 16 with a weight."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import DTypeLike

from vertexflow.edges.column import Column
from vertexflow.edges.csr import CSR
from vertexflow.edges.grouping import Weights, group_by_target, merge_repeats
from vertexflow.edges.numbering import Codes, HashNumbering, Numbering, OwnNumbering, recode
from vertexflow.errors import InputError
from vertexflow.ids import Ids
from vertexflow.io.summary import LoadFacts
from vertexflow.system.machine import available_memory

if TYPE_CHECKING:
    from vertexflow.edges.packed import Packed

MAX_VERTICES = 2**31 - 1


class Edges(NamedTuple):
    """A batch of checked edges, as aligned columns."""

    sources: Ids | Packed
    targets: Ids | Packed
    weights: Weights | None = None


def first_bad_weight(weights: Weights) -> int | None:
    """The place of the first that is negative, infinite or NaN."""
    if weights.min(initial=0) >= 0 and weights.max(initial=0) < np.inf:
        return None
    return int(np.argmin((weights >= 0) & (weights < np.inf)))


def check_memory(needed: int, cause: str) -> None:
    """Refuse work that needs more bytes than are free. Small needs pass without the cost of asking."""
    if needed > 200e6 and needed > (free := available_memory()):
        raise InputError(
            f"{cause}, which need {needed / 1e9:,.1f} GB of memory; {free / 1e9:,.1f} GB is free"
        )


class GraphBuilder:
    """Collects edges and vertices, moving to a more general numbering when their ids call for it."""

    def __init__(self) -> None:
        self._numbering: OwnNumbering | Numbering = OwnNumbering()
        self._sources, self._targets, self._vertices = (self._new_column(np.uint32) for _ in range(3))
        self._weights: Column | None = None
        self.num_edges = 0  # as given

    def add_edges(self, edges: Edges) -> None:
        self.num_edges += len(edges.sources)
        count = self._sources.length + len(edges.sources)  # of those in memory
        if count >> 24 > self._sources.length >> 24:  # now and then, see that grouping will still fit
            check_memory(count * (4 if edges.weights is None else 12), f"there are at least {count:,} edges")
        self._add(edges.sources, self._sources)
        self._add(edges.targets, self._targets)
        if edges.weights is None:
            return
        if self._weights:
            self._weights.extend(edges.weights)
        else:
            self._weights = self._new_column(np.float64)
            self._weights.borrow(np.ascontiguousarray(edges.weights))

    @property
    def weighted(self) -> bool:
        return self._weights is not None

    def add_vertices(self, ids: Ids) -> None:
        self._add(ids, self._vertices)

    def finish(
        self, directed: bool, keep_duplicates: bool, drop_self_loops: bool, facts: LoadFacts
    ) -> tuple[Ids | range, CSR]:
        """The ids in id order, and the edges by target."""
        ids = self._codes_to_indices()
        sources, targets = self._sources.take(), self._targets.take()
        weights = self._weights.take() if self._weights else None
        facts.edges_given = len(sources)
        facts.self_loops_dropped = int(np.count_nonzero(sources == targets)) if drop_self_loops else 0
        rows = group_by_target(len(ids), sources, targets, weights, not directed, not drop_self_loops)
        del sources, targets
        if weights is None and not keep_duplicates:
            rows = merge_repeats(rows, len(ids))
        return ids, rows

    def _add(self, ids: Ids | Packed, column: Column) -> None:
        ids = np.ascontiguousarray(ids) if isinstance(ids, np.ndarray) else ids
        if isinstance(ids, np.ndarray) and ids.itemsize == 4 and not column.length and self._are_codes(ids):
            return column.borrow(ids.view(np.uint32))
        while not self._numbering.encode(ids, column.room(len(ids))):
            self._switch(HashNumbering() if isinstance(ids, np.ndarray) else _text_numbering())
        column.length += len(ids)

    def _are_codes(self, ids: Ids) -> bool:
        return isinstance(self._numbering, OwnNumbering) and self._numbering.encode(
            ids, np.empty(0, np.uint32)
        )

    def _switch(self, numbering: Numbering) -> None:
        """Code everything so far again."""
        if isinstance(self._numbering, OwnNumbering):
            for codes in self._codes(to_change=True):
                for start in range(0, len(codes), 1 << 20):
                    some = codes[start : start + (1 << 20)]
                    numbering.encode(some.astype(np.int64), some)
        else:
            ids, indices = self._numbering.finish(self._codes())
            new_codes = np.empty(len(ids), np.uint32)
            numbering.encode(ids, new_codes)
            self._recode(new_codes[indices])
        self._numbering = numbering

    def _codes_to_indices(self) -> Ids | range:
        ends = sum(map(len, self._codes()))
        if isinstance(self._numbering, OwnNumbering) and self._numbering.highest > max(ends, 1 << 20):
            self._switch(HashNumbering())  # a table with a place for every possible id would be too large
        ids, indices = self._numbering.finish(self._codes())
        if not 0 < len(ids) <= MAX_VERTICES:
            raise InputError(f"a graph needs from 1 to {MAX_VERTICES:,} vertices; this one has {len(ids):,}")
        if indices is not None:
            self._recode(indices)
        self._numbering = OwnNumbering()
        return ids

    def _recode(self, new_codes: Codes) -> None:
        for codes in self._codes(to_change=True):
            recode(codes, new_codes)

    def _codes(self, to_change: bool = False) -> Iterator[Codes]:
        for column in self._sources, self._targets, self._vertices:
            if to_change:
                column.own()
            yield from column.pieces()

    def _new_column(self, dtype: DTypeLike) -> Column:
        return Column(dtype)


def _text_numbering() -> Numbering:
    from vertexflow.edges.text_numbering import TextNumbering  # imports polars

    return TextNumbering()
