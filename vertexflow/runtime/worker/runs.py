"""Runs that follow each other on one workspace. Each undoes only what the last one touched."""

import numpy as np

from vertexflow.runtime.job import Job
from vertexflow.runtime.superstep.supersteps import Supersteps
from vertexflow.runtime.superstep.workspace import Workspace
from vertexflow.system.shared_file import Array


class Runs:
    def __init__(self, space: Workspace) -> None:
        self.space = space
        self._changed: Array | slice = slice(None)  # the vertices that the last run changed

    def begin(self, job: Job, kind: type[Supersteps] = Supersteps) -> Supersteps:
        space, changed, self._changed = self.space, self._changed, slice(None)
        for name, value in job.settings.items():
            setattr(space.program, name, value)
        space.reset(changed, job.inputs, job.uniform_inputs)
        space.frontier.reset(changed, job.ignored_hints, everyone_starts=job.start is None)
        space.mail.reset(changed)
        space.mail.ignore(job.ignored_hints)
        space.mail.tiling = job.tiling
        space.master.reset()
        seed = job.settings.get("seed")
        space.seed(seed if isinstance(seed, int) else 0, job.place.number)
        if job.start is None:
            space.frontier.wake_all()
        elif job.start.messages is None:
            space.frontier.wake(job.start.local_ids)
        elif len(job.start.local_ids):
            space.mail.deliver(job.start.local_ids, job.start.messages)
        return kind(space)

    def end(self, job: Job) -> Array | None:
        """The vertices that ran, or None unless they are few."""
        frontier = self.space.frontier
        ran = frontier.few_that_ran()
        given = [local_ids for local_ids, _ in job.inputs.values() if local_ids is not None]
        if ran is not None and len(given) == len(job.inputs):
            self._changed = np.concatenate([ran, frontier.queued(), *given])
        return ran
