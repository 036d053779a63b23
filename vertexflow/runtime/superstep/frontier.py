"""The frontier: the one owner of which vertices run next. Its loops are in `loops/frontier.py`.

Each superstep runs in one of four modes. Counts alone choose it, never timings, so a run repeats to the bit.

    SPARSE    Run the vertices in the queue. It costs only what runs, and is the mode of early delivery.
    DENSE     Look at every vertex. For a large frontier, and whenever broadcasts wait to be pulled.
    FULL      Run every vertex without looking. For iterations such as PageRank's, in which all take part.
    SETTLING  In the place of FULL, if the master step asks: run strong components in turn (`settler.py`).

Between supersteps these hold:

1. A vertex runs next if it is AWAKE, has MAIL, or has an in-edge with a broadcast that waits to be pulled,
   unless it is RETIRED. A retired vertex is never AWAKE, WAITING or given MAIL.
2. The queue holds exactly the QUEUED vertices, each once. All of them are AWAKE or have MAIL.
3. Every vertex with MAIL is queued. So is every AWAKE one, unless `_awake_are_unqueued`.
4. The loop's `awake` and `retired` count the vertices with those bits.
5. `visited` lists every vertex that has run, unless `_has_swept`.
"""

from typing import NamedTuple

import numpy as np

from vertexflow.errors import InputError
from vertexflow.runtime.loops.base import PULL_ALL, PULL_NONE, Operation
from vertexflow.runtime.loops.frontier import (
    AWAKE,
    DENSE,
    DUE,
    FULL,
    HAS_RUN,
    MAIL,
    QUEUED,
    RETIRED,
    SETTLING,
    SPARSE,
    WAITING,
)
from vertexflow.runtime.loops.priorities import BRANCHES
from vertexflow.runtime.superstep.buckets import Buckets
from vertexflow.runtime.superstep.frame import ProgramFrame, zeros
from vertexflow.system.shared_file import Array

_DENSE_SHARE = 8  # look at every vertex once more than one in this many has work
_WORTH_SORTING = 1024  # queued vertices: in the order of memory, they and their edges load far sooner
_LOCAL_SHARE = 16  # past one vertex in this many, whole arrays are quicker to reset than a list of vertices

# A small world is crossed in a few large supersteps, which gain from pulling. A graph that takes more is
# deep, and while its frontier is thin, early delivery saves most of the supersteps.
_DEEP_SUPERSTEPS = 16
_THIN = 32_768  # calls of `compute`, on all workers


class Standing(NamedTuple):
    """Where each vertex stands between two supersteps, apart from its messages."""

    awake: Array
    retired: Array
    has_run: Array
    due: Array
    waiting: Array


_BITS = AWAKE, RETIRED, HAS_RUN, DUE, WAITING  # in the order of those fields


class Frontier:
    def __init__(self, frame: ProgramFrame) -> None:
        self._frame, self._loop, size = frame, frame.loop, frame.topology.size
        self.buckets = Buckets(frame) if frame.binding.has_priorities else None
        padded = zeros(size + BRANCHES, np.uint8)  # the buckets read whole leaves
        self._status = padded[:size]
        self._visited = zeros(size + 1, np.uint32)
        self._queue = zeros(1 << size.bit_length(), np.uint32)
        self._loop.queue_mask = len(self._queue) - 1
        frame.bind(status=padded, visited=self._visited, queue=self._queue)
        frame.bind(staying=zeros(size + 1, np.uint32), senders=zeros(size + 1, np.uint32))

    def reset(self, changed: Array | slice, ignored_hints: frozenset[str], everyone_starts: bool) -> None:
        """Begin a run with every vertex asleep. `changed` holds all that the last run left otherwise."""
        loop = self._loop
        self._status[changed] = 0
        loop.head = loop.tail = loop.visited_count = loop.awake = loop.retired = loop.settled = 0
        self._awake_are_unqueued = self._has_swept = self._all_have_run = False
        self._obeys_early = "early" not in ignored_hints
        self._is_relaxed = self._frame.binding.program.relaxed_order and "relaxed_order" not in ignored_hints
        if self.buckets:
            self.buckets.reset(self._is_relaxed, everyone_starts)

    def wake(self, local_ids: Array) -> None:
        """Wake these distinct vertices, at the start of a run."""
        self._status[local_ids] = AWAKE | QUEUED
        self._queue[: len(local_ids)] = local_ids
        self._loop.tail = self._loop.awake = len(local_ids)

    def wake_all(self) -> None:
        wakeable = self._status & RETIRED == 0
        self._status |= wakeable.view(np.uint8) * np.uint8(AWAKE)
        self._loop.awake = np.count_nonzero(wakeable)
        self._awake_are_unqueued = self._has_swept = True

    def choose_mode(self, settles: bool) -> int:
        loop, program = self._loop, self._frame.program
        if self._frame.binding.message.combine is not None:
            is_deep = self._is_relaxed and loop.superstep > _DEEP_SUPERSTEPS and program.active < _THIN
            early = is_deep or (program.early and self._obeys_early)
        elif program.early or program.in_place:
            raise InputError("Early and in-place delivery need a vf.Message with a combiner")
        else:
            early = False
        queued = loop.tail - loop.head
        if loop.pull_mode == PULL_ALL and loop.awake == loop.size and not queued and not self.buckets:
            mode, early = (SETTLING, False) if settles else (FULL, early)
        elif loop.pull_mode != PULL_NONE or (
            not early and max(loop.awake, queued) * _DENSE_SHARE > loop.size
        ):
            mode = DENSE
        else:
            mode = SPARSE
        loop.mode, loop.delivering_early = mode, early
        return mode

    def run(self) -> None:
        """Call `compute` for every vertex that has work, in the mode that was chosen."""
        loop, mode = self._loop, self._loop.mode
        if mode == SPARSE and self._awake_are_unqueued:
            self._frame.call(Operation.QUEUE_AWAKE)
        first, queued = loop.head & loop.queue_mask, loop.tail - loop.head
        if mode == SPARSE and not loop.delivering_early and queued >= _WORTH_SORTING:
            self._queue[first : first + queued].sort()  # as far as the ring's end
        self._has_swept |= mode != SPARSE
        self._all_have_run |= mode in (FULL, SETTLING)  # which writes no status for a vertex that stays awake
        self._frame.call(Operation.COMPUTE)
        self._awake_are_unqueued = mode != SPARSE and loop.awake > 0

    @property
    def has_work(self) -> bool:
        """Whether any vertex is awake or has mail. One that waits for a key has no work yet."""
        return bool(self._loop.awake or self._loop.head < self._loop.tail)

    @property
    def listening_share(self) -> float:
        """About what share of the vertices would read their edges in a pull."""
        loop = self._loop
        return float(1 - max(loop.retired, loop.settled) / (loop.size or 1))

    def queued(self) -> Array:
        """The queue, in order."""
        if self._loop.head == self._loop.tail:
            return self._queue[:0]
        places: Array = np.arange(self._loop.head, self._loop.tail) & self._loop.queue_mask
        return self._queue[places]

    def few_that_ran(self) -> Array | None:
        """The vertices that ran, or None unless the run was local enough for a list of them to pay."""
        loop = self._loop
        if self._has_swept or loop.pull_mode != PULL_NONE or loop.visited_count * _LOCAL_SHARE > loop.size:
            return None
        return self._visited[: loop.visited_count]

    def all_that_ran(self) -> Array:
        return np.flatnonzero(self._has(HAS_RUN))

    def with_mail(self) -> Array:
        """The vertices whose inboxes hold something."""
        queued = self.queued()
        return queued[self._status[queued] & MAIL != 0]  # type: ignore[no-any-return]

    def standing(self) -> Standing:
        return Standing(*map(self._has, _BITS))

    def restore(self, standing: Standing, queued: Array) -> None:
        """Replace the state of a run that has just begun. The mail of `queued` must be delivered next."""
        loop, status = self._loop, self._status
        status[:] = sum(
            flags.astype(np.uint8) * np.uint8(bit) for flags, bit in zip(standing, _BITS, strict=True)
        )
        status[queued] |= QUEUED
        self._queue[: len(queued)], loop.head, loop.tail = queued, 0, len(queued)
        loop.awake, loop.retired = np.count_nonzero(standing.awake), np.count_nonzero(standing.retired)
        self._awake_are_unqueued = self._has_swept = True

    def _has(self, bit: int) -> Array:
        flags: Array = self._status & bit != 0
        return flags | (bit == HAS_RUN and self._all_have_run)
