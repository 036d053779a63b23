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
        self.checkpoints: Checkpoints | None = None
        self.finished = 0  # phases; -1 during one, so that a phase that is cut short leaves nothing to trust
        self.has_skipped = False  # a checkpoint supplied the last phase's outcome, so the fields are not its

    def release(self) -> None:
        if self.checkpoints:
            self.checkpoints.close()
        while self.runs:
            self.runs.popitem()[1].space.release()
        self.fields.clear()
        self.edges = None
