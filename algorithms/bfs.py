"""Breadth-first search: the fewest edges from the start to each vertex.

A vertex that hears of a shorter way passes it on when the run reaches its distance. The engine does the rest.
In a small world each superstep is a level, pushed or pulled as in direction-optimizing BFS. In a deep graph,
such as a road map, it takes many levels in a superstep, and the keys stop one worker running far ahead of the
others.
"""

import math
from typing import Any, Unpack

import numpy as np

import vertexflow as vf

from .partial import algorithm
from .paths import BreadthFirstTree, Offer, ShortestPathTree


class BreadthFirstSearch(vf.Program):
    order = "ascending"
    relaxed_order = True

    distance = vf.State(float, default=math.inf)
    message = vf.Message(np.int32, combine="min", improving=True)

    def compute(self, v: vf.Vertex) -> None:
        if v.message < v.distance:
            v.distance = v.message
            v.schedule(v.distance)
        if v.is_due:
            v.broadcast(int(v.distance) + 1)
        v.vote_to_halt()


class BoundedSearch(BreadthFirstSearch):
    cutoff: float = math.inf

    def compute(self, v: vf.Vertex) -> None:
        if v.message < v.distance:
            v.distance = v.message
            v.schedule(v.distance)
        if v.is_due and v.distance + 1 <= self.cutoff:
            v.broadcast(int(v.distance) + 1)
        v.vote_to_halt()


@algorithm
def bfs(
    graph: vf.Graph | vf.Engine,
    start: Any,
    cutoff: float | None = None,
    paths: bool = False,
    **options: Unpack[vf.RunOptions],
) -> vf.Result:
    """Count the hops from a start vertex. An unreachable vertex has `inf`.

    start: an id, or a list of ids. With several, the distance is from the nearest.
    cutoff: search no further than this. Vertices beyond it have `inf`.
    paths: also give each vertex's `parent`, so that `result.path(id)` lists the way to it.

    >>> links = vf.Graph.from_edges(["a", "b", "d"], ["b", "c", "a"])
    >>> bfs(links, start="a").to_dict()
    {'a': 0.0, 'b': 1.0, 'c': 2.0, 'd': inf}
    >>> bfs(links, start="d", paths=True).path("b")
    ['d', 'a', 'b']
    """
    kind = BreadthFirstTree if paths else BreadthFirstSearch if cutoff is None else BoundedSearch
    return search(graph, kind, start, cutoff, 1, options)


def search(
    graph: vf.Graph | vf.Engine,
    kind: type[vf.Program],
    start: Any,
    cutoff: float | None,
    passes: float,
    options: vf.RunOptions,
) -> vf.Result:
    """Run a program in which each start vertex first hears the distance 0."""
    held = vf.graph_of(graph)
    indices = held.index_of(start, "start vertex")
    if not len(indices):
        raise vf.InputError("there must be at least one start vertex")
    if cutoff is not None and not cutoff >= 0:
        raise vf.InputError(f"cutoff must be at least 0, not {cutoff}")
    first = dict.fromkeys(
        held.ids_at(indices).tolist(), Offer(0.0) if issubclass(kind, ShortestPathTree) else 0
    )
    with vf.engine_for(graph, options, passes) as (engine, rest):
        return engine.run(kind() if cutoff is None else kind(cutoff=cutoff), start=first, **rest)
