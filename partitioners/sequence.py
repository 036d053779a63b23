"""Items in the order of their keys, which the ranks sort together if they each hold some."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

from .balance import Loads

if TYPE_CHECKING:
    import polars as pl

_SAMPLES_A_RANK = 64


class Sequence:
    """Items with equal keys are one *piece*. Each rank gets a run of the pieces, by a sample sort."""

    def __init__(self, peers: vf.Peers, **keys: Any) -> None:
        import polars as pl

        rows = pl.DataFrame(keys)
        self._peers, self._deal = peers, peers.deal(_sorting_ranks(rows, peers))
        self._piece = _dense_ranks(pl.DataFrame([self._deal.send(column) for column in rows]))

    def loads(self, of_items: Loads) -> Loads:
        """The load of each piece on this rank."""
        return np.bincount(self._piece, weights=self._deal.send(of_items)).astype(np.int64)

    def of_items(self, of_pieces: NDArray[Any]) -> NDArray[Any]:
        """For each item of this rank, the value that its piece has."""
        return self._deal.reply(of_pieces[self._piece])

    def places(self) -> NDArray[np.intp]:
        """For each item, the number of pieces before its own."""
        return self._deal.reply(self._piece + self._peers.before(int(self._piece.max(initial=-1)) + 1))


def _sorting_ranks(rows: pl.DataFrame, peers: vf.Peers) -> NDArray[np.intp]:
    import polars as pl

    if peers.count == 1:
        return np.zeros(len(rows), np.intp)
    stride = peers.total(len(rows)) // (_SAMPLES_A_RANK * peers.count) + 1
    sample = pl.concat(peers.gather(rows.gather_every(stride))).sort(rows.columns)
    splitters = sample[np.arange(1, peers.count) * len(sample) // peers.count]
    places = _dense_ranks(pl.concat([splitters, rows]))
    return places[: len(splitters)].searchsorted(places[len(splitters) :])


def _dense_ranks(rows: pl.DataFrame) -> NDArray[np.intp]:
    keys = rows.to_series() if rows.width == 1 else rows.to_struct()
    return keys.rank("dense").to_numpy().astype(np.intp) - 1
