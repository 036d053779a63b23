"""Personalized PageRank for seeds that reach most of the graph: whole sweeps, with many seeds to a sweep.

As in local push, each vertex counts the surfer's visits before a restart. They solve a linear system: a
vertex's visits are its share of the seeds, plus what its in-neighbours pass on, damped. The method is
successive over-relaxation (SOR): a Gauss-Seidel sweep, in which each vertex moves past the value that would
satisfy its own equation. A vertex holds a vector with a *lane* for each query, so an edge serves all of them
with one SIMD addition.

1. In superstep 0 the seeds note their lanes and shares.
2. A few plain Gauss-Seidel sweeps measure how fast the residual shrinks, unless nearly all edges run both
   ways or the damping is low.
3. That rate gives the over-relaxation, by the formula that is best for undirected graphs. On others it may
   overshoot, so the master step lowers it whenever it does worse than plain sweeps did. Those always
   converge.

Every sweep also adds up a bound on the residual that it leaves, and the run stops when that proves `tol`.
docs/personalized.md has the derivation.
"""

import math
import weakref
from typing import Any

import numpy as np

import vertexflow as vf

from .accuracy import ROUNDING, iterations_needed

LANES = 16
SAFE_DAMPING = 0.7  # up to this, the overshoot for undirected graphs converges on any graph
PLAIN_SWEEPS = 4
SAMPLED_EDGES, MUTUAL_SHARE = 100, 0.75  # a graph counts as undirected if that share of them runs both ways
TRIAL = 4  # sweeps over which an overshoot is judged
BLOWN_UP = 2  # along a chain of one-way edges, an overshoot can grow at every edge
_loop_shares: weakref.WeakKeyDictionary[vf.Graph, Any] = weakref.WeakKeyDictionary()


class Sweeps(vf.Program):
    in_place = True

    damping: float = 0.85
    tol: float = 1e-6
    rounding: float = 0.0  # see `sweep_rounding`
    most_sweeps: int = -1  # by then only rounding is left
    overshoot: float = 0.0  # how far a vertex moves past satisfying its equation, as a share of the way there
    plain_rate: float = 0.0  # the factor by which a plain sweep shrinks the residual
    earlier: float = 0.0  # the residual when the master step last judged the rate

    visits = vf.State(float, size=LANES)
    lane = vf.State(np.int8, output=False)  # in which it is a seed
    share = vf.State(float, output=False)  # of that lane's seeds
    loop = vf.Input(float)  # the share of its out-weight that leads back to itself
    message = vf.Message(float, combine="sum", size=LANES)
    residuals = vf.Aggregator("sum", size=LANES)
    # A vector's sum carries no rounding error along. So the visits are rounded to a grid on which they add
    # up exactly, and the tiny remainders are added apart.
    coarse_visits = vf.Aggregator("sum", size=LANES)
    fine_visits = vf.Aggregator("sum", size=LANES)

    def compute(self, v: vf.Vertex) -> None:
        heard, visits = v.message, v.visits
        if not self.superstep:
            v.lane = np.argmax(heard)
            v.share = heard[v.lane]
            return
        if v.share:
            heard[v.lane] += v.share
        # A vertex hears its own visits through a self-loop, so only the rest of a move meets its residual.
        met = 1 - self.damping * v.loop
        stride, most = (1 + self.overshoot) / met, 1 / (1 - self.damping)
        passed_on = self.damping * (1 - v.loop) if v.out_weight else 0.0
        each = self.damping / v.out_weight if v.out_weight else 0.0
        for lane in range(len(visits)):
            residual = heard[lane] - visits[lane]
            count = min(most, max(0.0, visits[lane] + stride * residual))
            move = count - visits[lane]
            self.residuals.add_at(lane, abs(residual - met * move) + passed_on * abs(move))
            rounded = count + 4 * most - 4 * most
            self.coarse_visits.add_at(lane, rounded)
            self.fine_visits.add_at(lane, count - rounded)
            visits[lane], heard[lane] = count, count * each
        v.broadcast(heard)

    def along(self, message: Any, weight: float) -> Any:
        return message * weight

    def master(self) -> None:
        if not self.superstep:
            self.wake_all()
            return
        residuals, visits = self.residuals.value, self.coarse_visits.value + self.fine_visits.value
        is_proven = _bound(residuals, visits, self.damping, self.rounding).max() <= self.tol
        if is_proven or self.superstep == self.most_sweeps:
            self.stop()
        else:
            self.relax(float(residuals.sum()))

    def relax(self, residual: float) -> None:
        """Choose the next sweep's over-relaxation, given the residual that this one has left."""
        since = self.superstep - PLAIN_SWEEPS
        if since == 0 and not self.overshoot:
            self.plain_rate = min(residual / (self.earlier or 1), self.plain_rate)
            self.overshoot = _overshoot(self.plain_rate)
        if since <= 0:
            self.earlier = residual
        elif residual > BLOWN_UP * self.earlier / (1 - self.damping):
            self.overshoot = 0.0
        elif since % TRIAL == TRIAL // 2:  # the first sweeps after the change say nothing about the rate
            if since > TRIAL and residual > self.earlier * self.plain_rate**TRIAL:
                self.overshoot /= 2
            self.earlier = residual


class SingleSweeps(Sweeps):
    """The same for one query."""

    visits = vf.State(float, size=1)
    message = vf.Message(float, combine="sum", size=1)
    residuals = vf.Aggregator("sum", size=1)
    coarse_visits = vf.Aggregator("sum", size=1)
    fine_visits = vf.Aggregator("sum", size=1)


def sweeps(kind: type[Sweeps], graph: vf.Graph, damping: float, tol: float) -> Sweeps:
    """A program that proves `tol`, or comes as near as rounding lets it."""
    plain_rate = damping**2  # that of an undirected graph
    return kind(
        plain_rate=plain_rate,
        overshoot=_overshoot(plain_rate) if damping <= SAFE_DAMPING or _is_mutual(graph) else 0.0,
        damping=damping,
        tol=tol,
        rounding=sweep_rounding(graph),
        most_sweeps=4 * iterations_needed(damping, ROUNDING) + 64,
        loop=_loops(graph),
    )


def _is_mutual(graph: vf.Graph) -> bool:
    """Judged by a sample of edges, unless that would load a store's."""
    if not graph.directed or graph.store or not graph.num_edges:
        return not graph.directed
    offsets, sources = graph.in_offsets, graph.in_sources
    edges = np.linspace(0, len(sources) - 1, SAMPLED_EDGES).astype(offsets.dtype)
    ends = zip(sources[edges].tolist(), (offsets.searchsorted(edges, "right") - 1).tolist(), strict=True)
    returning = sum(target in sources[offsets[source] : offsets[source + 1]] for source, target in ends)
    return returning >= MUTUAL_SHARE * SAMPLED_EDGES


def _overshoot(plain_rate: float) -> float:
    return 2 / (1 + math.sqrt(1 - plain_rate)) - 1


def sweep_rounding(graph: vf.Graph) -> float:
    """The most that a sweep's rounding adds to the residual, relative to the visits."""
    messages = vf.sum_roundings(int(graph.in_degree.max()))
    fine_visits = 8 * graph.num_vertices**2 * ROUNDING
    arithmetic = 16  # in the update itself, and in the weights' sums and shares
    return (messages + fine_visits + arithmetic) * ROUNDING


def is_clear_of_rounding(graph: vf.Graph, damping: float, tol: float) -> bool:
    """Whether `tol` is so far above what float64 can certify that any solver proves it."""
    return tol * (1 - damping) > 30 * sweep_rounding(graph)


def visits_and_bound(final: dict[str, Any]) -> tuple[Any, Any]:
    """The total of the visits, and the L1 error of the visits divided by it. Both are arrays by query."""
    visits = np.add(final["coarse_visits"], final["fine_visits"])
    return visits, _bound(np.asarray(final["residuals"]), visits, final["damping"], final["rounding"])


def _bound(residuals: Any, visits: Any, damping: Any, rounding: Any) -> Any:
    # The last digit covers the rounding of the residuals' own sum.
    return 2.0001 * (residuals / np.maximum(visits, ROUNDING) + rounding) / (1 - damping)


def _loops(graph: vf.Graph) -> Any:
    """Each vertex's share of out-weight on self-loops. Too low a share only slows the sweeps down.

    So it is rounded down, and is 0 for a store, whose edges this would load.
    """
    if graph.store or not graph.num_self_loops:
        return 0.0
    if graph not in _loop_shares:
        sources, targets, weights = graph.edges()
        (loops,) = np.nonzero(sources == targets)
        totals = np.bincount(sources[loops], None if weights is None else weights[loops], graph.num_vertices)
        _loop_shares[graph] = (1 - 1e-6) * totals / np.where(graph.out_weight, graph.out_weight, 1)
    return _loop_shares[graph]
