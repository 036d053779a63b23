"""Adds the workers' counts up into the statistics of a run, and those of several runs into one."""

import math
from collections.abc import Iterable, Sequence
from itertools import zip_longest
from typing import Any

import numpy as np

from vertexflow.partitioning import over_the_mean
from vertexflow.runtime.job import Outcome

Stats = dict[str, Any]

_TRAFFIC = ("messages", "values", "bytes")
_COUNTS = ("active", *_TRAFFIC)


def run_stats(outcomes: Sequence[Outcome], aggregators: Sequence[str]) -> Stats:
    by_superstep = []
    for steps in zip_longest(*(done.steps for done in outcomes), fillvalue=(0, 0, 0, 0, [])):
        active, messages, values, size, totals = zip(*steps, strict=True)
        # Vectors are left out. JSON has no infinity, which is what an unused minimum holds.
        numbers = {
            name: total if math.isfinite(total) else None
            for name, total in zip(aggregators, totals[0], strict=False)
            if total is not None
        }
        counts = {"active": sum(active), "messages": sum(messages), "values": sum(values), "bytes": sum(size)}
        by_superstep.append(counts | {"aggregators": numbers})
    by_worker = [
        {
            "compute_seconds": done.seconds - done.waiting_seconds,
            "waiting_seconds": done.waiting_seconds,
            "peak_memory": done.peak_memory,
            "work": done.work,
        }
        for done in outcomes
    ]
    counted = _counted(by_superstep, [done.bytes_to for done in outcomes], by_worker, by_superstep)
    return counted | {"resumed_from": outcomes[0].resumed_from}


def add_stats(first: Stats | None, second: Stats, *, overlay: bool = False) -> Stats:
    """The statistics of two runs on one Engine, as if they were one run.

    Counts and times are added up, and anything else is taken from `second`. The list of supersteps is that of
    `first` and then that of `second`. With `overlay`, supersteps of the same number are added up instead.
    """
    if first is None:
        return second
    traffics = first["traffic"], second["traffic"]
    by_superstep = traffics[0]["by_superstep"] + traffics[1]["by_superstep"]
    if overlay:
        pairs = zip_longest(
            *(traffic["by_superstep"] for traffic in traffics), fillvalue=dict.fromkeys(_COUNTS, 0)
        )
        by_superstep = [_sums(pair, _COUNTS) | {"aggregators": {}} for pair in pairs]
    matrix = np.add(traffics[0]["matrix"], traffics[1]["matrix"]).tolist()
    by_worker = [
        b | _sums((a, b), ("compute_seconds", "waiting_seconds"))
        for a, b in zip(first["by_worker"], second["by_worker"], strict=True)
    ]
    seconds = second["seconds"] | _sums((first["seconds"], second["seconds"]), ["compute"])
    return (
        second
        | _counted(by_superstep, matrix, by_worker, traffics)
        | _sums((first, second), ["recoveries"])
        | {"seconds": seconds}
    )


def busiest(matrix: Sequence[Sequence[int]]) -> int:
    """The most bytes that one worker sends, or that one receives."""
    return max(map(sum, [*matrix, *zip(*matrix, strict=True)]))


def _counted(
    by_superstep: Sequence[Stats], matrix: list[list[int]], by_worker: Sequence[Stats], parts: Sequence[Stats]
) -> Stats:
    """The traffic is the sum of `parts`, which are the supersteps or the totals of whole runs."""
    traffic = {"busiest": busiest(matrix), "matrix": matrix, "by_superstep": by_superstep}
    return {
        "supersteps": len(by_superstep),
        "work_imbalance": over_the_mean([worker["work"] for worker in by_worker]),
        "traffic": _sums(parts, _TRAFFIC) | traffic,
        "by_worker": by_worker,
    }


def _sums(parts: Sequence[Stats], keys: Iterable[str]) -> Stats:
    return {key: sum(part[key] for part in parts) for key in keys}
