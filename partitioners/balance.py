"""Share a sequence of items among workers by load, keeping neighbours in the sequence together."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

Owners: TypeAlias = NDArray[np.int32]
Loads: TypeAlias = NDArray[np.int64]

SLACK = 0.05  # how far above the mean the heaviest worker may be


def vertex_loads(graph: vf.Graph) -> Loads:
    """A vertex costs its worker one unit, and one more for each in-edge."""
    return np.add(graph.in_degree, 1, dtype=np.int64)


def is_balanced(owners: Owners, loads: Loads, workers: int) -> bool:
    return _heaviest(owners, loads) <= (1 + SLACK) * int(loads.sum()) / workers


def split_evenly(loads: Loads, workers: int) -> Owners:
    """Cut the items into one run a worker. Where heavy items spoil the balance, place those first."""
    runs = _pour(loads, np.zeros(workers))
    mean = loads.sum() / workers
    is_heavy = loads > SLACK * mean  # a lighter item cannot push a run past the slack
    if not is_heavy.any() or is_balanced(runs, loads, workers):
        return runs

    heavy = np.flatnonzero(is_heavy)
    heavy = heavy[np.argsort(-loads[heavy], kind="stable")]
    best = runs
    for stay_below in mean, 0:  # first keep heavy items beside their neighbours, then put balance first
        owners, held = runs.copy(), np.zeros(workers)
        for item in heavy:
            if held[owners[item]] + loads[item] > stay_below:
                owners[item] = held.argmin()
            held[owners[item]] += loads[item]
        owners[~is_heavy] = _pour(loads[~is_heavy], held)
        if is_balanced(owners, loads, workers):
            return owners
        best = min(best, owners, key=lambda candidate: _heaviest(candidate, loads))
    return best


def rebalanced(owners: Owners, loads: Loads, workers: int) -> Owners:
    """The same owners if they are balanced; else with the excess passed along from worker to worker."""
    if is_balanced(owners, loads, workers):
        return owners
    order = np.argsort(owners, kind="stable")
    moved = np.empty_like(owners)
    moved[order] = split_evenly(loads[order], workers)
    return min(owners, moved, key=lambda candidate: _heaviest(candidate, loads))


def pour(load_before: Callable[[int], int], items: int, held: NDArray[np.float64]) -> Owners:
    """Fill the workers in turn, up to a common level, on top of what they already hold."""
    level = np.min((load_before(items) + np.cumsum(np.sort(held))) / np.arange(1, len(held) + 1))
    borders = np.cumsum(np.maximum(level - held, 0))[:-1].tolist()

    def middle(item: int) -> float:
        return (load_before(item) + load_before(item + 1)) / 2

    cuts = [bisect_left(range(items), border, key=middle) for border in borders]
    return np.repeat(np.arange(len(held), dtype=np.int32), np.diff([0, *cuts, items]))


def _pour(loads: Loads, held: NDArray[np.float64]) -> Owners:
    ends = np.cumsum(loads)
    return pour(lambda item: ends.item(item - 1) if item else 0, len(loads), held)


def _heaviest(owners: Owners, loads: Loads) -> float:
    return float(np.bincount(owners, weights=loads, minlength=1).max())
