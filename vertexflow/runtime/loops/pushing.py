"""Pushing: a sender puts its broadcast into the inboxes down its column of the local matrix.

It costs only the senders' edges, but each is a random write, so it suits a sparse frontier.
"""

from typing import Any

import numpy as np

from vertexflow.compile.prefetching import prefetch
from vertexflow.compile.view import Buffer, Scalar
from vertexflow.runtime.loops.frontier import QUEUE_AHEAD, FrontierLoops


class Pushing(FrontierLoops):
    # The local matrix by column.
    column_offsets = Buffer(np.uint32)
    column_rows = Buffer(np.uint32)
    column_weights = Buffer(float)

    # By send row, counted from the first.
    send_peers = Buffer(np.uint32)
    send_is_filled = Buffer(np.uint8)

    has_cut = Scalar(bool)  # the last push met a send row

    def passes(self, value: Any, edge: int) -> bool:
        """Whether a broadcast arrives over an edge of a column. It must precede `pushed`."""
        return True

    def pushed(self, value: Any, edge: int) -> Any:
        """What a broadcast becomes on an edge of a column."""
        return value

    def keep(self, local: int, value: Any, has_mail: bool) -> None:
        """Add a message to a vertex's inbox."""
        self.inbox[local] = self.combine(self.inbox[local], value) if has_mail else value

    def push(self, column: int, value: Any) -> None:
        self.has_cut = False
        for edge in range(self.column_offsets[column], self.column_offsets[column + 1]):
            row = self.column_rows[edge]
            self.has_cut |= row >= self.size
            if self.passes(value, edge):
                self.offer(row, self.pushed(value, edge))

    def offer(self, row: int, value: Any) -> None:
        """Give a row a pushed message, now or by the next `flush`."""
        if row < self.size:
            self.deliver(row, value)
        else:
            self.fill_send_row(row, value)

    def flush(self) -> None:
        """Finish the pushes that `offer` has put off."""

    def fill_send_row(self, row: int, value: Any) -> None:
        if self.send_is_filled[row - self.size]:
            self.inbox[row] = self.combine(self.inbox[row], value)
        else:
            self.inbox[row], self.send_is_filled[row - self.size] = value, 1
            peer = self.send_peers[row - self.size]
            at = self.send_offsets[peer] - self.size + self.send_counts[peer]
            self.send_rows[at] = row - self.send_offsets[peer]
            self.send_counts[peer] += 1

    def push_broadcast(self, local: int) -> None:
        self.fanout -= self.degrees[local & self.place_mask]
        self.push(local, self.outbox[local & self.place_mask])
        if self.has_cut:
            self.crossing += self.cut_degrees[local]

    def push_broadcasts(self) -> None:
        """Push what is left of this superstep's broadcasts, and fill the send buffer."""
        self.list_senders()
        for at in range(self.sender_count):
            if at + QUEUE_AHEAD < self.sender_count:
                self.prefetch_pushes(self.senders, at, -1)
            self.sent[self.senders[at]] = 0
            self.push_broadcast(self.senders[at])
        self.flush()
        for peer in range(self.workers):
            first = self.send_offsets[peer] - self.size
            for at in range(first, first + self.send_counts[peer]):
                row = self.send_offsets[peer] + self.send_rows[at]
                self.send_values[at] = self.inbox[row]
                self.send_is_filled[row - self.size] = 0

    def prefetch_pushes(self, local_ids: Any, at: int, mask: int) -> None:
        """Prefetch for the senders after `local_ids[at]`, whose order the CPU cannot predict.

        A push follows three dependent loads (offset, rows, inboxes), so each is started for a nearer sender.
        """
        local = local_ids[(at + QUEUE_AHEAD) & mask]
        prefetch(self.column_offsets, local)
        prefetch(self.degrees, local & self.place_mask)
        prefetch(self.outbox, local & self.place_mask)
        self.prefetch_column(self.column_offsets[local_ids[(at + QUEUE_AHEAD * 2 // 3) & mask]])
        self.prefetch_receivers(local_ids[(at + QUEUE_AHEAD // 3) & mask])

    def prefetch_column(self, edge: int) -> None:
        """Prefetch the first two cache lines of the column that begins at this edge."""
        prefetch(self.column_rows, edge)
        prefetch(self.column_rows, edge + 12)

    def prefetch_receivers(self, local: int) -> None:
        first, end = self.column_offsets[local], self.column_offsets[local + 1]
        if first < end:
            for row in self.column_rows[first], self.column_rows[end - 1]:
                prefetch(self.inbox, row)
                self.prefetch_status(row)
