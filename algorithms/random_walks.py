"""node2vec's random walks (Grover and Leskovec), by rejection sampling. Each walker is a message.

A step from `here`, having come from `before`, follows an edge in proportion to its weight times a bias: 1/p
back to `before`, 1 to a vertex that `before` links to, and 1/q to any other. `here` cannot tell the last two
apart. So it proposes a target by weight alone, and the target, which knows its in-edges, accepts the walker
or sends it back. A walker that is refused too often fetches the neighbours of `before`, and draws exactly.

The order of edges and of messages depends on the partition, so a vertex sorts both before it draws.
"""

from numbers import Integral, Real
from typing import Annotated, Any, NamedTuple, Unpack

import numpy as np

import vertexflow as vf

from .partial import algorithm

ARRIVED, PROPOSED, REFUSED, FETCHING, INFORMED = range(5)
HEADER = 6  # a walker is (walk, step, stage, before, here, refusals), and then any neighbours that it fetched
PATIENCE = 32  # refusals


class Visit(NamedTuple):
    walk: int
    step: np.int32


def sorted_edges(v: vf.Vertex) -> tuple[Any, Any, Any]:
    """Of the out-edges that weigh anything: the ascending targets, their chances and the running sums."""
    ends, weights, count = np.empty(v.out_degree, np.int64), np.empty(v.out_degree), 0
    for target, weight in v.out_edges:
        ends[count], weights[count] = target, weight
        count += int(weight > 0)
    targets, chances, sums, total = np.empty(count, np.int64), np.empty(count), np.empty(count), 0.0
    for at, edge in enumerate(np.argsort(ends[:count], kind="mergesort")):
        targets[at], chances[at] = ends[edge], weights[edge] / v.out_weight
        sums[at] = total = total + chances[at]
    return targets, chances, sums


def place_of(spot: float, sums: Any) -> int:
    """The edge in whose stretch of the running sums a spot lies."""
    return min(int(np.searchsorted(sums, spot, side="right")), len(sums) - 1)


class Walks(vf.Program):
    length: int
    walks: int = 1
    p: float = 1.0
    q: float = 1.0
    seed: int = 0

    visits = vf.State(int)
    message = vf.Message(list[int])
    steps = vf.Output(Visit)
    links_here = vf.Scratch(np.uint8)
    is_near = vf.Scratch(np.uint8)

    def compute(self, v: vf.Vertex) -> None:
        edges = sorted_edges(v)
        if self.superstep == 0:
            for walk in range(v.index * self.walks, (v.index + 1) * self.walks):
                self.arrive(v, edges, walk, 0, -1)
        else:
            self.mark_sources(v, 1)
            numbers = np.array([v.messages[at][0] for at in range(len(v.messages))])
            for at in np.argsort(numbers, kind="mergesort"):
                self.serve(v, edges, v.messages[at])
            self.mark_sources(v, 0)
        v.vote_to_halt()

    def mark_sources(self, v: vf.Vertex, mark: int) -> None:
        if self.q != 1:
            for source in v.in_neighbors:
                self.links_here[source] = mark

    def serve(self, v: vf.Vertex, edges: Any, walker: Any) -> None:
        walk, step, stage, before, here, refusals = walker[:HEADER]
        if stage == PROPOSED:
            bias = 1.0 if self.links_here[before] else 1 / self.q
            stage = ARRIVED if v.random() * max(1.0, 1 / self.q) < bias else PROPOSED
        if stage == ARRIVED:
            self.arrive(v, edges, walk, step + 1, here)
        elif stage == PROPOSED and refusals < PATIENCE:
            v.send(here, (walk, step, REFUSED, before, here, refusals + 1))
        elif stage == PROPOSED:
            v.send(before, (walk, step, FETCHING, before, here, refusals))
        elif stage == REFUSED:
            self.propose(v, edges, walk, step, before, refusals)
        elif stage == FETCHING:
            informed = [walk, step, INFORMED, before, here, refusals]
            for target in v.out_neighbors:
                informed.append(target)
            v.send(here, informed)
        else:
            v.send(self.draw(v, edges, before, walker[HEADER:]), (walk, step, ARRIVED, before, here, 0))

    def arrive(self, v: vf.Vertex, edges: Any, walk: int, step: int, before: int) -> None:
        v.visits += 1
        self.steps.add(Visit(walk, np.int32(step)))
        if step + 1 < self.length and len(edges[0]):
            self.propose(v, edges, walk, step, before, 0)

    def propose(self, v: vf.Vertex, edges: Any, walk: int, step: int, before: int, refusals: int) -> None:
        """The way back has its true chance, and every other edge the most that its bias can be."""
        targets, _, sums = edges
        first, end = np.searchsorted(targets, before), np.searchsorted(targets, before + 1)
        below, through = sums[first - 1] if first else 0.0, sums[end - 1] if end else 0.0
        back, onward = (through - below) / self.p, below + (sums[-1] - through)
        if v.random() * (back + onward * max(1.0, 1 / self.q)) < back:
            target, stage = before, ARRIVED
        else:
            spot = v.random() * onward
            target = targets[place_of(spot if spot < below else spot - below + through, sums)]
            stage = ARRIVED if self.q == 1 or step == 0 else PROPOSED
        v.send(target, (walk, step, stage, before, v.index, refusals))

    def draw(self, v: vf.Vertex, edges: Any, before: int, near: Any) -> int:
        targets, chances, _ = edges
        sums, total = np.empty(len(targets)), 0.0
        for other in near:
            self.is_near[other] = 1
        for at, target in enumerate(targets):
            divisor = self.p if target == before else 1.0 if self.is_near[target] else self.q
            sums[at] = total = total + chances[at] / divisor
        for other in near:
            self.is_near[other] = 0
        return int(targets[place_of(v.random() * total, sums)])


@algorithm
def random_walks(
    graph: vf.Graph | vf.Engine,
    length: Annotated[int, "The vertices in a walk, its start included."],
    walks: Annotated[int, "The walks from each vertex."] = 1,
    p: Annotated[float, "A step back has the bias 1/p."] = 1,
    q: Annotated[float, "A step away from the previous vertex's neighbours has the bias 1/q."] = 1,
    seed: Annotated[int, "The seed of the random numbers."] = 0,
    **options: Unpack[vf.RunOptions],
) -> vf.Table:
    """Take node2vec's random walks from every vertex, and give a row for each.

    The column `walk` has `length` ids, and None after a dead end. The rows are in the order of their starts.

    >>> random_walks(vf.Graph.from_edges(["a", "b"], ["b", "c"]), 3).column("walk").tolist()
    [['a', 'b', 'c'], ['b', 'c', None], ['c', None, None]]
    """
    for name, count in ("length", length), ("walks", walks):
        if not (isinstance(count, Integral) and count >= 1):
            raise vf.InputError(f"{name} must be a whole number, at least 1, not {count!r}")
    for name, bias in ("p", p), ("q", q):
        if not (isinstance(bias, Real) and 1e-100 <= float(bias) <= 1e100):
            raise vf.InputError(f"{name} must be a number from 1e-100 to 1e100, not {bias!r}")
    rows = vf.graph_of(graph).num_vertices * int(walks)
    try:
        table = np.empty((rows, length), np.int32)
    except (MemoryError, ValueError):
        raise vf.InputError(f"{rows:,} walks of {length:,} vertices do not fit in memory") from None
    try:
        result = vf.run(graph, Walks(length=length, walks=walks, p=p, q=q, seed=seed), **options)
    except vf.NotConverged as stopped:
        stopped.result = _filled(table, stopped.result, "The run was cut short, and so are its walks.")
        raise
    return _filled(table, result)


def _filled(table: Any, result: vf.Result, *notes: str) -> vf.Table:
    assert result.rows is not None
    visits = result.rows.columns
    table.fill(-1)
    table[visits["walk"], visits["step"]] = visits["vertex"]
    return vf.Table(result.graph, {"walk": table}, ("walk",), result.stats, notes)
