"""Pulling: a receiver combines the previous superstep's broadcasts along its row of the local matrix.

It reads every edge but writes nothing at random, so it suits a dense frontier. The loop waits on memory
rather than on arithmetic, which is why it prefetches both the edges and the values that they name.
"""

import math
from typing import Any

import numpy as np

from vertexflow.compile.prefetching import prefetch
from vertexflow.compile.view import Buffer, Scalar
from vertexflow.runtime.loops.base import PULL_ALL, PULL_NONE, PULL_SOME, Base
from vertexflow.runtime.loops.frontier import STRIDE
from vertexflow.runtime.loops.summation import BLOCK, LEAST_BLOCK

LOOKAHEAD = 320  # edges: combining this many takes about as long as a load from main memory
STREAM_AHEAD = 1024  # edges: an edge must be in the cache before its value can be prefetched
NEIGHBOURHOOD = 12_000  # columns: where ids have locality, a row's senders lie about this near to it


class Pulling(Base):
    # The local matrix by row.
    row_offsets = Buffer(np.uint32)
    row_columns = Buffer(np.uint32)
    row_weights = Buffer(float)
    row_edges = Scalar(int)
    lookahead = Scalar(int)  # LOOKAHEAD, or 0 where that would pass the last edge
    heard_edge = Scalar(int)  # where `hears` last stopped. Rows ascend, so `pull` can go on from there

    previous: Any  # by column: the previous superstep's broadcasts
    previous_sent = Buffer(np.uint8)  # by column: whether it broadcast. PULL_ALL does not read it
    sums: bool  # the combiner is a sum, so `nothing` can be its first term

    def listens(self, row: int) -> bool:
        """False if it is certain that a row has no use for any of the previous broadcasts."""
        return True

    def hears(self, row: int) -> bool:
        """Whether any of a row's columns broadcast."""
        if self.pull_mode != PULL_NONE:
            for edge in range(self.row_offsets[row], self.row_offsets[row + 1]):
                if self.pull_mode == PULL_ALL or self.arrives(edge):
                    self.heard_edge = edge
                    return True
        return False

    def arrives(self, edge: int) -> bool:
        """Whether a broadcast arrives over an edge of a row. Unless all do, it must precede `carried`."""
        return bool(self.previous_sent[self.row_columns[edge]])

    def carried(self, edge: int) -> Any:
        """The broadcast that arrives over an edge of a row."""
        return self.over(edge, self.row_columns[edge])

    def over(self, edge: int, column: int) -> Any:
        """A column's broadcast, as it is once it has followed an edge."""
        return self.previous[column]

    def fetched(self, edge: int) -> Any:
        """The same, and prefetch the value of a later edge."""
        prefetch(self.previous, self.row_columns[edge + self.lookahead])
        return self.carried(edge)

    def approach(self, first: int, end: int) -> None:
        """Prefetch for these rows, which are about to be pulled."""
        self.lookahead = LOOKAHEAD if self.row_offsets[end] + LOOKAHEAD < self.row_edges else 0
        for row in first, first + STRIDE // 2:
            prefetch(self.previous, row + NEIGHBOURHOOD)

    def prefetch_row(self, row: int) -> None:
        prefetch(self.row_columns, self.row_offsets[row])

    def prefetch_edges(self, edge: int) -> None:
        prefetch(self.row_columns, edge)

    def pull(self, row: int) -> tuple[bool, Any]:
        """Whether a row hears anything, and all of that combined."""
        found, value = False, self.nothing
        if self.pull_mode == PULL_NONE:
            return found, value
        first, end = int(self.row_offsets[row]), int(self.row_offsets[row + 1])
        self.prefetch_edges(first + STREAM_AHEAD)
        if self.pull_mode == PULL_ALL:
            found = first < end
            if found and not self.sums:
                value, first = self.fetched(first), first + 1
            if end - first <= BLOCK:
                for edge in range(first, end):
                    value = self.combine(value, self.fetched(edge))
            else:
                value = self.pull_long(value, first, end)
        elif self.pull_mode == PULL_SOME:
            for edge in range(max(first, self.heard_edge), end):
                if self.arrives(edge):
                    value = self.combine(value, self.carried(edge)) if found else self.carried(edge)
                    found = True
                    if self.is_unbeatable(value):
                        break
        return found, value

    def is_unbeatable(self, value: Any) -> bool:
        """Whether combining any more of the previous broadcasts would leave this value as it is."""
        return False

    def pull_long(self, value: Any, edge: int, end: int) -> Any:
        # Four lanes hide the latency of combining. Blocks of about sqrt(length) limit how deep sums go.
        block = max(LEAST_BLOCK, int(math.sqrt(end - edge)))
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

    def combine_tiles(self) -> None:
        """`tiled.py` replaces this, for the programs that can use tiles."""

    def pull_sends(self) -> None:
        """Fill the send buffer, by pulling along each peer's send rows."""
        if self.pull_mode == PULL_SOME:
            for local in range(self.size):
                self.crossing += self.sent[local] * self.cut_degrees[local]
        for peer in range(self.workers):
            first = at = self.send_offsets[peer] - self.send_offsets[0]
            first_row, end_row = self.send_offsets[peer], self.send_offsets[peer + 1]
            for stride in range(first_row, end_row, STRIDE):
                end = min(stride + STRIDE, end_row)
                self.approach(stride, end)
                for row in range(stride, end):
                    found, value = self.pull(row)
                    self.send_rows[at], self.send_values[at] = row - first_row, value
                    at += found
            self.send_counts[peer] = at - first
