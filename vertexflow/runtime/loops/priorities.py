"""The loops behind `v.schedule(key)`: they hold the waiting vertices, and wake those that the run reaches.

The keys lie in an array by vertex, under a tree in which each node holds a lower bound on the keys below it.
Waking a bucket visits only the branches that can hold one of its keys, so a vertex costs nothing while it
waits. Unlike a heap, the tree changes a key in place, and gives a bucket in memory order.

Node 0 is the root, and node n has the children `BRANCHES * n + 1` to `BRANCHES * (n + 1)`. Each leaf covers
BRANCHES consecutive vertices. Raising or withdrawing a key leaves a bound too low until its leaf is next
read.
"""

import math

from vertexflow.compile.prefetching import prefetch
from vertexflow.compile.view import Buffer, Scalar
from vertexflow.runtime.loops.frontier import AWAKE, DUE, HAS_RUN, RETIRED, WAITING, FrontierLoops
from vertexflow.runtime.loops.messages import greater, lesser

BRANCHES = 8


class Priorities(FrontierLoops):
    has_priorities = True

    reached = Scalar(float)  # every key up to this one is due
    repeats = Scalar(int)  # requests in this superstep from vertices that have had their turn before
    least_due = Scalar(float)  # the range of the keys that have come due in this superstep
    greatest_due = Scalar(float)
    keys = Buffer(float)  # by vertex, and meaningful only while it is WAITING
    bounds = Buffer(float)  # by node
    first_leaf = Scalar(int)
    nodes = Buffer(int)  # working space for `wake_reached`
    woken = Buffer(int)  # and for `read_leaf`
    unless_waiting = Buffer(float)  # infinity and 0: added to a key, it hides a stale one without a branch

    # The running vertex.
    has_had_turn = Scalar(bool)
    request = Scalar(int)  # WAITING, DUE or 0
    is_unanswered = Scalar(bool)  # it has scheduled a key that is due already, and has not looked since

    def schedule(self, key: float) -> None:
        self.repeats += self.has_had_turn
        if key <= self.reached:
            self.request, self.is_unanswered = DUE, True
            self.note_due(key)
        elif key < math.inf:
            self.request = WAITING
            self.keys[self.local] = key
            node = self.first_leaf + self.local // BRANCHES
            while node >= 0 and key < self.bounds[node]:
                self.bounds[node] = key
                node = (node - 1) // BRANCHES
        elif key == math.inf:
            self.request = 0
        else:
            raise ValueError("it scheduled itself at the key nan")

    def is_due(self) -> bool:
        self.is_unanswered = False
        return bool(self.request == DUE)

    def load_request(self, status: int) -> None:
        self.request, self.is_unanswered = status & (WAITING | DUE), False
        self.has_had_turn = status & (HAS_RUN | WAITING | DUE) == HAS_RUN

    def finish_request(self) -> int:
        """The bits that the running vertex's request adds to its status."""
        if self.halt_state == RETIRED:
            return 0
        if self.request == DUE and self.is_unanswered:
            self.halt_state = AWAKE  # it is still owed a `compute` in which it is due
            return DUE
        return self.request & WAITING  # type: ignore[no-any-return]

    def note_due(self, key: float) -> None:
        self.least_due = lesser(self.least_due, key)
        self.greatest_due = greater(self.greatest_due, key)

    def wake_reached(self) -> None:
        """Wake every vertex whose key has been reached.

        It lists the nodes to visit level by level. Appending each candidate, and counting it only if it
        qualifies, avoids branches that the CPU could not predict.
        """
        self.nodes[0], count, inner = 0, 1, 0
        while inner < count and self.nodes[inner] < self.first_leaf:
            first = BRANCHES * self.nodes[inner] + 1
            for child in range(first, first + BRANCHES):
                self.nodes[count] = child
                count += self.bounds[child] <= self.reached
            inner += 1
        for at in range(inner, count):
            ahead = (self.nodes[min(at + 8, count - 1)] - self.first_leaf) * BRANCHES
            prefetch(self.keys, ahead)
            prefetch(self.status, ahead)
            self.bounds[self.nodes[at]] = self.read_leaf(self.nodes[at], self.reached)
        for at in range(inner - 1, -1, -1):
            self.refresh(self.nodes[at])

    def find_least_key(self) -> None:
        """Raise bounds until the root's is a key that some vertex really waits for, or infinity."""
        while self.bounds[0] < math.inf:
            node = 0
            while node < self.first_leaf:
                node = BRANCHES * node + 1
                while self.bounds[node] > self.bounds[0]:
                    node += 1
            self.bounds[node] = self.read_leaf(node, -math.inf)
            if self.bounds[node] == self.bounds[0]:
                return
            while node:
                node = (node - 1) // BRANCHES
                self.refresh(node)

    def refresh(self, node: int) -> None:
        least = math.inf
        for child in range(BRANCHES):
            least = lesser(least, self.bounds[BRANCHES * node + 1 + child])
        self.bounds[node] = least

    def read_leaf(self, node: int, reached: float) -> float:
        """Wake the leaf's vertices with keys up to `reached`, and return the least key that is left."""
        first, least, count = (node - self.first_leaf) * BRANCHES, math.inf, 0
        for at in range(BRANCHES):
            key = self.keys[first + at] + self.unless_waiting[self.status[first + at] // WAITING & 1]
            self.woken[count] = first + at
            count += key <= reached
            least = lesser(least, math.inf if key <= reached else key)
        for at in range(count):
            local = self.woken[at]
            self.awake += not self.status[local] & AWAKE
            self.status[local] ^= WAITING
            self.enqueue(local, AWAKE | DUE)
            self.note_due(self.keys[local])
        return least
