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
from vertexflow.io.cells import SPACES, Row, check_comment, ragged, split_rows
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
                return _checked(source, layout)
            readings[separator] = rows
    separator = _likeliest_separator(readings)
    layout = _without_names(separator, readings[separator], holds_names, header)
    return layout and _checked(source, layout)


def _checked(source: Source, layout: Layout) -> Layout:
    for row in layout.above:
        if row.marked:
            check_comment(source, row)
    return layout


def check_titles(source: Source, layout: Layout) -> None:
    """Refuse a title that may be a broken row. A header, a blank line or numbers below set one apart."""
    titles = [row for row in layout.above if not _is_remark(row)]
    if not (titles and layout.rows):
        return
    apart = layout.header or layout.above[-1].line + 1 < layout.rows[0].line or _numbered(layout.rows)
    for row in titles:
        if not apart or _looks_like_data(row, layout.rows):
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
        if below and not _heads(row, below, separator):
            continue
        alike = [other for other in plain[: plain.index(row)] if other.filled == row.filled]
        if alike and not header:
            if set(filter(None, row.cells)) & {cell for other in above + below for cell in other.cells}:
                return None  # an edge between words such as `from` and `to`
            apart = alike[-1].line + 1 < row.line or all(re.search("[ :]", one.cells[0]) for one in alike)
            if not apart or any(_looks_like_data(other, above + below) for other in alike):
                cause = "this looks like a header, but the rows above it look like data"
                advice = "give --header to skip them, or --no-header"
                raise source.error(row.line, f"{cause}; {advice}\n{source.preview()}")
        width, data = len(row.cells), [other.cells for other in below if not other.marked]
        if data and not any(any(cells[width:]) for cells in data):  # count trailing separators, if any
            width = max(width, min(map(len, data)))
        comments = _count_comments(below, width, lambda _: True)
        return Layout(separator, width, row.cells, below[comments:], above + below[:comments])
    return None


def _heads(row: Row, below: list[Row], separator: str) -> bool:
    """Whether a row of known names fits the rows below, unlike a title that happens to hold such words."""
    if separator == SPACES and (_is_sentence(row.cells) or set(_SEPARATORS) & set(row.cells[-1])):
        return False
    return any(row.filled <= len(other.cells) and other.filled <= len(row.cells) for other in below)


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
        if (
            len(names) == width
            and not _is_sentence(names)
            and (holds_names(names) or (header and starts_with_data))
        ):
            return replace(layout, header=names, above=rows[: start - 1])
    return layout


def _likeliest_separator(readings: dict[str, list[Row]]) -> str:
    bodies = {separator: _body(rows) for separator, rows in readings.items()}

    def evidence(separator: str) -> tuple[float, bool]:
        """The share of rows that it splits, and whether an id then stands in both of the first columns."""
        body = bodies[separator]
        if all(row.cells[0].endswith((",", ";")) for row in body):  # it only pads another separator
            return 0, False
        pairs = [row.cells[:2] for row in body if len(row.cells) > 1]
        return len(pairs) / len(body), bool({pair[0] for pair in pairs} & {pair[1] for pair in pairs})

    spaced = bodies.pop(SPACES)
    best = max(bodies, key=evidence, default=SPACES)
    if best == SPACES or evidence(best)[0] < 0.5:
        return SPACES
    # Numbers may be lined up with a mix of tabs and spaces, or have decimal commas.
    are_numbers = _numbered(spaced) and all(is_number(cell) for row in spaced for cell in row.cells)
    if are_numbers and len({row.filled for row in spaced}) == 1 < spaced[0].filled:
        return best if _numbered(bodies[best]) else SPACES
    return best


def _body(rows: list[Row]) -> list[Row]:
    """The rows that show the table's form: unmarked ones, or else those that open with a tag."""
    return [row for row in rows if not _is_remark(row)] or [row for row in rows if is_tag(row)]


def _count_comments(rows: list[Row], width: int, is_edge: Callable[[Row], bool]) -> int:
    """How many of the first rows are comments. `#python,#ml` may be an edge, though not among numbers."""
    numbered = _numbered(rows)
    for count, row in enumerate(rows):
        may_be_edge = is_tag(row) and len(row.cells) == width and row.filled > 1 and not numbered
        if not _is_remark(row) or (may_be_edge and is_edge(row)):
            return count
    return len(rows)


def _numbered(rows: list[Row]) -> bool:
    """Whether the unmarked rows open with integers."""
    plain = [row for row in rows if not row.marked]
    return bool(plain) and all(is_plain_integer(cell) for row in plain for cell in row.cells[:2])


def _looks_like_data(row: Row, others: list[Row]) -> bool:
    first = next(filter(None, row.cells))
    return is_number(first) or any(first in other.cells for other in others if other is not row)


def _is_sentence(words: list[str]) -> bool:
    return re.search(r"\bfrom (?!to\b).+ to .", " ".join(words), re.IGNORECASE) is not None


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
