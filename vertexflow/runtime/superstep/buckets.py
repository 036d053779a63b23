"""Which keys a run with `v.schedule` reaches next. The loops are in `loops/priorities.py`.

In strict order a bucket is one key. The run reaches it only when no vertex has any other work, as in
Dijkstra's algorithm or in peeling a graph.

In relaxed order a bucket is a range of keys, and a new one opens in every superstep, as in delta-stepping. A
narrow bucket wastes supersteps, and a wide one runs vertices before their keys are final, so that they need
another turn. The width therefore grows while supersteps are small, and halves when turns are repeated. Keys
may also span hundreds of powers of ten, which no one width suits. So after a very small superstep, the next
bucket reaches far enough to hold a share of the waiting vertices, whatever their keys.

Every worker decides from the same reports, so all agree.
"""

import math
import sys
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from vertexflow.runtime.loops.base import Operation
from vertexflow.runtime.loops.priorities import BRANCHES
from vertexflow.runtime.partition.local_matrix import LocalMatrix
from vertexflow.runtime.superstep.frame import ProgramFrame, zeros
from vertexflow.system.shared_file import Array

# Sizes of a superstep, in calls of `compute` on all workers.
_BUSY = 32_768  # a smaller one is largely overhead
_SMALL = 2048  # about as much work as the overhead of a superstep
_TINY = 64

_LARGEST = sys.float_info.max  # a key of infinity means none
_GROWTH = 1.25
_NARROWEST = 1 / 8  # of the first width
_SAMPLE = 2**15  # the most nodes of the tree from which to estimate a quantile of the keys
_IN_THE_LOOP = "reached", "least_due", "greatest_due"


class Report(NamedTuple):
    """What a worker tells the others after a superstep. Strict order needs only the first."""

    least_waiting: float
    least_due: float = math.inf  # with the next, the range of the keys that came due in it
    greatest_due: float = -math.inf
    repeats: int = 0  # requests from vertices that have had a turn before
    quantile: float = math.inf  # a key that a good many of its waiting vertices are within
    scale: float = 0.0  # after the first superstep, a guess at a good width

    @staticmethod
    def of_all(reports: Sequence[Sequence[float]]) -> list[float]:
        """The leading fields of the workers' joint Report, from those of each."""
        folds: Any = min, min, max, sum, min, max
        return [fold(field) for fold, field in zip(folds, zip(*reports, strict=True), strict=False)]


class Buckets:
    def __init__(self, frame: ProgramFrame) -> None:
        self._frame, self._loop, size = frame, frame.loop, frame.topology.size
        leaves, self._levels = -(-size // BRANCHES), [0]  # the first node of each level
        while BRANCHES ** (len(self._levels) - 1) < leaves:
            self._levels.append(BRANCHES * self._levels[-1] + 1)
        self._loop.first_leaf = self._levels[-1]
        self.keys, self.bounds = (
            zeros(leaves * BRANCHES, float),
            np.full(self._levels[-1] + leaves + BRANCHES, math.inf),
        )
        first = max(
            first for level, first in enumerate(self._levels) if min(BRANCHES**level, leaves) <= _SAMPLE
        )
        self._sample = self.bounds[first : BRANCHES * first + 1]
        frame.bind(keys=self.keys, bounds=self.bounds, nodes=zeros(len(self.bounds) + 1, int))
        frame.bind(woken=np.zeros(BRANCHES, int), unless_waiting=np.array([math.inf, 0]))

    def reset(self, is_relaxed: bool, everyone_starts: bool) -> None:
        loop = self._loop
        if self.bounds[0] < math.inf:
            self.bounds.fill(math.inf)
        self._is_relaxed = is_relaxed
        # A few start vertices have nobody to wait for.
        loop.reached = _LARGEST if is_relaxed and not everyone_starts else -math.inf
        loop.least_due, loop.greatest_due = math.inf, -math.inf
        loop.repeats, self.width, self.least_width, self.last_active = 0, 0.0, 0.0, 0

    def report(self, matrix: LocalMatrix) -> Sequence[float]:
        """The leading fields of this worker's Report."""
        loop, binding = self._loop, self._frame.binding
        if self.bounds.item(0) < math.inf:
            self._frame.call(Operation.FIND_LEAST_KEY)
        report = [self.bounds.item(0)]
        if self._is_relaxed:
            report += loop.least_due, loop.greatest_due, loop.repeats, self._quantile()
        if self._is_relaxed and not self.width:
            # Keys are usually sums of weights, or counts of hops.
            report.append(matrix.short_edge if binding.weighted and binding.steps_along_edges else 1.0)
        return report

    def _quantile(self) -> float:
        if self._loop.active >= _SMALL or self.bounds.item(0) == math.inf:
            return math.inf
        keys = self._sample[self._sample < math.inf]
        rank = min(len(keys) // 2, _SMALL // 4)
        return float(np.partition(keys, rank)[rank])

    def advance(self, report: Report, has_work: bool) -> None:
        """Open the next bucket, given the workers' joint report and whether any vertex has other work."""
        loop = self._loop
        if self._is_relaxed:
            self._open_range(report)
        elif not has_work:
            loop.reached = report.least_waiting
        loop.least_due, loop.greatest_due, loop.repeats = math.inf, -math.inf, 0
        if self.bounds.item(0) <= loop.reached:
            self._frame.call(Operation.WAKE_REACHED)

    def _open_range(self, total: Report) -> None:
        loop, active = self._loop, self._frame.program.active
        if not self.width:
            self.width = total.scale or 1.0
            self.least_width = self.width * _NARROWEST
        some_wait = total.least_waiting < math.inf
        first = total.least_waiting if some_wait else total.least_due
        if not loop.delivering_early:  # then the work at the keys that were just due has only begun
            first = min(first, total.least_due)
        if total.repeats > _SMALL and total.least_due < total.greatest_due:
            self.width = max(min(self.width, total.greatest_due - total.least_due) / 2, self.least_width)
            first = min(first, (total.least_due + total.greatest_due) / 2)  # the run has got ahead of itself
        elif active < _BUSY and some_wait and (loop.delivering_early or active <= self.last_active):
            gap = first - loop.reached if active < _TINY and loop.reached > -math.inf else 0
            self.width = min(max(self.width * _GROWTH, gap), _LARGEST)
        self.last_active = active
        if first < math.inf:
            far_enough = total.quantile if active < _SMALL and some_wait else first
            loop.reached = min(max(first + self.width, far_enough), _LARGEST)

    def state(self) -> dict[str, float]:
        in_the_loop = {name: getattr(self._loop, name) for name in _IN_THE_LOOP}
        return in_the_loop | {
            "width": self.width,
            "least_width": self.least_width,
            "last_active": self.last_active,
        }

    def restore(self, state: dict[str, float], waiting: Array) -> None:
        """Take over a `state`, or part of one, and build the tree for the `keys` of the waiting vertices."""
        for name, value in state.items():
            setattr(self._loop if name in _IN_THE_LOOP else self, name, value)
        bounds = np.where(waiting, self.keys[: len(waiting)], math.inf)
        for first in reversed(self._levels):
            bounds = np.minimum.reduceat(bounds, np.arange(0, len(bounds), BRANCHES))
            self.bounds[first : first + len(bounds)] = bounds
