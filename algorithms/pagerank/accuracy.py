"""The error bounds of the PageRank family, and the checks without which they would not hold.

A synchronous step is a contraction: it shrinks every L1 distance by the damping. So the size of the last step
bounds the distance that is left, whatever produced the ranks before it. Rounding is counted in the worst case
and added. docs/pagerank.md has the derivation.
"""

from __future__ import annotations

import math
import weakref

import vertexflow as vf

ROUNDING = 2.0**-53  # the relative error of one float64 operation
_WEIGHT_RANGE = 1e-150, 1e150  # inside it, no share of a rank overflows, or underflows enough to matter
_checked: weakref.WeakSet[vf.Graph] = weakref.WeakSet()  # so that a local query does not scan every vertex


def check_damping(damping: float) -> None:
    if not 0 <= damping < 1:
        raise vf.InputError(
            f"damping is the probability of following a link: at least 0 and below 1, not {damping}"
        )


def check_weights(graph: vf.Graph) -> None:
    if graph not in _checked:
        if graph.weighted:
            least, greatest = _WEIGHT_RANGE
            parts = (graph.out_weight[span] for span in graph.spans())
            if not all(
                ((totals == 0) | ((totals >= least) & (totals <= greatest))).all() for totals in parts
            ):
                raise vf.InputError(
                    f"each vertex's out-weights must sum to 0, or to between {least} and {greatest}"
                )
        _checked.add(graph)


def step_rounding(graph: vf.Graph, workers: int) -> float:
    """The most that rounding can move the ranks in one synchronous step, in L1 and relative to their sum."""
    check_weights(graph)
    messages = vf.sum_roundings(max(int(graph.in_degree[span].max()) for span in graph.spans()))
    # Aggregators use compensated sums, which leaves a few roundings, one more for each worker, and an error
    # of the second order.
    aggregator = 3 + workers + graph.num_vertices**2 * ROUNDING
    arithmetic = 21  # in the update itself, and in the weights' sums and shares
    return (messages + aggregator + arithmetic) * ROUNDING


def bound_after_step(change: float, bound_before: float, damping: float, rounding: float) -> float:
    """The L1 error after a synchronous step that moved the ranks by `change`."""
    by_change = (damping * change + rounding) / (1 - damping)
    return min(by_change, damping * bound_before + rounding) * (1 + 512 * ROUNDING)


def check_tol(tol: float, damping: float, rounding: float) -> None:
    """Refuse a `tol` that the bound might never reach. It falls towards rounding / (1 - damping)."""
    floor = 2 * rounding / (1 - damping)
    if not (tol >= floor and 1 - damping > 1024 * ROUNDING):
        raise vf.InputError(
            f"tol must be at least {floor * 1.05:.2g}, not {tol}: "
            f"float64 cannot certify less on this graph at damping {damping}"
        )


def iterations_needed(damping: float = 0.85, tol: float = 1e-9) -> int:
    """The most power iterations that any graph can need for an L1 error of `tol`, rounding aside.

    damping: the probability of following a link.
    tol: the L1 error to reach.

    >>> iterations_needed(0.85, 1e-9), iterations_needed(0.99, 1e-9)
    (132, 2131)
    """
    check_damping(damping)
    if not tol > 0:
        raise vf.InputError(f"tol must be above 0, not {tol}")
    return math.ceil(math.log(min(tol, 2) / 2) / math.log(damping)) if damping else 0
