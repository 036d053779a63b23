"""A table that lies beside a graph and has an id in its first column: labels, or ids to merge.

Such a list often has no header, and its other cells are free text. So its layout is judged by its ids, where
an edge list's is judged by its shape.
"""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterator, Sequence

import polars as pl

from vertexflow.io.formats.excel import is_workbook, sheet_as_text
from vertexflow.io.formats.parquet import ParquetTable, is_parquet
from vertexflow.io.frames import Frame
from vertexflow.io.guess.layout import SEPARATORS, SPACES, Row, is_number, misfit
from vertexflow.io.options import ReadOptions
from vertexflow.io.text.scanner import scan_cells
from vertexflow.io.text.source import Block, Source, open_source
from vertexflow.io.write import parts_in, unguarded

CountIds = Callable[[list[str]], int]  # how many of these texts are known to be ids

_SAMPLE_LINES = 200
_HEADING = re.compile(
    r"(?i)[\W_]*(?:(?:vertex|node|page|id|key|code|url|address|name|label|title|type|from|to|source|target"
    r"|destination|old|new|alias|original|final|canonical|redirect|becomes|merged?|into)[\W_]*)+"
    r"|.*(?:[ _:]id|(?-i:[a-z]I[dD]))(?:\(.*\))?"
)
_ID_AND_REST = r'^\s*(?<id>"[^"]*"|\S+)\s*(?<rest>.*?)\s*$'


def read_side_table(
    path: str | os.PathLike[str], options: ReadOptions, count_ids: CountIds | None = None
) -> Frame:
    """The columns as polars Series, of text unless the file has types. An empty file has no columns.

    Only the encoding and the separator of `options`, which are the graph's, apply, and the separator only if
    the file has it.
    """
    if parts := [read_side_table(part, options) for part in parts_in(path)]:
        return Frame(
            parts[0].names,
            [pl.concat(pieces) for pieces in zip(*(part.columns for part in parts), strict=True)],
        )
    with open_source(path, ReadOptions(encoding=options.encoding)) as source:
        if is_parquet(source):
            table = ParquetTable(source).whole()
            return Frame(table.columns, table.get_columns())
        if is_workbook(source):
            source = sheet_as_text(source, ReadOptions())
        elif options.separator not in (None, *SEPARATORS) and options.separator.encode() in source.peek():
            source.separate_by(options.separator)
        separator, rows = _first_rows(source, count_ids)
        if not rows:
            return Frame(None, [])
        names = rows[0].cells if _is_header(rows, count_ids) else None
        first_line = rows[1].line if names and rows[1:] else rows[0].line
        width = len(names) if names else max(len(row.cells) for row in rows)
        is_free_text = separator == SPACES and (names is None or width == 2)
        pieces = [
            _id_and_rest(source, block) if is_free_text else _cells(source, block, separator, width)
            for block in source.blocks(first_line)
        ]
    columns = pl.concat(pieces).slice(int(names is not None and not rows[1:])).get_columns()
    if separator in ",;":
        columns[0] = unguarded(columns[0])
    return Frame(names, columns)


def _first_rows(source: Source, count_ids: CountIds | None) -> tuple[str, list[Row]]:
    """The separator that leaves the most ids in front, and the first rows by it, without titles above."""
    sample = source.head_block(1, _SAMPLE_LINES)
    tried = {
        separator: [row for row in source.rows(sample, separator, strict=False) if _has_cells(row)]
        for separator in ([source.separator] if source.separator else SEPARATORS)
    }

    def evidence(separator: str) -> tuple[int, bool, bool, int]:
        firsts = [row.cells[0] for row in tried[separator] if len(row.cells) > 1]
        splits_most = 2 * len(firsts) > len(tried[separator])
        return count_ids(firsts) if count_ids else 0, splits_most, separator != SPACES, len(firsts)

    separator = max(tried, key=evidence)
    rows = tried[separator]
    if rows and not any(evidence(separator)[:2]):
        raise source.error_with_rows(rows[0].line, "expected an id and at least one more column")
    is_title = [row.filled == 1 and bool(row.cells[0]) for row in rows]
    return separator, rows[is_title.index(False) :] if not all(is_title) else rows


def _has_cells(row: Row) -> bool:
    return row.filled > 0 and (row.is_tag or not row.marked)


def _is_header(rows: Sequence[Row], count_ids: CountIds | None) -> bool:
    """A row that does not begin with a known id is used for nothing, so a mistake only misnames columns."""
    first, later = rows[0].cells[:2], [row.cells for row in rows[1:] if row.filled > 1]
    if not first[0] or all(map(_HEADING.fullmatch, first)):
        return True
    if is_number(first[0]) or "/" in first[0] or (count_ids and count_ids(first[:1])):
        return False
    is_unlike = [_form(cell) not in {_form(cells[i]) for cells in later} for i, cell in enumerate(first)]
    if count_ids is None:  # the row may matter, so only names above numbers or URLs make a header
        return bool(later) and all(is_number(cells[0]) or "/" in cells[0] for cells in later)
    return any(is_unlike) or any(map(_HEADING.fullmatch, first))


def _form(cell: str) -> str:
    """`Q42` and `Q7` have the same form, and so have `New York` and `Los Angeles`."""
    return re.sub(r"\d+", "0", re.sub("[A-Z]+", "A", re.sub("[a-z]+", "a", cell)))


def _cells(source: Source, block: Block, separator: str, width: int) -> pl.DataFrame:
    source.decode(block.data, block.first_line)  # to refuse what is not UTF-8
    if found := scan_cells(block, separator, width, range(width)):
        return pl.DataFrame({str(i): texts.to_series() for i, texts in found.columns.items()})

    def padded() -> Iterator[list[str]]:
        for row in filter(_has_cells, source.rows(block, separator)):
            if any(row.cells[width:]):
                raise source.error(row.line, f"{misfit(row, width)}; quote text that holds the separator")
            yield [*row.cells, *[""] * width][:width]

    return pl.DataFrame(list(padded()), dict.fromkeys(map(str, range(width)), pl.String), orient="row")


def _id_and_rest(source: Source, block: Block) -> pl.DataFrame:
    """Lines such as `7 New York`, in which only the first space separates."""
    lines = pl.Series(source.decode(block.data, block.first_line).split("\n"))
    lines = lines.filter(~lines.str.contains(r"^\s*(?:[#%](?:\W|$)|$)"))
    cells = lines.str.extract_groups(_ID_AND_REST).struct.unnest()
    return cells.select(pl.all().str.replace(r'^"([^"]*)"$', "$1"))
