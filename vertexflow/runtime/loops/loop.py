"""The Loop: the frontier, pulling and pushing put together, with what a vertex and an arriving batch need."""

from typing import Any

import numpy as np

from vertexflow.compile.prefetching import prefetch
from vertexflow.compile.view import Buffer, Growing, Scalar
from vertexflow.runtime.loops.base import PULL_NONE, Operation
from vertexflow.runtime.loops.frontier import QUEUE_AHEAD
from vertexflow.runtime.loops.pulling import Pulling
from vertexflow.runtime.loops.pushing import Pushing


class Loop(Pulling, Pushing):
    """The loops for combined messages. The mixins in `messages` and `priorities` add the rest."""

    OPERATIONS = tuple(operation.name.lower() for operation in Operation)

    message: Any  # the running vertex's combined message, once it has read it

    # One section of an arriving batch.
    arrived_count = Scalar(int)
    arrived_first = Scalar(int)  # the first ghost column of the peer that sent it
    arrived_rows = Buffer(np.uint32)
    arrived_values: Any

    # This superstep's point-to-point messages.
    direct_count = Scalar(int)
    direct_receivers = Growing(np.uint32)
    receiver_room = Scalar(int, "direct_receivers.length")
    direct_room = Scalar(int, "direct_values.length")
    direct_values: Any

    def compute(self) -> None:
        self.fanout = self.crossing = self.direct_count = 0
        for peer in range(self.workers):
            self.send_counts[peer] = 0
        self.run_frontier()
        self.running[0] = 0
        # Overwriting these spares the compiler keeping their last values in registers all through the loops.
        self.local = self.lookahead = self.heard_edge = 0
        self.has_mail = self.has_sent = self.has_read = False
        self.hold(self.nothing)

    # Batches that arrive

    def take_ghosts(self) -> None:
        """Store a peer's broadcasts for pulling, or push them on, as this worker does with its own."""
        for at in range(self.arrived_count):
            column = self.arrived_first + self.arrived_rows[at]
            if self.pull_mode == PULL_NONE:
                if at + QUEUE_AHEAD < self.arrived_count:
                    prefetch(self.column_offsets, self.arrived_first + self.arrived_rows[at + QUEUE_AHEAD])
                    nearer = self.arrived_first + self.arrived_rows[at + QUEUE_AHEAD // 2]
                    self.prefetch_column(self.column_offsets[nearer])
                self.push(column, self.arrived_values[at])
            else:
                self.put_ghost(column, self.arrived_values[at])
        self.flush()

    def put_ghost(self, column: int, value: Any) -> None:
        self.previous[column], self.previous_sent[column] = value, 1

    def make_room(self) -> None:
        """Make room for the items of arriving lists."""

    def combine_direct(self) -> None:
        """Combine the point-to-point messages, which are sorted by receiver, into one for each."""
        last = 0
        for at in range(1, self.direct_count):
            if self.direct_receivers[at] == self.direct_receivers[last]:
                self.direct_values[last] = self.combine(self.direct_values[last], self.direct_values[at])
            else:
                last += 1
                self.direct_receivers[last] = self.direct_receivers[at]
                self.direct_values[last] = self.direct_values[at]
        self.direct_count = last + 1

    def deliver_direct(self) -> None:
        for at in range(self.arrived_count):
            self.deliver(self.arrived_rows[at], self.arrived_values[at])

    # What a vertex reads and writes

    def receive(self) -> Any:
        """The running vertex's combined message, which is pulled only if it asks."""
        if not self.has_read:
            self.has_read = True
            found, value = self.pull(self.local)
            if self.has_mail:
                value = self.combine(value, self.inbox[self.local]) if found else self.inbox[self.local]
            self.hold(value)
            self.remember(value)
        return self.held()

    def hold(self, value: Any) -> None:
        self.message = value

    def held(self) -> Any:
        return self.message

    def remember(self, value: Any) -> None:
        """Note that the running vertex has had this message."""

    def stored(self, value: Any) -> Any:
        """A message in the form that the engine moves."""
        return value

    def outgoing(self, value: Any) -> Any:
        """A broadcast in the form that the engine moves."""
        return self.stored(value)

    def put(self, value: Any) -> None:
        self.outbox[self.local & self.place_mask] = value
