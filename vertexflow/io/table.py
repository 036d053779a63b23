"""Delimited tables, SNAP's among them: settle the header and the columns, then stream the rows."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

import numpy as np

from vertexflow.edges.builder import Edges
from vertexflow.errors import InputError
from vertexflow.io.batches import RowChecker
from vertexflow.io.cells import Splitter
from vertexflow.io.columns import Columns, choose_columns, holds_names
from vertexflow.io.layout import Layout, check_titles, find_layout, is_number, is_tag
from vertexflow.io.numbers import WeightColumn
from vertexflow.io.options import Reading, ReadOptions
from vertexflow.io.source import Block, Source
from vertexflow.io.summary import LoadFacts


def read_table(source: Source, reading: Reading) -> Iterator[Edges]:
    options = reading.options
    layout = find_layout(source, lambda cells: holds_names(cells, options), options.header)
    if layout is None:
        return
    if layout.width < 2:
        cause = "found one column where an edge needs two, apart by commas, tabs, semicolons or spaces"
        raise source.error(layout.rows[0].line, f"{cause}\n{source.preview(layout.rows[0].line)}")
    first_row = layout.rows[:1]
    layout, in_doubt = _settle_header(source, layout, reading)
    reading.first_layout = reading.first_layout or layout
    reading.facts.lines_skipped += len(layout.above)
    for row in layout.above:
        if is_tag(row) and len(row.cells) == row.filled == layout.width:
            text = layout.separator.join(row.cells)[:60]
            reading.facts.note(f"{text!r} was skipped as a comment; if it is an edge, quote its first id")
            break
    if in_doubt:
        reading.doubt = Doubt(source, layout, first_row[0].line, reading)
    if layout.rows:
        edges = table_edges(source, layout, columns_of(source, layout, reading.options), reading)
        yield from _as_snap_declares(source, edges, reading)


def columns_of(source: Source, layout: Layout, options: ReadOptions) -> Columns:
    try:
        return choose_columns(layout.shape, options)
    except InputError as error:
        start = max((row.line for row in layout.above if row.line < layout.rows[0].line - 1), default=0) + 1
        raise source.error(None, f"{error}\n{source.preview(start)}") from None


def table_edges(
    source: Source,
    layout: Layout,
    columns: Columns,
    reading: Reading,
    blocks: Iterable[Block] | None = None,
    highest_id: int | None = None,
) -> Iterator[Edges]:
    """The edges in `blocks`, which by default are the layout's first row and all that follows."""
    splitter = Splitter(
        source, layout.separator, layout.width, columns.used, columns.shape.optional(columns.used)
    )
    weights = reading.weight_columns.setdefault(source.name, WeightColumn(layout.separator == ";"))
    checker = RowChecker(columns, source.error, weights, highest_id)
    return checker.edges(
        source.blocks(layout.rows[0].line) if blocks is None else blocks, splitter.split, reading
    )


class Doubt:
    """A first row that is held back until the rest of the input shows whether it is a header."""

    def __init__(self, source: Source, layout: Layout, line: int, reading: Reading) -> None:
        self._source, self._layout, self._line, self._reading = source, layout, line, reading
        self._recurs = self._saw_text = False
        cells = layout.header or []
        columns = columns_of(source, layout, reading.options) if layout.rows else None
        self._ids = [cells[columns.source], cells[columns.target]] if columns else []

    def watch(self, edges: Edges) -> None:
        for ids in edges[:2]:
            if not (isinstance(ids, np.ndarray) or self._recurs):
                self._saw_text, self._recurs = True, any(one in ids for one in self._ids)

    def settle(self) -> Iterator[Edges]:
        """Yield the row if it proved to be data."""
        source, layout = self._source, self._layout
        if self._recurs and layout.rows:
            facts, mistaken = self._reading.facts, LoadFacts()
            columns_of(source, layout, self._reading.options).describe(mistaken)
            facts.notes = [note for note in facts.notes if note not in mistaken.notes]
            facts.unused_column = None
            columns = columns_of(source, replace(layout, header=None), self._reading.options)
            block = source.head_block(self._line, layout.rows[0].line)
            yield from table_edges(source, layout, columns, self._reading, [block])
        elif self._saw_text or not layout.rows:
            cause = "cannot tell whether this row is a header; give --header or --no-header"
            raise source.error(self._line, f"{cause}\n{source.preview(self._line)}")


def _settle_header(source: Source, layout: Layout, reading: Reading) -> tuple[Layout, bool]:
    """The layout with its header, if it has one, and whether that is only a guess."""
    if layout.header:
        return layout, False
    first, earlier, in_doubt = layout.rows[0].cells, reading.first_layout, False
    if earlier and earlier.width == layout.width and (earlier.header or not reading.options.header):
        layout = layout.with_header() if first == earlier.header else replace(layout, header=earlier.header)
    elif reading.options.header:
        layout = layout.with_header()
    elif reading.options.header is None:
        rest = replace(layout, rows=layout.rows[1:] or layout.rows)
        columns = columns_of(source, rest, reading.options)
        ids = [first[end] for end in (columns.source, columns.target) if end < len(first)]
        later = layout.with_header().ids((columns.source, columns.target))
        in_doubt = len(ids) == 2 and not any(is_number(one) or one in later for one in ids)
        layout = layout.with_header() if in_doubt else layout
    check_titles(source, layout)
    return layout, in_doubt


def _as_snap_declares(source: Source, batches: Iterator[Edges], reading: Reading) -> Iterator[Edges]:
    """Honour the direction and the number of edges in the comments that open a SNAP file."""
    claimed, claim_line = 0, 0
    for line, comment in enumerate(takewhile(lambda text: text.startswith("#"), source.head_lines()), 1):
        reading.undirected |= re.match(r"#\s*undirected graph\b", comment, re.IGNORECASE) is not None
        if counts := re.match(r"#\s*Nodes:\s*(\d{1,30})\s+Edges:\s*(\d{1,30})\s*$", comment):
            claimed, claim_line = int(counts[2]), line
            reading.check_claim(source, line, int(counts[1]), claimed)
    rows = -reading.facts.rows_filtered
    for edges in batches:
        rows += len(edges.sources)
        yield edges
    rows += reading.facts.rows_filtered
    # Some SNAP files list both ends of the edges they count, so only a shortfall proves damage.
    if rows < claimed and not reading.has_parts:
        raise miscounted(source, claim_line, claimed, rows, "edges")
    if rows > claimed > 0:
        reading.facts.note(f"the header declares {claimed:,} edges, but the file has {rows:,} rows")


def miscounted(source: Source, line: int, claimed: int, found: int, what: str) -> InputError:
    hint = "; is it cut off?" if found < claimed else ""
    return source.error(line, f"the header declares {claimed:,} {what}, but the file has {found:,}{hint}")
