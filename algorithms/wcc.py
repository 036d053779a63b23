"""Weakly connected components, each labelled with its smallest id.

The method is minimum-label propagation after one flood. Passing the smallest label around would relabel a
large component many times, and in most real graphs one component holds nearly every vertex. So:

1. Flood from the vertex with the most in-edges. Each vertex reached runs once and retires, and an aggregator
   finds the smallest of them.
2. Wake the rest. Each takes the smallest index that it has heard of, and passes every improvement on.

Both steps take time in proportion to the diameter. If they drag on, Borůvka's method finishes the work in a
logarithmic number of rounds.
"""

from typing import Any, Unpack

import numpy as np

import vertexflow as vf

from .boruvka import Boruvka, roots_of
from .labels import greatest, named_by_smallest
from .partial import algorithm, finishing

UNSEEN, FLOODED = -1, -2  # labels that are no index
REVIEW_EVERY, MOST_SUPERSTEPS = 32, 256  # when Components considers giving up, and when it must


class Components(vf.Program):
    direction = "both"
    order = "id"

    flooding: bool = True  # also True at the end of a run that gave up

    component = vf.State(np.int32, default=UNSEEN)  # an index
    message = vf.Message(np.int32, combine="min", improving=True)
    smallest_flooded = vf.Aggregator("min", int, cumulative=True)

    def compute(self, v: vf.Vertex) -> None:
        if self.flooding:
            v.component = FLOODED
            self.smallest_flooded.add(v.index)
            v.broadcast(FLOODED)
            v.retire()
            return
        if v.component == UNSEEN or v.message < v.component:
            v.component = min(v.index, v.message)
            v.broadcast(v.component)
        v.vote_to_halt()

    def master(self) -> None:
        # A graph of small diameter is flooded in a few supersteps, which are fastest without early delivery.
        # On long paths, early delivery saves a superstep for each hop.
        self.early = self.superstep >= 16 or self.idle or not self.flooding
        if self.flooding and self.idle:
            self.flooding = False
            self.wake_all()
        elif self.superstep and self.superstep % REVIEW_EVERY == 0 and not self.idle:
            is_costly = not self.flooding and self.active > self.num_vertices / 8
            if is_costly or self.superstep >= MOST_SUPERSTEPS:
                self.flooding = True
                self.stop()


class Hooking(Boruvka):
    """Goes on from Components, with the flooded vertices as one tree."""

    STARTS_ALONE = False

    smallest_flooded: int

    component = vf.Input(np.int32)

    def first_parent(self, v: vf.Vertex) -> int:
        return self.smallest_flooded if v.component == FLOODED else v.index


@algorithm
def wcc(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Label each vertex with the smallest id that it is connected to, whatever the edges' direction.

    graph: a Graph, or an Engine that holds one.
    options: those of any run, such as `workers`: see `vf.RunOptions`.

    >>> wcc(vf.Graph.from_edges([2, 3, 8], [1, 2, 9])).to_dict()
    {1: 1, 2: 1, 3: 1, 8: 8, 9: 8}
    """
    options.pop("sparse", None)  # type: ignore[typeddict-item]  # no vertex is left out, so it changes nothing
    return finishing(lambda: _labels(graph, options), _named)


def _labels(source: vf.Graph | vf.Engine, options: vf.RunOptions) -> vf.Result:
    with vf.phases(source, passes=2, **options) as phases:
        graph = phases.graph
        hub = graph.ids_at([greatest(graph, lambda span: graph.in_degree[span])])
        final = phases.run(Components(), start=hub).final
        if not final["flooding"]:
            return phases.result()
        phases.run(Hooking(smallest_flooded=final["smallest_flooded"]))
        return phases.result("parent")


def _named(result: vf.Result, _: bool) -> vf.Result:
    """Ids for labels. In a partial result, a vertex that has heard nothing yet is labelled with its own."""
    if any(result.each_part(lambda part: "parent" in part.fields)):
        return named_by_smallest(result, roots_of)
    graph = result.graph

    def first_flooded(part: vf.Part) -> int:
        is_flooded = part.values == FLOODED
        return int(part.indices[is_flooded.argmax()]) if is_flooded.any() else graph.num_vertices - 1

    def named(part: vf.Part) -> dict[str, Any]:
        labels = part.values
        ids, rest = np.full(len(labels), flooded), np.flatnonzero(labels != FLOODED)
        ids[rest] = graph.ids_at(np.where(labels[rest] == UNSEEN, part.indices[rest], labels[rest]))
        return {"component": ids}

    flooded = graph.ids_at([min(result.each_part(first_flooded))])
    return result.map_parts(named, order="id")
