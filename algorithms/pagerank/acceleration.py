"""The default PageRank solver: it lets the engine settle the ranks, and proves the bound with a plain step.

Settling (`self.settle`) solves the strong components in order, by Gauss-Seidel sweeps with Anderson mixing.
It has a price, so a run begins as power iteration, and stays so if the end is near. Each superstep is in a
stage:

    PLAIN     a step of power iteration. Only this proves a bound, so a run begins and ends with it.
    SETTLING  the dangling vertices' rank is held fixed, or it would tie all components into one.
    COUNTING  no rank changes. The vertices add up their ranks, whose sum settling does not preserve.

If the surfer goes from a dangling vertex to where it restarts, the value that is held only scales the ranks,
and they settle once. Otherwise two values are tried, and the secant through them gives the true one.
"""

import vertexflow as vf

from .accuracy import iterations_needed
from .power_iteration import PageRank

PLAIN, SETTLING, COUNTING = range(3)
SETTLING_PAYS_AFTER = 24  # plain steps that are still to go
# A looser `tol` settles whenever this one would, or it could take the longer of the two: on a graph that is
# nearly acyclic, settling ends in a few steps whatever the tolerance.
TIGHT_TOL = 1e-9
NEARLY_DONE = 8  # plain steps to go, which settling cannot beat
SLACK = 3  # a plain step changes settled ranks by far less than their last sweep did
UNPROVEN = 2.01  # a bound that always holds: two distributions are at most 2 apart, plus rounding


class AcceleratedPageRank(PageRank):
    stage: int = PLAIN
    edge_share: float = 0.0  # unless 0, the first ranks are a guess: this much for each in-edge
    held: float = 0.0  # the dangling vertices' rank, as `compute` takes it to be

    last_change: float = 0.0  # how far the last plain step moved the ranks, in L1
    plain_rate: float = 0.0  # the least that a plain step has shrunk the change: the greatest factor
    # The dangling vertices' share of the rank: as the last settling took it, as it then was, and the best
    # guess.
    tried: float = -1.0
    found: float = -1.0
    guess: float = -1.0

    total = vf.Aggregator("sum")

    def compute(self, v: vf.Vertex) -> None:
        rank: float = v.rank
        if self.stage == COUNTING:
            self.total.add(rank)
        elif self.superstep:
            rank = self.updated(v, self.held)
            rank = 0.0 if rank < 0 else rank  # mixing may have overshot
        elif self.edge_share:
            rank = (1 - self.damping) * v.teleport + self.edge_share * v.in_degree
        self.publish(v, rank)

    def master(self) -> None:
        if self.stage == SETTLING:
            self.settle_or_count()
        elif self.stage == COUNTING:
            self.note_dangling_share()
            self.stage, self.mass, self.held = PLAIN, self.total.value, self.dangling.value
        else:
            self.held = self.dangling.value
            if self.superstep:
                self.prove()
                self.consider_settling()
        if self.error_bound <= self.tol or self.superstep == self.iterations:
            self.stop()

    def consider_settling(self) -> None:
        change = self.change.value / self.mass
        if self.last_change:
            self.plain_rate = max(self.plain_rate, min(change / self.last_change, self.damping))
        self.last_change = change
        tight_change = self.final_change() * min(1.0, TIGHT_TOL / self.tol)
        is_far = change * self.plain_rate**SETTLING_PAYS_AFTER > tight_change
        is_far = is_far and change * self.plain_rate**NEARLY_DONE > self.final_change()
        if is_far and self.error_bound > self.tol and self.has_time_to_settle():
            self.held = self.held if self.guess < 0 else self.guess * self.mass
            self.stage, self.error_bound, self.last_change = SETTLING, UNPROVEN, 0.0
            self.settle_or_count()

    def settle_or_count(self) -> None:
        if not self.has_time_to_settle() or self.settle(min(SLACK * self.final_change(), 0.5)):
            self.stage = COUNTING

    def has_time_to_settle(self) -> bool:
        """The last superstep allowed must prove a bound. Settling might stall, and plain steps cannot."""
        last = 2 * iterations_needed(self.damping, self.tol)
        return self.superstep + 2 < (last if self.iterations < 0 else min(last, self.iterations))

    def note_dangling_share(self) -> None:
        """What settling finds is linear in what it tries, with a slope of at most the damping."""
        tried, found = self.held / self.mass, self.dangling.value / self.mass
        if self.tried >= 0 and tried != self.tried:
            slope = min(max((found - self.found) / (tried - self.tried), 0), self.damping)
            self.guess = tried + (found - tried) / (1 - slope)
        self.tried, self.found = tried, found

    def final_change(self) -> float:
        """The largest change with which a plain step proves `tol`: the inverse of `bound_after_step`."""
        return (self.tol * (1 - self.damping) - self.rounding) / (self.damping or 1)
