"""Delimited tables, SNAP's among them: settle the header and the columns, then stream the rows."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import takewhile

from vertexflow.edges.builder import EdgeBatch
from vertexflow.errors import InputError
from vertexflow.io.guess.columns import Columns, holds_names
from vertexflow.io.guess.layout import (
    ID_NAME,
    Layout,
    are_integers,
    below_short_row,
    check_ids,
    check_titles,
    counts_the_graph,
    is_header,
    is_number,
)
from vertexflow.io.numbers import NumberReader
from vertexflow.io.options import ReadOptions
from vertexflow.io.reading import Reading, Recurrence
from vertexflow.io.rows import RowChecker
from vertexflow.io.text.source import Source
from vertexflow.io.text.splitter import Splitter, layout_of, sample_rows

_ASK_HEADER = "cannot tell whether this row is a header; give `header=True` or `header=False`"


def read_table(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    options = reading.options
    layout = layout_of(source, lambda cells: holds_names(cells, options), options.header)
    if layout is None:
        return
    if layout.width < 2:
        cause = "found one column where an edge needs two; say what separates them with `separator=`"
        raise source.error_with_rows(layout.rows[0].line, cause)
    if not layout.header and options.header is not False:
        layout = below_short_row(layout, source.error_with_rows)
    headless = layout
    layout, is_pending = _settle_header(source, layout, reading)
    check_titles(layout, source.error_with_rows)
    reading.facts.lines_skipped += len(layout.above) * reading.stretch.has_head
    for row in layout.above:
        if row.is_tag and len(row.cells) == row.filled == layout.width and not are_integers(layout.rows):
            text = layout.separator.join(row.cells)[:60]
            reading.facts.note(f"{text!r} was skipped as a comment; if it is an edge, quote its first id")
            break
    if not layout.rows and is_pending:
        raise source.error_with_rows(headless.rows[0].line, _ASK_HEADER)
    if not (layout.rows or reading.has_parts):
        return
    columns = columns_of(source, layout, reading)
    reading.adopt(columns, source.name, describe=not is_pending)
    if not layout.rows:
        return
    check_ids(layout, columns.ends, source.error_with_rows)
    numbers = NumberReader("weight", comma_is_decimal=layout.separator == ";")
    checker = RowChecker(columns, source.error, reading, numbers)
    if is_pending:
        _hold_first_row(source, headless, checker)
    claim = _snap_claim(source, reading)
    yield from checker.edges(source.blocks(layout.rows[0].line), splitter_of(source, layout, columns).split)
    if not reading.has_parts:
        checker.once_counted(functools.partial(_check_count, source, layout, claim, reading))


def columns_of(
    source: Source,
    layout: Layout,
    reading: Reading,
    options: ReadOptions | None = None,
    check_rows: bool = True,
) -> Columns:
    sample = functools.partial(sample_rows, source, layout)
    try:
        return reading.choose_columns(layout.shape(sample), options, check_rows)
    except InputError as error:
        first = layout.rows[0].line if layout.rows else 0
        start = max((row.line for row in layout.above if row.line < first - 1), default=0) + 1
        raise source.error(None, f"{error}\n{source.preview(start)}") from None


def splitter_of(source: Source, layout: Layout, columns: Columns) -> Splitter:
    last = max(set(range(layout.width)) - columns.shape.empty | set(columns.used))
    has_integer_ids = are_integers(layout.rows, [0, *columns.ends])
    return Splitter(
        source, layout.separator, layout.width, columns.used, layout.width - 1 - last, has_integer_ids
    )


def miscounted(source: Source, line: int, claimed: int, found: int, what: str) -> InputError:
    hint = "; is it cut off?" if found < claimed else ""
    return source.error(line, f"the header declares {claimed:,} {what}, but the file has {found:,}{hint}")


def _settle_header(source: Source, layout: Layout, reading: Reading) -> tuple[Layout, bool]:
    """The layout with its header, if it has one, and whether later input must still confirm that."""
    options, earlier = reading.options, reading.first_part and reading.first_part[1].shape
    if layout.header:
        if options.header is None and not holds_names(layout.header, options, firmly=True):
            others = [row.cells[:2] for row in layout.rows if row.cells != layout.header]
            if any(name in cells for cells in others for name in layout.header[:2] if name):
                raise source.error_with_rows(
                    layout.rows[0].line - 1, _ASK_HEADER
                )  # as in `start,end`, `end,x`
        return layout, False
    if layout.objection:
        return layout, False
    first = layout.rows[0].cells
    if earlier and (names := (earlier.names or [])[: earlier.width]) and any(names):
        has_own = list(filter(None, first)) == list(filter(None, names)) or ID_NAME.fullmatch(first[0])
        if has_own or is_header(first[:2], layout.with_header().ids([0, 1])):
            return layout.with_header(), False
        if earlier.width == layout.width:
            return replace(layout, header=names), False
    if options.header is not None:
        return layout.with_header() if options.header else layout, False
    later = layout.with_header().ids([0, 1])
    if first == [*map(str, range(len(first)))] and later and not any(map(is_number, later)):
        raise source.error_with_rows(layout.rows[0].line, _ASK_HEADER)  # pandas numbers columns without names
    ends = columns_of(
        source, replace(layout, rows=layout.rows[1:] or layout.rows), reading, check_rows=False
    ).ends
    ids = [first[end] for end in ends if end < len(first)]
    verdict = len(ids) == 2 and is_header(ids, layout.with_header().ids(ends))
    if earlier:  # the first part had no header, so only a row that surely is one counts as such
        return layout.with_header() if verdict or (
            verdict is None and ID_NAME.fullmatch(first[0])
        ) else layout, False
    return (layout, False) if verdict is False else (layout.with_header(), True)


def _hold_first_row(source: Source, headless: Layout, checker: RowChecker) -> None:
    """Apply the header rule to the whole input, since the first rows alone could not settle it."""
    reading, (first, second, *_) = checker.reading, headless.rows

    def decide(recurs: bool, saw_text: bool) -> Iterable[EdgeBatch]:
        if checker.columns.data if recurs else saw_text:  # edge data has taken its names from that row
            raise source.error_with_rows(first.line, _ASK_HEADER)
        columns = checker.columns
        if recurs:
            columns = columns._replace(shape=columns.shape._replace(names=None).with_keys(keys))
            block = source.head_block(first.line, second.line)
            split = splitter_of(source, headless, columns).split
            yield from replace(checker, columns=columns).edges([block], split)
        columns.describe(reading.facts)

    keys = reading.keys
    reading.watchers.append(Recurrence([first.cells[end] for end in checker.columns.ends], decide))


def _snap_claim(source: Source, reading: Reading) -> tuple[int, int]:
    """Honour the comments that open a SNAP file. Returns the line that counts the edges, and that count."""
    claim = 0, 0
    comments = takewhile(lambda text: text.startswith("#"), source.head_lines())
    for line, comment in enumerate(comments, source.head.first_line):
        reading.undirected |= re.match(r"#\s*undirected graph\b", comment, re.IGNORECASE) is not None
        if counts := re.match(r"#\s*Nodes:\s*(\d{1,30})\s+Edges:\s*(\d{1,30})\s*$", comment):
            claim = line, int(counts[2])
            reading.declare_size(int(counts[1]), claim[1], functools.partial(source.error, line))
    return claim


def _check_count(source: Source, layout: Layout, claim: tuple[int, int], reading: Reading, rows: int) -> None:
    (line, claimed), first = claim, layout.rows[0]
    # Some SNAP files list both ends of the edges they count, so only a shortfall proves damage.
    if rows < claimed:
        raise miscounted(source, line, claimed, rows, "edges")
    if rows > claimed > 0:
        reading.facts.note(f"the header declares {claimed:,} edges, but the file has {rows:,} rows")
    if reading.options.header is None and counts_the_graph(layout, rows - 1):
        cause = "this row looks like a count of the vertices and edges"
        raise source.error_with_rows(first.line, f"{cause}; give `skip_rows={first.line}`, or `header=False`")
