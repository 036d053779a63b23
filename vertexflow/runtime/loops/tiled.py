"""Combining the previous broadcasts tile by tile. `partition/tiles.py` explains tiles and their words."""

from typing import Any

import numpy as np

from vertexflow.compile.prefetching import prefetch
from vertexflow.compile.view import Buffer, Scalar
from vertexflow.runtime.loops.base import PULL_ALL
from vertexflow.runtime.loops.loop import Loop
from vertexflow.runtime.partition.tiles import LOOKAHEAD

_STREAM_AHEAD = 512  # edges


class Tiled(Loop):
    """While this loop runs, `row_weights` lies beside `tile_edges`."""

    tile_offsets = Buffer(np.uint32)
    tile_edges = Buffer(np.uint32)
    blocks = Scalar(int)
    block_bits = Scalar(int)
    band_height = Scalar(int)
    partial_count = Scalar(int)
    partial_heard = Buffer(np.uint8)  # whether a partial has a value. A sum in PULL_ALL does not write it
    partials: Any

    def combine_tiles(self) -> None:
        if self.sums and self.pull_mode == PULL_ALL:
            self.combine_bands(True)
        else:
            self.combine_bands(False)

    def combine_bands(self, is_full_sum: bool) -> None:
        tile = 0
        for first in range(0, self.partial_count, self.band_height):
            for partial in range(first, min(first + self.band_height, self.partial_count)):
                if is_full_sum:
                    self.partials[partial] = self.nothing
                else:
                    self.partial_heard[partial] = 0
            for block in range(self.blocks):
                self.combine_tile(tile, first, block << self.block_bits, is_full_sum)
                tile += 1

    def combine_tile(self, tile: int, first_partial: int, first_column: int, is_full_sum: bool) -> None:
        edge, end = int(self.tile_offsets[tile]), int(self.tile_offsets[tile + 1])
        # The next block is prefetched a little at a time, evenly over this tile's edges.
        width = 1 << self.block_bits
        coming, step = first_column + width, 2 * width // (end - edge + 1) + 1
        while edge + 4 <= end:
            prefetch(self.previous, coming)
            prefetch(self.previous, coming + step)
            prefetch(self.tile_edges, edge + _STREAM_AHEAD)
            coming += 2 * step
            for lane in range(4):
                self.combine_edge(edge + lane, first_partial, first_column, is_full_sum)
            edge += 4
        for last in range(edge, end):
            self.combine_edge(last, first_partial, first_column, is_full_sum)

    def combine_edge(self, edge: int, first_partial: int, first_column: int, is_full_sum: bool) -> None:
        bits, packed = self.block_bits, int(self.tile_edges[edge])
        partial, column = first_partial + (packed >> bits), first_column + (packed & (1 << bits) - 1)
        prefetch(self.partials, first_partial + (int(self.tile_edges[edge + LOOKAHEAD]) >> bits))
        if is_full_sum:
            self.partials[partial] = self.combine(self.partials[partial], self.over(edge, column))
        elif self.pull_mode == PULL_ALL or self.previous_sent[column]:
            if self.partial_heard[partial]:
                self.partials[partial] = self.combine(self.partials[partial], self.over(edge, column))
            else:
                self.partials[partial], self.partial_heard[partial] = self.over(edge, column), 1
