"""The partition map: where every vertex lives.

A vertex has three numbers:

    index      its global id: its place in id order, which is what programs and users see
    local id   its place in its owner's arrays. The code calls one `local`
    packed id  its local id plus its owner's first packed id, so that one number names both
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.graph import Graph

PAGE_BITS = 8  # each worker's packed ids begin on a page, so a small table maps a packed id to its owner
_WINDOW = 6007  # not a power of two, or the hubs of all windows would compete for the same cache sets
_LONG_ROW = 127
_NAMES_IN_A_FILE = "firsts", "sizes", "positions", "indices"  # the store's format fixes these


@dataclass(frozen=True)
class PartitionMap:
    """All workers map the same one."""

    firsts: Array  # each worker's first packed id, then the end of the last worker's page
    sizes: Array  # each worker's number of vertices
    packed_ids: Array  # by index
    indices: Array  # by packed id

    @classmethod
    def from_arrays(cls, arrays: dict[str, Array]) -> PartitionMap:
        return cls(*(arrays[name] for name in _NAMES_IN_A_FILE))

    def arrays(self) -> dict[str, Array]:
        return dict(zip(_NAMES_IN_A_FILE, vars(self).values(), strict=True))

    @property
    def page_owners(self) -> Array:
        return np.repeat(np.arange(len(self.sizes), dtype=np.uint32), np.diff(self.firsts) >> PAGE_BITS)

    def span(self, worker: int) -> slice:
        """The packed ids of a worker's vertices."""
        first = self.firsts.item(worker)
        return slice(first, first + self.sizes.item(worker))


def build_partition_map(graph: Graph, owners: Array, workers: int) -> PartitionMap:
    """Number each worker's vertices in index order, but by in-degree inside short windows.

    The CPU mispredicts the end of a row's loop unless rows of equal length follow each other. Sorting only
    within short windows keeps the locality of the ids. Vertices without out-edges are grouped too, because
    programs branch on that.
    """
    sizes = np.full(workers, len(owners) if workers == 1 else 0)
    if workers > 1:
        _count_owners(owners, sizes)
    firsts = np.concatenate([[0], np.cumsum(-(-sizes >> PAGE_BITS) << PAGE_BITS)])
    partition_map = PartitionMap(
        firsts, sizes, np.empty(len(owners), np.uint32), np.zeros(firsts[-1], np.int32)
    )
    scratch = np.empty(_WINDOW, np.int32), np.empty(257, np.int64)
    kinds = np.minimum(graph.in_degree, _LONG_ROW).astype(np.uint8) * 2 + (graph.out_degree == 0)
    _number(kinds, owners, firsts, firsts.copy(), partition_map.packed_ids, partition_map.indices, *scratch)
    return partition_map


def in_index_order(vertices: int) -> PartitionMap:
    """The map of a lone worker whose local ids are the indices."""
    indices = np.arange(-(-vertices >> PAGE_BITS) << PAGE_BITS, dtype=np.int32)
    packed_ids = indices[:vertices].view(np.uint32)
    return PartitionMap(np.array([0, len(indices)]), np.array([vertices]), packed_ids, indices)


@kernel
def _count_owners(owners: Array, sizes: Array) -> None:
    last, run = 0, 0  # owners come in runs, and adding to one place again and again is slow
    for owner in owners:
        if owner != last:
            sizes[last] += run
            last, run = owner, 0
        run += 1
    sizes[last] += run


@kernel
def _number(
    kinds: Array,
    owners: Array,
    firsts: Array,
    ends: Array,
    packed_ids: Array,
    indices: Array,
    window: Array,
    places: Array,
) -> None:
    for index in range(len(owners)):
        indices[ends[owners[index]]] = index
        ends[owners[index]] += 1
    for worker in range(len(firsts) - 1):
        for first in range(firsts[worker], ends[worker], _WINDOW):
            count = min(_WINDOW, ends[worker] - first)
            places[:] = 0
            for at in range(count):
                window[at] = indices[first + at]
                places[kinds[window[at]] + 1] += 1
            for kind in range(len(places) - 1):
                places[kind + 1] += places[kind]
            for index in window[:count]:
                packed_ids[index] = first + places[kinds[index]]
                indices[packed_ids[index]] = index
                places[kinds[index]] += 1
