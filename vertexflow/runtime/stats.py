"""Adds the workers' counts up into the statistics of a run."""

import math
from collections.abc import Sequence
from typing import Any

from vertexflow.runtime.job import Outcome


def run_stats(outcomes: Sequence[Outcome], aggregators: Sequence[str]) -> dict[str, Any]:
    by_superstep = []
    for steps in zip(*(done.steps for done in outcomes), strict=True):
        active, messages, values, size, totals = zip(*steps, strict=True)
        # JSON has no infinity, which is what an unused minimum holds.
        numbers = {
            name: total if math.isfinite(total) else None
            for name, total in zip(aggregators, totals[0], strict=True)
            if total is not None
        }
        by_superstep.append(
            {
                "active": sum(active),
                "messages": sum(messages),
                "values": sum(values),
                "bytes": sum(size),
                "aggregators": numbers,
            }
        )
    traffic: dict[str, Any] = {
        key: sum(step[key] for step in by_superstep) for key in ("messages", "values", "bytes")
    }  # type: ignore[misc]
    return {
        "supersteps": len(by_superstep),
        "resumed_from": outcomes[0].resumed_from,
        "traffic": traffic | {"matrix": [done.bytes_to for done in outcomes], "by_superstep": by_superstep},
        "by_worker": [
            {
                "compute_seconds": done.seconds - done.waiting_seconds,
                "waiting_seconds": done.waiting_seconds,
                "peak_memory": done.peak_memory,
            }
            for done in outcomes
        ],
    }
