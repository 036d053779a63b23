"""Looks up a store's ids a piece at a time, so that a few of them cost no array over all vertices."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from vertexflow.errors import InputError
from vertexflow.ids import Ids, find, id_of
from vertexflow.system.shared_file import Array

PIECE = 2**17  # ids


class IdPieces:
    def __init__(self, read: Callable[[int, int], Ids], count: int) -> None:
        """`read(first, end)` gives the ids of those indices. There are `count` in all, in id order."""
        self.read = read
        self.pieces, self.pieces_read = -(-count // PIECE), 0
        self._first_of = functools.cache(lambda piece: read(piece * PIECE, piece * PIECE + 1)[0])

    def at(self, indices: Array) -> Ids:
        """The ids of a flat array of indices, which must not be empty."""
        pieces = indices // PIECE
        order = pieces.astype(np.min_scalar_type(self.pieces)).argsort(kind="stable")
        ends = np.cumsum(counts := np.bincount(pieces))
        del pieces
        found: list[Any] = []
        for piece in np.flatnonzero(counts).tolist():
            ids = self._piece(piece)[indices[order[ends[piece] - counts[piece] : ends[piece]]] % PIECE]
            found.append(ids if isinstance(ids, np.ndarray) else ids + "")  # a copy lets go of the piece
        places = np.empty(len(order), np.uint32)
        places[order] = np.arange(len(order), dtype=np.uint32)
        if isinstance(found[0], np.ndarray):
            return np.asarray(np.concatenate(found)[places])
        import polars as pl

        texts: pl.Series = pl.concat(found, rechunk=True)
        return texts.gather(places)

    def find_texts(self, wanted: Any) -> Array:
        """The index of each id among text ids, or -1."""
        pieces: Any = range(self.pieces)
        if len(wanted) < self.pieces:
            pieces = {self._piece_of(one) for one in wanted}
        indices = np.full(len(wanted), -1)
        for piece in pieces:
            places = find(self._piece(piece), wanted)
            np.add(places, piece * PIECE, out=indices, where=places >= 0)
        return indices

    def _piece_of(self, vertex: Any) -> int:
        try:
            return max(0, bisect.bisect_right(range(self.pieces), str(id_of(vertex)), key=self._first_of) - 1)
        except InputError:  # it is no id, so any piece will lack it
            return 0

    def _piece(self, piece: int) -> Ids:
        self.pieces_read += 1
        return self.read(piece * PIECE, (piece + 1) * PIECE)
