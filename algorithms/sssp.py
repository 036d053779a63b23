"""Weighted shortest paths from one vertex, by delta-stepping.

Bellman-Ford corrects far vertices again and again. Here a vertex passes its distance on only once that is
within a horizon, which the master step moves outwards.
"""

import math
from typing import Any, Unpack

import vertexflow as vf

BUSY = 8192  # with fewer active vertices than this, a superstep is mostly overhead


class ShortestPaths(vf.Program):
    order = "ascending"
    early = True

    least_stride: float = 1.0
    stride: float = 0.0
    horizon: float = 0.0

    distance = vf.State(float, default=math.inf)
    untold = vf.State(bool, output=False)  # its neighbours have not heard its present distance
    message = vf.Message(float, combine="min", improving=True)
    nearest_untold = vf.Aggregator("min")

    def compute(self, v: vf.Vertex) -> None:
        if v.message < v.distance:
            v.distance, v.untold = v.message, True
        if v.untold and v.distance > self.horizon:
            self.nearest_untold.add(v.distance)
            return
        if v.untold:
            v.broadcast(v.distance)
            v.untold = False
        v.vote_to_halt()

    def along(self, message: float, weight: float) -> float:
        return message + weight

    def master(self) -> None:
        if self.nearest_untold.value < math.inf:
            self.stride = max(self.least_stride, self.stride * (1.25 if self.active < BUSY else 0.5))
            self.horizon = max(self.horizon, self.nearest_untold.value + self.stride)


def sssp(graph: vf.Graph | vf.Engine, start: Any, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Find the least total weight from a start vertex. An unreachable vertex has `inf`.

    >>> roads = vf.Graph.from_edges(["a", "a", "b"], ["b", "c", "c"], weights=[1, 5, 2])
    >>> sssp(roads, start="a").to_dict()
    {'a': 0.0, 'b': 1.0, 'c': 3.0}
    """
    held = vf.graph_of(graph)
    if column := held.summary.unused_column:
        raise vf.InputError(
            f"column {column!r} may or may not hold lengths: "
            f"give --weight {column!r} to use it, or --unweighted to count hops"
        )
    return vf.run(graph, ShortestPaths(least_stride=_stride(held)), start={start: 0.0}, **options)


def _stride(graph: vf.Graph) -> float:
    """A length that about one edge of each vertex falls short of."""
    if not graph.weighted or not graph.num_edges:
        return 0.5
    sample = sorted(graph.weight_sample.tolist())
    share = min(0.5, graph.num_vertices / (graph.num_edges * (1 if graph.directed else 2)))
    return float(next((weight for weight in sample[int(share * len(sample)) :] if weight), 1.0))
