"""Communities of high modularity, by the Louvain method (Blondel, Guillaume, Lambiotte and Lefebvre).

Each vertex moves to the neighbouring community that gains most. When little is left to gain, each community
is contracted to a vertex, and the next level begins. A community is named after a vertex, which keeps its
total strength. Neighbours that move at once can undo each other's gain, so a sweep is split into turns, and
each vertex draws one. A turn takes three supersteps:

1. COUNT: the keepers add up who came and left, and every vertex asks its community's keeper for the total.
2. TELL: it broadcasts its community and that total.
3. MOVE: if this is its turn, it chooses a community, and tells the old keeper and the new.

Weights are rounded to whole numbers whose sum is about 2**50. Every sum is then exact in any order, so the
communities are the same on any partition.
"""

import contextlib
import functools
import itertools
import math
from dataclasses import replace
from numbers import Real
from pathlib import Path
from typing import Annotated, Any, NamedTuple, Unpack

import numpy as np

import vertexflow as vf

from .partial import algorithm

COUNT, TELL, MOVE = range(3)
WHOLE = 2.0**50  # the sum of all strengths
TURNS = 4  # in a sweep
MOST_SWEEPS = 32
LEAST_GAIN = 0.004  # a level ends when a sweep adds less than this share to its gain


class Link(NamedTuple):
    sender: np.int32
    community: np.int32
    total: np.float32
    weight: np.float32


def notice(change: Any) -> Link:
    """Tells a keeper how its community's total changes."""
    return Link(np.int32(0), np.int32(0), np.float32(0), change)


class Moves(vf.Program):
    direction = "both"

    total_weight: float
    resolution: float = 1.0
    seed: int = 0
    turn: int = 0
    gained: float = 0.0  # before this sweep

    community = vf.State(np.int32)
    strength = vf.Input(np.float32)
    own_turn = vf.State(np.int32, output=False)
    kept = vf.State(float, output=False)  # the total of the community that is named after this vertex
    total = vf.Lookup(kept)
    message = vf.Message(Link)
    gain = vf.Aggregator("sum", int, cumulative=True)
    links = vf.Scratch(float)  # by community

    def compute(self, v: vf.Vertex) -> None:
        if self.superstep == 0:
            v.community, v.kept = v.index, v.strength
        if self.superstep % 3 == COUNT:
            for change in v.messages:
                v.kept += change.weight
            v.ask(v.community)
        elif self.superstep % 3 == TELL:
            v.broadcast(Link(np.int32(v.index), v.community, v.total, np.float32(0)))
            if self.turn == 0:
                v.own_turn = v.randrange(TURNS)
        elif v.own_turn == self.turn:
            self.move(v)

    def along(self, message: Link, weight: float) -> Link:
        whole = np.rint(weight / self.total_weight * WHOLE)
        return Link(message.sender, message.community, message.total, whole)

    def move(self, v: vf.Vertex) -> None:
        """A community is worth the weight of the links to it, less what chance would give."""
        chance, index = self.resolution * v.strength / WHOLE, v.index
        best, most, heard = v.community, -math.inf, v.messages
        for link in heard:
            if link.sender != index:
                self.links[link.community] += link.weight
                worth = self.links[link.community] - chance * link.total
                if worth > most or (worth == most and link.community < best):
                    best, most = link.community, worth
        gain = most - (self.links[v.community] - chance * (v.total - v.strength))
        for link in heard:
            self.links[link.community] = 0.0
        if gain >= 1 and best != v.community:
            self.gain.add(int(min(gain, WHOLE)))
            v.send(v.community, notice(-v.strength))
            v.send(best, notice(v.strength))
            v.community = best

    def master(self) -> None:
        if self.superstep % 3 != MOVE:
            return
        self.turn = (self.turn + 1) % TURNS
        if self.turn == 0:
            gain, self.gained = self.gain.value - self.gained, float(self.gain.value)
            if gain <= LEAST_GAIN * self.gained or self.superstep + 1 == 3 * TURNS * MOST_SWEEPS:
                self.stop()


@algorithm
def louvain(
    graph: vf.Graph | vf.Engine,
    resolution: Annotated[float, "Above 1 gives smaller communities, and below 1 larger."] = 1.0,
    seed: Annotated[int, "The seed of the order in which vertices move."] = 0,
    **options: Unpack[vf.RunOptions],
) -> vf.Result:
    """Find communities of high modularity, each named by its smallest id. Directions are ignored.

    >>> triangles = vf.Graph.from_edges([1, 2, 3, 3, 4, 5, 6], [2, 3, 1, 4, 5, 6, 4], directed=False)
    >>> found = louvain(triangles)
    >>> found.to_dict(), round(found.stats["modularity"], 3)
    ({1: 1, 2: 1, 3: 1, 4: 4, 5: 4, 6: 4}, 0.357)
    """
    if not (isinstance(resolution, Real) and 0 <= float(resolution) <= 1e100):
        raise vf.InputError(f"resolution must be a number from 0 to 1e100, not {resolution!r}")
    whole = vf.graph_of(graph)
    level, labels = _Level(whole, float(resolution)), np.arange(whole.num_vertices)
    stats: dict[str, Any] = {}
    with contextlib.ExitStack() as stack:
        engine, rest = stack.enter_context(vf.engine_for(graph, options))
        cap = rest.get("max_supersteps")
        for number in itertools.count():
            try:
                moved = engine.run(level.moves(seed), **_options_at(number, rest, stats, labels))
                is_cut_short = False
            except vf.NotConverged as stopped:
                moved, is_cut_short = stopped.result, True
            stats = _added(stats, moved.stats)
            groups = np.cumsum(np.bincount(moved.values) > 0)[moved.values] - 1
            coarse = _Level(level.graph.contract(groups), level.resolution)
            if coarse.graph.num_vertices == len(groups) or coarse.modularity <= level.modularity:
                break
            level, labels = coarse, groups[labels]
            if is_cut_short := stats["supersteps"] == cap:
                break
            if engine is graph:  # the caller's Engine keeps its graph
                engine = stack.enter_context(vf.Engine(level.graph, engine.workers, "range", engine.routing))
            else:
                engine.load(level.graph, "range")
    smallest = np.full(level.graph.num_vertices, len(labels))
    np.minimum.at(smallest, labels, np.arange(len(labels)))
    stats |= {"modularity": level.modularity}
    result = vf.Result(whole, {"community": whole.ids_at(smallest[labels])}, stats, order="id")
    if is_cut_short:
        raise vf.NotConverged(f"Louvain did not converge within {cap:,} supersteps", result)
    return replace(result, notes=(f"{len(smallest):,} communities, of modularity {level.modularity:.6f}.",))


class _Level:
    """A graph, and the modularity that it has with each vertex in a community of its own."""

    def __init__(self, graph: vf.Graph, resolution: float) -> None:
        self.graph, self.resolution = graph, resolution
        sources, targets, weights = graph.edges()
        at = np.flatnonzero(sources == targets)
        loops = np.bincount(targets[at], None if weights is None else weights[at], graph.num_vertices)
        in_weight = graph.in_degree if weights is None else np.bincount(targets, weights, len(loops))
        with np.errstate(over="ignore"):
            strengths = graph.out_weight + (in_weight if graph.directed else loops)  # a loop has two ends
            self.total = float(strengths.sum()) or 1.0
        if self.total == math.inf:
            raise vf.InputError("the weights add up to more than float64 holds: scale them down")
        self.shares = strengths / self.total
        self.modularity = float(2 * loops.sum() / self.total - resolution * np.square(self.shares).sum())

    def moves(self, seed: int) -> Moves:
        strength = np.rint(self.shares * WHOLE).astype(np.float32)
        return Moves(total_weight=self.total, resolution=self.resolution, seed=seed, strength=strength)


def _options_at(number: int, options: Any, stats: dict[str, Any], labels: Any) -> Any:
    """A level is a run of its own, but the caller's options cover all the levels together."""
    done, changed = stats.get("supersteps", 0), dict(options)

    def report(watch: Any, event: dict[str, Any]) -> None:
        state = {"state": event["state"][labels]} if "state" in event else {}
        watch(event | state | {"superstep": done + event["superstep"]})

    for name in "on_superstep", "progress":
        if options.get(name):
            changed[name] = functools.partial(report, options[name])
    if number and options.get("max_supersteps"):
        changed["max_supersteps"] -= done
    if number and options.get("checkpoint"):
        changed["checkpoint"] = Path(options["checkpoint"], f"level-{number}")
    return changed


def _added(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """The work of all the levels, with the first's account of the graph and its partition."""
    if not first:
        return second
    both = vf.add_stats(first, second)
    both["seconds"] = first["seconds"] | {"compute": both["seconds"]["compute"]}
    both["resumed_from"] += first["resumed_from"]
    work = "supersteps", "traffic", "by_worker", "recoveries", "seconds", "resumed_from"
    return first | {key: both[key] for key in work}
