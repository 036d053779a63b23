"""Edge data in a text file, whose cells must show their own type.

A column holds integers until a cell is something else. That cell decides whether it holds floats, dates, true
and false, or text.
"""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import polars as pl

from vertexflow.edges.data import Column, as_column, missing_value
from vertexflow.ids import plain_integers
from vertexflow.io.filters import MISSING, moments
from vertexflow.io.numbers import FailAtRow, NumberReader

_KINDS = {
    "a number": r"(?i)[+-]?((\d[\d,]*\.?\d*|[.,]\d+)([ed][+-]?\d+)?|inf|infinity|nan)",
    "an ISO date": r"\d{4}-\d\d-\d\d([T ]\d.*)?",
    "true or false": r"(?i)true|false",
    "text": r"(?s).*",
}


class DataReader:
    """Reads one column, batch by batch and in order. `settle` then refuses a gap among integers."""

    def __init__(self, name: str, comma_is_decimal: bool) -> None:
        self._name, self._numbers = name, NumberReader("edge data", comma_is_decimal)
        self._kind: str | None = None  # a key of _KINDS, or None while there are only integers
        self._gap: Exception | None = None  # raised unless the column turns out to hold floats
        self._lost_spelling = False  # an integer such as 007 has been given out, and cannot become a label

    def read(self, cells: pl.Series, fail: FailAtRow) -> Column:
        if self._kind is None and cells.dtype == pl.Int64:
            return cells.to_numpy()
        text = cells.cast(pl.String).fill_null("").str.strip_chars()
        if self._kind is None and (integers := self._integers(text, fail)) is not None:
            return integers
        values = self._parsed(text, fail)
        for row in _unread(text, values).head(1):
            cause = f"the edge data {self._name!r} is {text[row][:100]!r}, which is not {self._kind}"
            raise fail(row, cause)
        return as_column(values, self._name, lambda row: fail(row, missing_value(self._name)))

    def lessons(self) -> list[tuple[Any, ...]]:
        """What it has learnt that bears on later cells."""
        has_comma, is_open = "," in self._numbers.marks, self._kind is None
        learnt = self._kind, has_comma, is_open and bool(self._gap), is_open and self._lost_spelling
        return [(self._name, *learnt)] * any(learnt)

    def settle(self) -> None:
        if self._gap and self._kind != "a number":
            raise self._gap

    def _integers(self, text: pl.Series, fail: FailAtRow) -> Column | None:
        """The cells as integers, or None if one of them has settled another kind."""
        integers = text.cast(pl.Int64, strict=False)
        for row in _unread(text, integers).head(1):
            cell = text[row]
            if re.fullmatch(r"[+-]?[0-9]+", cell):
                raise fail(
                    row, f"the edge data {self._name!r} is {cell[:100]}, which does not fit in 64 bits"
                )
            self._kind = next(kind for kind, form in _KINDS.items() if re.fullmatch(form, cell[:100]))
            if self._kind != "a number" and self._gap:
                raise self._gap
            if self._kind == "text" and self._lost_spelling:
                raise fail(row, f"the edge data {self._name!r} is {cell[:100]!r}, far below numbers alone")
            return None
        for row in integers.is_null().arg_true().head(self._gap is None):
            self._gap = fail(row, missing_value(self._name))
        self._lost_spelling |= plain_integers(text).null_count() > integers.null_count()
        return np.asarray(integers.to_numpy())

    def _parsed(self, text: pl.Series, fail: FailAtRow) -> pl.Series:
        """Null where a cell is not of the column's kind."""
        if self._kind == "a number":
            return self._numbers.parse(text, fail)
        if self._kind == "an ISO date":
            return moments(text, by_day=False)
        if self._kind == "true or false":
            return text.str.to_lowercase().replace_strict({"true": True, "false": False}, default=None)
        return text


def _unread(text: pl.Series, values: pl.Series) -> pl.Series:
    """The rows that gave no value, although their cells are not marked as missing. `NaN` is a float."""
    rows = values.is_null().arg_true()
    return rows.filter(~text.gather(rows).str.to_lowercase().is_in([one for one in MISSING if one != "nan"]))
