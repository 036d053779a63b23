"""What a checkpoint holds, in version 2. Each worker saves one `Part`.

A part says what the run means, and names each vertex by its index, its place in id order. So it does not
depend on the engine's arrays, the number of workers or the partition. Only `replay` does, and it is optional.

Users' files follow this schema. A change to it needs a new version, and a migration like `version1.py`.
"""

from typing import Any, NotRequired, TypedDict

from vertexflow.system.shared_file import Array

VERSION = 2


class Identity(TypedDict):
    """The run that a checkpoint belongs to. Every part has the same."""

    version: int
    graph: bytes  # a fingerprint of the edges
    program: str
    settings: dict[str, bytes]  # a fingerprint of each parameter, each field's first values, and the start


class Totals(TypedDict):
    """What every worker knows. Every part has the same."""

    superstep: int  # how many have finished
    active: int
    idle: bool
    settings: dict[str, Any]  # the parameters and switches, as the master step has left them
    aggregators: dict[str, Any]
    buckets: dict[str, float]  # the key that the run has reached, and how it chooses the next; may be empty


class Vertices(TypedDict):
    """Aligned arrays, for the vertices of this part."""

    indices: Array
    fields: dict[str, Array]  # those of earlier phases too
    awake: Array
    retired: Array
    has_run: Array
    due: Array
    waiting: Array
    keys: Array | None  # of those that are waiting


class Edges(TypedDict):
    """The out-edges of those vertices in turn, the removed ones too.

    A vertex's are sorted by the target's index, then by weight, then by the data in the order of its names.
    """

    simple: bool  # whether they are those that a `simple` program sees
    degrees: Array
    columns: dict[str, Array]  # each EdgeState, and `removed` if the program removes edges


class Messages(TypedDict):
    """Messages for the next superstep. A receiver may occur more than once."""

    receivers: Array
    values: Array  # for a list, where its items begin and end in the part's `items`


class Replay(TypedDict):
    """What the same workers need besides, to go on with the very bits and traffic of an undisturbed run."""

    direction: str  # that the last broadcasts took
    layout: bytes  # a fingerprint of this worker's vertices and of its matrix in that direction
    pull_mode: int
    previous: list[Array]  # by column: the broadcasts that wait to be pulled, and which columns have one
    best: Array | None  # by row: the best improving message so far
    bounds: Array | None  # the tree over the waiting vertices' keys
    settled: int
    settler: NotRequired[dict[str, Any]]  # how far `self.settle` has come
    bytes_to: list[int]


class FinishedPhase(TypedDict):
    """What an earlier phase of the algorithm was, and what it gave back."""

    program: str
    settings: dict[str, bytes]
    totals: Totals
    rows: list[Array] | None
    steps: list[Any]
    bytes_to: list[int]


class Part(TypedDict):
    identity: Identity
    attempt: bytes  # random, and shared by the parts that were saved together
    parts: int
    phases: list[FinishedPhase]
    totals: Totals
    vertices: Vertices
    edges: NotRequired[Edges]  # if the program or an earlier phase changes any
    queue: Array  # the indices of vertices that run next, in the order in which they will; others may too
    pushed: Messages  # those in the inboxes
    pulled: Messages  # what the broadcasts in `replay["previous"]` amount to
    items: Array | None
    rows: list[Array] | None  # of output so far: each one's vertex, and the rows
    steps: list[Any]  # this worker's counts in each superstep so far
    replay: Replay
