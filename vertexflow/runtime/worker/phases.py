"""What a worker keeps between the phases of one algorithm."""

from typing import TYPE_CHECKING

from vertexflow.runtime.superstep.edges import EdgeChanges
from vertexflow.runtime.worker.runs import Runs
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.runtime.checkpoint.checkpoints import Checkpoints


class PhaseState:
    def __init__(self) -> None:
        self.fields: dict[str, Array] = {}  # which the workspaces share
        self.edges: EdgeChanges | None = None
        self.runs: dict[object, Runs] = {}  # for each program, because algorithms return to their phases
        self.spare_runs: dict[object, Runs] = {}  # those of the last algorithm that this one has yet to use
        self._declared: set[str] = set()  # the fields of this algorithm's phases so far
        self.checkpoints: Checkpoints | None = None
        self.finished = 0  # phases; -1 during one, so that a phase that is cut short leaves nothing to trust
        self.has_skipped = False  # a checkpoint supplied the last phase's outcome, so the fields are not its

    def set_aside(self) -> None:
        """End the algorithm, but keep its workspaces for the next, which is often the same."""
        if self.checkpoints:
            self.checkpoints.close()
        self.spare_runs |= self.runs
        self.runs, self._declared = {}, set()
        self.edges, self.checkpoints, self.finished, self.has_skipped = None, None, 0, False

    def reuse(self, kind: object) -> Runs | None:
        """The workspace for this kind of job, if there is one. Otherwise it frees those that are spare."""
        if kind in self.spare_runs:
            self.runs[kind] = runs = self.spare_runs.pop(kind)
            for name in runs.space.fields.keys() - self._declared:
                self.fields[name].fill(runs.space.binding.fields[name].initial)
            self._declared |= runs.space.fields.keys()
        elif kind not in self.runs:
            _release(self.spare_runs)
            for name in self.fields.keys() - self._declared:
                del self.fields[name]
        return self.runs.get(kind)

    def add(self, kind: object, runs: Runs) -> Runs:
        self.runs[kind] = runs
        self._declared |= runs.space.fields.keys()
        return runs

    def release(self) -> None:
        if self.checkpoints:
            self.checkpoints.close()
        _release(self.runs)
        _release(self.spare_runs)
        self.fields.clear()
        self.edges = None


def _release(runs: dict[object, Runs]) -> None:
    while runs:
        runs.popitem()[1].space.release()
