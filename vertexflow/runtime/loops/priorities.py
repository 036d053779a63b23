"""The loops behind `v.schedule(key)`: they hold the waiting vertices, and wake those that the run reaches.

The keys lie in an array by vertex, under a tree in which each node holds a lower bound on the keys below it.
Waking a bucket visits only the branches that can hold one of its keys, so a vertex costs nothing while it
waits. Unlike a heap, the tree changes a key in place, and gives a bucket in memory order.

Node 0 is the root, and node n has the children `BRANCHES * n + 1` to `BRANCHES * (n + 1)`. Each leaf covers
BRANCHES consecutive vertices. Raising or withdrawing a key leaves a bound too low until its leaf is next
read.
"""

import math

from vertexflow.compile.view import Buffer, Scalar
from vertexflow.runtime.loops.frontier import AWAKE, DUE, RETIRED, WAITING, FrontierLoops

BRANCHES = 16


class Priorities(FrontierLoops):
    has_priorities = True

    reached = Scalar(float)  # every key up to this one is due
    least_due = Scalar(float)  # the range of the keys that have come due in this superstep
    greatest_due = Scalar(float)
    keys = Buffer(float)  # by vertex, and meaningful only while it is WAITING
    bounds = Buffer(float)  # by node
    first_leaf = Scalar(int)

    # The running vertex.
    request = Scalar(int)  # WAITING, DUE or 0
    is_unanswered = Scalar(bool)  # it has scheduled a key that is due already, and has not looked since

    def schedule(self, key: float) -> None:
        if key <= self.reached:
            self.request, self.is_unanswered = DUE, True
            self.note_due(key)
        elif key < math.inf:
            self.request = WAITING
            self.keys[self.slot] = key
            node = self.first_leaf + self.slot // BRANCHES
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

    def finish_request(self) -> int:
        """The bits that the running vertex's request adds to its status."""
        if self.halt_state == RETIRED:
            return 0
        if self.request == DUE and self.is_unanswered:
            self.halt_state = AWAKE  # it is still owed a `compute` in which it is due
            return DUE
        return self.request & WAITING  # type: ignore[no-any-return]

    def note_due(self, key: float) -> None:
        self.least_due = min(self.least_due, key)
        self.greatest_due = max(self.greatest_due, key)

    def wake_reached(self) -> None:
        """Wake every vertex whose key has been reached, by a depth-first walk."""
        node = 0
        while True:
            if self.bounds[node] <= self.reached:
                if node < self.first_leaf:
                    node = BRANCHES * node + 1
                    continue
                self.bounds[node] = self.read_leaf(node, self.reached)
            while node and node % BRANCHES == 0:  # a last child, so its parent is finished too
                node = self.refresh_parent(node)
            if node == 0:
                return
            node += 1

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
                node = self.refresh_parent(node)

    def refresh_parent(self, node: int) -> int:
        parent, least = (node - 1) // BRANCHES, math.inf
        for child in range(BRANCHES * parent + 1, BRANCHES * (parent + 1) + 1):
            least = min(least, self.bounds[child])
        self.bounds[parent] = least
        return parent

    def read_leaf(self, node: int, reached: float) -> float:
        """Wake the leaf's vertices with keys up to `reached`, and return the least key that is left."""
        first, least = (node - self.first_leaf) * BRANCHES, math.inf
        for slot in range(first, min(first + BRANCHES, self.size)):
            key = self.keys[slot] if self.status[slot] & WAITING else math.inf
            if key > reached:
                least = min(least, key)
            else:
                self.awake += not self.status[slot] & AWAKE
                self.status[slot] ^= WAITING
                self.enqueue(slot, AWAKE | DUE)
                self.note_due(key)
        return least
