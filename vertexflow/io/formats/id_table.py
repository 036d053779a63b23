"""The small tables beside a graph: a list of ids, or ids with a number each, such as a saved result."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Sequence

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.edges.builder import EdgeBatch
from vertexflow.edges.packed import Packed
from vertexflow.errors import InputError
from vertexflow.ids import Ids, narrowed
from vertexflow.io.cells import Cells
from vertexflow.io.formats.excel import is_workbook, sheet_as_text
from vertexflow.io.formats.parquet import ParquetTable, is_parquet
from vertexflow.io.guess.layout import (
    ID_NAME,
    SPACES,
    Fail,
    Layout,
    are_integers,
    check_titles,
    is_header,
    is_number,
)
from vertexflow.io.numbers import NumberReader
from vertexflow.io.options import ReadOptions
from vertexflow.io.reading import Reading, Recurrence
from vertexflow.io.text.source import Source, open_source
from vertexflow.io.text.splitter import Splitter, layout_of
from vertexflow.io.write import parts_in, unguarded

_NUMBER_NAMES = {"weight", "score", "value", "rank", "pagerank", "owner", "worker", "part", "partition"}
_REMARK = r"^[#%](?:\W|$)"  # in a list of ids, where `#python` is one
_COLUMN_BREAK = re.compile(r"\t|[,;]\S")  # `Paris, TX` is one id
_FIRST_CELL = r'^\s*"?(?:([^\t,;|"]+)"?\s*[\t,;|]|(\d+) )'  # before a separator, or a number before a space
_WHOLE_LINE = "\x1f"  # a separator that no line holds


def read_id_table(
    path: str | os.PathLike[str],
    *,
    header: bool | None = None,
    encoding: str | None = None,
    prefer: Sequence[str] = (),
) -> tuple[Ids, NDArray[np.float64]]:
    """The ids in the first column and the numbers, none negative, in the second. No id may repeat.

    prefer: names of columns. The first of them that the table has gives the numbers instead.
    """
    cells, fail, separator = _read(path, encoding, 2, lambda source: _table_layout(source, header), prefer)
    ids = _ids(cells, fail)
    for row in (~cells.column(0).is_first_distinct()).arg_true().head(1):
        raise fail(cells.lines[row], f"the id {str(ids[row])!r} is listed twice")
    numbers = NumberReader("value", comma_is_decimal=separator == ";")
    return ids, numbers.weights(
        cells.column(max(cells.columns)), lambda row, cause: fail(cells.lines[row], cause)
    )


def read_id_list(
    path: str | os.PathLike[str], *, header: bool | None = None, encoding: str | None = None
) -> Ids:
    """One id a line, or the first column of a table whose header calls it `vertex`, `id` or the like."""
    return _ids(*_read(path, encoding, 1, lambda source: _list_layout(source, header))[:2])


def add_vertices_file(reading: Reading) -> None:
    """Add the ids of `vertices=`, if that is a path.

    If its lines may be either whole ids or the rows of a table without a header, the edges decide: it is a
    table if its first cell is one of their ids.
    """
    path, encoding = reading.options.vertices, reading.options.encoding
    if not isinstance(path, str | os.PathLike):
        return
    refusals: list[InputError] = []
    cells, fail, separator = _read(path, encoding, 1, lambda source: _list_layout(source, None, refusals))
    lines, text = _ids(cells, fail), cells.text(0)
    firsts = text.str.extract(_FIRST_CELL, 1).fill_null(text.str.extract(_FIRST_CELL, 2)).str.strip_chars()
    may_be_table = separator == _WHOLE_LINE and not firsts.has_nulls() and firsts.is_unique().all()
    ids = narrowed(firsts) if may_be_table else lines

    def decide(recurs: bool, saw_text: bool) -> Iterable[EdgeBatch]:
        is_table = may_be_table and (recurs or (isinstance(ids, np.ndarray) and not saw_text))
        if refusals and not is_table:
            raise refusals[0]
        reading.vertices.append(ids if is_table else lines)
        return ()

    if may_be_table:
        reading.watchers.append(Recurrence([firsts[0]], decide))
    else:
        decide(False, False)


def _ids(cells: Cells, fail: Fail) -> Ids:
    ids = cells.ids(0, "the id is empty", fail)
    return ids.to_series() if isinstance(ids, Packed) else ids


def _read(
    path: str | os.PathLike[str],
    encoding: str | None,
    count: int,
    find: Callable[[Source], Layout | None],
    prefer: Sequence[str] = (),
) -> tuple[Cells, Fail, str | None]:
    """The first `count` columns, how to word an error in them, and the separator."""
    options = ReadOptions(encoding=encoding)

    def columns(names: Sequence[str] | None) -> list[int]:
        """A preferred column takes the place of the second."""
        rest = list(names or ())[1:]
        return next(([0, 1 + rest.index(name)] for name in prefer if name in rest), list(range(count)))

    def parquet_cells(source: Source, table: ParquetTable) -> list[Cells]:
        if table.shape.width < count:
            raise source.error(None, "expected two columns, an id and a number")
        return list(table.cells(columns(table.shape.names)))

    if parts := parts_in(path):
        pieces: list[Cells] = []
        for part in parts:
            with open_source(part, options) as source:
                pieces += parquet_cells(source, ParquetTable(source))
        cells = _joined(source, pieces)
        cells.lines[:] = np.arange(1, len(cells.lines) + 1)  # through all the parts
        return cells, lambda row, cause: InputError(f"{path}, row {row}: {cause}"), None
    with open_source(path, options) as source:
        if is_parquet(source):
            table = ParquetTable(source)
            return _joined(source, parquet_cells(source, table)), table.error, None
        source = sheet_as_text(source, options) if is_workbook(source) else source
        layout = find(source)
        if layout is None or not layout.rows:
            raise source.error(None, "there are no ids in it")
        used, has_integer_ids = columns(layout.header), are_integers(layout.rows, [0])
        splitter = Splitter(
            source, layout.separator, layout.width, used, layout.width - 1 - used[-1], has_integer_ids
        )
        cells = _joined(source, list(map(splitter.split, source.blocks(layout.rows[0].line))))
    if layout.separator == _WHOLE_LINE:
        cells = cells.filter(~cells.text(0).str.contains(_REMARK))
    if layout.separator in ",;" or source.plain_path.suffix.lower() == ".csv":
        cells.columns[0] = unguarded(cells.text(0))
    return cells, source.error, layout.separator


def _names_ids(cells: Sequence[str]) -> bool:
    return ID_NAME.fullmatch(cells[0]) is not None or re.search(r"(?i):ID\b", cells[0]) is not None


def _holds_names(cells: Sequence[str]) -> bool:
    second = [*cells, "", ""][1].casefold()
    return (_names_ids([*cells, ""]) and not is_number(second)) or second in _NUMBER_NAMES


def _table_layout(source: Source, header: bool | None) -> Layout | None:
    layout = layout_of(source, _holds_names, header)
    if layout is None or layout.header:
        return layout
    first = layout.rows[0]
    if layout.width < 2:
        raise source.error(first.line, "expected two columns, an id and a number")
    if header is None and (header := is_header(first.cells[:2], layout.with_header().ids([0]))) is None:
        cause = "cannot tell whether this row is a header; name the columns `vertex,weight`"
        raise source.error_with_rows(first.line, cause)
    layout = layout.with_header() if header else layout
    check_titles(layout, lambda line, cause: source.error(line, cause.partition(";")[0]))
    return layout


def _list_layout(
    source: Source, header: bool | None, refusals: list[InputError] | None = None
) -> Layout | None:
    """A table if its first column is surely the ids, and otherwise whole lines.

    Lines that all split into columns are refused. If `refusals` is given, the error is put there instead.
    """
    table = layout_of(source, lambda cells: _names_ids([*cells, ""]), header)
    has_columns = table is not None and table.width > 1 and table.separator != SPACES
    if table and table.header and table.separator != SPACES:
        return table
    sample = source.head_block(source.head.first_line, 1000)
    rows = [row for row in source.rows(sample, _WHOLE_LINE, strict=False) if row.filled]
    rows = [row for row in rows if not re.match(_REMARK, row.cells[0])]
    lines = [row.cells[0] for row in rows]
    if not rows:
        return None
    if has_columns and len(lines) > 1 and all(map(_COLUMN_BREAK.search, lines)):
        cause = "expected one id a line; head the first column `vertex`, or quote ids that hold separators"
        refusal = source.error_with_rows(rows[0].line, cause)
        if refusals is None:
            raise refusal
        refusals.append(refusal)
    if header is None:
        header = _names_ids(lines) or is_header(lines[:1], lines[1:])
    return Layout(_WHOLE_LINE, 1, lines[:1] if header else None, rows[bool(header) :], [])


def _joined(source: Source, parts: list[Cells]) -> Cells:
    if not sum(len(part.lines) for part in parts):
        raise source.error(None, "there are no ids in it")
    frames = (pl.DataFrame({str(i): part.column(i) for i in part.columns}) for part in parts)
    columns = pl.concat(frames, how="vertical_relaxed")  # integers become text beside text
    return Cells(
        {int(column.name): column for column in columns}, np.concatenate([part.lines for part in parts])
    )
