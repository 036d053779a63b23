"""The small tables beside a graph: a list of ids, or ids with a number each, such as a saved result."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.edges.packed import Packed
from vertexflow.ids import Ids, is_plain_integer
from vertexflow.io.cells import SPACES, Cells, Fail, Splitter, checked_ids, split_rows
from vertexflow.io.layout import Layout, check_titles, find_layout, is_number
from vertexflow.io.numbers import checked_numbers
from vertexflow.io.parquet import ParquetTable, is_parquet
from vertexflow.io.source import Source, open_source
from vertexflow.io.write import FORMULA

_ID_NAME = re.compile(r"(?i)(?:vertex|node|seed|page)(?:s|[ _]?id)?|vertices|~?ids?|urls?|address|name|label")
_NUMBER_NAMES = {"weight", "score", "value", "rank", "pagerank", "owner", "worker", "part", "partition"}
_REMARK = r"^[#%](?:\W|$)"  # in a list of ids, where `#python` is one
_COLUMN_BREAK = re.compile(r"\t|[,;]\S")  # `Paris, TX` is one id
_WHOLE_LINE = "\x1f"  # a separator that no line holds


def read_id_table(
    path: str | os.PathLike[str], *, header: bool | None = None, encoding: str | None = None
) -> tuple[Ids, NDArray[np.float64]]:
    """The ids in the first column and the numbers, none negative, in the second. No id may repeat."""
    with open_source(path, encoding) as source:
        cells, fail, comma_is_decimal = _read(source, 2, header)
    ids = _ids(cells, fail)
    repeats = ~cells.column(0).is_first_distinct()
    if repeats.any():
        row = repeats.arg_max() or 0
        raise fail(cells.lines[row], f"the id {str(ids[row])!r} is listed twice")
    return ids, checked_numbers(
        cells.column(1), "value", comma_is_decimal, lambda row, cause: fail(cells.lines[row], cause)
    )


def read_id_list(
    path: str | os.PathLike[str], *, header: bool | None = None, encoding: str | None = None
) -> Ids:
    """One id a line, or the first column of a table whose header calls it `vertex`, `id` or the like."""
    with open_source(path, encoding) as source:
        cells, fail, _ = _read(source, 1, header)
    return _ids(cells, fail)


def _ids(cells: Cells, fail: Fail) -> Ids:
    ids = checked_ids(cells, 0, "the id is empty", fail)
    return ids.to_series() if isinstance(ids, Packed) else ids


def _read(source: Source, count: int, header: bool | None) -> tuple[Cells, Fail, bool]:
    """The first `count` columns, how to word an error in them, and whether a comma marks decimals."""
    used = list(range(count))
    if is_parquet(source):
        table = ParquetTable(source)
        if table.shape.width < count:
            raise source.error(None, "expected two columns, an id and a number")
        return _joined(source, list(table.cells(used))), table.error, False
    layout = _table_layout(source, header) if count == 2 else _list_layout(source, header)
    if layout is None or not layout.rows:
        raise source.error(None, "there are no ids in it")
    splitter = Splitter(source, layout.separator, layout.width, used, layout.shape.optional(used))
    cells = _joined(source, list(map(splitter.split, source.blocks(layout.rows[0].line))))
    if layout.separator == _WHOLE_LINE:
        cells = cells.filter(~cells.text(0).str.contains(_REMARK))
    if layout.separator in ",;" or source.plain_path.suffix.lower() == ".csv":
        text = cells.text(0)
        guarded = text.str.starts_with("'") & text.str.contains(FORMULA)
        cells.columns[0] = text.str.slice(1).zip_with(guarded, text)
    return cells, source.error, layout.separator == ";"


def _names_ids(cell: str) -> bool:
    return _ID_NAME.fullmatch(cell) is not None


def _holds_names(cells: Sequence[str]) -> bool:
    first, second = (cell.casefold() for cell in [*cells, "", ""][:2])
    return (_names_ids(first) and not is_number(second)) or second in _NUMBER_NAMES


def _table_layout(source: Source, header: bool | None) -> Layout | None:
    layout = find_layout(source, _holds_names, header)
    if layout is None or layout.header:
        return layout
    first = layout.rows[0]
    if layout.width < 2:
        raise source.error(first.line, "expected two columns, an id and a number")
    if header is None:
        later = layout.with_header().ids([0])
        header = not (any(map(is_number, first.cells[:2])) or first.cells[0] in later)
        if header and not (later and all(map(is_plain_integer, later))):
            cause = "cannot tell whether this row is a header (--header and --no-header are for the graph)"
            raise source.error(
                first.line, f"{cause}; name the columns `vertex,weight`\n{source.preview(first.line)}"
            )
    layout = layout.with_header() if header else layout
    check_titles(source, layout)
    return layout


def _list_layout(source: Source, header: bool | None) -> Layout | None:
    table = find_layout(source, lambda cells: _names_ids(cells[0]), header)
    if table and table.header and table.separator != SPACES:
        return table
    sample = source.head_block(1, 1000)
    rows = list(split_rows(source, sample, _WHOLE_LINE, strict=False))
    rows = [row for row in rows if row.filled and not re.match(_REMARK, row.cells[0])]
    if not rows:
        return None
    has_columns = table is not None and table.width > 1 and table.separator != SPACES
    if has_columns and len(rows) > 1 and all(_COLUMN_BREAK.search(row.cells[0]) for row in rows):
        cause = "expected one id a line; head the first column `vertex`, or quote ids that hold separators"
        raise source.error(rows[0].line, f"{cause}\n{source.preview(rows[0].line)}")
    layout = Layout(_WHOLE_LINE, 1, None, rows, [])
    if header is None:
        first, *later = layout.ids([0])
        titles_numbers = bool(later) and all(map(is_plain_integer, later)) and not is_number(first)
        header = _names_ids(first) or titles_numbers
    return replace(layout, rows=rows[1:]) if header else layout


def _joined(source: Source, parts: list[Cells]) -> Cells:
    if not sum(len(part.lines) for part in parts):
        raise source.error(None, "there are no ids in it")
    frames = (pl.DataFrame({str(i): part.column(i) for i in part.columns}) for part in parts)
    columns = pl.concat(frames, how="vertical_relaxed")  # integers become text beside text
    return Cells(dict(enumerate(columns)), np.concatenate([part.lines for part in parts]))
