"""A block of lines as columns of cells.

polars reads every block that is a clean rectangle. Any other block goes to the `csv` module, which
is slower but sees each row's own line and number of cells.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids, narrowed
from vertexflow.io.source import MAX_LINE_BYTES, Block, Source, count_byte
from vertexflow.io.summary import counted
from vertexflow.native.kernel import kernel

SPACES = " "  # as a separator, any run of spaces and tabs


Fail = Callable[[int, str], InputError]  # makes the error for a line and a cause


class Row(NamedTuple):
    line: int
    cells: list[str]
    marked: bool  # it starts with an unquoted # or %

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")


class Cells(NamedTuple):
    """Rows as a frame whose columns are named by their position from 0. An empty cell is null or ''."""

    frame: pl.DataFrame
    lines: NDArray[np.int64]
    comments: int = 0

    def column(self, position: int) -> pl.Series:
        return self.frame.get_column(str(position))

    def filter(self, keep: pl.Series) -> Cells:
        return Cells(self.frame.filter(keep), self.lines[keep.to_numpy()], self.comments)


@dataclass(frozen=True)
class Splitter:
    """Splits the blocks of one table. Safe to call from several threads."""

    source: Source
    separator: str
    width: int
    used: Sequence[int]
    optional: int = 0  # how many cells a row may lack at its end
    numbers: dict[int, type[pl.DataType]] = field(default_factory=dict)  # types to try before text

    def split(self, block: Block) -> Cells:
        data, quoted = block.data, b'"' in block.data
        if self.separator == SPACES and not quoted:
            data = _single_spaced(data)
        if not quoted or _quotes_are_regular(data, self.separator):
            text = np.frombuffer(data, np.uint8)
            typed = self.numbers and not (
                pl.Int64 in self.numbers.values() and _odd_integers(text, ord(self.separator))
            )
            for types in [self.numbers, {}] if typed else [{}]:
                if cells := self._split_rectangle(block._replace(data=data), quoted, types):
                    return cells
        return self._split_rows(block)

    def _split_rectangle(
        self, block: Block, quoted: bool, types: dict[int, type[pl.DataType]]
    ) -> Cells | None:
        schema = {str(column): types.get(column, pl.String) for column in range(self.width)}
        try:
            frame = pl.read_csv(
                block.data,
                has_header=False,
                separator=self.separator,
                schema=schema,
                quote_char='"' if quoted else None,
            )
        except (pl.exceptions.PolarsError, OSError):
            return None
        lines = np.arange(block.first_line, block.first_line + block.num_lines)
        if quoted and frame.height < len(lines):
            lines = lines[_starts_a_row(block.data)]
            frame = frame.with_columns(pl.col(pl.String).str.replace_all("\r\n", "\n", literal=True))
        if frame.height != len(lines):
            return None
        cells = Cells(frame, lines)
        if has_gaps(cells.column(self.width - 1)):
            cells = cells.filter(frame.select(pl.any_horizontal(pl.all().is_not_null())).to_series())
            if has_gaps(cells.column(self.width - 1)) and not (
                self._no_row_is_short(block, frame, quoted) and _all_rows_are_data(cells.frame)
            ):
                return None
        frame = cells.frame if len(self.used) == self.width else cells.frame.select(map(str, self.used))
        if any(pad in block.data for pad in (b" ", b"\t") if pad != self.separator.encode()):
            stripped = frame.with_columns(pl.col(pl.String).str.strip_chars(" \t"))
            if quoted and not stripped.equals(frame):  # only unquoted cells lose their spaces
                return None
            frame = stripped
        return cells._replace(frame=frame)

    def _no_row_is_short(self, block: Block, frame: pl.DataFrame, quoted: bool) -> bool:
        """polars refuses a long row but pads a short one, which then shows in the count of separators."""
        separators = count_byte(block.data, self.separator.encode())
        for column in frame.select(pl.col(pl.String)) if quoted else ():
            separators -= int(column.str.count_matches(self.separator, literal=True).sum())
        return separators == frame.height * (self.width - 1)

    def _split_rows(self, block: Block) -> Cells:
        kept, comments = [], 0
        for row in split_rows(self.source, block, self.separator):
            cells, missing = row.cells, self.width - len(row.cells)
            fits = missing <= self.optional and not any(cells[self.width :])
            if row.marked and not (fits and row.filled >= min(2, self.width)):
                comments += 1
            elif any(cells):
                if not fits:
                    raise ragged(self.source, row, self.width, self.separator)
                kept.append(row._replace(cells=cells + [""] * missing) if missing > 0 else row)
        columns = {str(column): [row.cells[column] for row in kept] for column in self.used}
        frame = pl.DataFrame(columns, dict.fromkeys(columns, pl.String))
        return Cells(frame, np.array([row.line for row in kept], np.int64), comments)


def checked_ids(cells: Cells, column: int, if_empty: str, fail: Fail) -> Ids:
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

    def lines() -> Iterator[str]:
        for line in io.StringIO(text):
            opening.append(line)
            is_comment = len(opening) == 1 and line[0] in "#%" and line.count('"') % 2
            yield line.replace(separator + '"', separator) if is_comment else line

    line = block.first_line
    try:
        for cells in csv.reader(lines(), delimiter=separator, strict=strict):
            yield Row(line, cells, opening[0][0] in "#%")
            line += len(opening)
            opening.clear()
    except csv.Error:
        raise source.error(line, "a quoted cell is never closed; is the file cut off?") from None


def ragged(source: Source, row: Row, width: int, separator: str) -> Exception:
    found = (
        f"{counted(len(row.cells), 'cell')} where the table has {width}: {separator.join(row.cells)[:100]!r}"
    )
    hint = "; for an adjacency list, give --format adjlist" if separator == SPACES else ""
    return source.error(row.line, found + hint)


def has_gaps(column: pl.Series) -> bool:
    """Whether a cell is empty, or may be blank."""
    if column.has_nulls() or column.dtype != pl.String:
        return column.has_nulls()
    return bool((column < "!").any())


def _all_rows_are_data(frame: pl.DataFrame) -> bool:
    """False if a row may be blank or a comment, padded with separators."""
    return not frame[:, 0].cast(pl.String).str.contains(r"^\s*(?:[#%]|$)").any()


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


def _single_spaced(data: bytes) -> bytes:
    """Runs of spaces and tabs as one space, and none at either end of a line."""
    text = np.frombuffer(data.replace(b"\t", b" ").lstrip(b" "), np.uint8)
    before = len(text)
    extra = (text[:-1] == ord(" ")) & (text[1:] <= ord(" "))
    if extra.any():
        text = text[np.append(~extra, True)]
    extra = (text[1:] == ord(" ")) & (text[:-1] == ord("\n"))
    if extra.any():
        text = text[np.append(True, ~extra)]
    return text.base if len(text) == before else text.tobytes()  # type: ignore[return-value]


def _quotes_are_regular(data: bytes, separator: str) -> bool:
    """Whether each quote opens a cell, closes one or is doubled. polars misreads any other."""
    text = np.frombuffer(data, np.uint8)
    quotes = np.flatnonzero(text == ord('"'))
    is_edge = np.zeros(256, np.bool_)
    is_edge[list(f'{separator}"\r\n'.encode())] = True
    outside = np.concatenate([text[quotes[::2] - 1], text[quotes[1::2] + 1]])
    return len(quotes) % 2 == 0 and bool(is_edge[outside].all())


def _starts_a_row(data: bytes) -> NDArray[np.bool_]:
    """For each line, whether it starts outside a quoted cell."""
    text = np.frombuffer(data, np.uint8)
    quotes_before = np.flatnonzero(text == ord('"')).searchsorted(np.flatnonzero(text == ord("\n")))
    return np.append(True, quotes_before[:-1] % 2 == 0)


def _is_odd_integer(first: int, second: int, separator: int) -> bool:
    padded = ((first == 32) | (first == 9)) & (first != separator)
    zero_led = (first == 48) & (second >= 48) & (second <= 57)
    return padded | zero_led | (first == 43) | ((first == 45) & (second == 48))


@kernel
def _odd_integers(text: NDArray[np.uint8], separator: int) -> int:
    """Whether a cell starts like `007`, `+7`, `-0` or ` 7`: ids that polars would read as plain integers."""
    mark: Any = np.uint8(separator)  # all in bytes, so that the loop is vectorised
    found = len(text) > 1 and _is_odd_integer(text[0], text[1], mark)
    for i in range(len(text) - 2):
        starts_cell = (text[i] == mark) | (text[i] == 10) | (text[i] == 34)
        found |= starts_cell & _is_odd_integer(text[i + 1], text[i + 2], mark)
    return int(found)
