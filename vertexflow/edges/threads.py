"""Threads for kernels and NumPy calls, which release the GIL."""

from collections.abc import Callable, Sequence
from itertools import pairwise
from typing import TypeVar

from vertexflow.machine import available_cpus

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_WORTH_A_THREAD = 200_000
_MOST_THREADS = 8  # memory bandwidth runs out first, and each thread holds an array of counts


def spans(length: int, least: int = 0) -> list[slice]:
    """`range(length)` cut into one slice a thread, each of at least `least` items."""
    parts = length // max(least, _WORTH_A_THREAD)
    parts = min(parts, available_cpus(), _MOST_THREADS) if parts > 1 else 1
    return [slice(*ends) for ends in pairwise(length * part // parts for part in range(parts + 1))]


def in_threads(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    if len(items) == 1:
        return [work(items[0])]
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(len(items)) as pool:
        return list(pool.map(work, items))
