"""Partitioning for 8 workers, against the time that reading the graph took."""

import functools

import numpy as np

from bench.harness.measure import here, read
from bench.harness.rows import Case, Row, require
from vertexflow.partitioning import assign_owners, imbalance

WORKERS = 8


def cases():
    for name in "host", "domain", "range", "hash":
        yield Case(name, "web-2M-urls", functools.partial(partition, name, "web-2M-urls"))
    for graph in "web-tenth", "rmat-tenth", "grid-tenth":
        for name in "range", "ldg", "metis":
            yield Case(name, graph, functools.partial(partition, name, graph))


def partition(name, graph):
    reading = read(graph)
    ours = here("vertexflow", lambda: assign_owners(reading.answer, WORKERS, name)[1])
    sources, targets, _ = reading.answer.edges()
    cut = np.mean(ours.answer[sources] != ours.answer[targets])
    balance = imbalance(reading.answer, ours.answer, WORKERS)
    require(name == "hash" or balance <= 1.05, f"an imbalance of {balance:.3f}")
    return Row(ours, [reading], f"{cut:.1%} cut, imbalance {balance:.3f}", 1 if name == "host" else None)
