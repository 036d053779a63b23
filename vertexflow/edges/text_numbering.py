"""Codes for text ids: look up each id's 64-bit hash, then compare it with the id that holds that code.

This is exact, since a collision changes the seed, and faster and smaller than a polars Categorical.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.edges.column import Column
from vertexflow.edges.numbering import Codes, HashNumbering, inverse, mixed
from vertexflow.edges.threads import ahead
from vertexflow.ids import Ids, as_text
from vertexflow.native.kernel import kernel

Bytes: TypeAlias = NDArray[np.uint8]
Bounds: TypeAlias = NDArray[np.uint64]

_STEP = 1 << 16
_WORD = np.uint64(8)


@dataclass(frozen=True)
class Packed:
    """Texts as kernels take them: their bytes end to end, and the bounds between them."""

    text: Bytes
    bounds: Bounds
    repeats: NDArray[np.intp] | None  # how many times in a row each text came
    length: int

    def __len__(self) -> int:
        return self.length


class TextNumbering:
    def __init__(self) -> None:
        self._seed = 0
        self._hashes = HashNumbering()
        self._bytes, self._bounds = Column(np.uint8), Column(np.uint64)  # the ids, by code
        self._bounds.extend(np.zeros(1, np.uint64))

    def encode(self, ids: Ids | Packed, codes: Codes) -> bool:
        if not isinstance(ids, Packed):
            for start in range(0, len(ids), _STEP):
                self.encode(packed(ids[start : start + _STEP]), codes[start : start + _STEP])
            return True
        while not self._encode(ids.text, ids.bounds, codes):
            self._reseed()
        if ids.repeats is not None:
            codes[:] = np.repeat(codes[: len(ids.repeats)], ids.repeats)
        return True

    def finish(self, columns: Iterable[Codes]) -> tuple[Ids, Codes]:
        self._hashes = HashNumbering()
        ids = _unpacked(self._bytes.take(), self._bounds.take())
        order = ids.arg_sort()
        return ids.gather(order), inverse(order.to_numpy())

    def _encode(self, text: Bytes, bounds: Bounds, codes: Codes) -> bool:
        known = self._hashes.count
        self._hashes.encode(_hashes(text, bounds, self._seed), codes)
        new = self._hashes.count - known
        self._bytes.room(len(text))
        self._bounds.room(new)
        if not _match_or_keep(text, bounds, codes, self._bytes.whole, self._bounds.whole, known):
            return False
        self._bounds.length += new
        self._bytes.length = int(self._bounds.values[-1])
        return True

    def _reseed(self) -> None:
        """Hash the known ids again, in order, until they differ. Their codes stay the same."""
        self._seed += 1
        self._hashes = HashNumbering()
        hashes = _hashes(self._bytes.values, self._bounds.values, self._seed)
        self._hashes.encode(hashes, np.empty(len(hashes), np.uint32))
        if self._hashes.count < len(hashes):
            self._reseed()


def packed(ids: Ids) -> Packed:
    texts, repeats = as_text(ids), None
    if len(set(texts.head(32).to_list())) <= 16 < len(texts):  # probably sorted, so look each run up once
        starts = np.flatnonzero(np.append(True, (texts[1:] != texts[:-1]).to_numpy()))
        texts, repeats = texts[starts], np.diff(starts, append=len(texts))
    bounds = np.zeros(len(texts) + 1, np.uint64)
    np.cumsum(texts.str.len_bytes().to_numpy(), out=bounds[1:], dtype=np.uint64)
    return Packed(
        np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8), bounds, repeats, len(ids)
    )


def _unpacked(text: Bytes, bounds: Bounds) -> pl.Series:
    def piece(start: int) -> pl.Series:
        some = bounds[start : start + _STEP + 1].astype(np.int64)
        places = pl.DataFrame({"start": some[:-1] - some[0], "length": np.diff(some)})
        texts = pl.lit(text[some[0] : some[-1]].tobytes()).bin.slice(pl.col("start"), pl.col("length"))
        return places.select(texts.cast(pl.String)).to_series()

    return pl.concat(ahead(piece, range(0, max(1, len(bounds) - 1), _STEP)), rechunk=True)


def _hashes(text: Bytes, bounds: Bounds, seed: int) -> NDArray[np.int64]:
    hashes = np.empty(len(bounds) - 1, np.int64)
    _hash_each(text, bounds, seed, hashes)
    return hashes


def _half_at(text: Bytes, at: np.uint64) -> np.uint64:
    one, two, three = at + np.uint64(1), at + np.uint64(2), at + np.uint64(3)
    return np.uint64(text[at] | text[one] << 8 | text[two] << 16 | text[three] << 24)


def _word_at(text: Bytes, at: np.uint64) -> np.uint64:
    """Eight bytes as one number. This compiles to a single load."""
    return _half_at(text, at) | _half_at(text, at + np.uint64(4)) << np.uint64(32)


def _differ(one: Bytes, at: np.uint64, other: Bytes, other_at: np.uint64, length: np.uint64) -> bool:
    difference = np.uint64(0)
    if length < _WORD:
        for i in range(length):
            difference |= np.uint64(one[at + np.uint64(i)] ^ other[other_at + np.uint64(i)])
        return bool(difference)
    done, last = np.uint64(0), length - _WORD
    while done < last and not difference:
        difference = _word_at(one, at + done) ^ _word_at(other, other_at + done)
        done += _WORD
    return bool(difference | (_word_at(one, at + last) ^ _word_at(other, other_at + last)))


@kernel
def _hash_each(text: Bytes, bounds: Bounds, seed: int, hashes: NDArray[np.int64]) -> None:
    for i in range(len(hashes)):
        at, end = bounds[i], bounds[i + 1]
        state, last = mixed(np.uint64(seed) << np.uint64(32) | end - at), np.uint64(0)
        if end - at < _WORD:
            for place in range(at, end):
                last = last << _WORD | np.uint64(text[place])
        else:
            last = _word_at(text, end - _WORD)  # it may overlap the word before
            while at + _WORD < end:
                state = mixed(state ^ _word_at(text, at))
                at += _WORD
        hashes[i] = mixed(state ^ last)


@kernel
def _match_or_keep(
    text: Bytes, bounds: Bounds, codes: Codes, kept: Bytes, kept_bounds: Bounds, count: int
) -> int:
    """Keep the text of each new code, and compare the others with theirs. Returns 0 if one differs."""
    for i in range(len(bounds) - 1):
        at, length, code = bounds[i], bounds[i + 1] - bounds[i], codes[i]
        kept_at = kept_bounds[code]
        if code == count:
            for place in range(length):
                kept[kept_at + np.uint64(place)] = text[at + np.uint64(place)]
            count += 1
            kept_bounds[count] = kept_at + length
        elif kept_bounds[code + 1] - kept_at != length or _differ(text, at, kept, kept_at, length):
            return 0
    return 1
