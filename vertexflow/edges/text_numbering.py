"""Codes for text ids: look up each id's 64-bit hash, then compare it with the id that holds that code.

This is exact, since a collision changes the seed, and faster and smaller than a polars Categorical.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import prefetch
from vertexflow.edges.growing_array import GrowingArray
from vertexflow.edges.numbering import Codes, HashNumbering, inverse, mixed, recode
from vertexflow.edges.packed import WORD, Bytes, Packed, Places, word_at
from vertexflow.ids import Ids, as_text
from vertexflow.system.threads import ahead

_STEP = 1 << 16


@dataclass(frozen=True)
class Factored(Packed):
    """A batch of texts with its distinct ones found. Threads do that, so the shared table sees each once."""

    distinct: Packed
    places: Codes  # of each text among the distinct ones


def factored(ids: Ids | Packed) -> Factored:
    if isinstance(ids, Factored):
        return ids
    ids = ids if isinstance(ids, Packed) else Packed.of(as_text(ids))
    local, places = TextNumbering(), np.empty(len(ids), np.uint32)
    local.look_up(ids, places)
    return Factored(ids.text, ids.starts, ids.stops, local.known(), places)


class TextNumbering:
    def __init__(self) -> None:
        self._seed = 0
        self._hashes = HashNumbering()
        self._bytes, self._bounds = GrowingArray(np.uint8), GrowingArray(np.uint64)  # the ids, by code
        self._bounds.extend(np.zeros(1, np.uint64))

    def encode(self, ids: Ids | Packed, codes: Codes) -> bool:
        pieces = (
            [ids] if isinstance(ids, Packed) else (ids[at : at + _STEP] for at in range(0, len(ids), _STEP))
        )
        for piece in ahead(factored, pieces):
            distinct_codes = np.empty(len(piece.distinct), np.uint32)
            self.look_up(piece.distinct, distinct_codes)
            codes[: len(piece)] = piece.places
            recode(codes[: len(piece)], distinct_codes)
            codes = codes[len(piece) :]
        return True

    @property
    def count(self) -> int:
        return self._hashes.count

    def by_code(self) -> pl.Series:
        self._hashes = HashNumbering()
        known = self.known()
        pieces = (known[start : start + _STEP] for start in range(0, max(1, len(known)), _STEP))
        ids = pl.concat(ahead(Packed.to_series, pieces), rechunk=True)
        del known, self._bytes, self._bounds
        return ids

    def finish(self, columns: Iterable[Codes]) -> tuple[Ids, Codes]:
        ids = self.by_code()
        order = ids.arg_sort()
        return ids.gather(order), inverse(order.to_numpy())

    def look_up(self, ids: Packed, codes: Codes) -> None:
        while not self._encode(ids, codes):
            self._reseed()

    def known(self) -> Packed:
        return Packed.between(self._bytes.values, self._bounds.values)

    def _encode(self, ids: Packed, codes: Codes) -> bool:
        known = self._hashes.count
        self._hashes.encode(_hashes(ids, self._seed), codes)
        new = self._hashes.count - known
        self._bytes.room(len(ids.text))
        self._bounds.room(new)
        if not _match_or_keep(
            ids.text, ids.starts, ids.stops, codes, self._bytes.whole, self._bounds.whole, known
        ):
            return False
        self._bounds.length += new
        self._bytes.length = int(self._bounds.values[-1])
        return True

    def _reseed(self) -> None:
        """Hash the known ids again, in order, until they differ. Their codes stay the same."""
        self._seed += 1
        self._hashes = HashNumbering()
        hashes = _hashes(self.known(), self._seed)
        self._hashes.encode(hashes, np.empty(len(hashes), np.uint32))
        if self._hashes.count < len(hashes):
            self._reseed()


def _hashes(ids: Packed, seed: int) -> NDArray[np.int64]:
    hashes = np.empty(len(ids), np.int64)
    _hash_each(ids.text, ids.starts, ids.stops, seed, hashes)
    return hashes


def _differ(one: Bytes, at: np.uint64, other: Bytes, other_at: np.uint64, length: np.uint64) -> bool:
    difference = np.uint64(0)
    if length < WORD:
        for i in range(length):
            difference |= np.uint64(one[at + np.uint64(i)] ^ other[other_at + np.uint64(i)])
        return bool(difference)
    done, last = np.uint64(0), length - WORD
    while done < last:
        difference |= word_at(one, at + done) ^ word_at(other, other_at + done)
        done += WORD
    return bool(difference | (word_at(one, at + last) ^ word_at(other, other_at + last)))


def _hash(text: Bytes, at: np.uint64, end: np.uint64, seed: int) -> np.uint64:
    state, last = mixed(np.uint64(seed) << np.uint64(32) | end - at), np.uint64(0)
    if end - at < WORD:
        for place in range(at, end):
            last = last << WORD | np.uint64(text[place])
    else:
        last = word_at(text, end - WORD)  # it may overlap the word before
        while at + WORD < end:
            state = mixed(state ^ word_at(text, at))
            at += WORD
    return mixed(state ^ last)


@kernel
def _hash_each(text: Bytes, starts: Places, stops: Places, seed: int, hashes: NDArray[np.int64]) -> None:
    for i in range(len(hashes)):
        hashes[i] = _hash(text, np.uint64(starts[i]), np.uint64(stops[i]), seed)


@kernel
def _match_or_keep(
    text: Bytes, starts: Places, stops: Places, codes: Codes, kept: Bytes, kept_bounds: Places, count: int
) -> int:
    """Check that the ids with one code, which comes from a hash, have one text. Returns 0 if two differ.

    The first id with a code has its text stored in `kept`, and later ones are compared with that.
    """
    last = len(starts) - 1
    for i in range(len(starts)):
        prefetch(kept_bounds, codes[min(i + 32, last)])
        soon = kept_bounds[min(codes[min(i + 12, last)], count)]
        prefetch(kept, soon)
        prefetch(kept, soon + np.uint64(48))
        at, length, code = np.uint64(starts[i]), np.uint64(stops[i] - starts[i]), codes[i]
        kept_at = kept_bounds[code]
        if code == count:
            for place in range(length):
                kept[kept_at + np.uint64(place)] = text[at + np.uint64(place)]
            count += 1
            kept_bounds[count] = kept_at + length
        elif kept_bounds[code + 1] - kept_at != length or _differ(text, at, kept, kept_at, length):
            return 0
    return 1
