"""Which keys a run with `v.schedule` reaches next. The loops are in `loops/priorities.py`.

In strict order a bucket is one key. The run reaches it only when no vertex has any other work, as in
Dijkstra's algorithm or in peeling a graph.

In relaxed order a bucket is a range of keys, and a new one opens in every superstep, as in delta-stepping.
The width adapts to the work that it yields: a narrow bucket wastes supersteps, and a wide one runs vertices
before their keys are final. Every worker decides from the same totals, so all agree.
"""

import math
import sys
from collections.abc import Sequence

import numpy as np

from vertexflow.runtime.loops.base import Operation
from vertexflow.runtime.loops.priorities import BRANCHES
from vertexflow.runtime.superstep.frame import ProgramFrame, zeros
from vertexflow.system.shared_file import Array

_BUSY = 8192  # calls of `compute`: a superstep with fewer is mostly overhead
_GROWTH = 1.25
_MOST_GROWTH = 1e30


class Buckets:
    def __init__(self, frame: ProgramFrame) -> None:
        self._frame, self._loop, size = frame, frame.loop, frame.topology.size
        leaves, self._levels = -(-size // BRANCHES), [0]  # the first node of each level
        while BRANCHES ** (len(self._levels) - 1) < leaves:
            self._levels.append(BRANCHES * self._levels[-1] + 1)
        self._loop.first_leaf = self._levels[-1]
        self.keys, self._bounds = zeros(size, float), np.full(self._levels[-1] + leaves + BRANCHES, math.inf)
        frame.bind(keys=self.keys, bounds=self._bounds)

    def reset(self, is_relaxed: bool, everyone_starts: bool) -> None:
        loop = self._loop
        if self._bounds[0] < math.inf:
            self._bounds.fill(math.inf)
        self._is_relaxed = is_relaxed
        # A few start vertices have nobody to wait for.
        loop.reached = sys.float_info.max if is_relaxed and not everyone_starts else -math.inf
        loop.least_due, loop.greatest_due = math.inf, -math.inf
        # Without weights, keys are likely to count hops. With them, the first gap between keys sets the
        # scale.
        binding = self._frame.binding
        self.width = 0.0 if binding.weighted and binding.steps_along_edges else 1.0
        self.growth, self.last_active = _GROWTH, 0

    def report(self) -> list[float]:
        """This worker's least waiting key and, in relaxed order, the range of those that just came due."""
        loop = self._loop
        if self._bounds.item(0) < math.inf:
            self._frame.call(Operation.FIND_LEAST_KEY)
        return [self._bounds.item(0), *((loop.least_due, loop.greatest_due) if self._is_relaxed else ())]

    def advance(self, reports: Sequence[list[float]], has_work: bool) -> None:
        """Open the next bucket, given every worker's report and whether any vertex has other work."""
        loop, (waiting, *due) = self._loop, zip(*reports, strict=True)
        if self._is_relaxed:
            self._open_range(min(waiting), min(due[0]), max(due[1]))
        elif not has_work:
            loop.reached = min(waiting)
        loop.least_due, loop.greatest_due = math.inf, -math.inf
        if self._bounds.item(0) <= loop.reached:
            self._frame.call(Operation.WAKE_REACHED)

    def _open_range(self, least_waiting: float, least_due: float, greatest_due: float) -> None:
        loop, active = self._loop, self._frame.program.active
        if active >= _BUSY:
            if least_due < greatest_due:  # with equal keys, as in a level of a BFS, there is no order to gain
                self.width = min(self.width, greatest_due - least_due) / 2
            self.growth = _GROWTH
        elif least_waiting < math.inf:
            # Keys can span hundreds of powers of ten, so growth speeds up for as long as it brings no more
            # work.
            self.growth = _GROWTH if active > self.last_active else min(self.growth**2, _MOST_GROWTH)
            gap = least_waiting - loop.reached
            self.width = min(self.width * self.growth or (gap if gap < math.inf else 0), sys.float_info.max)
        self.last_active = active
        first = least_waiting if least_waiting < math.inf else least_due
        if first < math.inf:
            loop.reached = min(first + self.width, sys.float_info.max)

    def state(self) -> dict[str, float]:
        return {
            "reached": self._loop.reached,
            "width": self.width,
            "growth": self.growth,
            "last_active": self.last_active,
            "least_due": self._loop.least_due,
            "greatest_due": self._loop.greatest_due,
        }

    def restore(self, state: dict[str, float], waiting: Array) -> None:
        """Take over a `state`, or part of one, and build the tree for the `keys` of the waiting vertices."""
        for name, value in state.items():
            setattr(self if hasattr(self, name) else self._loop, name, value)
        bounds = np.where(waiting, self.keys, math.inf)
        for first in reversed(self._levels):
            bounds = np.minimum.reduceat(bounds, np.arange(0, len(bounds), BRANCHES))
            self._bounds[first : first + len(bounds)] = bounds
