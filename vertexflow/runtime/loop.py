"""The inner loops of a superstep. They are compiled together with the program, or interpreted with it.

Vertices run in a *sweep* over every slot or, when few have work, from a *queue*. Their broadcasts are then
either left in the outbox for each receiver to *pull* along its row, or *pushed* down the sender's column
into the receivers' inboxes. Counts alone make both choices, so a run is repeatable to the bit.
"""

import math
from typing import Any

import numpy as np

from vertexflow.native.view import Column, Scalar, View

# What Python asks of `Loop.enter`.
COMPUTE, PULL_EXPORTS, PUSH_BROADCASTS, IMPORT, QUEUE_AWAKE, MERGE_LETTERS, DELIVER_LETTERS, CLEAR = range(8)

# A row's status bits.
AWAKE = 1  # it has not voted to halt
QUEUED = 2
MAIL = 4  # its inbox holds something
TOUCHED = 8  # it has run, so its state must be collected and reset
LATER = 16  # it is listed to run in the next superstep
RETIRED = 32  # no message reaches it

# Whose broadcasts wait to be pulled.
NOBODY, SOME, EVERYONE = range(3)

LOOKAHEAD = 384  # edges: about what a load from main memory takes
BLOCK = 32  # longer rows are summed in blocks, which keeps their rounding error small


class Loop(View):
    """Messages are combined here. The subclasses in `messages` add weights, inboxes and lists."""

    operation = Scalar(int)
    superstep = Scalar(int)
    size = Scalar(int)  # the vertices that this worker owns
    early = Scalar(bool)

    # The vertex that is running.
    slot = Scalar(int)
    fate = Scalar(int)  # AWAKE, RETIRED, or 0 once it has voted to halt
    has_mail = Scalar(bool)
    has_sent = Scalar(bool)
    has_read = Scalar(bool)
    has_cut = Scalar(bool)  # its broadcast has reached an export

    # Who runs.
    sweeping = Scalar(bool)
    status = Column(np.uint8)
    queue = Column(np.uint32)  # a ring, read from `head` to `tail`
    queue_mask = Scalar(int)
    head = Scalar(int)
    tail = Scalar(int)
    later = Column(np.uint32)
    touched = Column(np.uint32)
    touched_count = Scalar(int)
    retired = Scalar(int)

    # Broadcasts.
    sent = Column(np.uint8)  # beside `outbox`
    senders = Column(np.uint32)
    sender_count = Scalar(int)
    audible = Scalar(int)
    was_sent = Column(np.uint8)  # beside `heard`, the outbox that is being pulled from

    # The Links.
    row_starts = Column(np.uint32)
    row_edges = Scalar(int)
    row_columns = Column(np.uint32)
    row_weights = Column(float)
    column_starts = Column(np.uint32)
    column_rows = Column(np.uint32)
    column_weights = Column(float)
    degrees = Column(np.uint32)
    cut_degrees = Column(np.uint32)
    workers = Scalar(int)
    exports = Column(int)
    export_peers = Column(np.uint32)

    # Outgoing batches: each peer's part begins at its first export.
    batch_counts = Column(int)
    batch_slots = Column(np.uint32)

    # One incoming batch.
    arrived_count = Scalar(int)
    arrived_first = Scalar(int)
    arrived_slots = Column(np.uint32)

    # Letters: messages to a named vertex.
    letter_count = Scalar(int)
    letter_positions = Column(np.uint32)

    # Counted in each superstep.
    active = Scalar(int)
    awake = Scalar(int)
    fanout = Scalar(int)  # edges that broadcasts have yet to follow
    crossing = Scalar(int)  # messages on cut edges

    # Declared for each program, because their types are the program's.
    program: Any
    vertex: Any
    combine: Any
    nothing: Any
    message: Any
    main_field: Any
    outbox: Any
    heard: Any
    inbox: Any
    batch_values: Any
    arrived_values: Any
    letter_values: Any

    def enter(self) -> int:
        if self.operation == COMPUTE:
            self.compute()
        elif self.operation == PULL_EXPORTS:
            self.pull_exports()
        elif self.operation == PUSH_BROADCASTS:
            self.push_broadcasts()
        elif self.operation == IMPORT:
            self.take_imports()
        elif self.operation == QUEUE_AWAKE:
            self.queue_awake()
        elif self.operation == MERGE_LETTERS:
            self.merge_letters()
        elif self.operation == DELIVER_LETTERS:
            for at in range(self.arrived_count):
                self.deliver(self.arrived_slots[at], self.arrived_values[at])
        else:
            for at in range(self.head, self.tail):
                self.status[self.queue[at & self.queue_mask]] = 0
                self.inbox[self.queue[at & self.queue_mask]] = self.nothing
        return 0

    # Running vertices

    def compute(self) -> None:
        steady = self.audible == EVERYONE and self.awake == self.size and self.head == self.tail
        self.active = self.awake = self.fanout = self.crossing = self.sender_count = self.letter_count = 0
        for peer in range(self.workers):
            self.batch_counts[peer] = 0
        if steady:
            self.sweep_all()
        elif self.sweeping:
            self.sweep()
        else:
            self.drain()

    def sweep_all(self) -> None:
        """A sweep in which every vertex is awake and hears all its neighbours: no status needs reading."""
        self.audible = EVERYONE  # known already; saying so lets the compiler drop the other cases
        self.active = self.awake = self.size
        for slot in range(self.size):
            self.run(slot, False)
            self.sent[slot] = self.has_sent
            if self.fate != AWAKE:
                self.status[slot] = TOUCHED | self.fate
                self.awake -= 1

    def sweep(self) -> None:
        self.head = self.tail = 0
        for slot in range(self.size):
            status = self.status[slot]
            self.has_sent = False
            if status & (AWAKE | MAIL) or (not status & RETIRED and self.hears(slot)):
                self.run(slot, status & MAIL != 0)
                self.status[slot] = TOUCHED | self.fate
                self.active += 1
                self.awake += self.fate == AWAKE
            self.sent[slot] = self.has_sent

    def drain(self) -> None:
        """Run the queue. Early delivery refills it, so a budget makes sure that the superstep ends."""
        self.audible = NOBODY
        later_count = 0
        while self.head < self.tail and self.active < self.size + 1024:
            slot = self.queue[self.head & self.queue_mask]
            self.head += 1
            if self.head + 24 < self.tail:
                self.main_field.prefetch(self.queue[(self.head + 24) & self.queue_mask])
                if self.early:
                    self.prefetch_pushes(self.queue, self.head, self.queue_mask)
            status = self.status[slot]
            if not status & TOUCHED:
                self.touched[self.touched_count] = slot
                self.touched_count += 1
            self.run(slot, status & MAIL != 0)
            self.active += 1
            self.status[slot] = TOUCHED | self.fate | status & LATER
            if self.fate == AWAKE and not status & LATER:
                self.status[slot] |= LATER
                self.later[later_count] = slot
                later_count += 1
            if self.has_sent and self.early:
                self.push_own(slot)
            elif self.has_sent:
                self.sent[slot] = 1
                self.senders[self.sender_count] = slot
                self.sender_count += 1
        for at in range(later_count):
            slot = self.later[at]
            self.status[slot] ^= LATER
            if self.status[slot] & AWAKE:
                self.awake += 1
                self.enqueue(slot)

    def run(self, slot: int, has_mail: bool) -> None:
        self.slot = slot
        self.has_mail = has_mail
        self.fate = AWAKE
        self.has_sent = self.has_read = False
        self.program.compute(self.vertex)
        self.retired += self.fate == RETIRED

    def enqueue(self, slot: int) -> None:
        if not self.status[slot] & QUEUED:
            self.status[slot] |= QUEUED
            self.queue[self.tail & self.queue_mask] = slot
            self.tail += 1

    def queue_awake(self) -> None:
        for slot in range(self.size):
            if self.status[slot] & AWAKE:
                self.enqueue(slot)

    # Pulling

    def hears(self, row: int) -> bool:
        if self.audible != NOBODY:
            for edge in range(self.row_starts[row], self.row_starts[row + 1]):
                if self.audible == EVERYONE or self.was_sent[self.row_columns[edge]]:
                    return True
        return False

    def carried(self, edge: int) -> Any:
        """The broadcast that arrives over an edge of a row."""
        return self.heard[self.row_columns[edge]]

    def pull(self, row: int) -> tuple[bool, Any]:
        """Whether a row hears anything, and all of that combined."""
        found, value = False, self.nothing
        if self.audible == NOBODY:
            return found, value
        first, end = int(self.row_starts[row]), int(self.row_starts[row + 1])
        if self.audible == EVERYONE and first < end:
            found, value = True, self.carried(first)
            if end - first <= BLOCK:
                # The CPU does not see far past a short row, so we start the loads of later rows for it.
                ahead = LOOKAHEAD if end + LOOKAHEAD < self.row_edges else 0
                self.heard.prefetch(self.row_columns[first + ahead])
                for edge in range(first + 1, end):
                    self.heard.prefetch(self.row_columns[edge + ahead])
                    value = self.combine(value, self.carried(edge))
            else:
                value = self.pull_long(value, first + 1, end)
        elif self.audible == SOME:
            for edge in range(first, end):
                if self.was_sent[self.row_columns[edge]]:
                    value = self.combine(value, self.carried(edge)) if found else self.carried(edge)
                    found = True
        return found, value

    def pull_long(self, value: Any, edge: int, end: int) -> Any:
        # Four lanes hide the latency of combining. Blocks of about sqrt(length) limit how deep sums go.
        block = max(256, int(math.sqrt(end - edge)))
        while end - edge >= 4:
            stop = min(edge + block, end) - 3
            a, b, c, d = (
                self.carried(edge),
                self.carried(edge + 1),
                self.carried(edge + 2),
                self.carried(edge + 3),
            )
            edge += 4
            while edge < stop:
                a, b = self.combine(a, self.carried(edge)), self.combine(b, self.carried(edge + 1))
                c, d = self.combine(c, self.carried(edge + 2)), self.combine(d, self.carried(edge + 3))
                edge += 4
            value = self.combine(value, self.combine(self.combine(a, b), self.combine(c, d)))
        for last in range(edge, end):
            value = self.combine(value, self.carried(last))
        return value

    def pull_exports(self) -> None:
        if self.audible == SOME:
            for slot in range(self.size):
                self.crossing += self.was_sent[slot] * self.cut_degrees[slot]
        for peer in range(self.workers):
            first = at = self.exports[peer] - self.size
            for row in range(self.exports[peer], self.exports[peer + 1]):
                found, value = self.pull(row)
                self.batch_slots[at] = row - self.exports[peer]
                self.batch_values[at] = value
                at += found
            self.batch_counts[peer] = at - first

    # Pushing

    def pushed(self, value: Any, edge: int) -> Any:
        """What a broadcast becomes on an edge of a column."""
        return value

    def matters(self, row: int, value: Any) -> bool:
        return True

    def push(self, column: int, value: Any) -> None:
        self.has_cut = False
        for edge in range(self.column_starts[column], self.column_starts[column + 1]):
            row, arriving = self.column_rows[edge], self.pushed(value, edge)
            self.has_cut |= row >= self.size
            if not self.matters(row, arriving):
                continue
            if row < self.size:
                self.deliver(row, arriving)
            else:
                if not self.status[row]:
                    peer = self.export_peers[row - self.size]
                    at = self.exports[peer] - self.size + self.batch_counts[peer]
                    self.batch_slots[at] = row - self.exports[peer]
                    self.batch_counts[peer] += 1
                self.deposit(row, arriving)

    def prefetch_pushes(self, slots: Any, at: int, mask: int) -> None:
        """Start loading, stage by stage, what later senders need: their order is nothing a CPU can guess."""
        slot = slots[(at + 24) & mask]
        self.column_starts.prefetch(slot)
        self.degrees.prefetch(slot)
        self.outbox.prefetch(slot)
        self.column_rows.prefetch(self.column_starts[slots[(at + 16) & mask]])
        slot = slots[(at + 8) & mask]
        first, end = self.column_starts[slot], self.column_starts[slot + 1]
        if first < end:
            for row in self.column_rows[first], self.column_rows[end - 1]:
                self.inbox.prefetch(row)
                self.status.prefetch(row)

    def push_own(self, slot: int) -> None:
        self.fanout -= self.degrees[slot]
        self.push(slot, self.outbox[slot])
        if self.has_cut:
            self.crossing += self.cut_degrees[slot]

    def deposit(self, row: int, value: Any) -> None:
        status = self.status[row]
        self.inbox[row] = self.combine(self.inbox[row], value) if status & MAIL else value
        self.status[row] = status | MAIL

    def deliver(self, slot: int, value: Any) -> None:
        if not self.status[slot] & RETIRED:
            self.keep(slot, value)
            self.enqueue(slot)

    def keep(self, slot: int, value: Any) -> None:
        self.deposit(slot, value)

    def push_broadcasts(self) -> None:
        if self.sweeping:
            for slot in range(self.size):
                self.senders[self.sender_count] = slot
                self.sender_count += self.sent[slot]
                if self.status[slot] & AWAKE:
                    self.enqueue(slot)
        for at in range(self.sender_count):
            if at + 24 < self.sender_count:
                self.prefetch_pushes(self.senders, at, -1)
            self.sent[self.senders[at]] = 0
            self.push_own(self.senders[at])
        for peer in range(self.workers):
            first = self.exports[peer] - self.size
            for at in range(first, first + self.batch_counts[peer]):
                row = self.exports[peer] + self.batch_slots[at]
                self.batch_values[at] = self.inbox[row]
                self.status[row] = 0

    # Batches that arrive

    def take_imports(self) -> None:
        for at in range(self.arrived_count):
            column = self.arrived_first + self.arrived_slots[at]
            if self.audible == NOBODY:
                self.push(column, self.arrived_values[at])
            else:
                self.heard[column] = self.arrived_values[at]
                self.was_sent[column] = 1

    def merge_letters(self) -> None:
        """Combine the letters, which are sorted by position, into one for each receiver."""
        last = 0
        for at in range(1, self.letter_count):
            if self.letter_positions[at] == self.letter_positions[last]:
                self.letter_values[last] = self.combine(self.letter_values[last], self.letter_values[at])
            else:
                last += 1
                self.letter_positions[last] = self.letter_positions[at]
                self.letter_values[last] = self.letter_values[at]
        self.letter_count = last + 1

    # What a vertex reads and writes

    def receive(self) -> Any:
        """The running vertex's combined message, pulled only if it asks."""
        if not self.has_read:
            self.has_read = True
            found, value = self.pull(self.slot)
            if self.has_mail:
                value = self.combine(value, self.inbox[self.slot]) if found else self.inbox[self.slot]
            self.message = value
        return self.message

    def stored(self, value: Any) -> Any:
        """A message in the form that the engine moves."""
        return value

    def outgoing(self, value: Any) -> Any:
        """A broadcast in the form that the engine moves."""
        return self.stored(value)
