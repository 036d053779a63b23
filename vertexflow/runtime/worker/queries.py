"""Many small runs of one program, back to back inside the workers, each from its own start vertex.

A query that never sends across the cut needs no other worker. So each worker first tries its own starts
alone, at the same time as the others, and only the queries that reach the cut are then run together.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vertexflow.ranking import ranking_keys
from vertexflow.runtime.job import Job, Outcome, Start
from vertexflow.runtime.partition.topology import DIRECTIONS
from vertexflow.runtime.superstep.supersteps import Step, Supersteps
from vertexflow.runtime.transport.base import exchange_arrays
from vertexflow.runtime.worker.runs import Runs
from vertexflow.system.shared_file import Array

COLUMNS = "query", "index", "value"
_PATIENCE = 16  # stop trying alone once failures lead successes by this many


class _ReachedTheCut(Exception):
    pass


class _Alone(Supersteps):
    """A run for as long as the other workers would have had nothing to do."""

    def swap(self, header: list[Any], outgoing: list[list[Array]]) -> tuple[Sequence[Any], Sequence[Any]]:
        if any(outgoing):
            raise _ReachedTheCut
        return [header], [[]] * len(outgoing)

    def wake_all(self) -> None:
        raise _ReachedTheCut

    def turn(self) -> None:
        if self.program._direction != self.space.mail.direction and self.steps:
            raise _ReachedTheCut
        super().turn()

    def confirm_decisions(self) -> None:
        pass


class Queries:
    """One worker's part in a group of queries."""

    def __init__(self, runs: Runs, job: Job) -> None:
        assert job.queries
        self._runs, self._job, self._asked = runs, job, job.queries
        self._topology = runs.space.topology
        self._found: list[tuple[Array, Array, Array]] = []  # each query's number, best indices and values
        self._finals: dict[int, dict[str, Any]] = {}
        self._steps: list[Step] = []
        self._bytes_to = np.zeros(self._topology.transport.workers, int)
        self._waiting_seconds = 0.0
        self._finished = True

    def run(self) -> Outcome:
        began, span, transport = time.perf_counter(), self._topology.span, self._topology.transport
        packed_ids = self._asked.packed_ids
        own = np.flatnonzero((packed_ids >= span.start) & (packed_ids < span.stop))
        shared: list[int] = []
        # The workers build a matrix together, so that must come before any runs alone.
        self._runs.space.mail.turn(DIRECTIONS.index(self._job.settings["direction"]))
        for done, query in enumerate(own.tolist()):
            if not (2 * len(shared) - done < _PATIENCE and self._answer(query, _Alone)):
                shared.append(query)
        everyone = exchange_arrays(transport, [[np.array(shared, int)]] * transport.workers)
        for query in np.concatenate(everyone, axis=None).tolist():
            self._answer(query, Supersteps)
        found = dict(zip(COLUMNS, map(np.concatenate, zip(*self._found, strict=True)), strict=False))
        steps, seconds = list(map(tuple, self._steps)), time.perf_counter() - began
        return Outcome(
            self._finished,
            None,
            found,
            self._finals,
            steps,
            self._bytes_to.tolist(),
            seconds,
            self._waiting_seconds,
        )

    def _answer(self, query: int, kind: type[Supersteps]) -> bool:
        span, packed_id = self._topology.span, self._asked.packed_ids.item(query)
        here = span.start <= packed_id < span.stop
        first = self._asked.message
        start = Start(np.array([packed_id - span.start] if here else [], np.uint32), first)
        job = replace(self._job, code=None, start=start)
        run = self._runs.begin(job, kind)
        try:
            self._finished &= run.run(job.max_supersteps)
        except _ReachedTheCut:
            return False
        finally:
            local_ids = self._runs.end(job)
        self._keep_best(query, run, local_ids)
        if here:
            self._finals[query] = run.space.parameters() | run.space.aggregators()
        self._count(run)
        return True

    def _keep_best(self, query: int, run: Supersteps, local_ids: Array | None) -> None:
        values, indices = run.space.main_field, self._topology.indices
        if local_ids is None:
            local_ids = run.space.frontier.all_that_ran()
        values, top = values[local_ids], self._asked.top
        if len(values) > top:
            keys = ranking_keys(values, run.space.binding.program.order)
            best = np.flatnonzero(~(keys > np.partition(keys, top - 1)[top - 1]))
            if len(best) > top:
                best = best[np.lexsort((indices[local_ids[best]], keys[best]))[:top]]
            local_ids, values = local_ids[best], values[best]
        self._found.append((np.full(len(local_ids), query), indices[local_ids], values))

    def _count(self, run: Supersteps) -> None:
        """Add a query's supersteps to those of the same number, so that the log stays short."""
        self._steps += [Step(0, 0, 0, 0, [])] * (len(run.steps) - len(self._steps))
        for at, (total, step) in enumerate(zip(self._steps, run.steps, strict=False)):
            self._steps[at] = Step(
                total[0] + step[0], total[1] + step[1], total[2] + step[2], total[3] + step[3], []
            )
        self._bytes_to += run.bytes_to
        self._waiting_seconds += run.waiting_seconds
