"""A table as a workbook, through XlsxWriter. Each cell is written with its type, so text stays text."""

from __future__ import annotations

import io
import math
from typing import IO, Any

import polars as pl
import xlsxwriter

from vertexflow.errors import InputError

MOST_ROWS = 1_048_575  # below the header
_MOST_COLUMNS, _MOST_CHARACTERS = 16_384, 32_767
_EXACT = 10**15  # a spreadsheet keeps 15 digits of a number
_ELSEWHERE = "write .csv or .parquet instead"


def check_rows(count: int) -> None:
    if count > MOST_ROWS:
        cause = f"a workbook holds {MOST_ROWS:,} rows, and this table has {count:,}"
        raise InputError(f"{cause}; keep only the top rows, or {_ELSEWHERE}")


def write_workbook(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    """One sheet, whose header stays in view and can sort and filter."""
    check_rows(len(frame))
    if frame.width > _MOST_COLUMNS:
        raise InputError(f"a workbook holds {_MOST_COLUMNS:,} columns, not {frame.width:,}; {_ELSEWHERE}")
    columns = list(map(_storable, frame))
    zipped = io.BytesIO()  # a failed write to the stream is then an ordinary OSError
    with xlsxwriter.Workbook(zipped, {"constant_memory": True, "use_zip64": True}) as book:
        sheet = book.add_worksheet()
        text, whole = book.add_format({"num_format": "@"}), book.add_format({"num_format": "0"})

        def write_text(row: int, column: int, cell: str, style: Any = text) -> None:
            if cell.startswith("<r>") and cell.endswith("</r>"):  # XlsxWriter would take it for its own XML
                sheet.write_rich_string(row, column, cell[0], cell[1], cell[2:], style)
            else:
                sheet.write_string(row, column, cell, style)

        def write_float(row: int, column: int, cell: float) -> None:
            if math.isfinite(cell):
                sheet.write_number(row, column, cell)
            elif math.isinf(cell):
                sheet.write_string(row, column, str(cell))

        def write_integer(row: int, column: int, cell: int) -> None:
            sheet.write_number(row, column, cell, whole)

        by_type = {pl.String: write_text, pl.Float64: write_float, pl.Boolean: sheet.write_boolean}
        writers = [by_type.get(column.dtype.base_type(), write_integer) for column in columns]
        heading = book.add_format({"num_format": "@", "bold": True})
        for at, column in enumerate(columns):
            write_text(0, at, column.name, heading)
            sheet.set_column(at, at, _width(column))
        sheet.freeze_panes(1, 0)
        sheet.autofilter(0, 0, len(frame), frame.width - 1)
        for row, cells in enumerate(pl.DataFrame(columns).iter_rows(), 1):
            for at, cell in enumerate(cells):
                if cell is not None:
                    writers[at](row, at, cell)
    stream.write(zipped.getbuffer())


def _storable(column: pl.Series) -> pl.Series:
    """Floats, booleans, integers that a spreadsheet holds exactly, or else text."""
    if column.dtype.is_float() or column.dtype == pl.Boolean:
        return column.cast(pl.Float64) if column.dtype.is_float() else column
    if column.dtype.is_integer() and (column.cast(pl.Float64).abs() < _EXACT).all():
        return column
    column = column.cast(pl.String)
    for cell in column.filter(column.str.len_chars() > _MOST_CHARACTERS).head(1):
        cause = f"a cell of a workbook holds {_MOST_CHARACTERS:,} characters"
        raise InputError(f"{cause}, and the text {cell[:40]!r}... has {len(cell):,}; {_ELSEWHERE}")
    return column


def _width(column: pl.Series) -> int:
    """Wide enough for the first rows and the header with its filter button, within reason."""
    cells = (
        [12] if column.dtype.is_float() else column.head(1000).cast(pl.String).str.len_chars().drop_nulls()
    )
    return min(80, 2 + max([len(column.name) + 2, *cells]))
