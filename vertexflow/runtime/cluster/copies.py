"""Threads that each see the whole graph, and share out a group of queries instead of its vertices.

A run with a query in each lane sends wide vectors along every edge, and those cost more to exchange than a
partition saves. Its queries are independent, so where memory allows, each thread takes whole runs.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest
from typing import TYPE_CHECKING

import numpy as np

from vertexflow.runtime.cluster.cluster import Cluster
from vertexflow.runtime.cluster.in_process import InProcess
from vertexflow.runtime.cluster.threads import on_threads
from vertexflow.runtime.job import Job, Outcome
from vertexflow.runtime.transport.base import Alone
from vertexflow.runtime.worker.worker import Worker

if TYPE_CHECKING:
    from vertexflow.graph import Graph


class Copies:
    """Each thread has its own workspace. All read one matrix: the cluster's, if that has one worker."""

    def __init__(self, cluster: Cluster, graph: Graph, threads: int) -> None:
        self._replaced = len(cluster.partition_map.sizes)  # the workers for which it stands in
        if not isinstance(cluster, InProcess):
            cluster = InProcess("auto", Alone())
            cluster.load(graph, np.zeros(graph.num_vertices, np.uint8))
        self.partition_map, first = cluster.partition_map, cluster.worker
        self._workers = [Worker(first.topology, first.routing) for _ in range(threads)]

    def run_each(self, job: Job) -> list[Outcome]:
        """An outcome for each of the cluster's workers, as if the first had done it all."""
        asked, count = job.queries, len(self._workers)
        assert asked
        self._workers[0].prepare(lambda _: None, job)

        def work(number: int) -> Outcome:
            own = replace(job, queries=asked._replace(runs=slice(number, None, count)))
            return self._workers[number].run_each(lambda _: None, own)

        whole = replace(_joined(on_threads(work, count)), bytes_to=[0] * self._replaced)
        idle = replace(whole, fields={}, final={}, steps=[], seconds=0.0)
        return [whole, *[idle] * (self._replaced - 1)]

    def close(self) -> None:
        """Free the workspaces. Not for after a failure, when a thread may still be using its own."""
        for worker in self._workers:
            worker.unload()


def _joined(outcomes: Sequence[Outcome]) -> Outcome:
    found = [done.fields for done in outcomes if done.fields]
    steps = zip_longest(*(done.steps for done in outcomes), fillvalue=(0,))
    return replace(
        outcomes[0],
        finished=all(done.finished for done in outcomes),
        fields={name: np.concatenate([part[name] for part in found]) for name in found[0]},
        final={query: final for done in outcomes for query, final in done.final.items()},
        steps=[(sum(step[0] for step in alike), 0, 0, 0, []) for alike in steps],
        seconds=max(done.seconds for done in outcomes),
    )
