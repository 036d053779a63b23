"""Single-source shortest paths: the least total weight from the start to each vertex, by delta-stepping.

Dijkstra's algorithm relaxes one vertex at a time, and Bellman-Ford corrects far vertices again and again.
Here a vertex relaxes its edges when the run reaches its tentative distance, and the engine reaches a whole
bucket of distances in each superstep. It chooses the buckets' width, delta, as it goes.
"""

import math
from typing import Any, Unpack

import vertexflow as vf

from .bfs import search
from .partial import algorithm
from .paths import TOO_FAR, ShortestPathTree

PASSES = 3  # it pushes along each edge a few times, which repays neither renumbering nor planning routes


class ShortestPaths(vf.Program):
    order = "ascending"
    relaxed_order = True

    distance = vf.State(float, default=math.inf)
    message = vf.Message(float, combine="min", improving=True)

    def compute(self, v: vf.Vertex) -> None:
        if v.message < v.distance:
            v.distance = v.message
            v.schedule(v.distance)
        if v.is_due:
            v.broadcast(v.distance)
        v.vote_to_halt()

    def along(self, message: float, weight: float) -> float:
        return min(message + weight, TOO_FAR)


class BoundedPaths(ShortestPaths):
    cutoff: float = math.inf

    def compute(self, v: vf.Vertex) -> None:
        if v.message < v.distance and v.message <= self.cutoff:
            v.distance = v.message
            v.schedule(v.distance)
        if v.is_due:
            v.broadcast(v.distance)
        v.vote_to_halt()


@algorithm
def sssp(
    graph: vf.Graph | vf.Engine,
    start: Any,
    cutoff: float | None = None,
    paths: bool = False,
    **options: Unpack[vf.RunOptions],
) -> vf.Result:
    """Find the least total weight from a start vertex. An unreachable vertex has `inf`.

    start: an id, or a list of ids. With several, the distance is from the nearest.
    cutoff: search no further than this. Vertices beyond it have `inf`.
    paths: also give each vertex's `parent`, so that `result.path(id)` lists the way to it.

    >>> roads = vf.Graph.from_edges(["a", "a", "b"], ["b", "c", "c"], weights=[1, 5, 2])
    >>> sssp(roads, start="a").to_dict()
    {'a': 0.0, 'b': 1.0, 'c': 3.0}
    """
    held = vf.graph_of(graph)
    require_lengths(held)
    kind = ShortestPathTree if paths else ShortestPaths if cutoff is None else BoundedPaths
    result = search(graph, kind, start, cutoff, PASSES, options)
    if held.weighted and any(result.each_part(lambda part: TOO_FAR in part.values)):
        raise vf.InputError("a distance is too large for float64: scale the weights down")
    return result


def require_lengths(graph: vf.Graph) -> None:
    """Refuse to count every edge as 1 if the file has a numeric column that was not used."""
    if column := graph.summary.unused_column:
        raise vf.InputError(
            f"column {column!r} may or may not hold lengths: "
            f"give `weight={column!r}` to use it, or `unweighted=True` to count hops"
        )
