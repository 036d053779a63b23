"""Ranks number their ids together, so that none of them holds them all.

A rank codes its ids as a lone process does, but starts afresh whenever its table has grown to a *run*. At the
end the ids of every run go to the ranks that sort them, by splitters drawn from a sample, and their indices
come back. Small integers need none of that: they are their own codes, and only the gaps must be found.
"""

from __future__ import annotations

import functools
import pickle
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike

from vertexflow.edges.builder import GraphBuilder, check_vertex_count, is_dense
from vertexflow.edges.growing_array import GrowingArray
from vertexflow.edges.numbering import Codes, HashNumbering, Numbering, OwnNumbering, mark, recode
from vertexflow.edges.packed import Packed
from vertexflow.edges.text_numbering import TextNumbering
from vertexflow.ids import Ids, as_text
from vertexflow.peers import Deal, Peers
from vertexflow.store.disk_array import DiskArray
from vertexflow.store.homes import Homes
from vertexflow.system.shared_file import drop_pages

RUN_IDS = 2**18
_SAMPLES_A_RANK = 256

Batch = tuple[
    Ids, Callable[[Codes], None]
]  # some ids, and a way to put their indices in the place of their codes


class SharedBuilder(GraphBuilder):
    """A GraphBuilder whose codes wait on disk, and become indices among the ids of all ranks."""

    def __init__(self, folder: Path, peers: Peers) -> None:
        self._folder, self._peers = folder, peers
        self._runs: list[tuple[list[int], slice | None]] = []  # the ends of each in the columns, and its ids
        self._run_ids = self._new_column(np.uint8)  # pickles, in a nameless file
        self._has_text = False
        super().__init__()

    def _new_column(self, dtype: DTypeLike) -> DiskArray:
        return DiskArray(dtype, self._folder)

    def _add(self, ids: Ids | Packed, column: GrowingArray) -> None:
        super()._add(ids, column)
        numbering = self._numbering
        if self._peers.count > 1 and not isinstance(numbering, OwnNumbering) and numbering.count >= RUN_IDS:
            self._switch(type(numbering)())

    def _switch(self, numbering: Numbering) -> None:
        """A rank leaves its codes as they are, and ends their run."""
        if self._peers.count == 1:
            return super()._switch(numbering)
        place = None
        if not isinstance(self._numbering, OwnNumbering):
            ids, first = self._numbering.by_code(), self._run_ids.size
            self._run_ids.append(np.frombuffer(pickle.dumps(ids, 5), np.uint8))
            self._has_text |= isinstance(ids, pl.Series)
            place = slice(first, self._run_ids.size)
        self._runs.append(([column.size for column in self._code_columns()], place))
        self._numbering = numbering

    def _codes_to_indices(self) -> Ids | range:
        """The ids of this rank's home."""
        if self._peers.count == 1:
            return super()._codes_to_indices()
        own, ends = self._numbering, self._peers.total(sum(column.size for column in self._code_columns()))
        highest = max(self._peers.gather(own.highest if isinstance(own, OwnNumbering) else 2**63))
        ids = self._without_gaps(highest) if highest < 2**32 and is_dense(highest, ends) else self._sorted()
        check_vertex_count(count := self._peers.total(len(ids)))
        if isinstance(ids, range):
            return ids
        indices = np.arange(len(ids), dtype=np.uint32) + np.uint32(self._peers.before(len(ids)))
        return self._peers.deal(Homes(self._peers, count).split(indices)[0]).send(ids)  # type: ignore[no-any-return]

    def _without_gaps(self, highest: int) -> Ids | range:
        homes = Homes(self._peers, highest + 1)
        used = np.zeros(len(homes.own), np.bool_)
        for _, _, places in homes.visits(self._codes()):
            mark(places, used)
        if all(self._peers.gather(used.all())):
            return homes.own
        indices = np.cumsum(used, dtype=np.uint32)
        indices += np.uint32(self._peers.before(int(np.count_nonzero(used))))
        indices -= np.uint32(1)
        homes.recode(self._codes(), indices)
        return np.flatnonzero(used) + homes.own.start

    def _sorted(self) -> Ids:
        self._switch(HashNumbering())
        self._has_text = any(self._peers.gather(self._has_text))
        splitters, codes = self._splitters(), self._new_column(np.uint32)
        numbering: Numbering = TextNumbering() if self._has_text else HashNumbering()

        def deals() -> Iterator[tuple[Batch, Deal]]:
            for batch in self._peers.in_step(self._batches(), (splitters[:0], lambda indices: None)):
                ranks = pl.Series(splitters).search_sorted(pl.Series(batch[0]))
                yield batch, self._peers.deal(ranks.to_numpy())

        for (ids, _), deal in deals():
            ids = deal.send(ids)
            numbering.encode(ids, codes.room(len(ids)))
            codes.length += len(ids)
        own, indices = numbering.finish(())
        indices += np.uint32(self._peers.before(len(own)))
        asked = codes.mapped()
        for (ids, renumber), deal in deals():
            count = len(deal.send(np.empty(len(ids), np.uint8)))
            renumber(deal.reply(indices[asked[:count]]))
            drop_pages(asked := asked[count:])
        return own

    def _splitters(self) -> Ids:
        """Ids that cut all the ids into about equal parts, one for each rank."""
        peers = self._peers
        stride = (
            peers.total(sum(len(ids) for ids, _ in self._batches())) // (peers.count * _SAMPLES_A_RANK) + 1
        )
        drawn, passed = [], 0
        for ids, _ in self._batches():
            drawn += pl.Series(ids[-passed % stride :: stride]).to_list()
            passed += len(ids)
        sample = pl.Series(sorted(set().union(*peers.gather(drawn))))
        splitters = sample.gather(np.arange(1, peers.count) * len(sample) // peers.count)
        return splitters if self._has_text else splitters.to_numpy()

    def _batches(self) -> Iterator[Batch]:
        """Every run's ids. Where ids are their own codes, each piece of those is a batch."""
        starts, pickles = [0, 0, 0], self._run_ids.mapped()
        typed: Callable[[Any], Ids] = as_text if self._has_text else np.asarray
        for ends, place in self._runs:
            spans = zip(self._code_columns(), starts, ends, strict=True)
            pieces = (piece for column, *span in spans for piece in column.pieces(*span))
            if place:
                yield typed(pickle.loads(pickles[place].data)), functools.partial(_recode_all, pieces)
                drop_pages(pickles)
            else:
                for codes in pieces:
                    yield typed(codes.astype(np.int64)), functools.partial(np.copyto, codes)
            starts = ends

    def _code_columns(self) -> list[Any]:
        return [self._sources, self._targets, self._vertices]


def _recode_all(pieces: Iterator[Codes], indices: Codes) -> None:
    for codes in pieces:
        recode(codes, indices)
