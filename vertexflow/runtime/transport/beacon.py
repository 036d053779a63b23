"""A beacon: a few numbers in which a worker shows where it is, for whoever finds it dead or stuck."""

from typing import NamedTuple

import numpy as np

BEACON_BYTES = 128  # so that no two workers write to the same cache lines


class Reading(NamedTuple):
    superstep: int  # or -1 outside one
    local: int  # the vertex that is running, or -1
    beats: int  # supersteps and barriers that it has begun. The worker with the fewest holds the others up


class Beacon:
    def __init__(self, memory: memoryview | None = None) -> None:
        """`memory` begins as zeros, and may be shared with another process."""
        self._numbers = (memory or memoryview(bytearray(BEACON_BYTES))).cast("q")
        self.running = np.frombuffer(self._numbers, int)[1:2]  # the loops keep the local id here, plus 1

    def mark(self, superstep: int) -> None:
        """Show the superstep that begins, or -1 for none."""
        self._numbers[0], self._numbers[1] = superstep + 1, 0
        self._numbers[2] += superstep >= 0

    def beat(self) -> None:
        self._numbers[2] += 1

    def read(self) -> Reading:
        return Reading(self._numbers[0] - 1, self._numbers[1] - 1, self._numbers[2])
