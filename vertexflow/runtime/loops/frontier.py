"""The frontier's loops: they run the vertices that have work, and record who has work next.

`superstep/frontier.py` chooses the mode and states the invariants. Only that file, this one and
`priorities.py` touch a status or the queue.
"""

from typing import Any

import numpy as np

from vertexflow.compile.prefetching import CACHE_LINE, prefetch
from vertexflow.compile.view import Buffer, Scalar
from vertexflow.runtime.loops.base import PULL_ALL, PULL_NONE, PULL_SOME, Base

# The modes.
SPARSE = 0  # run the vertices in the queue
DENSE = 1  # look at every vertex, and run those that have work
FULL = 2  # run every vertex without looking: all are awake, and all pull from all their neighbours
SETTLING = 3  # in the place of FULL, run those that have yet to settle: see `settling.py`

# The bits of a vertex's status.
AWAKE = 1  # it has not voted to halt
QUEUED = 2
MAIL = 4  # its inbox holds something
HAS_RUN = 8  # so its fields must be collected, and reset for the next run
STAYS = 16  # only during a sparse superstep: it is in the list `staying`
RETIRED = 32
WAITING = 64  # it has asked to run at a key that the run has not reached
DUE = 128  # the run has reached that key, and the vertex has yet to act on it

STRIDE = 16  # vertices handled between prefetches: two cache lines of 8-byte values
VERTICES_AHEAD = 256
QUEUE_AHEAD = 24
CANDIDATES = 512  # vertices that a dense superstep looks at before it runs any


class FrontierLoops(Base):
    mode = Scalar(int)
    delivering_early = Scalar(bool)
    in_place = Scalar(bool)
    halt_state = Scalar(int)  # of the running vertex: AWAKE, RETIRED, or 0 once it has voted to halt

    status = Buffer(np.uint8)
    queue = Buffer(np.uint32)  # a ring, read from `head` to `tail`
    queue_mask = Scalar(int)
    head = Scalar(int)
    tail = Scalar(int)
    staying = Buffer(np.uint32)  # what a sparse superstep leaves awake, or a dense one's candidates
    visited = Buffer(np.uint32)  # the vertices whose first `compute` was in a sparse superstep
    visited_count = Scalar(int)
    senders = Buffer(np.uint32)  # the vertices whose broadcasts are to be pushed
    sender_count = Scalar(int)

    active = Scalar(int)  # calls of `compute` in this superstep
    awake = Scalar(int)
    retired = Scalar(int)
    settled = Scalar(int)  # vertices that the last pull found to have no use for a broadcast

    has_priorities = False
    reads_in_place: bool  # `compute` mentions `self.in_place`
    main_field: Any
    streams: Any  # the arrays that a full superstep reads or writes for every vertex

    def run_frontier(self) -> None:
        self.active = self.awake = self.sender_count = 0
        self.place_mask = -1
        if self.mode == SPARSE:
            self.run_sparse()
        elif self.mode == SETTLING:
            self.awake = self.size
            self.run_blocks()
        elif self.mode == DENSE or self.has_priorities:
            self.run_dense()
        elif self.reads_in_place and self.in_place:
            # Assigning the known value makes it a constant, so each case compiles without the other's code.
            self.in_place = True
            self.run_full()
        else:
            if self.reads_in_place:
                self.in_place = False
            self.run_full()
        self.halt_state, self.place_mask = 0, -1

    def run_full(self) -> None:
        self.pull_mode = PULL_ALL  # it is already: as a constant, it removes the other cases from the loop
        self.active = self.awake = self.size
        for first in range(0, self.size, STRIDE):
            end = min(first + STRIDE, self.size)
            self.approach(first, end)
            for stream, size in self.streams:
                for line in range(0, STRIDE * size, CACHE_LINE):
                    prefetch(stream, (first + VERTICES_AHEAD) * size + line)
            for local in range(first, end):
                status = self.run(local, AWAKE)
                self.sent[local] = self.has_sent
                if not status & AWAKE:
                    self.status[local] = status
                    self.awake -= 1

    def run_dense(self) -> None:
        self.head = self.tail = 0
        settled = 0
        for first in range(0, self.size, CANDIDATES):
            # Listing every vertex, and counting only the candidates, avoids an unpredictable branch for each.
            count = 0
            for local in range(first, min(first + CANDIDATES, self.size)):
                status, listens = self.status[local], self.listens(local)
                may_hear = listens & (status & RETIRED == 0) & (self.pull_mode != PULL_NONE)
                self.staying[count], self.sent[local] = local, 0
                count += may_hear | (status & (AWAKE | MAIL) != 0)
                settled += not listens
            for at in range(count):
                local = int(np.int64(self.staying[at]))
                status = self.status[local]
                if self.pull_mode == PULL_SOME:
                    self.prefetch_row(self.staying[min(at + QUEUE_AHEAD, count - 1)])
                if status & (AWAKE | MAIL) or self.hears(local):
                    if self.pull_mode == PULL_ALL:
                        self.approach(local, local + 1)
                    settled += self.listens(local)
                    self.status[local] = self.run(local, status)
                    settled -= self.listens(local)
                    self.active += 1
                    self.awake += self.halt_state == AWAKE
                    self.sent[local] = self.has_sent
        if self.pull_mode != PULL_NONE:
            self.settled = settled

    def run_sparse(self) -> None:
        """Early delivery refills the queue as it is read, so a budget makes sure that the superstep ends."""
        self.pull_mode = PULL_NONE  # a constant, as in `run_full`
        self.place_mask, staying = 0 if self.delivering_early else -1, 0
        while self.head < self.tail and self.active < self.size + 1024:
            local = self.queue[self.head & self.queue_mask]
            self.head += 1
            if self.head + QUEUE_AHEAD < self.tail:
                prefetch(self.main_field, self.queue[(self.head + QUEUE_AHEAD) & self.queue_mask])
                if self.delivering_early:
                    self.prefetch_pushes(self.queue, self.head, self.queue_mask)
            before = self.status[local]
            if not before & HAS_RUN:
                self.visited[self.visited_count] = local
                self.visited_count += 1
            self.status[local] = self.run(local, before) | before & STAYS
            self.active += 1
            if self.halt_state == AWAKE and not before & STAYS:
                self.status[local] |= STAYS
                self.staying[staying] = local
                staying += 1
            if self.has_sent and self.delivering_early:
                self.push_broadcast(local)
            elif self.has_sent:
                self.sent[local] = 1
                self.senders[self.sender_count] = local
                self.sender_count += 1
            if self.tail - self.head <= QUEUE_AHEAD:  # the queue needs the pushes that are pending
                self.flush()
        self.flush()
        if self.head == self.tail:
            self.head = self.tail = 0  # so that a long run keeps to the start of the ring
        for at in range(staying):
            local = self.staying[at]
            self.status[local] ^= STAYS
            if self.status[local] & AWAKE:  # an early message may have run it again, and it may have halted
                self.awake += 1
                self.enqueue(local, 0)

    def run(self, local: int, status: int) -> int:
        """Call `compute` for one vertex, and return its new status."""
        self.local, self.running[0] = local, local + 1
        self.has_mail = status & MAIL != 0
        self.halt_state = AWAKE
        self.has_sent = self.has_read = False
        self.load_request(status)
        self.program.compute(self.vertex)
        self.retired += self.halt_state == RETIRED
        request = self.finish_request()
        return HAS_RUN | self.halt_state | request  # type: ignore[no-any-return]

    def halt(self) -> None:
        self.halt_state &= RETIRED  # a vertex that has retired stays retired

    def retire(self) -> None:
        self.halt_state = RETIRED

    def deliver(self, local: int, value: Any) -> None:
        status = self.status[local]
        if not status & RETIRED:
            self.keep(local, value, status & MAIL != 0)
            self.enqueue(local, MAIL)

    def wake_if(self, local: int, has_mail: bool) -> None:
        """The frontier's part of `deliver`, without a branch, for where `has_mail` is unpredictable."""
        status = self.status[local]
        wakes = has_mail & (status & RETIRED == 0)
        self.status[local] = status | (QUEUED | MAIL) * wakes
        self.queue[self.tail & self.queue_mask] = local  # the ring always has a free place
        self.tail += wakes & (status & QUEUED == 0)

    def enqueue(self, local: int, bits: int) -> None:
        """Queue a vertex unless it is queued, and add these bits to its status."""
        status = self.status[local]
        self.status[local] = status | QUEUED | bits
        if not status & QUEUED:
            self.queue[self.tail & self.queue_mask] = local
            self.tail += 1

    def queue_awake(self) -> None:
        for local in range(self.size):
            if self.status[local] & AWAKE:
                self.enqueue(local, 0)

    def list_senders(self) -> None:
        """Fill `senders`, which a sparse superstep has done as it went."""
        if self.mode != SPARSE:
            for local in range(self.size):
                self.senders[self.sender_count] = local
                self.sender_count += self.sent[local]

    def prefetch_status(self, local: int) -> None:
        prefetch(self.status, local)

    # `priorities.py` replaces these for a program that calls `v.schedule`.

    def load_request(self, status: int) -> None:
        pass

    def finish_request(self) -> int:
        return 0

    def wake_reached(self) -> None:
        pass

    def find_least_key(self) -> None:
        pass

    # `settling.py` replaces these for a program that calls `self.settle`.

    def run_blocks(self) -> None:
        pass

    def conclude_sweep(self) -> None:
        pass

    # `pulling.py` and `pushing.py` supply these.

    listens: Any
    hears: Any
    approach: Any
    prefetch_row: Any
    keep: Any
    flush: Any
    push_broadcast: Any
    prefetch_pushes: Any
