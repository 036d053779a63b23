"""Some rows of any table, as columns of cells."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.edges.packed import Packed
from vertexflow.ids import Ids, as_ids, id_of, narrowed
from vertexflow.io.guess.layout import Fail

Values: TypeAlias = pl.Series | Packed | NDArray[np.int64]  # integers only where all are plainly written


class Cells(NamedTuple):
    """Rows, as columns by their position from 0. An empty cell is null or ''.

    A table that has types of its own also holds each column of edge data unchanged, under `~position`.
    """

    columns: dict[int, Values]
    lines: NDArray[np.int64]
    comments: int = 0
    short_rows: int = 0

    def column(self, position: int) -> pl.Series:
        values = self.columns[position]
        return values.to_series() if isinstance(values, Packed) else pl.Series(values)

    def text(self, position: int) -> pl.Series:
        return self.column(position).cast(pl.String).fill_null("")

    def holds(self, position: int, text: str) -> bool:
        """Whether a column of text has this one."""
        values = self.columns[position]
        is_text = values.dtype == pl.String if isinstance(values, pl.Series) else isinstance(values, Packed)
        return is_text and text in values

    def filter(self, keep: pl.Series) -> Cells:
        rows = np.flatnonzero(keep.to_numpy())
        return self._replace(columns={i: of[rows] for i, of in self.columns.items()}, lines=self.lines[rows])

    def ids(self, position: int, if_empty: str, fail: Fail, keep_text: bool = False) -> Ids | Packed:
        """A column as ids. Plainly written integers become integers, unless `keep_text`."""
        given = self.columns[position]
        if isinstance(given, np.ndarray):
            return given
        if isinstance(given, Packed) and "" not in given:
            return given.narrowed()  # a filter may have left only integers
        values = self.column(position)
        if values.dtype.is_float():
            values = values.fill_nan(None)
        if values.has_nulls() or (values.dtype == pl.String and (values == "").any()):
            raise fail(self.lines[(values.cast(pl.String).fill_null("") == "").arg_max() or 0], if_empty)
        ids = narrowed(values) if values.dtype == pl.String and not keep_text else as_ids(values)
        return ids.astype(np.int64, copy=False) if isinstance(ids, np.ndarray) else ids


def as_cells(column: pl.Series) -> pl.Series:
    """A typed column as numbers or text, which is all that the readers of cells know."""
    kind = column.dtype
    if kind.is_float() or (kind.is_integer() and kind != pl.Int128):
        return column
    if kind == pl.Binary:
        texts = {value: id_of(value) for value in column.drop_nulls().unique()}
        return column.replace_strict(texts, default=None, return_dtype=pl.String)
    if isinstance(kind, pl.Datetime) and kind.time_zone:  # polars cannot write every time zone, so use UTC
        column = column.to_physical().cast(pl.Datetime(kind.time_unit))
    text = column.cast(pl.String)
    return text.str.replace(r"\.0+$", "") if kind.is_decimal() else text
