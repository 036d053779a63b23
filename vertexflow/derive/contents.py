"""What a Graph is made of, and the two ways to rearrange it: pick vertices, or give the edges other ends."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import fetch_ahead
from vertexflow.edges.csr import CSR
from vertexflow.edges.data import EdgeData
from vertexflow.edges.grouping import group_with_columns, merge_repeats
from vertexflow.errors import InputError
from vertexflow.ids import Ids
from vertexflow.system.shared_file import Array


class Contents(NamedTuple):
    """The arrays may be shared between graphs, so nothing may change them."""

    ids: Ids
    nodes: Array | None  # another library's objects by index, where those are not their own ids
    rows: CSR
    directed: bool
    weighted: bool
    data: EdgeData

    def targets(self) -> Array:
        return np.repeat(np.arange(len(self.ids), dtype=np.uint32), self.rows.lengths)

    def with_ends(self, sources: Array, targets: Array, both_ways: bool = False) -> Contents:
        """Each edge that is held, with its weight and data, between other vertices."""
        weights, arrays = self.rows.weights if self.weighted else None, self.data.arrays
        rows, columns = group_with_columns(
            len(self.ids), sources, targets, weights, list(arrays.values()), both_ways, True
        )
        return self._replace(
            rows=rows, data=self.data._replace(arrays=dict(zip(arrays, columns, strict=True)))
        )

    def reversed(self) -> Contents:
        return self.with_ends(self.targets(), self.rows.neighbors) if self.directed else self

    def undirected(self) -> Contents:
        if not self.directed:
            return self
        both = self.with_ends(self.rows.neighbors, self.targets(), both_ways=True)._replace(directed=False)
        is_plain = not (self.weighted or self.data.arrays)
        return both._replace(rows=merge_repeats(both.rows)) if is_plain else both

    def induced(self, indices: Array) -> Contents:
        """These distinct vertices, in the order given, and the edges between them."""
        if not len(indices):
            raise InputError("a subgraph needs at least one vertex")
        old, new_index = self.rows, np.full(len(self.ids), -1, np.int32)
        new_index[indices] = np.arange(len(indices))
        most = int((old.offsets[indices + 1] - old.offsets[indices]).sum())
        offsets, sources = np.zeros(len(indices) + 1, np.int64), np.empty(most, np.uint32)
        places = np.empty(most if self.weighted or self.data.arrays else 0, np.int64)
        _keep_edges(old.offsets, old.neighbors, indices, new_index, offsets, sources, places)
        places = places[: offsets[-1]]
        weights = old.weights[places] if self.weighted else old.weights
        return self._replace(
            ids=self.ids[indices],
            nodes=None if self.nodes is None else self.nodes[indices],
            rows=CSR(offsets, sources[: offsets[-1]], weights),
            data=self.data.at(places),
        )


@kernel
def _keep_edges(
    offsets: Array,
    sources: Array,
    indices: Array,
    new_index: Array,
    new_offsets: Array,
    new_sources: Array,
    places: Array,
) -> None:
    """Every edge is written, and then overwritten unless its source is kept, which avoids a branch."""
    end = 0
    for row in range(len(indices)):
        for edge in range(offsets[indices[row]], offsets[indices[row] + 1]):
            source = new_index[fetch_ahead(new_index, sources, edge)]
            new_sources[np.uint64(end)] = source
            if len(places):
                places[np.uint64(end)] = edge
            end += source >= 0
        new_offsets[row + 1] = end
