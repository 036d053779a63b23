"""Threads for kernels and NumPy calls, which release the GIL."""

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, pairwise
from typing import Any, TypeVar

from vertexflow.system.machine import available_cpus

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

_WORTH_A_THREAD = 400_000
_MOST_THREADS = 8  # memory bandwidth runs out first, and each thread holds an array of counts


def spans(length: int, least: int = 0) -> list[slice]:
    """`range(length)` cut into one slice a thread, each of at least `least` items."""
    parts = length // max(least, _WORTH_A_THREAD)
    parts = min(parts, available_cpus(), _MOST_THREADS) if parts > 1 else 1
    return [slice(*ends) for ends in pairwise(length * part // parts for part in range(parts + 1))]


def in_threads(work: Callable[[Item], Outcome], items: Sequence[Item]) -> list[Outcome]:
    """`map(work, items)` all at once. The caller's own thread takes the first item."""
    outcomes: list[Any] = [None] * len(items)
    errors: list[BaseException] = []

    def attempt(at: int) -> None:
        try:
            outcomes[at] = work(items[at])
        except BaseException as error:
            errors.append(error)

    threads = [threading.Thread(target=attempt, args=(at,)) for at in range(1, len(items))]
    for thread in threads:
        thread.start()
    attempt(0)
    for thread in threads:
        thread.join()
    if errors:
        raise errors[0]
    return outcomes


def ahead(work: Callable[[Item], Outcome], items: Iterable[Item]) -> Iterator[Outcome]:
    """`map(work, items)`, with threads working a few items ahead of the consumer."""
    items = iter(items)
    first = list(islice(items, 2))
    if len(first) < 2:
        yield from map(work, first)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    threads = min(available_cpus(), _MOST_THREADS)
    with ThreadPoolExecutor(threads) as pool:
        pending: deque[Future[Outcome]] = deque()
        for item in chain(first, items):
            pending.append(pool.submit(work, item))
            if len(pending) > threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
