"""A worker's messages between two supersteps: outboxes, inboxes, and the choice between push and pull.

After `compute`, this worker's broadcasts take one of two ways along the local matrix. If they follow few
edges, they are *pushed* into the receivers' inboxes at once. Otherwise they stay where they are, and each
receiver *pulls* them in the next superstep, while new broadcasts go to a second outbox. This is the switch of
direction-optimizing breadth-first search, made for every program. Each worker chooses for itself.
"""

from typing import Any, NamedTuple

import numpy as np

from vertexflow.compile.view import dtype_of
from vertexflow.errors import InputError
from vertexflow.runtime.loops.base import PULL_ALL, PULL_NONE, PULL_SOME, Operation
from vertexflow.runtime.loops.frontier import SETTLING, SPARSE
from vertexflow.runtime.loops.messages import MOST_PENDING, identity
from vertexflow.runtime.loops.vectors import RECEIVED, SENDING
from vertexflow.runtime.partition.local_matrix import LocalMatrix
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.tiles import Tiling
from vertexflow.runtime.partition.topology import DIRECTIONS
from vertexflow.runtime.superstep.edges import ProgramEdges
from vertexflow.runtime.superstep.frame import ProgramFrame, grown, zeros
from vertexflow.runtime.superstep.frontier import Frontier
from vertexflow.runtime.superstep.lists import MessageLists
from vertexflow.runtime.superstep.partials import Partials
from vertexflow.system.shared_file import Array

_PUSH_COST = 6  # of an edge, against pulling along it
_FILTERED_PUSH_COST = 1.5  # a push drops most improving messages, whereas a pull wakes their receivers


class Outbox(NamedTuple):
    """Broadcasts by column: the worker's vertices, and then its ghosts."""

    values: Array
    sent: Array


class Mail:
    def __init__(
        self, frame: ProgramFrame, frontier: Frontier, routing: Routing, edges: ProgramEdges | None
    ) -> None:
        self._frame, self._loop, self._frontier, binding = frame, frame.loop, frontier, frame.binding
        self.routing: Routing = routing if binding.message.combine else "mirror"
        self.dtype = dtype_of(binding.moved)
        self._push_cost = (
            _FILTERED_PUSH_COST if binding.message.improving and not binding.is_bounded else _PUSH_COST
        )
        if binding.is_bounded:
            self._unbeatable = identity("max" if binding.message.combine == "min" else "min", binding.moved)
        self.lists = MessageLists(frame)
        self.tiling: Tiling | None = None  # None in a run that has no use or no memory for tiles
        self._partials = Partials(frame)
        self.matrix: LocalMatrix
        self.direction = -1  # that of `matrix`, as a place in DIRECTIONS
        self.outbox = self._spare = Outbox(np.empty(0, self.dtype), np.empty(0, np.uint8))
        self.inbox = zeros(frame.topology.size, self.dtype)
        self.send_counts = np.zeros(frame.topology.transport.workers, int)
        frame.bind(inbox=self.inbox, send_counts=self.send_counts)
        if binding.message.improving:
            frame.bind(
                pending_rows=np.empty(MOST_PENDING, np.uint32),
                pending_values=np.empty(MOST_PENDING, self.dtype),
            )
        if binding.message.size:
            staged = np.zeros(2, self.dtype)
            frame.bind(staged=staged, received=staged["items"][RECEIVED], sending=staged["items"][SENDING])
        self._edges = edges if binding.edges.by_slot else None  # which then has the matrices
        self._all_arrive = not binding.edges.filters
        if binding.edges.filters:
            frame.bind(arriving=np.zeros(1, self.dtype))

    def ignore(self, hints: frozenset[str]) -> None:
        self._obeys_in_place = "in_place" not in hints
        if self._frame.binding.message.improving:
            self._loop.filtering = "improving" not in hints

    def reset(self, changed: Array | slice) -> None:
        """Begin a run with no messages. `changed` holds every vertex that had any in the last run."""
        loop = self._loop
        if self._frame.binding.message.improving:
            self.inbox[changed] = self.inbox[loop.size :] = loop.nothing
        if isinstance(changed, slice):
            self.outbox.sent[:] = self._spare.sent[:] = 0
        loop.pull_mode = PULL_NONE
        self.lists.reset()

    def turn(self, direction: int) -> None:
        """Use the matrix of this direction for the coming broadcasts. All workers turn together."""
        if direction == self.direction:
            return
        frame, binding = self._frame, self._frame.binding
        if binding.steps_along_edges and binding.weighted and DIRECTIONS[direction] == "neighbors":
            raise InputError("Edges in the direction 'neighbors' have no weight for `along`: use 'both'")
        self.matrix = matrix = (
            self._edges.matrix(DIRECTIONS[direction], self.routing)
            if self._edges
            else frame.topology.matrix(DIRECTIONS[direction], binding.program.simple, self.routing)
        )
        self.direction, self._has_columns = direction, False
        self.outbox, self._spare = (
            Outbox(*(grown(part, matrix.ghost_offsets[-1]) for part in box))
            for box in (self.outbox, self._spare)
        )
        self.inbox = grown(self.inbox, matrix.send_offsets[-1])
        if binding.message.improving:
            self.inbox[frame.topology.size :] = self._loop.nothing  # these are other send rows now
        rows = len(matrix.send_peers)
        self.send_rows, self.send_values = np.empty(rows, np.uint32), np.empty(rows, self.dtype)
        frame.bind(
            inbox=self.inbox,
            degrees=matrix.degrees,
            cut_degrees=matrix.cut_degrees,
            send_offsets=matrix.send_offsets,
            send_peers=matrix.send_peers,
            send_is_filled=np.zeros(rows, np.uint8),
            send_rows=self.send_rows,
            send_values=self.send_values,
            # The columns are empty until a broadcast has an edge to follow.
            column_offsets=zeros(matrix.ghost_offsets[-1] + 1, np.uint32, huge_pages=False),
            column_rows=np.empty(0, np.uint32),
            column_weights=np.empty(0),
        )
        if self._edges:
            self._edges.bind_degrees(DIRECTIONS[direction])

    def before_compute(self, mode: int) -> None:
        loop, frame = self._loop, self._frame
        # In place, new broadcasts overwrite those being pulled. That needs every column to hold one:
        # otherwise a vertex that sends nothing now would clear its `sent` flag before all its receivers had
        # read it.
        in_place = mode == SETTLING or (
            loop.pull_mode == PULL_ALL and frame.program.in_place and self._obeys_in_place
        )
        if loop.pull_mode != PULL_NONE and not in_place:
            self._use_tiles(0, loop.size)  # not in place, as they are combined before any vertex runs
            self.outbox, self._spare = self._spare, self.outbox
        if mode == SPARSE and loop.delivering_early:
            self._prepare_to_push()
        if frame.binding.is_bounded:
            loop.best_sent, loop.worst_sent = loop.nothing, self._unbeatable
        frame.bind(outbox=self.outbox.values, sent=self.outbox.sent)
        self.lists.before_compute()

    def route(self) -> None:
        """Choose between pull and push for this superstep's broadcasts, and fill the send buffer."""
        loop, matrix = self._loop, self.matrix
        self.lists.after_compute()
        all_sent = loop.fanout == matrix.edges and self._all_arrive
        pull_cost = loop.size + matrix.edges * self._frontier.listening_share
        is_dense = loop.fanout * self._push_cost > pull_cost or (all_sent and loop.awake == loop.size)
        if is_dense and not loop.delivering_early:
            loop.crossing = matrix.cut_edges if all_sent else 0
            if self._frame.binding.is_bounded:
                loop.best_previous, loop.worst_previous = loop.best_sent, loop.worst_sent
            self.prepare_to_pull(PULL_ALL if all_sent else PULL_SOME)
            is_tiled = self._use_tiles(loop.size, matrix.send_offsets[-1])
            self._frame.call(Operation.PULL_SENDS)
            if is_tiled:
                self.prepare_to_pull(loop.pull_mode)
        else:
            loop.pull_mode = PULL_NONE
            if loop.fanout:
                self._prepare_to_push()
            self._frame.call(Operation.PUSH_BROADCASTS)

    def take_ghosts(self, peer: int, rows: Array, values: Array) -> None:
        """Take a peer's broadcasts. `rows` is empty if they fill all its send rows, in order."""
        loop, (first, end) = self._loop, self.matrix.ghost_offsets[peer : peer + 2].tolist()
        if loop.pull_mode != PULL_NONE:
            if len(values) > len(rows) and not self._frame.binding.is_bounded:
                self.outbox.values[first:end], self.outbox.sent[first:end] = values, 1
                return
            self.outbox.sent[first:end] = 0
            if len(values) < end - first:
                loop.pull_mode = PULL_SOME
        elif len(values):
            self._prepare_to_push()
        if len(values):
            loop.arrived_first = first
            self._take(
                Operation.TAKE_GHOSTS, rows if len(rows) else np.arange(len(values), dtype=np.uint32), values
            )

    def deliver(self, local_ids: Array, values: Array) -> None:
        """Put messages in these vertices' inboxes."""
        self._take(Operation.DELIVER_DIRECT, local_ids, values)

    def pull_now(self) -> None:
        """Put the broadcasts that wait to be pulled in the inboxes, before their edges change."""
        loop = self._loop
        if loop.pull_mode != PULL_NONE:
            crossing, arriving = loop.crossing, self.pulled()
            loop.crossing, loop.pull_mode, self.outbox.sent[:] = crossing, PULL_NONE, 0
            self.deliver(arriving[0].astype(np.uint32), arriving[1])

    def _take(self, operation: Operation, local_ids: Array, values: Array) -> None:
        self._frame.bind(arrived_rows=local_ids, arrived_values=values)
        self._loop.arrived_count = len(values)
        self._frame.call(operation)

    def prepare_to_pull(self, pull_mode: int) -> None:
        self._pulled_along = self.matrix  # a turn may come before the receivers pull
        offsets, columns, weights = self.matrix.rows
        self._loop.pull_mode, self._loop.row_edges = pull_mode, len(columns)
        self._frame.bind(row_offsets=offsets, row_columns=columns, row_weights=weights)
        self._frame.bind(previous=self.outbox.values, previous_sent=self.outbox.sent, sent=self.outbox.sent)

    def _use_tiles(self, first: int, end: int) -> bool:
        """Make the next pull, which is of these rows, go by tiles if that pays. Say whether it will."""
        if not self.tiling or self._frontier.listening_share < 0.5:  # tiles serve even rows that have retired
            return False
        return self._partials.combine(self._pulled_along, range(first, end), self.tiling)

    def _prepare_to_push(self) -> None:
        if not self._has_columns:
            offsets, rows, weights = self.matrix.columns
            self._frame.bind(column_offsets=offsets, column_rows=rows, column_weights=weights)
            self._has_columns = True

    # For checkpoints. Waiting messages are given as an array of receivers and one of values.

    def restore_pull(self, pull_mode: int, previous: Outbox) -> None:
        """Put back the broadcasts that were waiting to be pulled along this same matrix."""
        self.outbox.values[: len(previous.values)], self.outbox.sent[: len(previous.sent)] = previous
        self.prepare_to_pull(pull_mode)
        if self._frame.binding.is_bounded:
            self._loop.worst_previous = self._loop.nothing
            best = np.fmin if self._frame.binding.message.combine == "min" else np.fmax
            self._loop.best_previous = best.reduce(
                previous.values[previous.sent > 0], initial=self._loop.nothing
            ).item()

    def pushed(self) -> tuple[Array, Array]:
        """What the inboxes hold, in the order of its arrival."""
        local_ids = self._frontier.with_mail()
        return (
            (local_ids, self.inbox[local_ids])
            if self._frame.binding.message.combine
            else self.lists.entries(local_ids)
        )

    def pulled(self) -> tuple[Array, Array]:
        """What the vertices would pull. The loop that fills the send buffer works it out, on their rows."""
        loop, frame = self._loop, self._frame
        if loop.pull_mode == PULL_NONE:
            return np.empty(0, np.uint32), np.empty(0, self.dtype)
        offsets: Any = self.matrix.rows.offsets[: loop.size + 1]
        combined = frame.binding.message.combine is not None
        count = loop.size if combined else offsets.item(-1)
        rows, values = np.empty(count, np.uint32), np.empty(count, self.dtype)
        if not combined:  # each edge as a row of its own
            frame.bind(row_offsets=np.arange(count + 1, dtype=np.uint32))
        frame.bind(send_rows=rows, send_values=values, send_offsets=np.array([0, *[count] * loop.workers]))
        frame.call(Operation.PULL_SENDS)
        frame.bind(
            send_rows=self.send_rows, send_values=self.send_values, send_offsets=self.matrix.send_offsets
        )
        self.prepare_to_pull(loop.pull_mode)
        rows, values = rows[: self.send_counts[0]], values[: self.send_counts[0]]
        return rows if combined else offsets.searchsorted(rows, "right") - 1, values
