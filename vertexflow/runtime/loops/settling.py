"""Settling: the loops that take a program's broadcasts to their fixed point, for `self.settle`.

The blocks of `partition/components.py` settle in turn, and no block is visited before its senders have
settled or after it has. A *sweep* runs a block's vertices in place (Gauss-Seidel). An acyclic block needs
one. The others are swept until their broadcasts stand still, with Anderson mixing between the sweeps.
`superstep/settler.py` owns the arrays, and keeps the workers in step through the block that they share.
"""

import math
from typing import Any

import numpy as np

from vertexflow.compile.view import Buffer, Part, Scalar
from vertexflow.runtime.loops.anderson import CYCLE, Anderson
from vertexflow.runtime.loops.base import PULL_ALL
from vertexflow.runtime.loops.frontier import AWAKE
from vertexflow.runtime.loops.loop import Loop
from vertexflow.runtime.partition.components import ACYCLIC, SHARED

UNMEASURED = 0.0  # the gain of a vertex with a self-loop, until it has moved enough to measure it
_MEASURABLE = 1e-12  # of a broadcast: a smaller change is mostly rounding
_CACHED = 2**19  # vertices: a smaller block's broadcasts stay in the CPU's cache, and prefetching only costs
_NEAR = 50  # times the tolerance: three sweeps seldom gain more
_MOST_SETBACKS = 4  # cycles that gain nothing, after which a block gets plain sweeps alone


class Settling(Loop):
    tolerance = Scalar(float, "settling.tolerance")
    order = Buffer(np.uint32, "settling.order")
    block_offsets = Buffer(np.uint32, "settling.offsets")
    block_kinds = Buffer(np.uint8, "settling.kinds")
    block_count = Scalar(int, "settling.block_count")
    gains = Buffer(np.float32, "settling.gains")  # by local id: how much its self-loop magnifies a change
    weighs_edges = Scalar(bool, "settling.weighs_edges")
    sent_weights = Buffer(float, "out_weights")
    anderson = Part(Anderson)

    # The block in hand.
    block = Scalar(int, "settling.block")
    is_cached = Scalar(bool)
    sweeps = Scalar(int, "settling.sweeps")
    all_have_arrived = Scalar(bool, "settling.all_have_arrived")  # at the shared block
    movement = Scalar(float, "settling.movement")  # of its broadcasts in the last sweep, in L1
    magnitude = Scalar(float, "settling.magnitude")  # of its broadcasts, if that sweep measured it
    greatest_magnitude = Scalar(float, "settling.greatest_magnitude")  # they may be on their way to 0
    cycle_movement = Scalar(float, "settling.cycle_movement")  # at the end of the last cycle
    is_near = Scalar(bool, "settling.is_near")  # any sweep may be its last
    setbacks = Scalar(int, "settling.setbacks")

    def run_blocks(self) -> None:
        """Sweep for about the cost of a full superstep, or up to the shared block, or once through that."""
        self.pull_mode = PULL_ALL  # a constant, as in `run_full`
        while self.block < self.block_count and self.active + self.fanout <= self.size + self.row_edges:
            kind = self.block_kinds[self.block]
            if kind == SHARED and not self.all_have_arrived:
                break
            first, end = int(self.block_offsets[self.block]), int(self.block_offsets[self.block + 1])
            row = (self.sweeps - 1) % CYCLE + 1 if self.sweeps else 0  # of the history
            if end - first < _CACHED:  # assigning the known value compiles each case without the other's code
                self.is_cached = True
                self.sweep(first, end, row)
            else:
                self.is_cached = False
                self.sweep(first, end, row)
            is_measured = row in (0, CYCLE) and self.sweeps & (self.sweeps - 1) == 0  # ever more seldom
            self.magnitude = self.total(first, end) if is_measured and kind != ACYCLIC else 0.0
            if row == CYCLE:
                self.anderson.multiply(end - first)
            if kind == SHARED:
                break
            if kind == ACYCLIC:
                self.block += 1
            else:
                self.conclude_sweep()

    def sweep(self, first: int, end: int, row: int) -> None:
        movement = 0.0
        for at in range(first, end):
            local = int(np.int64(self.order[at]))
            before, weight = self.outbox[local], self.weight_of(local)
            after, gain = self.rerun(local), float(np.float64(self.gains[local]))
            if gain == UNMEASURED:
                gain = self.measured_gain(local, after - before)
            self.outbox[local] = after * gain + before * (1 - gain)
            change = (after - before) * weight
            self.anderson.record(row, at - first, change * gain)
            movement += abs(change)
        self.active += end - first
        self.movement = movement

    def total(self, first: int, end: int) -> float:
        total = 0.0
        for at in range(first, end):
            total += abs(self.outbox[self.order[at]]) * self.weight_of(self.order[at])
        return total

    def approach(self, first: int, end: int) -> None:
        self.is_cached = False
        Loop.approach(self, first, end)

    def fetched(self, edge: int) -> Any:
        return self.carried(edge) if self.is_cached else Loop.fetched(self, edge)

    def rerun(self, local: int) -> float:
        """Run a vertex, and return its broadcast. If it makes none, its last one stands."""
        if not self.is_cached:
            self.approach(local, local + 1)
        self.run(local, AWAKE)
        if self.halt_state != AWAKE:
            raise RuntimeError("it halted while the run was settling: let master stop the run instead")
        return self.outbox[local]  # type: ignore[no-any-return]

    def measured_gain(self, local: int, change: float) -> float:
        """A second run shows how much of a change comes back over a self-loop. The gain sums that series."""
        once = self.outbox[local]
        if not abs(change) > abs(once) * _MEASURABLE:
            return 1.0
        returned = (self.rerun(local) - once) / change
        self.active += 1
        self.gains[local] = 1 / (1 - returned) if abs(returned) < 1 else 1.0
        return float(np.float64(self.gains[local]))

    def weight_of(self, local: int) -> float:
        """How much a vertex's broadcast counts: the edges that it follows, or their weights."""
        return float(self.sent_weights[local] if self.weighs_edges else self.degrees[local])

    def conclude_sweep(self) -> None:
        """Go on to the next block, or mix if a cycle has ended. The shared block's sums are everyone's."""
        first, end = int(self.block_offsets[self.block]), int(self.block_offsets[self.block + 1])
        if not self.sweeps:
            self.greatest_magnitude, self.cycle_movement, self.setbacks = 0.0, math.inf, 0
        self.greatest_magnitude = max(self.greatest_magnitude, self.magnitude)
        if self.movement <= self.tolerance * self.greatest_magnitude < math.inf:
            self.block, self.sweeps = self.block + 1, 0
            return
        self.is_near = self.movement <= _NEAR * self.tolerance * self.greatest_magnitude
        if not self.sweeps:
            self.anderson.forget_jump(end - first)
        elif self.sweeps % CYCLE == 0:
            self.setbacks += not self.movement < self.cycle_movement
            self.cycle_movement = self.movement
            self.mix(first, end)
        self.sweeps += 1

    def mix(self, first: int, end: int) -> None:
        if self.setbacks >= _MOST_SETBACKS or not self.anderson.solve():
            self.setbacks = _MOST_SETBACKS
            for at in range(first, end):
                self.gains[self.order[at]] = 1.0
            return
        for at in range(first, end):
            local = self.order[at]
            jump, weight = self.anderson.jump(at - first), self.weight_of(local)
            if weight:
                self.outbox[local] += jump / weight
