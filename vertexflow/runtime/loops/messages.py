"""The kinds of message. Each is a mixin that overrides the few steps of the Loop in which it differs."""

import math
from typing import Any, NamedTuple

import numpy as np

from vertexflow.compile.prefetching import prefetch
from vertexflow.compile.view import Buffer, Growing, Scalar, Sequence, dtype_of
from vertexflow.runtime.loops.base import PULL_NONE
from vertexflow.runtime.loops.loop import Loop

MOST_PENDING = 256  # pushes
TOO_MANY = "the messages of one superstep do not fit in memory: combine them, or use more machines"


def doubled(needed: int, most: int) -> int:
    """The length to which a buffer grows."""
    if needed > most:
        raise MemoryError(TOO_MANY)
    return min(2 * needed + 1024, most)


def lesser(a: Any, b: Any) -> Any:
    """One instruction, where the built-in `min` also looks for NaN."""
    return b if b < a else a


def greater(a: Any, b: Any) -> Any:
    return b if b > a else a


def _sum(a: Any, b: Any) -> Any:
    return a + b


def _latest(a: Any, b: Any) -> Any:
    return b


REDUCTIONS = {"sum": _sum, "min": lesser, "max": greater, None: _latest}


def identity(reduction: object, kind: Any) -> Any:
    """What combining no values gives: zero or a record's defaults, unless it is a minimum or a maximum."""
    if hasattr(kind, "_fields"):
        defaults = tuple(kind._field_defaults.get(name, 0) for name in kind._fields)
        return kind(*np.array(defaults, dtype_of(kind)).item())
    if isinstance(kind, np.dtype):  # a vector
        return np.full(kind[0].shape, identity(reduction, kind[0].base.type), kind[0].base)
    dtype = dtype_of(kind)
    if reduction not in ("min", "max"):
        return dtype.type(0).item()
    if dtype.kind == "f":
        return math.inf if reduction == "min" else -math.inf
    least, greatest = (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return greatest if reduction == "min" else least


class Weighted(Loop):
    """`along` sees each edge's weight. A relay edge, whose weight is negative, only passes a value on."""

    def along(self, value: Any, weight: float) -> Any:
        return self.program.along(value, weight)

    def over(self, edge: int, column: int) -> Any:
        value, weight = self.previous[column], self.row_weights[edge]
        return value if weight < 0 else self.along(value, weight)

    def prefetch_edges(self, edge: int) -> None:
        prefetch(self.row_columns, edge)
        prefetch(self.row_weights, edge)

    def prefetch_column(self, edge: int) -> None:
        for ahead in 0, 12:
            prefetch(self.column_rows, edge + ahead)
        for ahead in 0, 8, 16:
            prefetch(self.column_weights, edge + ahead)

    def pushed(self, value: Any, edge: int) -> Any:
        weight = self.column_weights[edge]
        return value if weight < 0 else self.along(value, weight)


class UnitWeights(Loop):
    """Every edge weighs 1, so `along` runs once for the whole broadcast."""

    def outgoing(self, value: Any) -> Any:
        return self.program.along(self.stored(value), 1.0)


class Improving(Loop):
    """An inbox keeps the best value that was ever pushed to it, and turns away any that is no better.

    Most are turned away, and the CPU cannot predict which. So pushes wait in a short list while their inboxes
    load, and are then sifted without a branch.
    """

    filtering = Scalar(bool)  # `vf.check` turns it off
    pending_count = Scalar(int)
    pending_rows = Buffer(np.uint32)
    pending_values: Any

    def matters(self, row: int, value: Any) -> bool:
        """Whether a row has any use for this message."""
        return bool(self.combine(self.inbox[row], value) != self.inbox[row]) | (not self.filtering)

    def offer(self, row: int, value: Any) -> None:
        prefetch(self.inbox, row)
        self.pending_rows[self.pending_count], self.pending_values[self.pending_count] = row, value
        self.pending_count += 1
        if self.pending_count == MOST_PENDING:
            self.flush()

    def flush(self) -> None:
        kept = 0
        for at in range(self.pending_count):
            row, value = self.pending_rows[at], self.pending_values[at]
            self.pending_rows[kept], self.pending_values[kept] = row, value
            kept += self.matters(row, value)
        self.pending_count = 0
        for at in range(kept):
            self.prefetch_status(self.pending_rows[at])
        for at in range(kept):
            row, value = self.pending_rows[at], self.pending_values[at]
            if row >= self.size:
                if self.matters(row, value):
                    self.fill_send_row(row, value)
            elif self.filtering:
                matters = self.matters(row, value)  # an earlier one of the list may have been better
                self.inbox[row] = self.combine(self.inbox[row], value)
                self.wake_if(row, matters)
            else:
                self.deliver(row, value)

    def prefetch_receivers(self, local: int) -> None:
        pass


class Bounded(Improving):
    """Improving messages that no edge weight changes, so that none can beat the superstep's best broadcast.

    A vertex that has had a message that good need not pull at all, and the others can stop at the first such
    value. In a breadth-first search, where a level's broadcasts are all equal, this is the bottom-up step.
    """

    best_sent: Any  # of this superstep's broadcasts
    best_previous: Any  # of those that wait to be pulled, ghosts included
    worst_sent: Any  # these two only show whether all those broadcasts are equal
    worst_previous: Any

    def put(self, value: Any) -> None:
        place = self.local & self.place_mask
        self.outbox[place] = value
        self.best_sent = self.combine(self.best_sent, self.outbox[place])
        self.worst_sent = self.worse(self.worst_sent, self.outbox[place])

    def put_ghost(self, column: int, value: Any) -> None:
        self.previous[column], self.previous_sent[column] = value, 1
        self.best_previous = self.combine(self.best_previous, value)
        self.worst_previous = self.worse(self.worst_previous, value)

    def worse(self, worst: Any, value: Any) -> Any:
        """A NaN is the worst of all, and stays so."""
        return worst if worst != worst or self.combine(value, worst) == value else value

    def over(self, edge: int, column: int) -> Any:
        """If all broadcasts are equal, it spares a load that would miss the cache."""
        return self.best_previous if self.best_previous == self.worst_previous else self.previous[column]

    def listens(self, row: int) -> bool:
        return self.matters(row, self.best_previous)

    def is_unbeatable(self, value: Any) -> bool:
        return bool(value == self.best_previous)

    def remember(self, value: Any) -> None:
        self.inbox[self.local] = self.combine(self.inbox[self.local], value)


class Uncombined(Loop):
    """Each vertex's inbox is a linked list of entries. Broadcasts cross the cut only by mirroring."""

    most_entries = Scalar(int)
    entry_room = Scalar(int, "entry_values.length")
    link_room = Scalar(int, "entry_links.length")
    gathered_room = Scalar(int, "gathered.length")
    entry_count = Scalar(int)
    last_entries = Buffer(int)  # by vertex
    entry_links = Growing(int)  # by entry: the one before it in its inbox, or -1
    gathered_count = Scalar(int)
    entry_values: Any
    gathered: Any

    def keep(self, local: int, value: Any, has_mail: bool) -> None:
        if self.entry_count == self.entry_room:
            self.entry_links = self.entry_values = doubled(self.entry_count + 1, self.most_entries)
        self.entry_values[self.entry_count] = value
        self.entry_links[self.entry_count] = self.last_entries[local] if has_mail else -1
        self.last_entries[local] = self.entry_count
        self.entry_count += 1

    def gather(self) -> None:
        """Copy the running vertex's messages to `gathered`, only once: `compute` may sort them there."""
        if self.has_read:
            return
        count, self.has_read = 0, True
        most = self.entry_count if self.has_mail else 0
        if self.pull_mode != PULL_NONE:
            most += int(self.row_offsets[self.local + 1]) - int(self.row_offsets[self.local])
        if most > self.gathered_room:
            self.gathered = 2 * most
        if self.pull_mode != PULL_NONE:
            for edge in range(self.row_offsets[self.local], self.row_offsets[self.local + 1]):
                if self.arrives(edge):
                    self.gathered[count] = self.carried(edge)
                    count += 1
        entry = self.last_entries[self.local] if self.has_mail else -1
        while entry >= 0:
            self.gathered[count] = self.entry_values[entry]
            count += 1
            entry = self.entry_links[entry]
        self.gathered_count = count

    def receive_all(self) -> Any:
        self.gather()
        return self.gathered[0 : self.gathered_count]


class Span(NamedTuple):
    """A list message: where its items lie."""

    first: int
    end: int


class ReceivedLists(Sequence):
    """The lists whose Spans have been gathered."""

    _length = Scalar(int, "gathered_count")
    gathered = Growing(Span)
    previous_items: Any

    def item(self, at: int) -> Any:
        span = self.gathered[at]
        return self.previous_items[span.first : span.end]


class Lists(Uncombined):
    """A list is stored once, however many vertices receive it, and the engine moves its Span."""

    most_items = Scalar(int)
    item_room = Scalar(int, "items.length")
    previous_item_room = Scalar(int, "previous_items.length")
    item_count = Scalar(int)
    items: Any
    lists: Any

    def stored(self, value: Any) -> Any:
        first = self.item_count
        self.make_room_for(len(value))
        for item in value:
            self.items[self.item_count] = item
            self.item_count += 1
        return Span(first, self.item_count)

    def make_room(self) -> None:
        self.make_room_for(self.arrived_count)

    def make_room_for(self, items: int) -> None:
        if self.item_count + items > self.item_room:
            self.items = doubled(self.item_count + items, self.most_items)

    def receive_all(self) -> Any:
        self.gather()
        return self.lists


class Direct(Loop):
    """Point-to-point messages, from `v.send`. They wait in a list until the superstep ends."""

    most_direct = Scalar(int)
    num_vertices = Scalar(int)
    packed_ids = Buffer(np.uint32)

    def send(self, index: int, value: Any) -> None:
        if not 0 <= index < self.num_vertices:
            raise IndexError("it sent a message to a vertex that does not exist")
        if self.direct_count == self.direct_room:
            self.direct_receivers = self.direct_values = doubled(self.direct_count + 1, self.most_direct)
        self.direct_receivers[self.direct_count] = self.packed_ids[index]
        self.direct_values[self.direct_count] = self.stored(value)
        self.direct_count += 1
