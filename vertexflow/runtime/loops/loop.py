"""The Loop: runs the vertices that have work, and takes in the batches that arrive."""

from typing import Any

from vertexflow.compile.kernel import prefetch
from vertexflow.runtime.loops.pulling import STRIDE, Pulling
from vertexflow.runtime.loops.pushing import Pushing
from vertexflow.runtime.loops.registers import (
    AWAKE,
    CACHE_LINE,
    COMPUTE,
    DELIVER_LETTERS,
    EVERYONE,
    IMPORT,
    LATER,
    MAIL,
    MERGE_LETTERS,
    NOBODY,
    PULL_EXPORTS,
    PUSH_BROADCASTS,
    QUEUE_AWAKE,
    RETIRED,
    TOUCHED,
)

VERTICES_AHEAD = 256


class Loop(Pulling, Pushing):
    """Messages are combined here. The subclasses in `messages` add weights, inboxes and lists."""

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
        if steady and self.reads_in_place and self.in_place:
            self.in_place = True  # a loop of its own, so that the other carries none of its code
            self.sweep_all()
        elif steady:
            if self.reads_in_place:
                self.in_place = False
            self.sweep_all()
        elif self.sweeping:
            self.sweep()
        else:
            self.drain()
        # Whatever outlives the loops takes a register inside them.
        self.slot = self.fate = self.lookahead = 0
        self.has_mail = self.has_sent = self.has_read = False
        self.message = self.nothing

    def sweep_all(self) -> None:
        """A sweep in which every vertex is awake and hears all its neighbours: no status needs reading."""
        self.audible = EVERYONE  # known already; saying so lets the compiler drop the other cases
        self.active = self.awake = self.size
        for first in range(0, self.size, STRIDE):
            end = min(first + STRIDE, self.size)
            self.approach(first, end)
            self.prefetch_vertices(first + VERTICES_AHEAD)
            for slot in range(first, end):
                self.run(slot, False)
                self.sent[slot] = self.has_sent
                if self.fate != AWAKE:
                    self.status[slot] = TOUCHED | self.fate
                    self.awake -= 1

    def prefetch_vertices(self, first: int) -> None:
        for stream, size in self.streams:
            for line in range(0, STRIDE * size, CACHE_LINE):
                prefetch(stream, first * size + line)

    def sweep(self) -> None:
        self.head = self.tail = 0
        for slot in range(self.size):
            status = self.status[slot]
            self.has_sent = False
            if status & (AWAKE | MAIL) or (not status & RETIRED and self.hears(slot)):
                if self.audible == EVERYONE:
                    self.approach(slot, slot + 1)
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
                prefetch(self.main_field, self.queue[(self.head + 24) & self.queue_mask])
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

    def queue_awake(self) -> None:
        for slot in range(self.size):
            if self.status[slot] & AWAKE:
                self.enqueue(slot)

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
