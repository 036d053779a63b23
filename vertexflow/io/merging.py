"""`merge=`: ids that stand for other ids, as redirects, canonical URLs and aliases do.

Chains are followed to their ends once, by pointer jumping. Each batch of edges is then renamed as it passes,
so everything after this sees the file as if it had been written with the final ids.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from vertexflow.edges.builder import numbered
from vertexflow.edges.packed import Packed
from vertexflow.edges.text_numbering import Factored, _hashes, factored
from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_text, find, narrowed, plain_integers
from vertexflow.io.formats.side_table import read_side_table
from vertexflow.io.frames import Frame, as_frame, id_texts, shape_of
from vertexflow.io.guess.columns import choose_columns
from vertexflow.io.options import ReadOptions
from vertexflow.io.reading import Reading
from vertexflow.io.summary import LoadFacts, counted
from vertexflow.peers import Peers
from vertexflow.system.forks import require_polars
from vertexflow.system.shared_file import Array


def add_merges(reading: Reading) -> None:
    if reading.options.merge is not None:
        reading.merges = Merges(reading.options)


class Merges:
    """Each id that becomes another, and the id at the end of its chain."""

    def __init__(self, options: ReadOptions) -> None:
        require_polars("Merging ids")
        is_file = isinstance(options.merge, str | os.PathLike)
        self._name = str(options.merge) if is_file else "`merge=`"
        table = read_side_table(options.merge, options) if is_file else _frame_of(options.merge)
        self._old, self._new, self._on_cycle = self._resolved(*self._pairs(table))
        self._was_seen = np.zeros(len(self._old), bool)
        self._has_hash = np.zeros(32 * len(self._old), bool)
        if len(self._old):
            self._has_hash[_hashes(Packed.of(self._old), 0) % len(self._has_hash)] = True

        # Integer ids are looked up among the integers, which spares making text of every one.
        numbers = plain_integers(self._old)
        self._rows_by_number = numbers.arg_sort(nulls_last=True).to_numpy()[: numbers.count()]
        self._numbers = numbers.gather(self._rows_by_number).to_numpy()

    def applied(self, ids: Ids | Packed) -> Ids | Packed:
        if not len(self._old):
            return ids
        if isinstance(ids, np.ndarray):
            return self._applied_to_integers(ids)
        if isinstance(ids, Packed):
            return self._applied_to_packed(factored(ids))
        places, new = self._changes(ids)
        return ids.clone().scatter(places, new) if len(places) else ids

    def describe(self, facts: LoadFacts, peers: Peers) -> None:
        """Tell the summary what was merged, once all the ids have passed."""
        self._was_seen = peers.in_turn(self._was_seen.__or__, False)
        count = int(self._was_seen.sum())
        facts.note(f"{counted(count, 'id')} merged into others" if count else f"{self._name} changed no id")
        for end in self._new.filter(self._on_cycle & self._was_seen).head(1):
            facts.note(f"{self._name} has a cycle through {end[:100]!r}; each cycle became its smallest id")

    def _changes(self, ids: pl.Series) -> tuple[Array, pl.Series]:
        """The places of the ids that change, and what they become."""
        rows = find(self._old, ids)
        places = np.flatnonzero(rows >= 0)
        self._was_seen[rows[places]] = True
        return places, self._new.gather(rows[places])

    def _applied_to_packed(self, batch: Factored) -> Ids | Packed:
        """Only the distinct ids whose hashes match are looked up."""
        given = batch.distinct
        likely = np.flatnonzero(self._has_hash[_hashes(given, 0) % len(self._has_hash)])
        places, new = self._changes(given[likely].to_series())
        if not len(places):
            return batch
        added, starts, stops = Packed.of(new), given.starts.copy(), given.stops.copy()
        starts[likely[places]], stops[likely[places]] = (
            end + len(given.text) for end in (added.starts, added.stops)
        )
        distinct = Packed(np.concatenate([given.text, added.text]), starts, stops)
        if isinstance(numbers := distinct.narrowed(), np.ndarray):
            return numbers[batch.places]
        return Factored(distinct.text, starts[batch.places], stops[batch.places], distinct, batch.places)

    def _applied_to_integers(self, ids: Array) -> Ids:
        if not len(places := np.flatnonzero(np.isin(ids, self._numbers))):
            return ids
        rows = self._rows_by_number[self._numbers.searchsorted(ids[places])]
        self._was_seen[rows] = True
        if not isinstance(new := narrowed(self._new.gather(rows)), np.ndarray):
            return as_text(ids).scatter(places, new)
        ids = ids.astype(np.int64)
        ids[places] = new
        return ids

    def _pairs(self, table: Frame) -> tuple[pl.Series, pl.Series]:
        """The rows that change an id. One with an empty cell, or the same id twice, changes none."""
        if not table.columns:
            return (pl.Series(dtype=pl.String),) * 2
        try:
            ends = choose_columns(shape_of(table), ReadOptions(unweighted=True)).ends
        except InputError:
            cause = "cannot tell which columns hold each id and the id that it becomes"
            raise InputError(f"{self._name}: {cause}; head them `from` and `to`") from None
        old, new = (id_texts(table.columns[end]) for end in ends)
        changes = (old != "") & (new != "") & (old != new)
        return old.filter(changes), new.filter(changes)

    def _resolved(self, old: pl.Series, new: pl.Series) -> tuple[pl.Series, pl.Series, Array]:
        """The ids that change, in text order, what each ends as, and whether it leads into a cycle."""
        if not len(old):
            return old, new, np.zeros(0, bool)
        ids, places = numbered(narrowed(pl.concat([old, new])))
        (sources, targets), own = np.split(places, 2), np.arange(len(ids), dtype=np.uint32)
        step = own.copy()
        step[sources] = targets
        for row in np.flatnonzero(step[sources] != targets)[:1].tolist():
            both = f"both {new[row]!r} and {str(ids[int(step[sources[row]])])!r}"
            raise InputError(f"{self._name}: {old[row]!r} cannot become {both}")

        # After round r, `ahead` is 2**r steps on, and `least` is the smallest index on the way there.
        ahead, least = step, own
        for _ in range(len(ids).bit_length()):
            ahead, least = ahead[ahead], np.minimum(least, least[ahead])
        ends, texts = least[ahead], as_text(ids)
        changed = np.flatnonzero(ends != own)
        changed = changed[texts.gather(changed).arg_sort().to_numpy()]
        return texts.gather(changed), texts.gather(ends[changed]), (step[ends] != ends)[changed]


def _frame_of(given: Any) -> Frame:
    """From a dict or a pandas Series by id, a frame, or pairs."""
    if isinstance(given, Mapping) or (hasattr(given, "iloc") and given.ndim == 1):
        return Frame(None, [list(part) for part in zip(*given.items(), strict=True)])
    if hasattr(given, "__len__") and not len(given):
        return Frame(None, [])
    return as_frame(given, ReadOptions())
