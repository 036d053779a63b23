"""Strongly connected components, each labelled with its smallest id, by trimming and colouring.

Trimming removes the vertices that no cycle leads to, or that lead to none. Then, in each round:

1. Every vertex takes as its colour the least key that reaches it. One that keeps its own key is a root.
2. The vertices of a root's colour that lead back to it are its component, and are removed.

A component never has two colours, so the next round treats each colour as a graph of its own. That needs no
removing of edges: colours only fall along an edge, so if the new keys are in the order of the old colours, a
key from another colour always loses. Within a colour the keys are in random order. A round therefore halves a
vertex's ancestors on average, and the rounds are logarithmic in number, whatever the order of the ids.

In the first round only a hub has a key, so that a giant component is coloured just once.

A search that drags on is following a long path, and takes shortcuts. Every vertex starts a search of its own,
and now and then asks the origin of the best search that it has met for a better one. As in pointer jumping,
the stretches of the path that share an origin then grow exponentially.
"""

from typing import NamedTuple, Unpack

import numpy as np

import vertexflow as vf

from .labels import greatest, named_by_smallest
from .partial import algorithm, finishing
from .wcc import wcc

SPAN = 2**31  # a key is its rank times this, plus its vertex's index
BLANK, REMOVED = SPAN * SPAN, -1  # the colours above and below every key
MOST_TRIMS, FIRST_SHORTCUT, SHORTCUT_EVERY = 256, 24, 8  # in supersteps
SCRAMBLE = 1_327_217_885  # SPAN over the golden ratio, and odd
UNSCRAMBLE = pow(SCRAMBLE, -1, SPAN)


def scrambled(index: int) -> int:
    """A different number for each vertex, between 0 and SPAN, and in no order along a path."""
    return (index + 1) * SCRAMBLE % SPAN


class Trim(vf.Program):
    """Removes vertices without in-edges until there are none, and then those without out-edges.

    It only saves work, so on a long path it gives up.
    """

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
        if self.superstep == MOST_TRIMS:
            self.stop()
        elif self.idle and self.forward:
            self.forward, self.direction = False, "in"
            self.wake_all()


class Search(vf.Program):
    """The timing of shortcuts, for both directions."""

    early = True

    shortcut: bool = False

    colour = vf.State(int, default=BLANK)
    asked_in = vf.State(np.int32, output=False)  # the superstep of its open question, or 0

    def has_answer(self, v: vf.Vertex) -> bool:
        return bool(0 < v.asked_in < self.superstep)

    def ask_or_halt(self, v: vf.Vertex, origin: int, has_improved: bool) -> None:
        """A vertex goes on asking for as long as that helps."""
        if self.shortcut or (has_improved and v.asked_in > 0):
            v.asked_in = self.superstep
            v.ask(origin)
        elif v.asked_in == 0 or self.has_answer(v):
            v.asked_in = 0
            v.vote_to_halt()

    def master(self) -> None:
        is_time = self.superstep >= FIRST_SHORTCUT and self.superstep % SHORTCUT_EVERY == 0
        self.shortcut = is_time and not self.idle
        if self.shortcut:
            self.wake_all()


class Colour(Search):
    """Spreads the keys, which are the first messages."""

    origins_colour = vf.Lookup(Search.colour)
    message = vf.Message(int, combine="min", improving=True)

    def compute(self, v: vf.Vertex) -> None:
        if v.colour == REMOVED:
            v.retire()
            return
        best = min(v.message, v.origins_colour) if self.has_answer(v) else v.message
        if self.shortcut and v.colour == BLANK:
            best = min(best, scrambled(v.index) * SPAN + v.index)
        has_improved = best < v.colour
        if has_improved:
            v.colour = best
            v.broadcast(best)
        self.ask_or_halt(v, v.colour % SPAN, has_improved)


class Remaining(NamedTuple):
    sort_key: int  # its colour's rank times SPAN, plus a random number


class Collect(Search):
    """Searches backwards from the roots. When that has ended, it lists the vertices that remain.

    A search is named by its colour's rank times 2 * SPAN, plus SPAN for the root's or else its origin
    scrambled. The greatest wins, so a root's beats all others, and one from another colour always loses.
    """

    direction = "in"

    root = vf.State(np.int32, default=-1)
    search = vf.State(int, default=-1, output=False)
    origins_search = vf.Lookup(search)
    message = vf.Message(int, combine="max", improving=True)
    remaining = vf.Output(Remaining)

    def compute(self, v: vf.Vertex) -> None:
        if v.colour == REMOVED:
            v.retire()
        elif v.is_due:
            self.remaining.add(Remaining(v.colour // SPAN * SPAN + v.randrange(SPAN)))
            v.colour, v.search = BLANK, -1
            v.retire()
        elif v.colour == BLANK:
            v.schedule(0)
            v.vote_to_halt()
        else:
            self.follow(v, v.colour // SPAN * 2 * SPAN)

    def follow(self, v: vf.Vertex, least: int) -> None:
        best = max(v.message, v.origins_search) if self.has_answer(v) else v.message
        if best == least + SPAN or v.colour % SPAN == v.index:
            v.root, v.colour, v.search = v.colour % SPAN, REMOVED, least + SPAN
            v.broadcast(v.search)
            v.retire()
            return
        if self.shortcut:
            best = max(best, least + scrambled(v.index))
        has_improved = best > max(least, v.search)
        if has_improved:
            v.search = best
            v.broadcast(best)
        v.schedule(0)
        self.ask_or_halt(v, v.search % SPAN * UNSCRAMBLE % SPAN - 1, has_improved)


@algorithm
def scc(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Label each vertex with the smallest id that it can both reach and be reached from.

    >>> scc(vf.Graph.from_edges([1, 2, 3, 3], [2, 3, 2, 4])).to_dict()
    {1: 1, 2: 2, 3: 2, 4: 4}
    """
    if not vf.graph_of(graph).directed:
        return wcc(graph, **options)
    return finishing(
        lambda: _rooted(graph, options),
        lambda found, _: named_by_smallest(found, lambda part: part.fields["root"]),
    )


def _rooted(graph: vf.Graph | vf.Engine, options: vf.RunOptions) -> vf.Result:
    with vf.phases(graph, passes=3, **options) as phases:
        return _roots(phases)


def _roots(phases: vf.Phases) -> vf.Result:
    graph = phases.graph
    phases.run(Trim())
    # The first pivot is the vertex with the most paths through it.
    keyed = np.array(
        [greatest(graph, lambda span: graph.in_degree[span].astype(np.int64) * graph.out_degree[span])]
    )
    ranks, remaining = np.zeros_like(keyed), None
    while len(keyed):
        phases.run(Colour(), start=vf.Result(graph, {"key": ranks * SPAN + keyed}, {}, keyed))
        rows = phases.run(Collect(), start=remaining).rows
        assert rows is not None
        keyed, ranks = rows.columns["vertex"], np.empty(len(rows), int)
        ranks[rows.columns["sort_key"].argsort(kind="stable")] = np.arange(len(rows))
        remaining = graph.ids_at(keyed)
    return phases.result("root")
