"""Minimise the values sent rather than the edges cut, by partitioning a hypergraph with Mt-KaHyPar.

A cut edge is served by a mirror of its source or by a combiner for its target, and one value serves all the
edges of either. So each vertex has two *nets*: itself with the targets that its mirrors serve, and itself
with the sources that its combiners serve. A net that spans k workers costs k - 1 values, which is the
connectivity that hypergraph partitioners minimise. An edge is work for the end that joins the other's net.

Which net an edge should join depends on the owners, so the two are improved in turn. At first an edge joins
the net of its end with the larger degree. Each later round gives the edges out again and refines the owners.
"""

from __future__ import annotations

import functools
import os
from collections import Counter
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

from .balance import Owners, split_evenly, vertex_loads

LIMIT = 1.10  # on the work imbalance
_SLACK = 0.085  # for the library, whose count of the work differs a little from the engine's
_TIGHTER_SLACKS = 0.05, 0.02  # for last rounds, if no other has kept the limit
_EFFORT = 2_000_000  # edges over all rounds: a smaller graph gets more of them
_FEWEST_ROUNDS, _MOST_ROUNDS = 3, 16
_MOST_WEIGHT = 2**31 - 1


class _Trial(NamedTuple):
    """Owners, and what the engine's routing makes of them."""

    owners: Owners
    mirrors: NDArray[np.intp]  # by vertex
    combiners: NDArray[np.intp]  # by vertex
    work_imbalance: float

    def cost(self) -> tuple[float, int]:
        return max(self.work_imbalance, LIMIT), int(self.mirrors.sum() + self.combiners.sum())


def by_cover(graph: vf.Graph, workers: int) -> Owners:
    """Minimise the values of a superstep in which every vertex broadcasts. Needs the `cover` extra."""
    try:
        import mtkahypar  # noqa: F401
    except ImportError:
        raise vf.NotApplicable("the cover partitioner needs mtkahypar: pip install mtkahypar") from None
    size, edges = graph.num_vertices, int(graph.in_offsets[-1])
    if 2 * size + edges > _MOST_WEIGHT:
        raise vf.NotApplicable("the cover partitioner takes about 2 billion edges at most: try range")
    if workers == 1 or size < 2 * workers or edges == graph.num_self_loops:
        return split_evenly(vertex_loads(graph), workers)

    search = _Search(graph, workers)
    best = last = search.refine(None, search.by_degree(1, 1), _SLACK)
    rounds, random = min(max(_EFFORT // edges, _FEWEST_ROUNDS), _MOST_ROUNDS), np.random.default_rng(0)
    for left in reversed(range(rounds)):
        # An edge does best in a net that spans many workers anyway. Noise, and moving the cut edges too in
        # every other round, lead out of local minima.
        noise = random.lognormal(0, 0.7, size)
        combined = search.by_degree(noise * (1 + last.combiners) ** 3, noise * (1 + last.mirrors) ** 3)
        last = search.refine(last.owners, combined if left % 2 else search.keeping(last, combined), _SLACK)
        best = min(best, last, key=_Trial.cost)

    for slack in _TIGHTER_SLACKS:
        if best.work_imbalance > LIMIT:
            last = search.refine(last.owners, search.keeping(last, search.by_degree(1, 1)), slack)
            best = min(best, last, key=_Trial.cost)
    return best.owners


class _Search:
    def __init__(self, graph: vf.Graph, workers: int) -> None:
        self._graph, self._workers, self._size = graph, workers, graph.num_vertices
        self._sources, self._targets = (ends.astype(np.int64) for ends in graph.edges()[:2])

    def by_degree(self, in_factors: Any, out_factors: Any) -> NDArray[np.bool_]:
        """Whether each edge joins its target's net, given factors by which to scale the degrees."""
        ins = (self._graph.in_degree * in_factors)[self._targets]
        outs = (self._graph.out_degree * out_factors)[self._sources]
        return np.where(ins == outs, self._targets < self._sources, ins > outs)

    def keeping(self, trial: _Trial, combined: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """`combined`, but with the cut edges as a least cover has them."""
        owners = trial.owners
        walkers = vf.edge_workers(self._graph, self._workers, owners, "least")
        is_cut = owners[self._sources] != owners[self._targets]
        return np.where(is_cut, walkers == owners[self._sources], combined)

    def refine(self, owners: Owners | None, combined: NDArray[np.bool_], slack: float) -> _Trial:
        """One multilevel cycle from these owners, or a new partition if there are none."""
        import mtkahypar

        context = _library().context_from_preset(mtkahypar.PresetType.DETERMINISTIC)
        context.set_partitioning_parameters(self._workers, slack, mtkahypar.Objective.KM1)
        context.logging = False
        nets, work = self._hypergraph(combined)
        hypergraph = _library().create_hypergraph(
            context, self._size, len(nets), list(nets), work, list(nets.values())
        )
        if owners is None:
            partition = hypergraph.partition(context)
        else:
            partition = hypergraph.create_partitioned_hypergraph(context, self._workers, owners.tolist())
            partition.improve_partition(context, 1)
        return self._routed(np.array(partition.get_partition(), np.int32))

    def _hypergraph(self, combined: NDArray[np.bool_]) -> tuple[Counter[tuple[int, ...]], list[int]]:
        """Each net's vertices with how often it occurs, and each vertex's work."""
        from scipy.sparse import csr_array

        size, every = self._size, np.arange(2 * self._size)
        pins = np.where(combined, self._sources, self._targets)
        nets = np.where(combined, self._targets + size, self._sources)
        cells = np.append(nets, every), np.append(pins, every % size)
        matrix = csr_array((np.ones(len(cells[0]), bool), cells))
        members = tuple(matrix.indices.tolist())
        work = 1 + np.bincount(pins, minlength=size)
        # The library cannot place a vertex that outweighs a worker's share.
        work = np.minimum(work, max(1, work.sum() // (2 * self._workers)))
        spans = pairwise(matrix.indptr.tolist())
        return Counter(members[first:end] for first, end in spans if end - first > 1), work.tolist()

    def _routed(self, owners: Owners) -> _Trial:
        workers = self._workers
        walkers = vf.edge_workers(self._graph, workers, owners)

        def others(ends: NDArray[np.int64]) -> NDArray[np.intp]:
            """By vertex: the workers besides its owner that walk edges with this end at it."""
            pairs = np.sort((ends * workers + walkers)[owners[ends] != walkers])
            return np.bincount(pairs[np.diff(pairs, prepend=-1) > 0] // workers, minlength=self._size)

        work = np.bincount(owners, minlength=workers) + np.bincount(walkers, minlength=workers)
        return _Trial(owners, others(self._sources), others(self._targets), work.max() / work.mean())


@functools.cache
def _library() -> Any:
    """It starts once in a process. The number of threads does not change its results."""
    import mtkahypar

    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return mtkahypar.initialize(cpus, False)
