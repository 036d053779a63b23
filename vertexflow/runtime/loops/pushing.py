"""Pushing: a sender puts its broadcast in the inboxes down its column, and queues the receivers."""

from typing import Any

from vertexflow.compile.kernel import prefetch
from vertexflow.runtime.loops.registers import (
    AWAKE,
    MAIL,
    QUEUED,
    RETIRED,
    Registers,
)


class Pushing(Registers):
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
        prefetch(self.column_starts, slot)
        prefetch(self.degrees, slot)
        prefetch(self.outbox, slot)
        prefetch(self.column_rows, self.column_starts[slots[(at + 16) & mask]])
        slot = slots[(at + 8) & mask]
        first, end = self.column_starts[slot], self.column_starts[slot + 1]
        if first < end:
            for row in self.column_rows[first], self.column_rows[end - 1]:
                prefetch(self.inbox, row)
                prefetch(self.status, row)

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

    def enqueue(self, slot: int) -> None:
        if not self.status[slot] & QUEUED:
            self.status[slot] |= QUEUED
            self.queue[self.tail & self.queue_mask] = slot
            self.tail += 1
