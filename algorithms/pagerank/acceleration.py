"""PageRank in fewer sweeps: the same update, applied in place and extrapolated.

It begins as power iteration, and stays so while that converges fast. Then it runs cycles: DEPTH in-place
(Gauss-Seidel) sweeps, and a jump to the mix of their results that has the least residual, which is restarted
Anderson mixing. Only a synchronous step certifies the error, so a run always ends with one. Cycles go on only
while they have beaten what power iteration would have done in the same time.
"""

from typing import Any

import numpy as np

import vertexflow as vf

from .power_iteration import PageRank

DEPTH = 6
CYCLE_COST = 1.4  # of a superstep in a cycle, in plain steps
TRIAL_PAYS_AFTER = 24  # with fewer plain steps left, a wasted cycle would be felt
PLAIN, MIX = -1, DEPTH  # the phases in between are the in-place sweeps


class AcceleratedPageRank(PageRank):
    phase: int = PLAIN
    mix: Any = np.zeros(DEPTH)
    edge_share: float = 0.0  # unless 0, the first ranks are a guess: this much for each in-edge

    # A rate is the factor by which the change shrinks in the time of one plain step.
    last_change: float = 0.0
    plain_rate: float = 0.0
    cycle_rate: float = 0.5  # a hope, until it is measured
    change_before: float = 0.0  # when the cycles began
    spent: float = 0.0  # on them, in plain steps
    retry_at: int = 0  # the superstep at which cycles that lost get another chance

    moves = vf.State(np.float32, size=DEPTH, output=False)
    total = vf.Aggregator("sum")
    products = vf.Aggregator("sum", size=DEPTH * DEPTH)

    def compute(self, v: vf.Vertex) -> None:
        if not self.in_place:
            PageRank.compute(self, v)
            return
        rank = self.mixed(v) if self.phase == MIX else self.recorded(v, self.updated(v))
        self.total.add(rank)
        self.publish(v, rank)

    def first(self, v: vf.Vertex) -> float:
        guess = (1 - self.damping) * v.teleport + self.edge_share * v.in_degree
        return float(guess if self.edge_share else v.rank)

    def recorded(self, v: vf.Vertex, rank: float) -> float:
        v.moves[self.phase] = rank - v.rank
        if self.phase == DEPTH - 1:
            for i in range(DEPTH):
                move = float(v.moves[i])
                for j in range(DEPTH):  # a fixed count, so that the compiler unrolls it
                    if j <= i:
                        self.products.add_at(i * DEPTH + j, move * float(v.moves[j]))
        return rank

    def mixed(self, v: vf.Vertex) -> float:
        rank: float = v.rank
        for sweep in range(DEPTH):
            rank += self.mix[sweep] * v.moves[sweep]
        return max(rank, 0.0)

    def master(self) -> None:
        if self.phase == PLAIN:
            super().master()
        else:
            self.mass, self.error_bound = self.total.value, 2.01
        if self.superstep:
            self.phase = self.next_phase(self.change.value / self.mass)
        if self.superstep + 1 == self.iterations:
            self.phase = PLAIN
        self.in_place = self.phase != PLAIN

    def next_phase(self, change: float) -> int:
        self.spent += 1 if self.phase == PLAIN else CYCLE_COST
        if self.phase == MIX:
            return 0
        rate = min(change / self.last_change, self.damping) if self.last_change else 0.0
        self.last_change = change
        enough = (self.tol * (1 - self.damping) - self.rounding) / (self.damping or 1)
        if self.phase == PLAIN:
            self.plain_rate, self.change_before, self.spent = max(rate, self.plain_rate), change, 0
            far_to_go = change * self.plain_rate**TRIAL_PAYS_AFTER > enough
            hopeful = self.cycle_rate < self.plain_rate or self.superstep == self.retry_at
            return 0 if far_to_go and hopeful else PLAIN
        if self.phase == 0 and self.spent > CYCLE_COST:
            self.cycle_rate = (change / self.change_before) ** (1 / self.spent)
            if not self.cycle_rate < self.plain_rate:
                self.retry_at = 2 * self.superstep + 64
                return PLAIN
        if change * rate <= enough:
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
