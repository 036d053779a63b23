"""Pulling by tiles, where the broadcasts outgrow the cache. `partition/tiles.py` explains the method."""

import numpy as np

from vertexflow.compile.view import dtype_of
from vertexflow.runtime.loops.base import Operation
from vertexflow.runtime.partition.local_matrix import RELAY, LocalMatrix
from vertexflow.runtime.partition.tiles import Tiles, Tiling, cut_tiles
from vertexflow.runtime.superstep.frame import ProgramFrame, grown


class Partials:
    def __init__(self, frame: ProgramFrame) -> None:
        self._frame, self._loop = frame, frame.loop
        self._values, self._heard = np.empty(0, dtype_of(frame.binding.moved)), np.empty(0, np.uint8)
        self._relays = np.empty(0)

    def combine(self, matrix: LocalMatrix, rows: range, tiling: Tiling) -> bool:
        """If tiles pay for these rows, combine their partials, and make the next pull read those.

        The loops must be ready to pull along `matrix`, and must be made so again to pull any other rows.
        """
        frame, loop, tiles = self._frame, self._loop, self._tiles(matrix, rows, tiling)
        if tiles is None:
            return False
        count = len(tiles.rest.neighbors)
        if len(self._values) < count:
            self._values, self._heard = grown(self._values[:0], count), grown(self._heard[:0], count)
            if frame.binding.weighted and frame.binding.steps_along_edges:
                self._relays = np.full(count, RELAY)
        loop.blocks, loop.block_bits, loop.band_height = tiles.blocks, tiles.block_bits, tiles.band_height
        loop.partial_count = loop.row_edges = count
        frame.bind(tile_offsets=tiles.offsets, tile_edges=tiles.edges, row_weights=tiles.weights)
        frame.bind(partials=self._values, partial_heard=self._heard)
        frame.call(Operation.COMBINE_TILES)
        frame.bind(row_offsets=tiles.rest.offsets, row_columns=tiles.rest.neighbors, row_weights=self._relays)
        frame.bind(previous=self._values, previous_sent=self._heard)
        return True

    def _tiles(self, matrix: LocalMatrix, rows: range, tiling: Tiling) -> Tiles | None:
        """The matrix keeps them, until a program with messages of another size needs its own."""
        wanted = self._values.itemsize, tiling
        if matrix.tiles.get(rows, (None,))[0] != wanted:
            matrix.tiles.pop(rows, None)
            columns = matrix.ghost_offsets.item(-1)
            matrix.tiles[rows] = wanted, cut_tiles(matrix.rows, rows, columns, *wanted, self._loop.workers)
        return matrix.tiles[rows][1]
