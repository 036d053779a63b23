"""The kinds of message, each as the few steps of the Loop that it changes."""

import math
from typing import Any, NamedTuple

import numpy as np

from vertexflow.compile.kernel import prefetch
from vertexflow.compile.view import Buffer, Scalar, Sequence, dtype_of
from vertexflow.runtime.loops.loop import Loop
from vertexflow.runtime.loops.registers import MAIL, NOBODY

FULL = "the messages of one superstep do not fit in memory: combine them, or use more machines"


def _least(a: Any, b: Any) -> Any:
    return b if b < a else a


def _greatest(a: Any, b: Any) -> Any:
    return b if b > a else a


def _sum(a: Any, b: Any) -> Any:
    return a + b


def _latest(a: Any, b: Any) -> Any:
    return b


REDUCTIONS = {"sum": _sum, "min": _least, "max": _greatest, None: _latest}


def identity(reduction: object, kind: Any) -> Any:
    """What combining no values gives: zero, unless it is a minimum or a maximum."""
    if hasattr(kind, "_fields"):
        return kind(*np.zeros(1, dtype_of(kind)).item())
    dtype = dtype_of(kind)
    if reduction not in ("min", "max"):
        return dtype.type(0).item()
    if dtype.kind == "f":
        return math.inf if reduction == "min" else -math.inf
    least, greatest = (False, True) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    return greatest if reduction == "min" else least


class Weighted(Loop):
    """`along` sees each edge's weight. A relay edge, whose weight is negative, only passes a value on."""

    def carried(self, edge: int) -> Any:
        value, weight = self.heard[self.row_columns[edge]], self.row_weights[edge]
        return value if weight < 0 else self.program.along(value, weight)

    def prefetch_edges(self, edge: int) -> None:
        prefetch(self.row_columns, edge)
        prefetch(self.row_weights, edge)

    def pushed(self, value: Any, edge: int) -> Any:
        weight = self.column_weights[edge]
        return value if weight < 0 else self.program.along(value, weight)


class UnitWeights(Loop):
    """Every edge weighs 1, so `along` runs once for the whole broadcast."""

    def outgoing(self, value: Any) -> Any:
        return self.program.along(value, 1.0)


class Improving(Loop):
    """An inbox keeps the best value that was ever pushed to it, and turns away any that is no better."""

    def matters(self, row: int, value: Any) -> bool:
        return bool(self.combine(self.inbox[row], value) != self.inbox[row])


class Uncombined(Loop):
    """Each vertex's inbox is a chain of notes. Broadcasts cross the cut only by mirroring."""

    capacity = Scalar(int)
    note_count = Scalar(int)
    last_notes = Buffer(int)
    previous_notes = Buffer(int)
    note_values: Any
    tray: Any

    def keep(self, slot: int, value: Any) -> None:
        if self.note_count == self.capacity:
            raise MemoryError(FULL)
        self.note_values[self.note_count] = value
        self.previous_notes[self.note_count] = self.last_notes[slot] if self.status[slot] & MAIL else -1
        self.last_notes[slot] = self.note_count
        self.note_count += 1
        self.status[slot] |= MAIL

    def collect(self) -> Any:
        """The running vertex's messages, in an array that is its own until `compute` returns."""
        count = 0
        if self.audible != NOBODY:
            for edge in range(self.row_starts[self.slot], self.row_starts[self.slot + 1]):
                if self.was_sent[self.row_columns[edge]]:
                    self.tray[count] = self.carried(edge)
                    count += 1
        note = self.last_notes[self.slot] if self.has_mail else -1
        while note >= 0:
            self.tray[count] = self.note_values[note]
            count += 1
            note = self.previous_notes[note]
        return self.tray[0:count]

    def receive_all(self) -> Any:
        return self.collect()


class Span(NamedTuple):
    """A list message: where its items lie."""

    first: int
    end: int


class HeardLists(Sequence):
    """The lists whose Spans are in the tray."""

    length = Scalar(int, "list_count")
    tray = Buffer(Span)
    heard_items: Any

    def item(self, at: int) -> Any:
        span = self.tray[at]
        return self.heard_items[span.first : span.end]


class Lists(Uncombined):
    """A list is stored once, however many vertices receive it, and the engine moves its Span."""

    item_count = Scalar(int)
    list_count = Scalar(int)
    items: Any
    lists: Any

    def stored(self, value: Any) -> Any:
        first = self.item_count
        if first + len(value) > self.capacity:
            raise MemoryError(FULL)
        for item in value:
            self.items[self.item_count] = item
            self.item_count += 1
        return Span(first, self.item_count)

    def receive_all(self) -> Any:
        self.list_count = len(self.collect())
        return self.lists


class Letters(Loop):
    """Sending to a vertex by its index."""

    capacity = Scalar(int)
    num_vertices = Scalar(int)
    positions = Buffer(np.uint32)

    def post(self, index: int, value: Any) -> None:
        if not 0 <= index < self.num_vertices:
            raise IndexError("it sent a message to a vertex that does not exist")
        if self.letter_count == self.capacity:
            raise MemoryError(FULL)
        self.letter_positions[self.letter_count] = self.positions[index]
        self.letter_values[self.letter_count] = self.stored(value)
        self.letter_count += 1
