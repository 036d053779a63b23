"""Pulling: a receiver combines the broadcasts along its row."""

import math
from typing import Any

from vertexflow.compile.kernel import prefetch
from vertexflow.runtime.loops.registers import (
    EVERYONE,
    NOBODY,
    SOME,
    Registers,
)

LOOKAHEAD = 320  # edges: about what a load from main memory takes
STREAM_AHEAD = 1024  # edges: they must be here before the loads that they name can start
STRIDE = 16  # rows: two cache lines of 8-byte values
NEIGHBOURHOOD = 12_000  # columns: where ids have locality, a row's senders lie about this near to it
BLOCK = 32  # longer rows are summed in blocks, which keeps their rounding error small


class Pulling(Registers):
    def hears(self, row: int) -> bool:
        if self.audible != NOBODY:
            for edge in range(self.row_starts[row], self.row_starts[row + 1]):
                if self.audible == EVERYONE or self.was_sent[self.row_columns[edge]]:
                    return True
        return False

    def carried(self, edge: int) -> Any:
        """The broadcast that arrives over an edge of a row."""
        return self.heard[self.row_columns[edge]]

    def fetched(self, edge: int) -> Any:
        """`carried`, which also starts a later edge's load: the CPU does not look that far by itself."""
        prefetch(self.heard, self.row_columns[edge + self.lookahead])
        return self.carried(edge)

    def approach(self, first: int, end: int) -> None:
        """Get ready to pull these rows."""
        self.lookahead = LOOKAHEAD if self.row_starts[end] + LOOKAHEAD < self.row_edges else 0
        for row in first, first + STRIDE // 2:
            prefetch(self.heard, row + NEIGHBOURHOOD)

    def prefetch_edges(self, edge: int) -> None:
        prefetch(self.row_columns, edge)

    def pull(self, row: int) -> tuple[bool, Any]:
        """Whether a row hears anything, and all of that combined."""
        found, value = False, self.nothing
        if self.audible == NOBODY:
            return found, value
        first, end = int(self.row_starts[row]), int(self.row_starts[row + 1])
        self.prefetch_edges(first + STREAM_AHEAD)
        if self.audible == EVERYONE:
            found = first < end
            if found and not self.sums:
                value, first = self.fetched(first), first + 1
            if end - first <= BLOCK:
                for edge in range(first, end):
                    value = self.combine(value, self.fetched(edge))
            else:
                value = self.pull_long(value, first, end)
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
            a, b, c, d = self.fetched_four(edge)
            edge += 4
            while edge < stop:
                e, f, g, h = self.fetched_four(edge)
                a, b, c, d = self.combine(a, e), self.combine(b, f), self.combine(c, g), self.combine(d, h)
                edge += 4
            value = self.combine(value, self.combine(self.combine(a, b), self.combine(c, d)))
        for last in range(edge, end):
            value = self.combine(value, self.fetched(last))
        return value

    def fetched_four(self, edge: int) -> Any:
        self.prefetch_edges(edge + STREAM_AHEAD)
        a, b = self.fetched(edge), self.fetched(edge + 1)
        return a, b, self.fetched(edge + 2), self.fetched(edge + 3)

    def pull_exports(self) -> None:
        if self.audible == SOME:
            for slot in range(self.size):
                self.crossing += self.was_sent[slot] * self.cut_degrees[slot]
        for peer in range(self.workers):
            first = at = self.exports[peer] - self.size
            for row in range(self.exports[peer], self.exports[peer + 1]):
                self.approach(row, row + 1)
                found, value = self.pull(row)
                self.batch_slots[at] = row - self.exports[peer]
                self.batch_values[at] = value
                at += found
            self.batch_counts[peer] = at - first
