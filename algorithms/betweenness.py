"""Betweenness centrality, by Brandes' algorithm: count the shortest paths from a source, then go back.

A vertex's *share* is (1 + its dependency) / its number of paths. That is 1 / paths plus the shares of the
vertices that follow it on a shortest path, so shares are added up from the far end. On the way out a vertex
schedules its turn for the way back, at a key that falls as its depth rises.

Without weights, a batch of sources is searched at once, each in a lane of a vector message. With weights, the
sources come one at a time, and delta-stepping finds the distances first.
"""

import math
from numbers import Integral
from typing import Annotated, Any, NamedTuple, Unpack

import numpy as np

import vertexflow as vf

from .partial import algorithm, finishing

LANES = 16  # more suit only a small world, where the searches reach a vertex at nearly the same depth
MEASURE, COUNT, RETURN = range(3)
MOST_PATHS = 1e300
TOO_MANY = "there are more than 1e300 shortest paths to it, which float64 cannot count"


class Brandes(vf.Program):
    """Runs the stages for one batch of sources after another. Each begins with every vertex awake."""

    direction: vf.Direction = "out"

    batches: int
    batch: int = 0
    stage: int = COUNT
    began: int = 0  # the superstep in which this stage did
    first_key: float = 0.0  # beyond those of all earlier stages

    betweenness = vf.State(float)
    place = vf.Input(int, default=-1)  # among the sources
    sent = vf.Aggregator("sum", int)  # messages with counts of paths

    def key_at(self, depth: int) -> float:
        return self.first_key + (self.num_vertices - depth)

    def begin(self, stage: int) -> None:
        self.stage, self.began, self.direction = stage, self.superstep + 1, "out"
        self.first_key = max(self.current_key, 0.0) + 1
        self.wake_all()

    def go_back(self, first_stage: int) -> None:
        """The master step of the last two stages."""
        if self.stage == COUNT and not self.sent.value:
            self.stage, self.direction = RETURN, "in"
        if self.idle and self.batch + 1 < self.batches:
            self.batch += 1
            self.begin(first_stage)


class ByHops(Brandes):
    depths = vf.State(np.int32, size=LANES, output=False)  # from 1 at the source, and 0 until it is reached
    shares = vf.State(float, size=LANES, output=False)
    deepest = vf.State(np.int32, output=False)  # of the depths that have yet to go back
    reached = vf.State(np.uint8, output=False)  # lanes
    message = vf.Message(float, combine="sum", size=LANES)
    outgoing = vf.Scratch(float, size=LANES)

    def compute(self, v: vf.Vertex) -> None:
        if self.superstep == self.began:
            self.set_out(v)
        elif self.stage == COUNT:
            if v.reached < LANES:  # a message that is not read costs little
                self.count(v, self.superstep - self.began + 1)
        elif v.is_due:
            self.pass_back(v)
        elif v.deepest > 1 and self.key_at(v.deepest + 1) == self.current_key:
            self.collect(v)
        v.vote_to_halt()

    def set_out(self, v: vf.Vertex) -> None:
        if v.deepest:
            v.depths[:] = v.reached = 0
        if v.place // LANES == self.batch:
            paths = self.outgoing[:LANES]
            paths[:] = 0.0
            paths[v.place % LANES] = v.depths[v.place % LANES] = v.deepest = v.reached = 1
            self.sent.add(v.degree)
            v.broadcast(paths)

    def count(self, v: vf.Vertex, depth: int) -> None:
        heard, paths, depths, shares, total = v.message, self.outgoing[:LANES], v.depths, v.shares, 0.0
        for lane in range(LANES):
            paths[lane] = 0.0 if depths[lane] else heard[lane]
            if paths[lane] > 0:
                depths[lane], shares[lane] = depth, 1 / paths[lane]
                total += paths[lane]
                v.reached += 1
        if total > MOST_PATHS:
            raise OverflowError(TOO_MANY)
        if total:
            v.deepest = depth
            v.schedule(self.key_at(depth))
            self.sent.add(v.degree)
            v.broadcast(paths)

    def collect(self, v: vf.Vertex) -> None:
        """Take the shares of the level below. A dependency is their sum times the vertex's own paths."""
        heard, depths, shares, depth = v.message, v.depths, v.shares, v.deepest
        for lane in range(LANES):
            if depths[lane] == depth:
                v.betweenness += heard[lane] / shares[lane]
                shares[lane] += heard[lane]

    def pass_back(self, v: vf.Vertex) -> None:
        passed, depths, shares, depth, following = self.outgoing[:LANES], v.depths, v.shares, v.deepest, 1
        for lane in range(LANES):
            passed[lane] = shares[lane] if depths[lane] == depth else 0.0
            following = max(following, depths[lane] if depths[lane] < depth else 0)
        v.deepest = following
        if following > 1:
            v.schedule(self.key_at(following))
        v.broadcast(passed)

    def master(self) -> None:
        self.go_back(COUNT)


class ByHopsWithoutRepeats(ByHops):
    simple = True  # which takes a sort of the edges, so it is only for graphs that need it


class Offer(NamedTuple):
    sender: int
    distance: float
    amount: float  # of paths on the way out, and a share on the way back
    length: float


def farther(distance: float, length: float) -> float:
    """Never `distance` itself, however short the edge, or shortest paths could go round in circles."""
    return max(distance + length, distance * (1 + 2.0**-52))


class ByLengths(Brandes):
    stage: int = MEASURE
    width: float = 1.0  # of a bucket of distances

    distance = vf.State(float, output=False)
    paths = vf.State(float, output=False)
    onward = vf.State(float, output=False)  # the shares of the vertices that follow it
    message = vf.Message(Offer)
    is_counted = vf.Scratch(np.uint8)

    def compute(self, v: vf.Vertex) -> None:
        is_start = self.superstep == self.began and v.place == self.batch
        if self.stage == MEASURE:
            self.measure(v, is_start)
        elif self.stage == COUNT:
            # Paths arrive by their number of hops, so a vertex's last arrival follows its predecessors'.
            if paths := 1.0 if is_start else self.heard(v):
                self.count(v, paths)
        elif v.is_due:
            v.betweenness += v.paths * v.onward * (v.place != self.batch)
            v.broadcast(Offer(v.index, v.distance, 1 / v.paths + v.onward, 0.0))
        else:
            v.onward += self.heard(v)
        v.vote_to_halt()

    def along(self, message: Offer, weight: float) -> Offer:
        return Offer(message.sender, message.distance, message.amount, weight)

    def measure(self, v: vf.Vertex, is_start: bool) -> None:
        if self.superstep == self.began:
            v.distance, v.paths, v.onward = math.inf, 0.0, 0.0
        least = 0.0 if is_start else math.inf
        for offer in v.messages:
            least = min(least, farther(offer.distance, offer.length))
        if least < v.distance:
            v.distance = least
            v.schedule(self.first_key + least // self.width)
        if v.is_due:
            v.broadcast(Offer(v.index, v.distance, 0.0, 0.0))

    def count(self, v: vf.Vertex, paths: float) -> None:
        v.paths += paths
        if v.paths > MOST_PATHS:
            raise OverflowError(TOO_MANY)
        v.schedule(self.key_at(self.superstep - self.began))
        self.sent.add(v.degree)
        v.broadcast(Offer(v.index, v.distance, paths, 0.0))

    def heard(self, v: vf.Vertex) -> float:
        """The sum of what came along edges of shortest paths. Parallel edges count once."""
        total = 0.0
        for offer in v.messages:
            near, far = (offer.distance, v.distance) if self.stage == COUNT else (v.distance, offer.distance)
            if farther(near, offer.length) == far and near < far and not self.is_counted[offer.sender]:
                self.is_counted[offer.sender] = 1
                total += offer.amount
        for offer in v.messages:
            self.is_counted[offer.sender] = 0
        return total

    def master(self) -> None:
        if self.stage != MEASURE:
            self.go_back(MEASURE)
        elif self.idle:
            self.begin(COUNT)


@algorithm
def betweenness(
    graph: vf.Graph | vf.Engine,
    sources: Annotated[list[Any] | None, "Count only the paths from this vertex. Repeatable."] = None,
    samples: Annotated[int | None, "Estimate from this many sources, drawn at random."] = None,
    seed: Annotated[int, "The seed of that draw."] = 0,
    **options: Unpack[vf.RunOptions],
) -> vf.Result:
    """Sum, over pairs of other vertices, the share of their shortest paths that pass through each vertex.

    Weights are lengths. In an undirected graph the sum is halved, so that a pair counts once.

    sources: an id or ids from which the paths start. By default, all.
    samples: use only so many of the sources, and scale the sum up to estimate that over them all.

    >>> betweenness(vf.Graph.from_edges([1, 1, 2, 3], [2, 3, 4, 4])).to_dict()
    {1: 0.0, 2: 0.5, 3: 0.5, 4: 0.0}
    """
    held = vf.graph_of(graph)
    scale, chosen = 1.0 if held.directed else 0.5, None
    if sources is not None:
        chosen = np.sort(vf.by_id(held, sources, "source", expect="ids").indices)
    count = held.num_vertices if chosen is None else len(chosen)
    if samples is not None:
        if not (isinstance(samples, Integral) and 1 <= samples <= count):
            raise vf.InputError(f"samples must be a whole number from 1 to {count:,}, not {samples!r}")
        if not isinstance(seed, Integral):
            raise vf.InputError(f"seed must be a whole number, not {seed!r}")
        scale *= count / samples
        drawn = np.sort(np.random.default_rng(int(seed) % 2**64).choice(count, samples, replace=False))
        chosen, count = drawn if chosen is None else chosen[drawn], len(drawn)
    place = np.arange(count) if chosen is None else vf.Result(held, {"place": np.arange(count)}, {}, chosen)
    if held.weighted:
        program: Brandes = ByLengths(batches=count, place=place, width=_bucket_width(held))
    else:
        kind = ByHopsWithoutRepeats if held.store or _may_repeat_edges(held) else ByHops
        program = kind(batches=math.ceil(count / LANES), place=place)

    def scaled(result: vf.Result, is_whole: bool) -> vf.Result:
        notes = () if is_whole else ("The run was cut short: sums lack some terms.",)
        return result.map_parts(
            lambda part: {name: sums * scale for name, sums in part.fields.items()}, notes=notes
        )

    return finishing(lambda: vf.run(graph, program, **options), scaled)


def _may_repeat_edges(graph: vf.Graph) -> bool:
    """False if the sources of each vertex's in-edges ascend."""
    is_new = np.ones(len(graph.in_sources) + 1, bool)
    is_new[1:-1] = graph.in_sources[1:] > graph.in_sources[:-1]
    is_new[graph.in_offsets] = True
    return not is_new.all()


def _bucket_width(graph: vf.Graph) -> float:
    """The mean length, which keeps the keys of buckets below the number of edges. It checks the lengths."""
    sources, targets, weights = graph.edges()
    assert weights is not None
    lengths = weights[sources != targets]
    if not lengths.all():
        raise vf.InputError(
            "an edge has the length 0, so shortest paths cannot be counted: "
            "give it a length, or read the graph with `unweighted=True` to count hops"
        )
    with np.errstate(over="ignore"):
        if lengths.sum() > 1e308:
            raise vf.InputError("the lengths add up to more than float64 holds: scale the weights down")
    return float(lengths.mean()) if len(lengths) else 1.0
