"""While ranks build a store, each vertex has a *home*: the rank that holds its id, degrees and in-edges.

Homes are equal runs of indices, and have nothing to do with the owners, which are not yet known.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from vertexflow.edges.numbering import Codes, recode
from vertexflow.peers import Deal, Peers
from vertexflow.store.disk_array import DiskArray
from vertexflow.system.shared_file import Array

Parcel = tuple[Array, list[Array]]  # the rank that each item goes to, and the items' columns


class Homes:
    """The numbers below `size`, in a run for each rank."""

    def __init__(self, peers: Peers, size: int) -> None:
        self._peers, self._each = peers, -(-size // peers.count)
        self.own = range(size)[peers.rank * self._each :][: self._each]

    def split(self, numbers: Codes) -> tuple[Array, Codes]:
        """The home of each number, and its place there."""
        ranks = numbers // np.uint32(self._each)
        return ranks.astype(np.uint8), numbers - ranks * np.uint32(self._each)

    def visits(self, pieces: Iterable[Codes]) -> Iterator[tuple[Codes, Deal, Codes]]:
        """Send numbers to their homes. Gives each piece, its deal, and the places that came here."""
        for numbers in self._peers.in_step(pieces, np.empty(0, np.uint32)):
            ranks, places = self.split(numbers) if self._peers.count > 1 else (numbers, numbers)
            deal = self._peers.deal(ranks)
            yield numbers, deal, deal.send(places)

    def recode(self, pieces: Iterable[Codes], table: Codes) -> None:
        """Replace each number, in place, by what the table at its home has for it."""
        for numbers, deal, places in self.visits(pieces):
            recode(places, table)
            numbers[:] = deal.reply(places)


def delivered(
    parcels: Callable[[], Iterable[Parcel]], kinds: Sequence[DTypeLike], peers: Peers, folder: Path
) -> list[DiskArray]:
    """The columns of the items that come to this rank, by sender and then as they were sent.

    So whatever the number of ranks, items keep the order that one process would have them in.
    """
    counts = np.zeros(peers.count, np.int64)
    for ranks, _ in parcels():
        counts += np.bincount(ranks, minlength=peers.count)
    cursors, files = np.cumsum([0, *peers.exchange(counts.tolist())]), [DiskArray(k, folder) for k in kinds]
    for ranks, columns in peers.in_step(parcels(), (np.empty(0), [np.empty(0, kind) for kind in kinds])):
        deal = peers.deal(ranks)
        for file, column in zip(files, columns, strict=True):
            for cursor, part in zip(cursors.tolist(), parts := deal.send_parts(column), strict=False):
                file.write(cursor, part)
        cursors[:-1] += list(map(len, parts))
    return files
