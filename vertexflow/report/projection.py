"""A full superstep's time on a network that the user describes. It is arithmetic, and no measurement."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

from vertexflow.errors import InputError

EDGE_RATE = 1e9


@dataclass(frozen=True)
class Projection:
    latency: float  # seconds
    bandwidth: float  # bytes a second, in each direction of each worker's link
    edge_rate: float  # the vertices and edges that a worker walks in a second

    @classmethod
    def of(cls, latency: float | None, bandwidth: float | None, edge_rate: float | None) -> Projection | None:
        if latency is None and bandwidth is None and edge_rate is None:
            return None
        if latency is None or bandwidth is None:
            raise InputError(
                "a projection needs both a latency, in seconds, and a bandwidth, in bytes a second"
            )
        if not (isinstance(latency, Real) and 0 <= latency < math.inf):
            raise InputError(f"the latency must be a number of seconds, at least 0, not {latency!r}")
        edge_rate = EDGE_RATE if edge_rate is None else edge_rate
        for name, rate in ("bandwidth", bandwidth), ("edge rate", edge_rate):
            if not (isinstance(rate, Real) and rate > 0):
                raise InputError(f"the {name} must be a number above 0, not {rate!r}")
        return cls(float(latency), float(bandwidth), float(edge_rate))

    def seconds(self, most_work: int, most_bytes: float) -> float:
        """All wait for the worker with the most work, and then for the batches of the busiest."""
        return most_work / self.edge_rate + (self.latency + most_bytes / self.bandwidth if most_bytes else 0)

    def __str__(self) -> str:
        return (
            f"a latency of {self.latency * 1e6:,.6g} µs, {self.bandwidth / 1e6:,.6g} MB/s for each worker, "
            f"and {self.edge_rate / 1e6:,.6g} million edges a second"
        )
