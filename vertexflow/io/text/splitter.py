"""From blocks of lines to cells.

`scanner` takes every block whose rows are regular. Any other block goes to `quoting.split_rows`, which is
slower but can tell comments from broken rows.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from vertexflow.io.cells import Cells, Values
from vertexflow.io.guess.layout import SEPARATORS, SPACES, Layout, NamesTest, Row, find_layout, misfit
from vertexflow.io.text.quoting import check_comment
from vertexflow.io.text.scanner import scan_cells
from vertexflow.io.text.source import Block, Source

MAX_COLUMNS = 1 << 16
_SAMPLE_LINES = 200
_OTHER_FORMAT = "; if the file is no table, name its format with `format=`"
_COMMENT = re.compile(rb"\n[ \t]*+[#%]")


def layout_of(source: Source, holds_names: NamesTest, header: bool | None) -> Layout | None:
    """The table in a file, or None if it has no rows."""
    lines, counted = [], 0
    for line in io.BytesIO(source.head.data):
        lines.append(line)
        counted += re.match(rb"[#%]?[^\s#%]", line.lstrip()) is not None
        if counted == _SAMPLE_LINES:
            break
    sample = Block(b"".join(lines), source.head.first_line, len(lines))

    def splits() -> Iterator[tuple[str, list[Row]]]:
        for separator in [source.separator] if source.separator else SEPARATORS:
            if source.separator or separator == SPACES or separator.encode() in sample.data:
                rows = source.rows(sample, separator, strict=False)
                yield (
                    separator,
                    [row._replace(cells=row.cells[: MAX_COLUMNS + 1]) for row in rows if row.filled],
                )

    layout = find_layout(splits(), holds_names, header, source.error_with_rows)
    if layout and layout.width > MAX_COLUMNS:
        raise source.error(None, f"the table has more than the limit of {MAX_COLUMNS:,} columns")
    for row in layout.above if layout else ():
        if row.marked:
            check_comment(row, source.error)
    return layout


def sample_rows(source: Source, layout: Layout, count: int) -> list[Sequence[str]]:
    """The cells of up to about `count` of the table's first rows."""
    rows = layout.rows
    if count > _SAMPLE_LINES and len(rows) > _SAMPLE_LINES // 2:
        block = source.head_block(rows[0].line, rows[0].line + count)
        if found := scan_cells(block, layout.separator, layout.width, range(layout.width)):
            source.decode(block.data, block.first_line)  # to refuse what is not UTF-8
            return list(zip(*(texts.to_series().to_list() for texts in found.columns.values()), strict=True))
        rows = list(source.rows(block, layout.separator, strict=False))
    return [row.cells for row in rows if row.filled and not row.marked]


@dataclass(frozen=True)
class Splitter:
    """Splits the blocks of one table. Safe to call from several threads."""

    source: Source
    separator: str
    width: int
    used: Sequence[int]
    padding: int = 0  # empty columns at the end, which a row may lack without being short
    has_integer_ids: bool = False  # then every line that starts with # or % is a comment

    def split(self, block: Block) -> Cells:
        if not block.data.isascii():
            self.source.decode(block.data, block.first_line)  # to refuse what is not UTF-8
        found = scan_cells(block, self.separator, self.width, self.used, self.padding)
        if found is None or (found.short_rows and block.lacks_line_end):
            return self._split_rows(block)
        columns: dict[int, Values] = {i: texts.narrowed() for i, texts in found.columns.items()}
        may_have_comments = self.has_integer_ids and not isinstance(columns.get(0), np.ndarray)
        if may_have_comments and _COMMENT.search(b"\n" + block.data):
            return self._split_rows(block)
        return Cells(columns, found.lines, 0, found.short_rows)

    def _split_rows(self, block: Block) -> Cells:
        kept, comments, short_rows, last = [], 0, 0, None
        whole, least = self.width - self.padding, max(self.used) + 1
        for row in self.source.rows(block, self.separator):
            cells, last = row.cells, row
            fits = len(cells) >= least and not any(cells[self.width :])
            may_be_edge = len(cells) >= whole or (row.is_tag and self.separator != SPACES)
            if row.marked and (
                self.has_integer_ids or not (fits and may_be_edge and row.filled >= min(2, self.width))
            ):
                check_comment(row, self.source.error)
                comments += 1
            elif any(cells):
                if not fits:
                    raise self._misfit(row, _OTHER_FORMAT * (self.separator == SPACES))
                kept.append(row)
                short_rows += len(cells) < whole
        if block.lacks_line_end and kept and kept[-1] is last and len(last.cells) < whole:
            raise self._misfit(last, ", and no line end; is the file cut off?")
        columns: dict[int, Values] = {
            i: pl.Series([row.cells[i] for row in kept], dtype=pl.String) for i in self.used
        }
        return Cells(columns, np.array([row.line for row in kept], np.int64), comments, short_rows)

    def _misfit(self, row: Row, advice: str) -> Exception:
        text = (self.source.separator_text or self.separator).join(row.cells)[:100]
        return self.source.error(row.line, f"{misfit(row, self.width)}: {text!r}{advice}")
