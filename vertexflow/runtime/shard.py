"""A shard: one worker's vertices and their in-edges, as flat arrays that can be mapped from a file.

A vertex has three numbers. Its *index* is its place in id order, and is what programs see. Its *slot* is
its place in its owner's arrays. Its *position* is its slot plus its owner's first position, so one number
names both the owner and the slot.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vertexflow.errors import InputError
from vertexflow.native.kernel import kernel
from vertexflow.runtime.shared_file import drop_pages

if TYPE_CHECKING:
    from vertexflow.graph import Graph

Array = NDArray[Any]
Allocator = Callable[[dict[str, tuple[Any, int]]], dict[str, Array]]

MAX_EDGES = 2**32 - 1
PAGE_BITS = 8  # each worker's positions begin on a page, so a small table maps a position to its owner
PIECE_EDGES = 2**22
_WINDOW = 6007  # not a power of two, or the hubs of all windows would compete for the same cache sets
_LONG_ROW = 127


def in_memory(arrays: dict[str, tuple[Any, int]]) -> dict[str, Array]:
    """The Allocator for arrays that no other process needs: a dtype and a length for each name."""
    return {name: np.zeros(length, dtype) for name, (dtype, length) in arrays.items()}


@dataclass(frozen=True)
class Directory:
    """Where every vertex lives. All workers map the same one."""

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


@dataclass(frozen=True)
class Shard:
    starts: Array  # by slot: where its in-edges begin
    sources: Array  # by edge: the source's position
    out_degrees: Array  # by slot
    weights: Array | None = None  # by edge
    out_weights: Array | None = None  # by slot


def build_directory(graph: Graph, owners: Array, workers: int, allocate: Allocator = in_memory) -> Directory:
    """Number each worker's vertices in index order, but by in-degree inside short windows.

    The edge loop is bound by mispredicted row lengths. Runs of equal rows cure that, and short windows keep
    the locality of the ids. Dead ends go together too, because programs branch on them.
    """
    sizes = np.zeros(workers, np.int64)
    _count_owners(owners, sizes)
    firsts = np.concatenate([[0], np.cumsum(-(-sizes >> PAGE_BITS) << PAGE_BITS)])
    shapes = {"positions": (np.uint32, len(owners)), "indices": (np.int32, int(firsts[-1]))}
    directory = Directory(
        **allocate({"firsts": (np.int64, workers + 1), "sizes": (np.int64, workers), **shapes})
    )
    directory.firsts[:], directory.sizes[:] = firsts, sizes
    scratch = np.empty(_WINDOW, np.int32), np.empty(257, np.int64)
    kinds = np.minimum(graph.in_degree, _LONG_ROW).astype(np.uint8) * 2 + (graph.out_degree == 0)
    _number(kinds, owners, directory.firsts, firsts, directory.positions, directory.indices, *scratch)
    return directory


def build_shard(graph: Graph, directory: Directory, worker: int, allocate: Allocator = in_memory) -> Shard:
    indices = directory.indices[directory.span(worker)]
    degrees = graph.in_degree.take(indices)
    edges = int(degrees.sum(dtype=np.int64))
    if edges > MAX_EDGES:
        raise InputError(
            f"Worker {worker} would hold {edges:,} edges, past the limit of {MAX_EDGES:,}: use more workers"
        )
    shapes: dict[str, tuple[Any, int]] = {
        "starts": (np.uint32, len(indices) + 1),
        "sources": (np.uint32, edges),
        "out_degrees": (np.uint32, len(indices)),
    }
    if graph.weighted:
        shapes |= {"weights": (float, edges), "out_weights": (float, len(indices))}
    shard = Shard(**allocate(shapes))
    np.cumsum(degrees, out=shard.starts[1:])
    graph.out_degree.take(indices, out=shard.out_degrees, mode="clip")
    if graph.weighted:
        graph.out_weight.take(indices, out=shard.out_weights, mode="clip")
    # With scattered owners, one worker's piece spans that many times more of the graph's edges.
    length, stored = PIECE_EDGES // len(directory.sizes), (graph.in_sources, graph.in_weights, shard.sources)
    for slots, held in pieces(shard.starts, length, *stored):
        weights = or_empty(graph.in_weights), or_empty(shard.weights)[held]
        rows = indices[slots], graph.in_offsets, graph.in_sources
        _copy_rows(*rows, directory.positions, shard.sources[held], *weights)
    return shard


def pieces(starts: Array, edges: int, *stored: Array | None) -> Iterator[tuple[slice, slice]]:
    """Runs of rows, with about this many edges each, and those edges.

    Arrays of `stored` that lie on disk give their memory back between runs, so a pass holds little of them.
    """
    cuts = starts.searchsorted(np.arange(edges, int(starts[-1]), edges, dtype=starts.dtype)).tolist()
    drop_pages(*stored)
    for first, end in pairwise([0, *cuts, len(starts) - 1]):
        yield slice(first, end), slice(starts.item(first), starts.item(end))
        drop_pages(*stored)


def or_empty(weights: Array | None) -> Array:
    """Kernels take an empty array for absent weights, so that one compiled version serves both."""
    return np.empty(0) if weights is None else weights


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


@kernel
def _copy_rows(
    indices: Array,
    offsets: Array,
    sources: Array,
    positions: Array,
    copied: Array,
    weights: Array,
    copied_weights: Array,
) -> None:
    first = 0
    for index in indices:
        row = sources[offsets[index] : offsets[index + 1]]
        for at in range(len(row)):
            copied[np.uint64(first + at)] = positions[row[at]]
        if len(weights):
            for at in range(len(row)):
                copied_weights[first + at] = weights[offsets[index] + at]
        first += len(row)
