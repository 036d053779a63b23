"""Personalized PageRank near some seeds, by local push (also called forward push).

Its cost follows the seeds' neighbourhood and not the graph's size, because only vertices with enough to pass
on ever run. Each vertex counts the surfer's expected visits before a restart:

1. The seeds get their weights as first messages.
2. A vertex adds what it hears to its visits and to its *residual*, the visits that it has not passed on. Once
   that exceeds `epsilon` for each out-edge, it pushes it to its neighbours, damped. A surfer restarts at a
   dangling vertex, so nothing is pushed from there.
3. When no vertex pushes, the normalised visits are the scores, and the remaining residuals bound the error.
"""

from typing import Any

import numpy as np

import vertexflow as vf

from .accuracy import ROUNDING, check_damping, check_weights

DEFAULT_EPSILON = 1e-7
WIDE = 100_000  # a query that has pushed along this many edges is no longer local
PUSHES_PER_EDGE = 8  # about what a query that stays local makes
LEAST_BUDGET = 4000  # edges: pushing along so few takes less time than starting a run


class LocalPush(vf.Program):
    early = True

    damping: float = 0.85
    epsilon: float = DEFAULT_EPSILON
    tightened: bool = False  # whether the master step has lowered epsilon

    visits = vf.State(float)
    residual = vf.State(float, output=False)  # visits that it has not passed on
    message = vf.Message(float, combine="sum")
    all_visits = vf.Aggregator("sum", cumulative=True)
    all_residuals = vf.Aggregator("sum", cumulative=True)
    operations = vf.Aggregator("sum", int, cumulative=True)  # edges pushed along

    def compute(self, v: vf.Vertex) -> None:
        v.visits += v.message
        self.all_visits.add(v.message)
        if v.out_weight:
            residual = v.residual + v.message
            if residual > self.epsilon * v.out_degree and self.may_push(v, residual):
                v.broadcast(self.damping * residual / v.out_weight)
                self.operations.add(v.out_degree)
                residual = 0.0
            self.all_residuals.add(residual - v.residual)
            v.residual = residual
        v.vote_to_halt()

    def may_push(self, v: vf.Vertex, residual: float) -> bool:
        return True

    def along(self, message: float, weight: float) -> float:
        return message * weight

    def master(self) -> None:
        # Once a query covers the graph, the many small residuals would mostly have gone to its hubs, and
        # leaving them out can reorder a top ten. So the threshold is lowered, once.
        if self.operations.value > max(self.num_vertices, WIDE) and not self.tightened:
            self.epsilon, self.tightened = self.epsilon / 4, True


class BudgetedPush(LocalPush):
    """It stops pushing once the query has proved not to be local. Its bound still holds then."""

    budget: int = 0  # edges to push along

    reach = vf.Aggregator("sum", int, cumulative=True)  # distinct edges pushed along

    master = vf.Program.master

    def may_push(self, v: vf.Vertex, residual: float) -> bool:
        if (
            _spent(self.operations.value + self.operations.part, self.reach.value + self.reach.part)
            > self.budget
        ):
            return False
        if residual == v.visits:  # it has passed nothing on yet
            self.reach.add(v.out_degree)
        return True


def _spent(operations: Any, reach: Any) -> Any:
    """A local query uses each edge many times. One that keeps meeting new edges has used its budget early."""
    return np.maximum(operations, PUSHES_PER_EDGE * reach)


def is_within_budget(final: dict[str, Any]) -> Any:
    """Whether a BudgetedPush ran to its end, from the totals of one run or, as arrays, of many."""
    return _spent(final["operations"], final["reach"]) <= final["budget"]


def push_budget(graph: vf.Graph) -> int:
    """The edges along which a push takes about as long as one sweep of the whole graph."""
    return max(LEAST_BUDGET, (graph.num_edges * (1 if graph.directed else 2) + 4 * graph.num_vertices) // 8)


def push_bound(final: dict[str, Any], seeds: int) -> Any:
    """The L1 error of the normalised visits, from the totals of one run or, as arrays, of many."""
    damping = final["damping"]
    missing = damping * abs(final["all_residuals"]) / (1 - damping)
    # Each edge pushed rounds a few sums, none of which exceeds the total of the visits. An error then spreads
    # as a visit does, which multiplies it by at most 1 / (1 - damping).
    rounding = (32 * (final["operations"] + seeds) + 1024) * ROUNDING / (1 - damping)
    return 2 * missing / (final["all_visits"] + missing) + rounding


def check_push(graph: vf.Graph, damping: float, epsilon: float | None, tol: float | None) -> None:
    check_damping(damping)
    check_weights(graph)
    if epsilon is not None and tol is not None:
        raise vf.InputError("give either epsilon, the push threshold, or tol, the error to guarantee")
    for name, value in ("epsilon", epsilon), ("tol", tol):
        if value is not None and not 1e-300 < value < float("inf"):
            raise vf.InputError(f"{name} must be above 0, not {value}")
