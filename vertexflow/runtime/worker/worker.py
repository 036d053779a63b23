"""A worker: one shard, and the runs on it."""

import time
from dataclasses import replace

from vertexflow.compile.machine_code import Function
from vertexflow.runtime.job import Job, Outcome, Report
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.topology import Topology
from vertexflow.runtime.superstep.workspace import Workspace
from vertexflow.runtime.worker.queries import Queries
from vertexflow.runtime.worker.runs import Runs
from vertexflow.runtime.worker.watch import Watcher
from vertexflow.system import machine

_HUGE = 2**23  # vertices: from here, room for the result matters more than the time to make a new workspace


class Worker:
    """The cluster calls `prepare`, `run` and `run_each` by name, on all workers together."""

    def __init__(self, topology: Topology, routing: Routing) -> None:
        self.topology, self.routing = topology, routing
        self._functions: dict[str, list[Function]] = {}
        self._runs: Runs | None = None
        self._loaded: object = None  # what `_runs` can be used for again: nothing, if a run was cut short

    def prepare(self, report: Report, job: None) -> tuple[int, int]:
        """Build the matrix that most programs use. Return this worker's load and its cut out-edges."""
        topology = self.topology
        matrix = topology.matrix("out", False, self.routing)
        topology.drop_shard()
        machine.trim_memory()
        return topology.size + int(topology.in_degrees.sum()), matrix.cut_edges

    def run(self, report: Report, job: Job) -> Outcome:
        began = time.perf_counter()
        runs = self._load(job)
        space, run = runs.space, runs.begin(job)
        watcher = Watcher(job.watch, report) if job.watch else None
        if job.checkpoint:
            from vertexflow.runtime.checkpoint.checkpoints import Checkpoints

            with Checkpoints(job, run, self.routing) as checkpoints:
                resumed_from = checkpoints.resume()
                finished = run.run(job.max_supersteps, watcher, checkpoints.save_if_due)
        else:
            resumed_from, finished = 0, run.run(job.max_supersteps, watcher)
        local_ids = runs.end(job)
        if not job.sparse and job.inputs:
            local_ids = None
        elif job.sparse and local_ids is None:
            local_ids = space.frontier.all_that_ran()
        outputs = [name for name, field in space.binding.fields.items() if field.output]
        outcome = Outcome(
            finished,
            local_ids,
            {
                name: space.fields[name] if local_ids is None else space.fields[name][local_ids]
                for name in outputs
            },
            final=space.parameters() | space.aggregators(),
            steps=list(map(tuple, run.steps)),
            bytes_to=run.bytes_to,
            seconds=time.perf_counter() - began,
            waiting_seconds=run.waiting_seconds,
            peak_memory=machine.peak_memory(),
            resumed_from=resumed_from,
            rows=space.rows.arrays() if space.rows else None,
        )
        if local_ids is None and (job.one_off or self.topology.size > _HUGE):
            self._unload()
        else:
            self._loaded = _kind_of(job)
        return outcome

    def run_each(self, report: Report, job: Job) -> Outcome:
        outcome = Queries(self._load(job), job).run()
        self._loaded = _kind_of(job)
        return replace(outcome, peak_memory=machine.peak_memory())

    def close(self) -> None:
        """Free its arrays now. They lie in reference cycles, and the collector does not see their size."""
        self._unload()
        vars(self.topology).clear()

    def _load(self, job: Job) -> Runs:
        """The last run's workspace if that ran this program to its end, and otherwise a new one."""
        loaded, self._loaded = self._loaded, None
        if job.code and job.key not in self._functions:
            self._functions[job.key] = [Function(code) for code in job.code]
        if not self._runs or loaded != _kind_of(job):
            self._unload()  # free the old arrays before making new ones
            code = None if job.interpreted else self._functions[job.key]
            self._runs = Runs(Workspace(job.binding, code, self.topology, self.routing))
        return self._runs

    def _unload(self) -> None:
        runs, self._runs = self._runs, None
        if runs:
            runs.space.release()


def _kind_of(job: Job) -> object:
    return job.binding, job.key, job.interpreted
