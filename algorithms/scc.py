"""Strongly connected components, each labelled with its smallest id, by trimming and colouring.

Trimming removes the vertices that no cycle leads to, or that lead to none. Then, in each round:

1. Every vertex takes as its colour the least key that reaches it. One that keeps its own key is a root.
2. The vertices of a root's colour that lead back to it are its component, and are removed.

A component never has two colours, so the next round treats each colour as a graph of its own. That needs no
removing of edges: colours only fall along an edge, so if the new keys are in the order of the old colours, a
key from another colour always loses. Within a colour the keys are in random order. A round therefore halves a
vertex's ancestors on average, and the rounds are logarithmic in number, whatever the order of the ids.

In the first round only a hub has a key, so that a giant component is coloured just once.
"""

from typing import NamedTuple, Unpack

import numpy as np

import vertexflow as vf

from .labels import named_by_smallest
from .partial import finishing
from .wcc import wcc

SPAN = 2**31  # a key is its rank times this, plus its vertex's index
BLANK, REMOVED = SPAN * SPAN, -1  # the colours above and below every key


class Trim(vf.Program):
    """Removes vertices without in-edges until there are none, and then those without out-edges."""

    early = True

    forward: bool = True

    colour = vf.State(int, default=BLANK)
    root = vf.State(np.int32, default=-1)
    lost_in = vf.State(np.uint32, output=False)
    lost_out = vf.State(np.uint32, output=False)
    message = vf.Message(np.uint32, combine="sum")

    def compute(self, v: vf.Vertex) -> None:
        if self.forward:
            v.lost_in += v.message
        else:
            v.lost_out += v.message
        if v.lost_in == v.in_degree if self.forward else v.lost_out == v.out_degree:
            v.colour = REMOVED
            v.broadcast(1)
            v.retire()
        v.vote_to_halt()

    def master(self) -> None:
        if self.idle and self.forward:
            self.forward, self.direction = False, "in"
            self.wake_all()


class Colour(vf.Program):
    """Spreads the keys, which are the first messages."""

    early = True

    colour = vf.State(int, default=BLANK)
    message = vf.Message(int, combine="min", improving=True)

    def compute(self, v: vf.Vertex) -> None:
        if v.message < v.colour:
            v.colour = v.message
            v.broadcast(v.colour)
        v.vote_to_halt()


class Remaining(NamedTuple):
    sort_key: int  # its colour's rank times SPAN, plus a random number


class Collect(vf.Program):
    """Searches backwards from the roots. When that has ended, it lists the vertices that remain."""

    direction = "in"
    early = True

    colour = vf.State(int, default=BLANK)
    root = vf.State(np.int32, default=-1)
    message = vf.Message(int, combine="max", improving=True)  # no out-neighbour has a greater colour
    remaining = vf.Output(Remaining)

    def compute(self, v: vf.Vertex) -> None:
        colour = v.colour
        if colour == REMOVED:
            v.retire()
        elif colour != BLANK and (colour % SPAN == v.index or v.message == colour):
            v.root, v.colour = colour % SPAN, REMOVED
            v.broadcast(colour)
            v.retire()
        elif v.is_due:
            self.remaining.add(Remaining(colour // SPAN * SPAN + v.randrange(SPAN)))
            v.colour = BLANK
            v.retire()
        else:
            v.schedule(0)
            v.vote_to_halt()


def scc(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Label each vertex with the smallest id that it can both reach and be reached from.

    >>> scc(vf.Graph.from_edges([1, 2, 3, 3], [2, 3, 2, 4])).to_dict()
    {1: 1, 2: 2, 3: 2, 4: 4}
    """
    if not vf.graph_of(graph).directed:
        return wcc(graph, **options)
    with vf.phases(graph, **options) as phases:
        return finishing(
            lambda: _roots(phases), lambda found, _: named_by_smallest(found, found.fields["root"])
        )


def _roots(phases: vf.Phases) -> vf.Result:
    graph = phases.graph
    phases.run(Trim())
    paths_through = graph.in_degree.astype(np.int64) * graph.out_degree
    keyed = np.array([paths_through.argmax()])
    ranks, remaining = np.zeros_like(keyed), None
    while len(keyed):
        phases.run(Colour(), start=vf.Result(graph, {"key": ranks * SPAN + keyed}, {}, keyed))
        rows = phases.run(Collect(), start=remaining).rows
        assert rows is not None
        keyed, ranks = rows.columns["vertex"], np.empty(len(rows), int)
        ranks[rows.columns["sort_key"].argsort(kind="stable")] = np.arange(len(rows))
        remaining = graph.ids_at(keyed)
    return phases.result("root")
