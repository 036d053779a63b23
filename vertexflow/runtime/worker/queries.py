"""Many small runs of one program, back to back inside the workers, each from its own start vertex.

A query that never sends across the cut needs no other worker. So each worker first tries its own starts
alone, at the same time as the others, and only the queries that reach the cut are then run together.

If the main field is a vector, each of its items is a *lane*, and one run answers a query in every lane.
"""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from vertexflow.runtime.job import Job, Outcome, Start
from vertexflow.runtime.partition.topology import DIRECTIONS
from vertexflow.runtime.superstep.batches import Batches, Fold, Header, Received
from vertexflow.runtime.superstep.supersteps import Step, Supersteps
from vertexflow.runtime.transport.base import exchange_arrays
from vertexflow.runtime.worker.best import best_of_lanes
from vertexflow.runtime.worker.runs import Runs
from vertexflow.system.shared_file import Array

COLUMNS = "query", "index", "value"
_PATIENCE = 16  # stop trying alone once failures lead successes by this many


class _ReachedTheCut(Exception):
    pass


class _UnsentBatches(Batches):
    def swap(
        self, header: Header, outgoing: Sequence[Sequence[Array]], fold: Fold
    ) -> tuple[Header, Received]:
        return fold([header]), self.swap_arrays(outgoing)

    def swap_arrays(self, outgoing: Sequence[Sequence[Array]]) -> Received:
        if any(outgoing):
            raise _ReachedTheCut
        return [[]] * len(outgoing)


class _Alone(Supersteps):
    """A run for as long as the other workers would have had nothing to do."""

    _batches = _UnsentBatches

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
        self._runs, self._job, self._asked = runs, replace(job, code=None), job.queries
        self._topology = topology = runs.space.topology
        self._width = job.binding.fields[job.binding.main_field].size  # 0 unless it is a vector
        self._lanes = self._width or 1
        packed_ids = self._asked.packed_ids.astype(np.int64)
        self._local_ids = packed_ids - topology.span.start
        self._is_own = (self._local_ids >= 0) & (self._local_ids < topology.size)
        self._is_allowed = None
        if self._asked.among is not None:
            self._is_allowed = np.zeros(topology.size, bool)
            self._is_allowed[self._asked.among] = True
        self._barred_queries = self._barred_ids = np.empty(0, np.int64)  # pairs, ascending by query
        self._found: list[tuple[Array, Array, Array]] = []  # each query's number, best indices and values
        self._finals: dict[int, dict[str, Any]] = {}
        self._steps: list[Step] = []
        self._bytes_to = np.zeros(topology.transport.workers, int)
        self._waiting_seconds = 0.0
        self._finished = True

    def run(self) -> Outcome:
        began, transport, count = time.perf_counter(), self._topology.transport, len(self._local_ids)
        # The workers build a matrix together, so that must come before any runs alone.
        self._runs.space.mail.turn(DIRECTIONS.index(self._job.settings["direction"]))
        if self._asked.exclude_neighbors:
            self._bar_neighbors()
        if self._width:
            firsts = list(range(0, count, self._width)[self._asked.runs])
        else:
            shared: list[int] = []
            for done, query in enumerate(np.flatnonzero(self._is_own).tolist()):
                if not (2 * len(shared) - done < _PATIENCE and self._answer(query, _Alone)):
                    shared.append(query)
            everyone = exchange_arrays(transport, [[np.array(shared, int)]] * transport.workers)
            firsts = np.concatenate(everyone, axis=None).tolist()
        for first in firsts:
            self._answer(first, Supersteps)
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

    def _bar_neighbors(self) -> None:
        """Tell the owner of each start's out-neighbours which query may not list them."""
        topology, (own,) = self._topology, self._is_own.nonzero()
        offsets, neighbors, _ = topology.adjacent("out", False)
        rows = [neighbors[offsets[local] : offsets[local + 1]] for local in self._local_ids[own].tolist()]
        queries = np.repeat(own, list(map(len, rows)) or 0)
        packed_ids = np.concatenate([np.empty(0, np.int64), *rows])
        owners = topology.partition_map.firsts.searchsorted(packed_ids, "right") - 1
        told = [[queries[owners == to], packed_ids[owners == to]] for to in range(topology.transport.workers)]
        queries, packed_ids = map(
            np.concatenate, zip(*exchange_arrays(topology.transport, told), strict=True)
        )
        order = queries.argsort(kind="stable")
        self._barred_queries, self._barred_ids = queries[order], packed_ids[order] - topology.span.start

    def _answer(self, first: int, kind: type[Supersteps]) -> bool:
        """Run the queries from `first` on that one run holds. False if it has to be shared after all."""
        (lanes,) = self._is_own[first : first + self._lanes].nonzero()
        messages = self._asked.messages
        start = Start(
            self._local_ids[first + lanes].astype(np.uint32), None if messages is None else messages[lanes]
        )
        job, self._job.start = self._job, start
        run = self._runs.begin(job, kind)
        try:
            self._finished &= run.run(job.max_supersteps)
        except _ReachedTheCut:
            return False
        finally:
            local_ids = self._runs.end(job)
        self._keep_best(first, run, local_ids)
        final = run.space.parameters() | run.space.aggregators()
        by_lane = [name for name in final if self._width and np.shape(final[name]) == (self._width,)]
        for lane in lanes.tolist():
            self._finals[first + lane] = final | {name: final[name][lane] for name in by_lane}
        self._count(run)
        return True

    def _keep_best(self, first: int, run: Supersteps, local_ids: Array | None) -> None:
        values, indices = run.space.main_field.reshape(-1, self._lanes), self._topology.indices
        if local_ids is None:
            local_ids = run.space.frontier.all_that_ran()
        if self._is_allowed is not None:
            local_ids = local_ids[self._is_allowed[local_ids]]
        barred = self._barred_ids
        if len(barred):
            own = slice(*self._barred_queries.searchsorted([first, first + self._lanes]))
            barred = np.sort(barred[own] * self._lanes + self._barred_queries[own] - first)
        order = run.space.binding.program.order
        lanes, local_ids = best_of_lanes(values, indices, local_ids, barred, self._asked.top, order)
        if first + self._lanes > len(self._local_ids):  # the last run has lanes to spare
            is_used = first + lanes < len(self._local_ids)
            lanes, local_ids = lanes[is_used], local_ids[is_used]
        self._found.append((first + lanes, indices[local_ids], values[local_ids, lanes]))

    def _count(self, run: Supersteps) -> None:
        """Add a query's supersteps to those of the same number, so that the log stays short."""
        self._steps += [Step(0, 0, 0, 0, [])] * (len(run.steps) - len(self._steps))
        for at, (total, step) in enumerate(zip(self._steps, run.steps, strict=False)):
            self._steps[at] = Step(
                total[0] + step[0], total[1] + step[1], total[2] + step[2], total[3] + step[3], []
            )
        self._bytes_to += run.batches.bytes_to
        self._waiting_seconds += run.batches.waiting_seconds
