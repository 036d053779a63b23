"""Where a table starts and how it is laid out, judged from its first rows.

Each candidate separator is tried through the `csv` reader. `csv.Sniffer` is no help here: it takes
`a;b;1,5` for commas, and gives up on a title, a comment or one ragged row.
"""

from __future__ import annotations

import io
import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from vertexflow.ids import is_plain_integer
from vertexflow.io.cells import SPACES, Row, ragged, split_rows
from vertexflow.io.columns import Shape
from vertexflow.io.source import Block, Source

NamesTest = Callable[[Sequence[str]], bool]

_SEPARATORS = ("\t", ";", ",", "|", SPACES)  # each is likelier than the one before to be part of a cell
_SAMPLE_LINES = 200
_TITLE_ROWS = 30
_NUMBER = re.compile(r"[+-]?(?:\d[\d,]*\.?\d*|\.\d+)(?:e[+-]?\d+)?", re.IGNORECASE)
_NOT_AVAILABLE = {"nan", "na", "n/a", "null", "inf", "-inf", "infinity", ""}
_TAG = re.compile(r"[#%]\w")  # `#python` may be an id; `# python` and `####` are comments


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    header: list[str] | None
    rows: list[Row]  # the first rows after the header
    above: list[Row]  # comments and titles

    def with_header(self) -> Layout:
        """The same table, with its first row taken as the header."""
        return replace(self, header=self.rows[0].cells, rows=self.rows[1:])

    @property
    def shape(self) -> Shape:
        names = self.header and (self.header + [""] * self.width)[: self.width]
        rows = [(row.cells + [""] * self.width)[: self.width] for row in self.rows]
        columns = dict(enumerate(map(set, zip(*rows, strict=True))))
        empty = {i for i, cells in columns.items() if cells == {""} and not (names and names[i])}
        numeric = {i for i, cells in columns.items() if _are_numbers(cells)}
        return Shape(names, self.width, frozenset(numeric), frozenset(empty if self.width > 2 else ()))

    def ids(self, columns: Sequence[int]) -> list[str]:
        return [row.cells[i] for row in self.rows for i in columns if i < len(row.cells)]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def find_layout(source: Source, holds_names: NamesTest, header: bool | None) -> Layout | None:
    """The table in a file, or None if it has no rows. Only a header with known names is recognised here."""
    sample = _sample(source)
    readings = {}
    for separator in _SEPARATORS:
        if separator == SPACES or separator.encode() in sample.data:
            rows = [row for row in split_rows(source, sample, separator, strict=False) if row.filled]
            if header is not False and (layout := _below_names(source, separator, rows, holds_names, header)):
                return layout
            readings[separator] = rows
    separator = _likeliest_separator(readings)
    return _without_names(separator, readings[separator], holds_names, header)


def check_titles(source: Source, layout: Layout) -> None:
    """With no header to set it apart, a title needs a blank line below it: it may be a broken row."""
    titles = [row for row in layout.above if not _is_remark(row)]
    if titles and layout.rows:
        ids = set(layout.ids(range(layout.width)))
        for row in titles:
            touches = not layout.header and layout.above[-1].line + 1 == layout.rows[0].line
            if touches or is_number(row.cells[0]) or row.cells[0] in ids:
                if len(row.cells) == layout.width:
                    raise source.error(row.line, "an id is empty")
                raise ragged(source, row, layout.width, layout.separator)


def _sample(source: Source) -> Block:
    lines, counted = [], 0
    for line in io.BytesIO(source.head.data):
        lines.append(line)
        counted += re.match(rb"[#%]?[^\s#%]", line.lstrip()) is not None
        if counted == _SAMPLE_LINES:
            break
    return Block(b"".join(lines), 1, len(lines))


def _below_names(
    source: Source, separator: str, rows: list[Row], holds_names: NamesTest, header: bool | None
) -> Layout | None:
    """The table under the first row of known names, if all above that row are titles and comments."""
    plain = [row for row in rows if not row.marked][:_TITLE_ROWS]
    for row in plain:
        if row.filled < 2 or not holds_names(row.cells):
            continue
        above, below = rows[: rows.index(row)], rows[rows.index(row) + 1 :]
        width = len(row.cells)
        if below and not any(
            row.filled <= len(other.cells) and other.filled <= width for other in below[:_TITLE_ROWS]
        ):
            continue  # a title that happens to hold such words
        if below and separator == SPACES and any(mark in row.cells[-1] for mark in _SEPARATORS):
            continue
        alike = [other for other in plain[: plain.index(row)] if other.filled == row.filled]
        if alike and alike[-1].line + 1 == row.line and not header:
            if {cell for other in above + below for cell in other.cells} & set(row.cells) - {""}:
                return None  # an edge between words such as `from` and `to`
            raise source.error(
                row.line,
                "this looks like a header, but the rows above it look like data; "
                f"give --header to skip them, or --no-header\n{source.preview()}",
            )
        comments = _count_comments(below, width, lambda _: True)
        return Layout(separator, width, row.cells, below[comments:], above + below[:comments])
    return None


def _without_names(
    separator: str, rows: list[Row], holds_names: NamesTest, header: bool | None
) -> Layout | None:
    body = _body(rows)
    if not body:
        return None
    widths = Counter(len(row.cells) for row in body)
    width = max(widths, key=lambda width: (width > 1, widths[width]))
    seen = Counter(cell for row in body if len(row.cells) == width for cell in set(row.cells))
    seen.update(row.cells[0] for row in rows if is_tag(row) and body[0].marked is False)

    def is_edge(row: Row) -> bool:
        tags_elsewhere = seen[row.cells[0]] > 1 or any(_TAG.match(cell) for cell in row.cells[1:])
        return not holds_names(_unmarked(row, separator, width)) and (
            header is False or tags_elsewhere or body[0].marked
        )

    start = _count_comments(rows, width, is_edge)
    while start < len(rows) and (rows[start].filled < min(2, width) or _misfit(rows[start], width)):
        start += 1
        start += _count_comments(rows[start:], width, is_edge)
    if start == len(rows):  # no row is whole, so none is a title
        start = rows.index(body[0])
    layout = Layout(separator, width, None, rows[start:], rows[:start])
    if start and rows[start - 1].marked and header is not False:
        names = _unmarked(rows[start - 1], separator, width)
        starts_with_data = any(map(is_number, rows[start].cells))
        if len(names) == width and (holds_names(names) or (header and starts_with_data)):
            return replace(layout, header=names, above=rows[: start - 1])
    return layout


def _likeliest_separator(readings: dict[str, list[Row]]) -> str:
    def share_split(separator: str) -> float:
        body = _body(readings[separator])
        is_padding = all(row.cells[0].endswith((",", ";")) for row in body)
        return 0 if is_padding else sum(len(row.cells) > 1 for row in body) / len(body)

    best = max((separator for separator in readings if separator != SPACES), key=share_split, default=SPACES)
    if best == SPACES or share_split(best) < 0.5:
        return SPACES
    if best == "\t":  # numbers lined up with a mix of tabs and spaces
        tabbed, spaced = _body(readings[best]), _body(readings[SPACES])
        uneven = any("" in row.cells[:2] or " " in "".join(row.cells) or row.filled < 2 for row in tabbed)
        if uneven and len({row.filled for row in spaced}) == 1 < spaced[0].filled:
            return SPACES if all(is_number(cell) for row in spaced for cell in row.cells) else best
    return best


def _body(rows: list[Row]) -> list[Row]:
    """The rows that show the table's form: unmarked ones, or else those that open with a tag."""
    return [row for row in rows if not _is_remark(row)] or [row for row in rows if is_tag(row)]


def _count_comments(rows: list[Row], width: int, is_edge: Callable[[Row], bool]) -> int:
    """How many of the first rows are comments. `#python,#ml` may be an edge, though not among numbers."""
    plain = [row for row in rows if not row.marked]
    numbered = bool(plain) and all(is_plain_integer(cell) for row in plain for cell in row.cells[:2])
    for count, row in enumerate(rows):
        may_be_edge = is_tag(row) and len(row.cells) == width and row.filled > 1 and not numbered
        if not _is_remark(row) or (may_be_edge and is_edge(row)):
            return count
    return len(rows)


def _is_remark(row: Row) -> bool:
    return row.marked or (row.line == 1 and row.filled == 1 and bool(re.fullmatch("sep=.?", row.cells[0])))


def is_tag(row: Row) -> bool:
    return row.marked and _TAG.match(row.cells[0]) is not None


def _misfit(row: Row, width: int) -> bool:
    """Whether a row has another width, empty cells at its end aside."""
    return any(row.cells[width:]) or (len(row.cells) < width and row.filled < 2)


def _unmarked(row: Row, separator: str, width: int) -> list[str]:
    """The cells of a comment that may be a header. People space these out whatever the separator is."""
    first = row.cells[0].lstrip("#% ")
    cells = [first] * bool(first) + row.cells[1:]
    return cells if len(cells) == width or separator == SPACES else " ".join(cells).split()


def _are_numbers(cells: set[str]) -> bool:
    numbers = {cell for cell in cells if is_number("".join(cell.split()))}
    return bool(numbers) and all(cell.lower() in _NOT_AVAILABLE for cell in cells - numbers)
