"""The parts of a result under MPI: each rank keeps the rows of its own vertices."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import Any, cast

import numpy as np

from vertexflow.part import Fields, Part
from vertexflow.ranking import ranked_rows, ranking_keys
from vertexflow.runtime.transport.mpi import ranks
from vertexflow.runtime.transport.shelf import Shelf, shelf
from vertexflow.spread.rows import chosen, joined, rows_of
from vertexflow.system import machine
from vertexflow.system.shared_file import Array, drop_pages

_ROUNDS = 8  # sorting takes several times the memory of its rows, so a rank sorts few at a time
_SAMPLES = 16  # for each pair of ranks. No rank's run of the ranking is then off by more than a 16th


class OnRanks:
    """Any rank may `ask` by itself. Every rank must call the other methods together."""

    def __init__(self, own: Part, owners: Array) -> None:
        self.owners, self.count = owners, ranks().workers
        self._shelf = cast(Shelf, shelf())
        with ranks().together():
            self._shelved = self._shelf.put(own)

    def ask(self, question: Callable[[Part], Any], whom: Iterable[int]) -> list[Any]:
        return list(self._shelf.ask(self._shelved, question, whom))

    def each(self, function: Callable[[Part], Any], gathered: Fields | None) -> list[Any]:
        with ranks().together():
            return ranks().gather(function(self._own(gathered)))

    def map(self, function: Callable[[Part], Fields], gathered: Fields | None) -> OnRanks:
        own = self._own(gathered)
        with ranks().together():
            fields = function(own)
        return OnRanks(Part(fields, own.indices), self.owners)

    def by_ranking(self, order: str, gathered: Fields | None) -> Iterator[Part]:
        """Deal the rows out again, so that the first rank has the best, the next the next best, and so on.

        A rank gets its run of the ranking in a few consecutive pieces, each in id order. The caller must be
        in a `together` block.
        """
        own = self._own(gathered)
        machine.trim_memory()  # each step would else leave its working arrays with the allocator
        pieces = self._cut(own, order, self.count * _ROUNDS)
        for turn in range(_ROUNDS):
            machine.trim_memory()
            yield joined(ranks().swap([chosen(own, rows) for rows in pieces[turn::_ROUNDS]]))

    def _cut(self, own: Part, order: str, count: int) -> list[Array]:
        """Our rows in each of `count` pieces of the ranking. As in sample sort, samples place the cuts."""
        rows = ranked_rows(own.values, order).astype(np.uint32)
        step = max(1, len(self.owners) // (_SAMPLES * self.count**2))
        samples = joined(ranks().gather(chosen(Part({"": own.values}, own.indices), rows[::step])))
        places = np.arange(1, count) * len(samples.indices) // count
        bounds = chosen(samples, ranked_rows(samples.values, order)[places])
        keys, cuts = ranking_keys(own.values[rows], order), []
        # Ties are in id order, and so are our rows.
        for key, row in zip(ranking_keys(bounds.values, order), rows_of(own, bounds.indices), strict=True):
            first, end = keys.searchsorted(key), keys.searchsorted(key, "right")
            cuts.append(first + rows[first:end].searchsorted(np.uint32(row)))
        return np.split(rows, cuts)

    def _own(self, gathered: Fields | None) -> Part:
        """Once this rank has gathered the fields, those count, as its script may have changed them."""
        own: Part = self._shelved.own
        fields = (
            own.fields if gathered is None else {name: all[own.indices] for name, all in gathered.items()}
        )
        return _RankPart(fields, own.indices, self.owners)


class _RankPart(Part):
    def __init__(self, fields: Fields, indices: Array, owners: Array) -> None:
        super().__init__(fields, indices)
        self._owners = owners

    def any(self, values: Array) -> bool:
        return any(ranks().gather(bool(values.any())))

    def take(self, values: Array, indices: Array) -> Array:
        distinct, places = np.unique(indices, return_inverse=True)
        groups = self._by_owner(distinct)
        asked = ranks().swap([distinct[group] for group in groups])
        found = np.empty((len(distinct), *values.shape[1:]), values.dtype)
        answers = ranks().swap([values[rows_of(self, theirs)] for theirs in asked])
        for group, answer in zip(groups, answers, strict=True):
            found[group] = answer
        return found[places]

    def minimum_at(self, values: Array, indices: Array, offers: Array) -> None:
        # One offer for each vertex, or the owner of a giant component's root would get one from all.
        distinct, firsts, places = np.unique(indices, return_index=True, return_inverse=True)
        np.minimum.at(least := offers[firsts], places, offers)
        for theirs, offered in ranks().swap([(distinct[g], least[g]) for g in self._by_owner(distinct)]):
            np.minimum.at(values, rows_of(self, theirs), offered)

    def _by_owner(self, indices: Array) -> list[Array]:
        return by_owner(indices, self._owners, ranks().workers)


def by_owner(indices: Array, owners: Array, workers: int) -> list[Array]:
    """For each worker, the ascending places in `indices` of the vertices that it owns."""
    theirs = owners[indices]
    drop_pages(owners)
    return np.split(theirs.argsort(kind="stable"), np.bincount(theirs, minlength=workers).cumsum()[:-1])
