"""A worker: one shard, and the runs on it."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, cast

import numpy as np

from vertexflow.compile.machine_code import Function
from vertexflow.program import Direction
from vertexflow.runtime.job import Job, Outcome, Report
from vertexflow.runtime.partition.routing import Routing, count_cut
from vertexflow.runtime.partition.topology import Topology
from vertexflow.runtime.superstep.workspace import Workspace
from vertexflow.runtime.worker.phases import PhaseState
from vertexflow.runtime.worker.queries import Queries
from vertexflow.runtime.worker.runs import Runs
from vertexflow.runtime.worker.watch import Watcher
from vertexflow.system import machine
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.runtime.checkpoint.checkpoints import Checkpoints

_HUGE = 2**23  # vertices: from here, room for the result matters more than the time to make a new workspace
_SMALL_BYTES = 2**24
_WORTH_TRIMMING = 2**18  # vertices


class Worker:
    """The cluster calls its public methods by name, on all workers together."""

    def __init__(self, topology: Topology, routing: Routing) -> None:
        self.topology, self.routing = topology, routing
        self._functions: dict[str, list[Function]] = {}
        self._phases: dict[int, PhaseState] = {}  # by algorithm
        self._spare: PhaseState | None = None  # of the last algorithm that ended
        self._runs: Runs | None = None
        self._earlier: dict[
            object, Runs
        ] = {}  # the program before that, since algorithms alternate between two
        self._loaded: object = None  # what `_runs` can be used for again: nothing, if a run was cut short

    def measure(self, report: Report, job: None) -> tuple[int, int]:
        """This worker's load, and its cut in-edges."""
        topology = self.topology
        incoming = topology.adjacent("in", False)
        cut = count_cut(incoming, topology.span) if topology.transport.workers > 1 else 0
        return topology.size + len(incoming.neighbors), cut

    def prepare(self, report: Report, job: Job | None) -> int:
        """Build the matrix that a job begins with, or without a job, the one that most programs use.

        Return how many of the peers' vertices have an edge into this worker.
        """
        topology, direction, routing = self.topology, "out", self.routing
        if job:
            self._link(job)  # a worker is sent the code only once
            binding, direction = job.binding, job.settings["direction"]
            routing = routing if binding.message.combine else "mirror"
            if binding.edges.has_slots or binding.edge_directions or binding.program.simple:
                return topology.count_remote_senders()  # its workspace derives what it needs from the shard
        matrix = topology.matrix(cast(Direction, direction), False, routing)
        remote_senders = matrix.remote_senders if direction == "out" else topology.count_remote_senders()
        topology.drop_shard()
        if topology.transport.workers > 1 and topology.size > _WORTH_TRIMMING:
            machine.trim_memory()
        return remote_senders

    def run(self, report: Report, job: Job) -> Outcome:
        runs = self._load(job)
        with contextlib.ExitStack() as stack:
            checkpoints = stack.enter_context(contextlib.closing(self._open(job))) if job.checkpoint else None
            outcome = self._carry_out(runs, job, report, checkpoints)
        space, local_ids = runs.space, runs.end(job)
        if not job.sparse and job.inputs:
            local_ids = None
        elif job.sparse and local_ids is None:
            local_ids = space.frontier.all_that_ran()
        outcome.local_ids = local_ids
        for name, field in space.binding.fields.items():
            if field.output:
                outcome.fields[name] = (
                    space.fields[name] if local_ids is None else space.fields[name][local_ids]
                )
        if space.edges and (names := space.binding.edges.outputs):
            sources = np.sort(local_ids) if job.sparse and local_ids is not None else None
            outcome.edges = space.edges.changes(sources).rows(names, self.topology, sources)
        if local_ids is None and (job.one_off or self.topology.size > _HUGE):
            self.unload()
        else:
            self._loaded = _kind_of(job)
        return outcome

    def run_phase(self, report: Report, job: Job) -> Outcome | None:
        """None if this worker does not have the fields of the phases before."""
        place = job.place
        if place.number == 0:
            self.end_phases(report, place.algorithm)
            self._phases[place.algorithm], self._spare = self._spare or PhaseState(), None
        self._link(job)
        state = self._phases.get(place.algorithm)
        if not state or state.finished != place.number:
            return None
        state.finished = -1
        runs = state.reuse(_kind_of(job)) or state.add(_kind_of(job), self._new_runs(job, state.fields))
        if job.checkpoint and not state.checkpoints:
            state.checkpoints = self._open(job)
        runs.space.earlier_edges = state.edges
        outcome = self._carry_out(runs, job, report, state.checkpoints)
        state.edges, runs.space.earlier_edges = runs.space.edge_changes(), None
        state.has_skipped = bool(state.checkpoints and state.checkpoints.has_skipped)
        runs.end(job)
        state.finished = place.number + 1
        return outcome

    def collect_fields(
        self, report: Report, asked: tuple[int, int, Sequence[str], Sequence[str]]
    ) -> Outcome | None:
        """The named vertex and edge fields after that many phases, or None if this worker lacks them."""
        algorithm, finished, names, edge_names = asked
        state = self._phases.get(algorithm)
        if not state or state.finished != finished or state.has_skipped:
            return None
        edges = state.edges.rows(edge_names, self.topology) if state.edges and edge_names else {}
        return Outcome(
            True, None, {name: state.fields[name] for name in names}, {}, [], [], 0, 0, edges=edges
        )

    def end_phases(self, report: Report | None, algorithm: int) -> None:
        if state := self._phases.pop(algorithm, None):
            self._free_spare()
            if state.finished < 0 or self.topology.size > _HUGE:
                state.release()
            else:
                state.set_aside()
                self._spare = state

    def _carry_out(self, runs: Runs, job: Job, report: Report, checkpoints: Checkpoints | None) -> Outcome:
        """Run a job, or as much of it as no checkpoint has. The outcome has no fields yet."""
        began, space, run = time.perf_counter(), runs.space, runs.begin(job)
        watcher = Watcher(job.watch, report) if job.watch else None
        finished = checkpoints.run(job, run, watcher) if checkpoints else run.run(job.max_supersteps, watcher)
        return Outcome(
            finished,
            None,
            {},
            final=space.parameters() | space.aggregators(),
            steps=list(map(tuple, run.steps)),
            bytes_to=run.batches.bytes_to,
            seconds=time.perf_counter() - began,
            waiting_seconds=run.batches.waiting_seconds,
            peak_memory=machine.peak_memory(),
            work=space.mail.matrix.work if space.mail.direction >= 0 else 0,  # a skipped phase has none
            resumed_from=checkpoints.resumed_from if checkpoints else 0,
            rows=space.rows.arrays() if space.rows else None,
        )

    def _open(self, job: Job) -> Checkpoints:
        from vertexflow.runtime.checkpoint.checkpoints import Checkpoints

        return Checkpoints(job, self.topology.transport, self.routing)

    def run_each(self, report: Report, job: Job) -> Outcome:
        runs = self._load(job)
        outcome = Queries(runs, job).run()
        self._loaded = _kind_of(job)
        return replace(outcome, peak_memory=machine.peak_memory(), work=runs.space.mail.matrix.work)

    def close(self) -> None:
        """Free its arrays now. They lie in reference cycles, and the collector does not see their size."""
        self.unload()
        for algorithm in list(self._phases):
            self.end_phases(None, algorithm)
        self._free_spare()
        vars(self.topology).clear()

    def _load(self, job: Job) -> Runs:
        """The workspace of a recent run that ran this program to its end, or else a new one."""
        loaded, self._loaded = self._loaded, None
        self._link(job)
        if not self._runs or loaded != _kind_of(job):
            earlier = self._earlier.pop(_kind_of(job), None)
            kept = {}
            if loaded and self._runs and _is_small(self._runs.space):
                kept, self._runs = {loaded: self._runs}, None
            self.unload()  # free the old arrays before making new ones
            self._free_spare()
            self._earlier = kept
            self._runs = earlier or self._new_runs(job)
        return self._runs

    def _link(self, job: Job) -> None:
        if job.code and job.key not in self._functions:
            self._functions[job.key] = [Function(code) for code in job.code]

    def _new_runs(self, job: Job, shared: dict[str, Array] | None = None) -> Runs:
        code = None if job.interpreted else self._functions[job.key]
        return Runs(Workspace(job.binding, code, self.topology, self.routing, shared))

    def _free_spare(self) -> None:
        state, self._spare = self._spare, None
        if state:
            state.release()

    def unload(self) -> None:
        """Free the workspaces that are kept for later runs."""
        every, self._runs, self._earlier = [self._runs, *self._earlier.values()], None, {}
        for runs in filter(None, every):
            runs.space.release()


def _is_small(space: Workspace) -> bool:
    """Whether a workspace is worth keeping: it takes little memory, and much of a run's time to make."""
    binding = space.binding
    can_grow = not binding.message.combine or binding.output or binding.scratch or "send" in binding.verbs
    arrays = [*space.fields.values(), space.mail.inbox, space.mail.outbox.values]
    return not (can_grow or space.edges) and sum(array.nbytes for array in arrays) <= _SMALL_BYTES


def _kind_of(job: Job) -> object:
    return job.binding, job.key, job.interpreted
