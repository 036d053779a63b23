"""PageRank by power iteration (Jacobi's method), stopped by a proven bound on its error.

In superstep 0 every vertex broadcasts its first rank, divided among its out-edges by weight. In each later
one, its rank becomes what it hears, damped, plus its share of the restarts. A dangling vertex has no edge to
send along, so an aggregator carries its rank. The master step turns the total change into a bound.

It is the simplest solver and the one that `iterations` defines. The default solver extends this class.
"""

import vertexflow as vf

from .accuracy import bound_after_step


class PageRank(vf.Program):
    may_change_on_resume = "iterations", "rounding"  # the rounding depends on the number of workers

    damping: float = 0.85
    tol: float = 1e-9
    iterations: int = -1  # stop after this many, whatever the error
    rounding: float = 0.0  # the most that one step's rounding can add to the error
    mass: float = 1.0  # what the ranks sum to
    error_bound: float = 2.0

    rank = vf.State(float)  # given its first values by the caller
    teleport = vf.Input(float)  # where the surfer restarts
    landing = vf.Input(float)  # where the surfer goes from a dangling vertex
    message = vf.Message(float, combine="sum")
    dangling = vf.Aggregator("sum")
    change = vf.Aggregator("sum")

    def compute(self, v: vf.Vertex) -> None:
        self.publish(v, self.updated(v, self.dangling.value) if self.superstep else v.rank)

    def updated(self, v: vf.Vertex, dangling: float) -> float:
        jump = (1 - self.damping) * self.mass * v.teleport + self.damping * dangling * v.landing
        return float(jump + self.damping * v.message)

    def publish(self, v: vf.Vertex, rank: float) -> None:
        self.change.add(abs(rank - v.rank))
        v.rank = rank
        if v.out_weight:
            v.broadcast(rank * (1 / v.out_weight))  # so the slow division need not wait for the rank
        else:
            v.broadcast(0.0)  # pulling is fastest when every vertex broadcasts
            self.dangling.add(rank)

    def along(self, message: float, weight: float) -> float:
        return message * weight

    def master(self) -> None:
        if self.superstep:
            self.prove()
        if self.error_bound <= self.tol or self.superstep == self.iterations:
            self.stop()

    def prove(self) -> None:
        change = self.change.value / self.mass
        self.error_bound = bound_after_step(change, self.error_bound, self.damping, self.rounding)
