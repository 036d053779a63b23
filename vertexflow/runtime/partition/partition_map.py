"""The directory: where every vertex lives.

A vertex has three numbers. Its *index* is its place in id order, and is what programs see. Its *slot* is
its place in its owner's arrays. Its *position* is its slot plus its owner's first position, so one number
names both the owner and the slot.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.graph import Graph

PAGE_BITS = 8  # each worker's positions begin on a page, so a small table maps a position to its owner
_WINDOW = 6007  # not a power of two, or the hubs of all windows would compete for the same cache sets
_LONG_ROW = 127


@dataclass(frozen=True)
class PartitionMap:
    """All workers map the same one."""

    firsts: Array  # each worker's first position, then the end of the last worker's page
    sizes: Array  # each worker's number of vertices
    positions: Array  # by index
    indices: Array  # by position

    @property
    def page_owners(self) -> Array:
        return np.repeat(np.arange(len(self.sizes), dtype=np.uint32), np.diff(self.firsts) >> PAGE_BITS)

    def span(self, worker: int) -> slice:
        """The positions of a worker's vertices."""
        first = self.firsts.item(worker)
        return slice(first, first + self.sizes.item(worker))


def build_partition_map(graph: Graph, owners: Array, workers: int) -> PartitionMap:
    """Number each worker's vertices in index order, but by in-degree inside short windows.

    The edge loop is bound by mispredicted row lengths. Runs of equal rows cure that, and short windows keep
    the locality of the ids. Dead ends go together too, because programs branch on them.
    """
    sizes = np.zeros(workers, np.int64)
    _count_owners(owners, sizes)
    firsts = np.concatenate([[0], np.cumsum(-(-sizes >> PAGE_BITS) << PAGE_BITS)])
    directory = PartitionMap(firsts, sizes, np.empty(len(owners), np.uint32), np.zeros(firsts[-1], np.int32))
    scratch = np.empty(_WINDOW, np.int32), np.empty(257, np.int64)
    kinds = np.minimum(graph.in_degree, _LONG_ROW).astype(np.uint8) * 2 + (graph.out_degree == 0)
    _number(kinds, owners, firsts, firsts.copy(), directory.positions, directory.indices, *scratch)
    return directory


@kernel
def _count_owners(owners: Array, sizes: Array) -> None:
    for owner in owners:
        sizes[owner] += 1


@kernel
def _number(
    kinds: Array,
    owners: Array,
    firsts: Array,
    ends: Array,
    positions: Array,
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
                positions[index] = first + places[kinds[index]]
                indices[positions[index]] = index
                places[kinds[index]] += 1
