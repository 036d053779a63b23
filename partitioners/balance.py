"""Share a sequence of items among workers by load, keeping neighbours in the sequence together.

With `peers`, each rank gives its own run of the sequence, and gets the owners that one process would give it.
"""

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
ALONE = vf.Peers()


def vertex_loads(graph: vf.Graph) -> Loads:
    """A vertex costs its worker one unit, and one more for each in-edge."""
    return np.add(graph.in_degree, 1, dtype=np.int64)


def held_by_workers(
    owners: Owners, loads: Loads, workers: int, peers: vf.Peers = ALONE
) -> NDArray[np.float64]:
    return np.asarray(peers.total(np.bincount(owners, loads, workers)), np.float64)


def is_balanced(owners: Owners, loads: Loads, workers: int, peers: vf.Peers = ALONE) -> bool:
    held = held_by_workers(owners, loads, workers, peers)
    return bool(held.max() <= (1 + SLACK) * held.sum() / workers)


def split_evenly(loads: Loads, workers: int, peers: vf.Peers = ALONE) -> Owners:
    """Cut the items into one run a worker. Where heavy items spoil the balance, place those first."""
    runs = _pour(loads, np.zeros(workers), peers)
    mean = peers.total(loads.sum()) / workers
    is_heavy = loads > SLACK * mean  # a lighter item cannot push a run past the slack
    heavy_loads, heavy_runs = (np.concatenate(peers.gather(of[is_heavy])) for of in (loads, runs))
    if not len(heavy_loads) or is_balanced(runs, loads, workers, peers):
        return runs

    best, own = runs, np.arange(np.count_nonzero(is_heavy))
    own += peers.before(len(own))
    for stay_below in mean, 0:  # first keep heavy items beside their neighbours, then put balance first
        owners, placed, held = runs.copy(), heavy_runs.copy(), np.zeros(workers)
        for item in np.argsort(-heavy_loads, kind="stable"):
            if held[placed[item]] + heavy_loads[item] > stay_below:
                placed[item] = held.argmin()
            held[placed[item]] += heavy_loads[item]
        owners[is_heavy], owners[~is_heavy] = placed[own], _pour(loads[~is_heavy], held, peers)
        if is_balanced(owners, loads, workers, peers):
            return owners
        best = min(best, owners, key=lambda some: held_by_workers(some, loads, workers, peers).max())
    return best


def rebalanced(owners: Owners, loads: Loads, workers: int) -> Owners:
    """The same owners if they are balanced; else with the excess passed along from worker to worker."""
    if is_balanced(owners, loads, workers):
        return owners
    order = np.argsort(owners, kind="stable")
    moved = np.empty_like(owners)
    moved[order] = split_evenly(loads[order], workers)
    return min(owners, moved, key=lambda some: held_by_workers(some, loads, workers).max())


def pour(load_before: Callable[[int], int], items: int, held: NDArray[np.float64], peers: vf.Peers) -> Owners:
    """Fill the workers in turn, up to a common level, on top of what they already hold."""
    total, earlier = peers.total(load_before(items)), peers.before(load_before(items))
    level = np.min((total + np.cumsum(np.sort(held))) / np.arange(1, len(held) + 1))
    borders = np.cumsum(np.maximum(level - held, 0))[:-1].tolist()

    def middle(item: int) -> float:
        return earlier + (load_before(item) + load_before(item + 1)) / 2

    cuts = [bisect_left(range(items), border, key=middle) for border in borders]
    return np.repeat(np.arange(len(held), dtype=np.int32), np.diff([0, *cuts, items]))


def _pour(loads: Loads, held: NDArray[np.float64], peers: vf.Peers) -> Owners:
    ends = np.cumsum(loads)
    return pour(lambda item: ends.item(item - 1) if item else 0, len(loads), held, peers)
