"""Builds a graph's ids and CSR from batches of edges, in one pass over the input.

Each id gets a 32-bit code as it arrives, so an edge waits as 8 bytes, or 16 with a weight. At the end the
codes become indices in id order, and a counting sort groups the edges by target.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from vertexflow.edges.csr import CSR
from vertexflow.edges.data import Column, DataBuilder, EdgeData, as_column
from vertexflow.edges.grouping import Weights, group_with_columns, merge_repeats, sum_repeats
from vertexflow.edges.growing_array import GrowingArray
from vertexflow.edges.numbering import Codes, HashNumbering, Numbering, OwnNumbering, recode
from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids, as_text
from vertexflow.system.machine import available_memory

if TYPE_CHECKING:
    from vertexflow.edges.packed import Packed

MAX_VERTICES = 2**31 - 1

# What becomes of edges that join the same two vertices: all stay, the first stays, or their weights add up.
Repeats = Literal["keep", "merge", "sum"]


class EdgeBatch(NamedTuple):
    """A batch of checked edges, as aligned columns."""

    sources: Ids | Packed
    targets: Ids | Packed
    weights: Weights | None = None
    data: Mapping[str, Column] = MappingProxyType({})

    def reversed(self) -> EdgeBatch:
        return self._replace(sources=self.targets, targets=self.sources)

    def ways_back(self, chosen: NDArray[np.bool_]) -> EdgeBatch:
        """The reverse of each chosen edge that is no self-loop."""
        sources, targets = as_text(self.sources), as_text(self.targets)
        rows = np.flatnonzero(chosen & (sources != targets).to_numpy())
        weights = None if self.weights is None else self.weights[rows]
        data = {name: column[rows] for name, column in self.data.items()}
        return EdgeBatch(self.targets[rows], self.sources[rows], weights, data)


def checked_batch(
    sources: Any, targets: Any, weights: ArrayLike | None, data: Mapping[str, Any] | None = None
) -> EdgeBatch:
    """From aligned lists, arrays or frame columns."""
    edges = EdgeBatch(as_ids(sources, "source"), as_ids(targets, "target"), _checked_weights(weights))
    columns = {name: as_column(values, name) for name, values in (data or {}).items()}
    named = edges._asdict() | {"data": None} | {f"of {name!r}": column for name, column in columns.items()}
    lengths = {name: len(column) for name, column in named.items() if column is not None}
    if len(set(lengths.values())) > 1:
        raise InputError("the lengths differ: " + ", ".join(f"{n:,} {of}" for of, n in lengths.items()))
    return edges._replace(data=columns)


def _checked_weights(given: ArrayLike | None) -> NDArray[np.float64] | None:
    if given is None:
        return None
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"weights must be numbers: {error}") from None
    if weights.ndim != 1:
        raise InputError(f"weights must be one column, not an array of shape {weights.shape}")
    if (at := first_bad_weight(weights)) is not None:
        raise InputError(f"the weight at position {at} is {weights[at]}; it must be finite and not negative")
    return weights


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


def check_vertex_count(count: int) -> None:
    if not 0 < count <= MAX_VERTICES:
        raise InputError(f"a graph needs from 1 to {MAX_VERTICES:,} vertices; this one has {count:,}")


def is_dense(highest: int, ends: int) -> bool:
    """Whether a table with a place for every integer up to the highest id is small beside the edges."""
    return highest <= max(ends, 1 << 20)


class GraphBuilder:
    """Collects edges and vertices, moving to a more general numbering when their ids call for it."""

    def __init__(self) -> None:
        self._numbering: OwnNumbering | Numbering = OwnNumbering()
        self._sources, self._targets, self._vertices = (self._new_column(np.uint32) for _ in range(3))
        self._weights: GrowingArray | None = None
        self._data = DataBuilder(self._new_column)
        self.data = EdgeData({}, {})  # once finished: aligned with the rows
        self.num_edges = 0  # as given
        self.self_loops_dropped = 0

    def add_edges(self, edges: EdgeBatch) -> None:
        self.num_edges += len(edges.sources)
        count = self._sources.length + len(edges.sources)  # of those in memory
        if count >> 24 > self._sources.length >> 24:  # now and then, see that grouping will still fit
            each = 28 + 8 * len(edges.data) if edges.data else 4 if edges.weights is None else 12
            check_memory(count * each, f"there are at least {count:,} edges")
        self._data.add(edges.data)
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

    def finish(self, directed: bool, repeats: Repeats, drop_self_loops: bool) -> tuple[Ids | range, CSR]:
        """The ids in id order, and the edges by target. With edge data, `repeats` must be "keep"."""
        ids = self._codes_to_indices()
        sources, targets = self._sources.take(), self._targets.take()
        weights = self._weights.take() if self._weights else None
        self.self_loops_dropped = int(np.count_nonzero(sources == targets)) if drop_self_loops else 0
        arrays, categories = self._data.finish()
        edges = sources, targets, weights, list(arrays.values())
        rows, columns = group_with_columns(len(ids), *edges, not directed, not drop_self_loops)
        self.data = EdgeData(dict(zip(arrays, columns, strict=True)), categories)
        del sources, targets, edges
        return ids, without_repeats(rows, repeats)

    def _add(self, ids: Ids | Packed, column: GrowingArray) -> None:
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
        """Change to a more general numbering, and give every id so far its code in that one."""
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
        if isinstance(self._numbering, OwnNumbering) and not is_dense(self._numbering.highest, ends):
            self._switch(HashNumbering())
        ids, indices = self._numbering.finish(self._codes())
        check_vertex_count(len(ids))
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

    def _new_column(self, dtype: DTypeLike) -> GrowingArray:
        return GrowingArray(dtype)


def numbered(ids: Ids) -> tuple[Ids, Codes]:
    """The distinct ids in id order, and the index of each given one among them."""
    builder = GraphBuilder()
    builder.add_vertices(ids)
    distinct = builder._codes_to_indices()
    return np.arange(distinct.start, distinct.stop) if isinstance(
        distinct, range
    ) else distinct, builder._vertices.take()


def without_repeats(rows: CSR, repeats: Repeats) -> CSR:
    if repeats == "keep":
        return rows
    return sum_repeats(rows) if len(rows.weights) else merge_repeats(rows)


def _text_numbering() -> Numbering:
    from vertexflow.edges.text_numbering import TextNumbering  # imports polars

    return TextNumbering()
