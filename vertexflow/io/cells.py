"""A block of lines as columns of cells.

`rectangle` takes every block whose rows are all whole. Any other block goes to the `csv` module, which is
slower but sees each row's own number of cells.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.edges.packed import Packed
from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids, narrowed
from vertexflow.io.rectangle import split_rectangle
from vertexflow.io.source import MAX_LINE_BYTES, Block, Source
from vertexflow.io.summary import counted

SPACES = " "  # as a separator, any run of spaces and tabs

Fail = Callable[[int, str], InputError]  # makes the error for a line and a cause
Values: TypeAlias = pl.Series | Packed | NDArray[np.int64]  # integers only where all are plainly written


class Row(NamedTuple):
    line: int
    cells: list[str]
    marked: bool  # it starts with an unquoted # or %

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


class Cells(NamedTuple):
    """Rows, as columns by their position from 0. An empty cell is null or ''."""

    columns: dict[int, Values]
    lines: NDArray[np.int64]
    comments: int = 0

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
        return Cells({i: values[rows] for i, values in self.columns.items()}, self.lines[rows], self.comments)


@dataclass(frozen=True)
class Splitter:
    """Splits the blocks of one table. Safe to call from several threads."""

    source: Source
    separator: str
    width: int
    used: Sequence[int]
    optional: int = 0  # how many cells a row may lack at its end

    def split(self, block: Block) -> Cells:
        if not block.data.isascii():
            self.source.decode(block.data, block.first_line)  # to refuse what is not UTF-8
        if found := split_rectangle(block, self.separator, self.width, self.used):
            columns, lines = found
            return Cells({column: texts.narrowed() for column, texts in columns.items()}, lines)
        return self._split_rows(block)

    def _split_rows(self, block: Block) -> Cells:
        kept, comments = [], 0
        for row in split_rows(self.source, block, self.separator):
            cells, missing = row.cells, self.width - len(row.cells)
            fits = missing <= self.optional and not any(cells[self.width :])
            if row.marked and not (fits and row.filled >= min(2, self.width)):
                check_comment(self.source, row)
                comments += 1
            elif any(cells):
                if not fits:
                    raise ragged(self.source, row, self.width, self.separator)
                kept.append(row._replace(cells=cells + [""] * missing) if missing > 0 else row)
        columns: dict[int, Values] = {
            i: pl.Series([row.cells[i] for row in kept], dtype=pl.String) for i in self.used
        }
        return Cells(columns, np.array([row.line for row in kept], np.int64), comments)


def checked_ids(cells: Cells, column: int, if_empty: str, fail: Fail) -> Ids | Packed:
    given = cells.columns[column]
    if isinstance(given, np.ndarray):
        return given
    if isinstance(given, Packed) and "" not in given:
        return given.narrowed()  # a filter may have left only integers
    values = cells.column(column)
    if values.dtype.is_float():
        values = values.fill_nan(None)
    elif not values.dtype.is_integer():
        values = values.cast(pl.String)
    if values.has_nulls() or (values.dtype == pl.String and (values == "").any()):
        raise fail(cells.lines[(values.cast(pl.String).fill_null("") == "").arg_max() or 0], if_empty)
    ids = narrowed(values) if values.dtype == pl.String else as_ids(values)
    return ids.astype(np.int64, copy=False) if isinstance(ids, np.ndarray) else ids


def split_rows(source: Source, block: Block, separator: str, strict: bool = True) -> Iterator[Row]:
    """Every row of a block, blank ones and comments included."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
    text = _tidied(source.decode(block.data, block.first_line), separator)
    opening: list[str] = []  # the lines of the row being read

    cell = f'(?:"(?:[^"]++|"")*+"|(?!")[^{separator}\n]*+)'
    whole_row = re.compile(f"{cell}(?:[{separator}]{cell})*+\n")

    def lines() -> Iterator[str]:
        start = 0
        for line in io.StringIO(text):
            opening.append(line)
            # A comment need not close its quotes.
            is_open = len(opening) == 1 and line[0] in "#%" and not whole_row.match(text, start)
            yield line.replace(separator + '"', separator) if is_open else line
            start += len(line)

    line = block.first_line
    try:
        for cells in csv.reader(lines(), delimiter=separator, strict=strict):
            yield Row(line, cells, opening[0][0] in "#%")
            line += len(opening)
            opening.clear()
    except csv.Error:
        raise source.error(line, "a quoted cell is never closed; is the file cut off?") from None


def check_comment(source: Source, row: Row) -> None:
    """Skipping a comment must not skip the rows that follow it."""
    if any("\n" in cell for cell in row.cells):
        raise source.error(
            row.line, "this looks like a comment, but it opens a quote that a later line closes"
        )


def ragged(source: Source, row: Row, width: int, separator: str) -> Exception:
    found = (
        f"{counted(len(row.cells), 'cell')} where the table has {width}: {separator.join(row.cells)[:100]!r}"
    )
    hint = "; for an adjacency list, give --format adjlist" if separator == SPACES else ""
    return source.error(row.line, found + hint)


def _tidied(text: str, separator: str) -> str:
    """The text in the strict form that `csv` reads: no padding, and quotes only around whole cells."""
    ends = " \t" if separator == SPACES else separator
    pad = "[ ]" if separator == "\t" else "[ \t]"

    def tidy(cell: re.Match[str]) -> str:
        if cell["bare"] and (separator == "\t" or cell["bare"].count('"') % 2 == 0):
            return '"' + cell["bare"].rstrip(" ").replace('"', '""') + '"'
        return cell["quoted"] or cell["bare"] or (" " if cell["gap"] and separator == SPACES else "")

    text, start, end = text.replace("\r\n", "\n"), f"(?<![^{ends}\n])", f"(?=[{ends}\n])"
    if '"' not in text and not re.search(pad, text):
        return text
    quoted = f'{start}(?P<quoted>"(?:[^"]++|"")*+")(?={pad}*[{ends}\n])|{start}(?P<bare>"[^{ends}\n]*)'
    if separator == SPACES:
        return re.sub(f"{quoted}|(?<![^\n]){pad}+|{pad}++(?=\n)|(?P<gap>{pad}+)", tidy, text)
    quoted = quoted.replace(start, f"{start}{pad}*+")
    return re.sub(f"{quoted}|(?P<gap>{start}{pad}+|{pad}++{end})", tidy, text)
