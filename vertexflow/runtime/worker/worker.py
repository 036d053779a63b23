"""A worker: one shard, and the runs on it."""

import time
from dataclasses import replace

import numpy as np

from vertexflow.compile.machine_code import Function
from vertexflow.runtime.loops import registers as step
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.topology import Topology
from vertexflow.runtime.superstep.exchange import Post
from vertexflow.runtime.superstep.supersteps import Supersteps
from vertexflow.runtime.superstep.workspace import Workspace
from vertexflow.runtime.worker.job import Job, Outcome, Report
from vertexflow.runtime.worker.queries import Queries
from vertexflow.runtime.worker.watch import Watcher
from vertexflow.system import machine
from vertexflow.system.shared_file import Array

_LOCAL_SHARE = 16  # past one vertex in this many, whole arrays are quicker than a list of slots
_HUGE = 2**23  # vertices: from here, room for the result matters more than the time to make a new workspace


class Worker:
    def __init__(self, topology: Topology, routing: Routing) -> None:
        self.topology, self.routing = topology, routing
        self._functions: dict[str, Function] = {}
        self._loaded: object = None
        self._dirty: Array | None = None  # the slots that the last run changed; None means any

    def prepare(self, report: Report, job: None) -> tuple[int, int]:
        """Build the Links that most programs use. Return this worker's load and its cut out-edges."""
        topology = self.topology
        links = topology.links("out", False, self.routing)
        if topology.transport.workers > 1:  # a lone worker's Links are its shard
            topology.drop_shard()
        machine.trim_memory()
        return topology.size + int(topology.in_degrees.sum()), links.cut_edges

    def run(self, report: Report, job: Job) -> Outcome:
        began = time.perf_counter()
        run = self.begin(job)
        resumed_from = _resume(job, run, self.routing) if job.checkpoint else 0
        finished = run.run(job.max_supersteps, Watcher(job.watch, report) if job.watch else None)
        slots = self.end(run, job)
        if not job.sparse and job.inputs:
            slots = None
        elif job.sparse and slots is None:
            slots = self._space.touched_slots()
        arrays = self._space.frame.arrays
        outputs = [name for name, field in self._space.binding.fields.items() if field.output]
        fields = {
            name: arrays[f"v.{name}"] if slots is None else arrays[f"v.{name}"][slots] for name in outputs
        }
        outcome = Outcome(
            finished,
            slots,
            fields,
            final=self._space.final(),
            steps=list(map(tuple, run.steps)),
            bytes_to=run.bytes_to,
            seconds=time.perf_counter() - began,
            waiting_seconds=run.waiting_seconds,
            peak_memory=machine.peak_memory(),
            resumed_from=resumed_from,
        )
        if slots is None and (job.one_off or self.topology.size > _HUGE):
            self._unload()
        return outcome

    def run_each(self, report: Report, job: Job) -> Outcome:
        return replace(Queries(self, job).run(), peak_memory=machine.peak_memory())

    def load(self, job: Job) -> Workspace:
        """The workspace for a job's program, with the job's settings."""
        if job.code and job.key not in self._functions:
            self._functions[job.key] = Function(job.code)
        if self._loaded != (job.binding, job.key, job.interpreted):
            self._unload()  # free the old arrays before making new ones
            code = None if job.interpreted else self._functions[job.key]
            self._space = Workspace(job.binding, code, self.topology, self.routing)
            self._post = Post(self._space)
            self._loaded, self._dirty, self._fresh = (job.binding, job.key, job.interpreted), None, True
        for name, value in job.settings.items():
            setattr(self._space.program, name, value)
        return self._space

    def close(self) -> None:
        """Free its arrays now. They lie in reference cycles, and the collector does not see their size."""
        self._unload()
        vars(self.topology).clear()
        vars(self).clear()

    def _unload(self) -> None:
        if self._loaded:
            self._space.release()
            del self._space, self._post
        self._loaded = None

    def begin(self, job: Job, kind: type[Supersteps] = Supersteps) -> Supersteps:
        space = self.load(job)
        loop = space.loop
        self._reset(job)
        for name, value in job.uniform_inputs.items():
            space.frame.scalars[f"v.{name}"][0] = value
        for name, (slots, values) in job.inputs.items():
            space.frame.arrays[f"v.{name}"][slice(None) if slots is None else slots] = values
        run = kind(space, self._post)
        if job.start is None:
            run.wake_all()
        elif job.start.messages is None:
            space.frame.arrays["status"][job.start.slots] = step.AWAKE | step.QUEUED
            space.frame.arrays["queue"][: len(job.start.slots)] = job.start.slots
            loop.tail = len(job.start.slots)
        elif len(job.start.slots):
            self._post.deliver(job.start.slots, job.start.messages)
        return run

    def _reset(self, job: Job) -> None:
        """Undo the last run, at a cost in proportion to what it touched."""
        space, loop, arrays = self._space, self._space.loop, self._space.frame.arrays
        dirty, self._dirty = self._dirty, None
        changed = slice(None) if dirty is None else dirty
        for name, field in space.binding.fields.items():
            replaced = name in job.inputs and job.inputs[name].slots is None
            if (field.initial or not self._fresh) and not replaced:
                arrays[f"v.{name}"][changed] = field.initial
        arrays["status"][changed] = 0
        if space.binding.message.improving:
            arrays["inbox"][changed] = arrays["inbox"][loop.size :] = loop.nothing
        if dirty is None:
            for _, sent in space.outboxes:
                sent[:] = 0
        else:
            space.call(step.CLEAR)
        space.clear_scratch()
        self._fresh = False
        loop.superstep = loop.head = loop.tail = loop.touched_count = loop.retired = loop.awake = 0
        loop.audible = step.NOBODY
        space.program.active = space.program.idle = space.program._stopping = space.program._waking = 0
        for total in space.totals:
            total.reset()

    def end(self, run: Supersteps, job: Job) -> Array | None:
        """The slots that ran, if the run was local enough for that list to be worth having."""
        loop = run.loop
        if run.swept or loop.audible != step.NOBODY or loop.touched_count * _LOCAL_SHARE > loop.size:
            return None
        touched = self._space.frame.arrays["touched"][: loop.touched_count]
        given = [slots for slots, _ in job.inputs.values() if slots is not None]
        if len(given) == len(job.inputs):
            self._dirty = np.concatenate([touched, *given])
        return touched


def _resume(job: Job, run: Supersteps, routing: Routing) -> int:
    from vertexflow.runtime.checkpoint.checkpoints import Checkpoints

    checkpoints = Checkpoints(job, run, routing)
    run.checkpoint = checkpoints.after_superstep
    return checkpoints.resume()
