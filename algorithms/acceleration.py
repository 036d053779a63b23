"""PageRank in fewer sweeps: the same update, applied in place and extrapolated.

It begins as power iteration, and stays so while that converges fast. Then it runs cycles: DEPTH in-place
(Gauss-Seidel) sweeps, and a jump to the mix of their results that has the least residual, which is restarted
Anderson mixing. Only a synchronous step certifies the error, so a run always ends with one. If cycles stop
paying, power iteration finishes the run.
"""

import os
from typing import Any

import numpy as np

import vertexflow as vf

from .power_iteration import PageRank

DEPTH = int(os.environ.get("DEPTH", 6))
FAST = 0.5  # a step that shrinks the change by this factor is hard to beat
PLAIN, MIX = -1, DEPTH  # the phases in between are the in-place sweeps


class AcceleratedPageRank(PageRank):
    phase: int = PLAIN
    mix: Any = np.zeros(DEPTH)
    last_change: float = np.inf
    promised: float = np.inf  # the change that power iteration would have reached by now
    given_up: bool = False

    moves = vf.State(np.float32, size=DEPTH, output=False)
    total = vf.Aggregator("sum")
    products = vf.Aggregator("sum", size=DEPTH * DEPTH)

    def compute(self, v: vf.Vertex) -> None:
        rank = v.rank
        if self.phase == MIX:
            for sweep in range(DEPTH):
                rank += self.mix[sweep] * v.moves[sweep]
            rank = max(rank, 0.0)
        elif self.superstep:
            rank = self.updated(v)
        if self.phase != PLAIN:
            self.total.add(rank)
            if self.phase != MIX:
                v.moves[self.phase] = rank - v.rank
            if self.phase == DEPTH - 1:
                for i in range(DEPTH):
                    for j in range(i + 1):
                        self.products.add_at(i * DEPTH + j, float(v.moves[i]) * float(v.moves[j]))
        self.publish(v, rank)

    def master(self) -> None:
        if self.phase == PLAIN:
            super().master()
        else:
            self.mass, self.error_bound = self.total.value, 2.01
        if self.superstep:
            self.phase = self.next_phase(self.change.value / self.mass)
        if self.superstep + 1 == self.iterations:
            self.phase = PLAIN
        self.in_place = PLAIN < self.phase < MIX

    def next_phase(self, change: float) -> int:
        self.promised *= self.damping
        if self.phase == MIX:
            return 0
        rate, self.last_change = change / self.last_change if self.last_change else 0, change
        nearly_done = change * min(rate, 1) * self.damping <= self.tol * (1 - self.damping) - self.rounding
        if self.phase == PLAIN:
            self.promised = min(self.promised, 4 * change / (1 - self.damping))
            return PLAIN if nearly_done or rate < FAST or self.given_up else 0
        self.given_up = not change <= self.promised
        if nearly_done or self.given_up:
            return PLAIN
        if self.phase == DEPTH - 1:
            self.mix = least_residual_mix(self.products.value.reshape(DEPTH, DEPTH))
        return self.phase + 1


def least_residual_mix(products: Any) -> Any:
    """How much of each sweep's move to add, given the lower triangle of the moves' dot products."""
    gram = products + np.tril(products, -1).T
    lengths = np.sqrt(gram.diagonal()) + 1e-300
    # The moves are nearly parallel, and are kept in float32: a small ridge keeps the solution tame.
    shares = np.linalg.solve(
        gram / lengths / lengths[:, None] + 1e-12 * np.eye(DEPTH), lengths.min() / lengths
    )
    shares *= lengths.min() / lengths
    return (shares - np.cumsum(shares)) / shares.sum()
