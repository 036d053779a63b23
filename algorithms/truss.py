"""Truss numbers, by peeling the edges in order of support, the number of triangles that an edge is in.

The end with the lower degree *keeps* an edge's support, so the work for an edge follows the lower degree and
not a hub's. The first phase counts the triangles. In the second, a keeper waits for the run to reach its
least support, and then tells its neighbours which edges it has peeled. The other end removes such an edge.
Every common neighbour finds a broken triangle, and takes it from the support of its own two edges. Those may
fall due at the same key, so the run moves on to the next only when that cascade has ended.
"""

import math
from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

import vertexflow as vf

from .partial import algorithm


def place(ascending: Any, wanted: int) -> int:
    """Where an index is in an array, or -1."""
    at = np.searchsorted(ascending, wanted)
    return int(at) if at < len(ascending) and ascending[at] == wanted else -1


class CountTriangles(vf.Program):
    simple = True

    truss = vf.EdgeState(np.int32)
    support = vf.EdgeState(np.int32, default=-1, output=False)  # it stays -1 at the end that does not keep it
    news = vf.Scratch(np.int32)
    message = vf.Message(list[np.int32])  # the sender, and then its neighbours

    def compute(self, v: vf.Vertex) -> None:
        own = v.out_neighbors
        if self.superstep == 0:
            self.news[0] = v.index
            for at, neighbor in enumerate(own):
                self.news[1 + at] = neighbor
            v.broadcast(self.news[: 1 + len(own)])
        for news in v.messages:
            sender, theirs = news[0], news[1:]
            if len(own) < len(theirs) or (len(own) == len(theirs) and v.index < sender):
                common = 0
                for neighbor in own:
                    common += place(theirs, neighbor) >= 0
                v.out_edges.support[place(own, sender)] = common
        v.vote_to_halt()


class PeelEdges(vf.Program):
    """An edge that is peeled in one superstep is still listed in the next, with its `truss` set."""

    simple = True

    truss, support = CountTriangles.truss, CountTriangles.support
    lost = vf.EdgeState(np.int32, output=False)  # triangles that have yet to be taken from its support
    news = vf.Scratch(np.int32)
    # The sender, and then the ends of the edges that it has peeled. Or -1 - sender, and the triangles lost.
    message = vf.Message(list[np.int32])

    def compute(self, v: vf.Vertex) -> None:
        for news in v.messages:
            if news[0] < 0:
                v.out_edges.lost[place(v.out_neighbors, -1 - news[0])] += news[1]
            elif place(news[1:], v.index) >= 0:
                at = place(v.out_neighbors, news[0])
                v.out_edges.truss[at] = int(self.current_key) + 2
                v.remove_out_edge(at)
        for news in v.messages:
            first = place(v.out_neighbors, news[0])
            if first >= 0:
                for end in news[1:]:
                    second = place(v.out_neighbors, end)
                    if second >= 0:
                        self.lose_triangle(v, first, second)
                        self.lose_triangle(v, second, first)
        self.peel(v)
        v.vote_to_halt()

    def lose_triangle(self, v: vf.Vertex, at: int, beside: int) -> None:
        """If both its other edges were just peeled, both ends of this edge find it. Only one counts it."""
        if not v.out_edges.truss[beside] or v.out_neighbors[at] < v.index:
            v.out_edges.lost[at] += 1

    def peel(self, v: vf.Vertex) -> None:
        truss, support, lost = v.out_edges.truss, v.out_edges.support, v.out_edges.lost
        peeled, least = 0, math.inf
        for at, neighbor in enumerate(v.out_neighbors):
            if truss[at]:
                continue
            if support[at] >= 0:
                support[at] -= lost[at]
                if support[at] <= self.current_key:
                    peeled += 1
                    truss[at], self.news[peeled] = int(self.current_key) + 2, neighbor
                else:
                    least = min(least, support[at])
            elif lost[at]:
                v.send(neighbor, (-1 - v.index, np.int64(lost[at])))
            lost[at] = 0
        if peeled:
            self.news[0] = v.index
            v.broadcast(self.news[: 1 + peeled])
        v.schedule(least)


@dataclass(frozen=True, eq=False, repr=False)
class TrussTable(vf.EdgeTable):
    """Its rows run from the highest truss number down. A lookup needs them by ids, so it asks `by_ids`."""

    by_ids: vf.EdgeTable = field(kw_only=True)

    def at(self, source: Any, target: Any) -> list[dict[str, Any]]:
        return self.by_ids.at(source, target)


@algorithm
def truss(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.EdgeTable:
    """Find each edge's truss number: the largest k for which it lies in a k-truss.

    That is a subgraph whose every edge is in at least k - 2 of its triangles. Directions, weights, repeats
    and self-loops are ignored. Each pair has one row, highest first, and can be looked up in either order.

    >>> truss(vf.Graph.from_edges([1, 2, 3, 3], [2, 3, 1, 4])).to_dict()
    {(1, 2): 3, (1, 3): 3, (2, 3): 3, (3, 4): 2}
    """
    given = vf.graph_of(graph)
    if given.directed:
        graph, options = _undirected(graph, options)
    try:
        with vf.phases(graph, **options) as phases:
            phases.run(CountTriangles())
            phases.run(PeelEdges())
            return _by_pair(given, phases.result())
    except vf.NotConverged as stopped:
        stopped.result = _by_pair(given, stopped.result)
        raise


def _undirected(source: vf.Graph | vf.Engine, options: vf.RunOptions) -> tuple[vf.Graph, vf.RunOptions]:
    """A copy whose ids are the indices, and the options that partition it as the graph itself would be."""
    graph = vf.graph_of(source)
    if source is not graph or options.get("partitioner") is not None:
        with vf.engine_for(source, options) as (engine, options):
            options = options | {
                "workers": engine.workers,
                "partitioner": engine.owners,
                "routing": engine.routing,
            }
    targets = np.repeat(np.arange(graph.num_vertices), graph.in_degree)
    copy = vf.Graph.from_edges(graph.in_sources, targets, directed=False, vertices=range(graph.num_vertices))
    return copy, options


def _by_pair(graph: vf.Graph, result: vf.Result) -> vf.EdgeTable:
    """A run that was cut short has NaN for the edges that it had yet to peel."""
    assert result.edges is not None
    found = result.edges.columns
    once = found["source"] < found["target"]
    columns = {name: found[name][once] for name in ("source", "target", "truss")}
    if not columns["truss"].all():
        columns["truss"] = np.where(columns["truss"], columns["truss"], np.nan)
    by_ids = vf.EdgeTable(graph, columns, ("source", "target"), result.stats, symmetric=True)
    order = np.argsort(-columns["truss"], kind="stable")
    ranked = {name: column[order] for name, column in columns.items()}
    return TrussTable(graph, ranked, by_ids.id_columns, result.stats, symmetric=True, by_ids=by_ids)
