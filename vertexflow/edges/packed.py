"""A column of texts as kernels take it: places in one array of bytes, such as a block of a file."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.compile.kernel import kernel

Bytes: TypeAlias = NDArray[np.uint8]
Places: TypeAlias = NDArray[np.unsignedinteger]

WORD = np.uint64(8)
_ZERO, _MINUS, _POINT = b"0-."
_NO_NUMBER = np.uint64(2**64 - 1)
_POWERS_OF_TEN = 10 ** np.arange(16, dtype=np.uint64)
_EACH_BYTE = np.uint64(0x0101010101010101)


@dataclass(frozen=True)
class Packed:
    """Text `i` is the UTF-8 in `text[starts[i]:stops[i]]`."""

    text: Bytes
    starts: Places
    stops: Places

    @classmethod
    def of(cls, texts: pl.Series) -> Packed:
        bounds = np.zeros(len(texts) + 1, np.uint64)
        np.cumsum(texts.str.len_bytes().to_numpy(), out=bounds[1:], dtype=np.uint64)
        text = np.frombuffer(texts.str.join("").cast(pl.Binary).item(), np.uint8)
        return cls.between(text, bounds)

    @classmethod
    def between(cls, text: Bytes, bounds: Places) -> Packed:
        """Texts that lie end to end."""
        if len(text) < 2**32:  # as in a block, so that the same compiled kernels serve
            bounds = bounds.astype(np.uint32)
        return cls(text, bounds[:-1], bounds[1:])

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: slice | NDArray[Any]) -> Packed:
        return Packed(self.text, self.starts[rows], self.stops[rows])

    def __contains__(self, wanted: str) -> bool:
        encoded = wanted.encode()
        places = self.starts[self.stops - self.starts == len(encoded)]
        for byte in encoded:
            places = places[self.text[places] == byte] + 1
            if not len(places):
                break
        return bool(len(places))

    def to_series(self) -> pl.Series:
        first, last = (self.starts.min(), self.stops.max()) if len(self) else (0, 0)
        places = pl.DataFrame({"start": self.starts - first, "length": self.stops - self.starts})
        whole = pl.Series([self.text[first:last].tobytes()])  # a literal of bytes is copied over and over
        texts = pl.lit(whole).bin.slice(pl.col("start"), pl.col("length"))
        return places.select(texts.cast(pl.String)).to_series()

    def narrowed(self) -> Packed | NDArray[np.int64]:
        """Integers if every text is a plainly written one, else the texts as they are."""
        numbers = np.empty(len(self), np.int64)
        return numbers if _parse_integers(self.text, self.starts, self.stops, numbers) else self

    def short_decimals(self) -> NDArray[np.float64] | None:
        """The numbers, if every text is up to 15 digits and perhaps a point, which is quick to convert."""
        numbers = np.empty(len(self))
        return numbers if _parse_decimals(self.text, self.starts, self.stops, numbers) else None


def word_at(text: Bytes, at: np.uint64) -> np.uint64:
    """Eight bytes as one number, the first lowest. This compiles to a single load."""
    return _half_at(text, at) | _half_at(text, at + np.uint64(4)) << np.uint64(32)


def _half_at(text: Bytes, at: np.uint64) -> np.uint64:
    one, two, three = at + np.uint64(1), at + np.uint64(2), at + np.uint64(3)
    return np.uint64(text[at] | text[one] << 8 | text[two] << 16 | text[three] << 24)


def _decimal(digits: np.uint64) -> np.uint64:
    """The value of eight digits, one a byte, by joining them in pairs, fours and eights."""
    pairs = (digits * np.uint64(10 << 8 | 1)) >> np.uint64(8) & np.uint64(0x00FF00FF00FF00FF)
    fours = (pairs * np.uint64(100 << 16 | 1)) >> np.uint64(16) & np.uint64(0x0000FFFF0000FFFF)
    return (fours * np.uint64(10_000 << 32 | 1)) >> np.uint64(32)


def _number(text: Bytes, start: np.uint64, stop: np.uint64) -> np.uint64:
    """The value of up to 19 digits, taken eight at a time, or _NO_NUMBER if one is no digit."""
    number, count = np.uint64(0), (stop - start - np.uint64(1)) % WORD + np.uint64(1)
    while start < stop:
        start += count
        word = word_at(text, start - WORD) if start >= WORD else _opening_word(text, start)
        before = (WORD - count) * WORD
        digits = (word ^ _EACH_BYTE * np.uint64(_ZERO)) >> before << before
        if (digits | digits + _EACH_BYTE * np.uint64(0x7F - 9)) & _EACH_BYTE * np.uint64(0x80):
            return _NO_NUMBER
        number, count = number * np.uint64(10**8) + _decimal(digits), WORD
    return number


def _opening_word(text: Bytes, stop: np.uint64) -> np.uint64:
    """The word that ends at `stop`, and so would start before the text."""
    word = np.uint64(0)
    for at in range(stop):
        word = word >> WORD | np.uint64(text[at]) << np.uint64(56)
    return word


@kernel
def _parse_integers(text: Bytes, starts: Places, stops: Places, numbers: NDArray[np.int64]) -> int:
    """Returns 0 at the first text that is no 64-bit integer, or is written like `007`, `+7` or `-0`."""
    for row in range(len(numbers)):
        start, stop = np.uint64(starts[row]), np.uint64(stops[row])
        if start == stop:
            return 0
        if stop - start <= WORD <= stop and text[start] > _ZERO:  # as most are, so this is compiled apart
            number = _number(text, start, stop)
            if number == _NO_NUMBER:
                return 0
            numbers[row] = number
            continue
        negative = np.uint64(text[start] == _MINUS)
        first = start + negative
        if (
            first == stop
            or stop - first > np.uint64(19)
            or (text[first] == _ZERO and stop - start > np.uint64(1))
        ):
            return 0
        number = _number(text, first, stop)
        if (number - negative) >> np.uint64(63):
            return 0
        numbers[row] = -np.int64(number) if negative else np.int64(number)
    return 1


@kernel
def _parse_decimals(text: Bytes, starts: Places, stops: Places, numbers: NDArray[np.float64]) -> int:
    """A float holds so few digits and their power of ten exactly, so one division rounds correctly."""
    for row in range(len(numbers)):
        start, stop = np.uint64(starts[row]), np.uint64(stops[row])
        after = stop  # the point
        while after > start and text[after - np.uint64(1)] != _POINT:
            after -= np.uint64(1)
        point, after = (after - np.uint64(1), after) if after > start else (stop, stop)
        if not np.uint64(0) < (point - start) + (stop - after) <= np.uint64(15):
            return 0
        whole, part, scale = (
            _number(text, start, point),
            _number(text, after, stop),
            _POWERS_OF_TEN[stop - after],
        )
        if _NO_NUMBER in (whole, part):
            return 0
        numbers[row] = (whole * scale + part) / scale
    return 1
