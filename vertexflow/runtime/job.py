"""What passes between the Engine and a worker for one run."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from vertexflow.compile.machine_code import MachineCode
from vertexflow.runtime.loops.binding import Binding
from vertexflow.runtime.partition.tiles import Tiling
from vertexflow.system.shared_file import Array

Report = Callable[[Any], None]  # told of a run's progress


class Values(NamedTuple):
    """Values for some of a worker's local ids, or with `local_ids` None, for all of them."""

    local_ids: Array | None
    values: Array


class Start(NamedTuple):
    """The local ids that run first, and a first message for each unless that is None."""

    local_ids: Array
    messages: Array | None


class Asked(NamedTuple):
    """A group of queries: where each starts, and which vertices it returns."""

    packed_ids: Array
    messages: Array | None  # by lane: the first message of a query in that lane
    top: int
    among: Array | None  # the local ids that may be returned, or None for all
    exclude_neighbors: bool
    runs: slice = slice(None)  # of the runs with lanes that the queries take, those to carry out


class Place(NamedTuple):
    """Where a phase stands among those of its algorithm. A run by itself is the first and only phase."""

    algorithm: int = -1  # which `vf.phases` block it is in
    number: int = 0  # the phases before it
    first_superstep: int = 0  # and their supersteps
    resumes: bool = True  # False for a phase that is run again only for its fields

    @property
    def is_phase(self) -> bool:
        return self.algorithm >= 0


@dataclass
class Job:
    binding: Binding
    key: str  # changes with anything that is compiled in
    program_id: str  # by which a checkpoint of version 1 knows the program
    code: list[MachineCode] | None  # by Operation; None to interpret, or if the worker was sent it before
    interpreted: bool
    modules: list[str]  # the user's own modules that the program reaches
    settings: dict[str, Any]  # the parameters, with `direction`, `early` and `in_place`
    uniform_inputs: dict[str, float]
    max_supersteps: int | None = None
    sparse: bool = False
    one_off: bool = False  # the Engine is about to close, so keep nothing for a next run
    watch: str = ""  # what to report while running: see Watcher
    ignored_hints: frozenset[str] = frozenset()  # `vf.check` runs a program without them
    tiling: Tiling | None = None  # None if the run has no use or no memory for tiles
    checkpoint: str | None = None  # a folder
    fingerprint: str = ""  # of the program, for checkpoints
    checkpoint_every: int | None = None  # None lets the cost of saving decide
    queries: Asked | None = None
    place: Place = field(default_factory=Place)
    # The rest is this worker's own part.
    inputs: dict[str, Values] = field(default_factory=dict)
    start: Start | None = None  # None wakes every vertex


@dataclass
class Outcome:
    finished: bool
    local_ids: Array | None  # the local ids that `fields` hold; None means all
    fields: dict[str, Array]
    final: dict[Any, Any]  # the parameters and aggregators at the end; for queries, by their number
    steps: list[tuple[Any, ...]]
    bytes_to: list[int]
    seconds: float
    waiting_seconds: float
    peak_memory: int = 0
    work: int = 0  # that of the local matrix in the run's last direction
    resumed_from: int = 0  # the supersteps that a checkpoint supplied
    edges: dict[str, Array] = field(default_factory=dict)  # results by edge: source, target and fields
    rows: list[Array] | None = None  # of output: each one's vertex, and the rows
    is_kept: bool = False  # its fields have stayed on its MPI rank
