"""The default PageRank solver: Gauss-Seidel sweeps with restarted Anderson mixing.

A Gauss-Seidel sweep uses each new rank at once, so rank travels many edges in one superstep. Anderson mixing
then extrapolates from the last few sweeps, which removes the parts of the error that fade most slowly. Both
cost more than a plain step and do not help on every graph, so the master step times them against it.

Each superstep is in one phase:

    PLAIN            a step of power iteration. Only this proves a bound, so a run begins and ends with it.
    0 to DEPTH - 1   a Gauss-Seidel sweep. Each vertex records how far its rank moved.
    MIX              a jump to the combination of those sweeps that has the least residual.

A *cycle* is DEPTH sweeps and a MIX. Cycles begin if power iteration has far to go. They end when the error is
nearly small enough, or when they have done no better than power iteration would have in the same time.
"""

from typing import Any

import numpy as np

import vertexflow as vf

from .power_iteration import PageRank

DEPTH = 6  # sweeps in a cycle
CYCLE_COST = 1.4  # the time of a superstep in a cycle, in plain steps
TRIAL_PAYS_AFTER = 24  # plain steps: with fewer left, a cycle that fails would waste too much of the run
RETRY_AFTER = 64  # supersteps, on top of as many as have been run
PLAIN, FIRST_SWEEP, LAST_SWEEP, MIX = -1, 0, DEPTH - 1, DEPTH
UNPROVEN = 2.01  # a bound that always holds: two distributions are at most 2 apart, plus rounding


class AcceleratedPageRank(PageRank):
    phase: int = PLAIN
    mix: Any = np.zeros(DEPTH)  # how much of each sweep's move the next MIX adds
    edge_share: float = 0.0  # unless 0, the first ranks are a guess: this much for each in-edge

    # The *change* is how far a superstep moved the ranks, in L1. A *rate* is the factor by which the change
    # shrinks in the time of one plain step, so a lower rate is better.
    last_change: float = 0.0
    plain_rate: float = 0.0  # the worst so far
    cycle_rate: float = 0.5  # an optimistic guess, until a cycle has been measured
    change_before: float = 0.0  # the change when the cycles began
    spent: float = 0.0  # the time since then, in plain steps
    retry_at: int = 0  # the superstep at which cycles that lost are tried again

    moves = vf.State(np.float32, size=DEPTH, output=False)  # of this vertex's rank, in each sweep
    total = vf.Aggregator("sum")  # of the ranks: unlike a plain step, a sweep does not preserve it
    products = vf.Aggregator("sum", size=DEPTH * DEPTH)  # the moves' Gram matrix, lower triangle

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
        """Record a sweep's move. After the last sweep, add this vertex's part of the Gram matrix."""
        v.moves[self.phase] = rank - v.rank
        if self.phase == LAST_SWEEP:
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
            self.mass, self.error_bound = self.total.value, UNPROVEN
        if self.superstep:
            self.phase = self.next_phase(self.change.value / self.mass)
        if self.superstep + 1 == self.iterations:  # the last superstep allowed must prove a bound
            self.phase = PLAIN
        self.in_place = self.phase != PLAIN

    def next_phase(self, change: float) -> int:
        """The phase of the next superstep, given the change in the one that has just ended."""
        self.spent += 1 if self.phase == PLAIN else CYCLE_COST
        if self.phase == MIX:
            return FIRST_SWEEP  # a jump's length says nothing about convergence
        shrinkage = min(change / self.last_change, self.damping) if self.last_change else 0.0
        self.last_change = change
        if self.phase == PLAIN:
            return self.after_plain_step(change, shrinkage)
        return self.after_sweep(change, shrinkage)

    def after_plain_step(self, change: float, shrinkage: float) -> int:
        """Begin cycles if the end is far off and they promise to be faster."""
        self.plain_rate = max(shrinkage, self.plain_rate)
        self.change_before, self.spent = change, 0
        far_to_go = change * self.plain_rate**TRIAL_PAYS_AFTER > self.final_change()
        promising = self.cycle_rate < self.plain_rate or self.superstep == self.retry_at
        return FIRST_SWEEP if far_to_go and promising else PLAIN

    def after_sweep(self, change: float, shrinkage: float) -> int:
        """Go on with the cycle, unless cycles have lost to power iteration or one plain step would finish."""
        follows_a_mix = self.phase == FIRST_SWEEP and self.spent > CYCLE_COST
        if follows_a_mix:  # this sweep shows what the cycles so far have gained
            self.cycle_rate = (change / self.change_before) ** (1 / self.spent)
            if not self.cycle_rate < self.plain_rate:
                self.retry_at = 2 * self.superstep + RETRY_AFTER
                return PLAIN
        if change * shrinkage <= self.final_change():
            return PLAIN
        if self.phase == LAST_SWEEP:
            self.mix = least_residual_mix(self.products.value.reshape(DEPTH, DEPTH))
            return MIX
        return self.phase + 1

    def final_change(self) -> float:
        """The largest change with which a plain step proves `tol`: the inverse of `bound_after_step`."""
        return (self.tol * (1 - self.damping) - self.rounding) / (self.damping or 1)


def least_residual_mix(products: Any) -> Any:
    """How much of each sweep's move to add to the ranks, given the lower triangle of the moves' Gram matrix.

    A sweep's move is the residual of the ranks that it began with. Anderson mixing finds the shares, summing
    to 1, whose combination of the moves is shortest, and combines the sweeps' results in those shares.
    """
    gram = products + np.tril(products, -1).T
    # The shares are in proportion to the solution of `gram @ shares = 1`. The moves differ widely in length
    # and are nearly parallel, so the system is scaled to a unit diagonal and given a small ridge.
    lengths = np.sqrt(gram.diagonal()) + 1e-300
    scaled = gram / lengths / lengths[:, None] + 1e-12 * np.eye(DEPTH)
    shares = np.linalg.solve(scaled, lengths.min() / lengths)
    shares *= lengths.min() / lengths
    # The ranks hold every move already. The results of earlier sweeps lack a move, so their shares come off.
    return (shares - np.cumsum(shares)) / shares.sum()
