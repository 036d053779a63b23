"""Workbooks, through calamine. A sheet is read as the CSV file that it would be saved as."""

from __future__ import annotations

import csv
import io
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from vertexflow.edges.builder import EdgeBatch
from vertexflow.io.display import listed
from vertexflow.io.formats.libraries import library
from vertexflow.io.formats.matrix import read_dense_table
from vertexflow.io.options import ReadOptions
from vertexflow.io.reading import Reading
from vertexflow.io.text.source import Source
from vertexflow.io.text.table import read_table


def is_workbook(source: Source) -> bool:
    start = source.peek()
    is_named = source.plain_path.suffix.lower() in (".xlsx", ".xlsm", ".xlsb", ".ods")
    is_zip = start.startswith(b"PK\x03\x04")
    return start.startswith(b"\xd0\xcf\x11\xe0") or (
        is_zip and (is_named or b"xl/" in start or b"[Content_" in start)
    )


def read_excel(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    read = read_dense_table if reading.options.format == "matrix" else read_table
    return read(sheet_as_text(source, reading.options), reading)


def sheet_as_text(source: Source, options: ReadOptions) -> Source:
    """The sheet that the options name, or else the only one that has cells."""
    with library("python_calamine", "Excel", source) as calamine:
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(source.read_all()))
        names = [name for name in book.sheet_names if (options.sheet or name).casefold() == name.casefold()]
        sheets = [sheet for sheet in map(book.get_sheet_by_name, names) if sheet.height]
        if len(sheets) > 1 or not names:
            raise source.error(None, f"the sheets are {listed(book.sheet_names)}; name one with `sheet=`")
        rows = sheets[0].to_python(skip_empty_area=False) if sheets else []
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    stream = io.BufferedReader(io.BytesIO(text.getvalue().encode()))
    return Source(source.path, stream, replace(options, encoding=None, separator=","))


def _cell(value: Any) -> Any:
    """Every number in a workbook is a float, ids included."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
