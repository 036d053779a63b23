"""A text table's separator, titles and header, judged from its first rows.

The rows are split by each candidate separator in turn. `csv.Sniffer` is no help here: it takes `a;b;1,5` for
commas, and gives up on a title, a comment or one ragged row.
"""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from vertexflow.errors import InputError
from vertexflow.ids import is_plain_integer
from vertexflow.io.guess.columns import Shape
from vertexflow.io.summary import counted

NamesTest = Callable[[Sequence[str]], bool]
Fail = Callable[[int, str], InputError]  # makes the error for a line and a cause

SPACES = " "  # as a separator, any run of spaces and tabs
SEPARATORS = ("\t", ";", ",", "|", SPACES)  # each is likelier than the one before to be part of a cell
ID_NAME = re.compile(r"(?i)(?:vertex|node|seed|page)(?:s|[ _]?id)?|vertices|~?ids?|urls?|address|name|label")
_TITLE_ROWS = 30
_NUMBER = re.compile(r"[+-]?(?:\d[\d,]*+\.?\d*+|\.\d++)(?:[ed][+-]?\d+)?", re.IGNORECASE)
_NOT_AVAILABLE = {"nan", "na", "n/a", "null", "inf", "-inf", "infinity", ""}
_RULE = re.compile(r":?-{2,}:?")  # under the header of a table that Markdown or a database prints
_TAG = re.compile(r"[#%]\w")  # `#python` may be an id; `# python` and `####` are comments


class Row(NamedTuple):
    line: int
    cells: list[str]
    opening: str = ""  # its first character, which may be a quote

    @property
    def filled(self) -> int:
        return len(self.cells) - self.cells.count("")

    @property
    def marked(self) -> bool:
        return self.opening in ("#", "%")

    @property
    def is_tag(self) -> bool:
        return self.marked and _TAG.match(self.cells[0]) is not None


@dataclass(frozen=True)
class Layout:
    separator: str
    width: int
    header: Sequence[str] | None
    rows: list[Row]  # the first rows after the header
    above: list[Row]  # comments and titles
    objection: str | None = None  # against taking columns 1 and 2

    def with_header(self) -> Layout:
        """The same table, with its first row taken as the header."""
        return replace(self, header=self.rows[0].cells, rows=self.rows[1:])

    def shape(self, sample: Callable[[int], Sequence[Sequence[str]]]) -> Shape:
        names = self.header and [*self.header, *[""] * self.width][: self.width]
        columns = [set(self.ids([column])) | {""} for column in range(self.width)]
        empty = {i for i, cells in enumerate(columns) if cells == {""} and not (names and names[i])}
        numeric = frozenset(i for i, cells in enumerate(columns) if are_numbers(cells))
        return Shape(
            names, self.width, sample, numeric, frozenset(empty if self.width > 2 else ()), self.objection
        )

    def ids(self, columns: Sequence[int]) -> list[str]:
        rows = [row for row in self.rows if row.is_tag or not row.marked] or self.rows
        return [row.cells[i] for row in rows for i in columns if i < len(row.cells)]


def is_number(cell: str) -> bool:
    return _NUMBER.fullmatch(cell) is not None


def are_numbers(cells: set[str]) -> bool:
    numbers = {cell for cell in cells if is_number(cell)}
    return bool(numbers) and all(cell.lower() in _NOT_AVAILABLE for cell in cells - numbers)


def are_integers(rows: list[Row], columns: Sequence[int] = (0, 1)) -> bool:
    """Whether the rows that cannot be comments hold integers in these columns."""
    cells = [row.cells[i] for row in rows if not row.marked for i in columns if i < len(row.cells)]
    return bool(cells) and all(map(is_plain_integer, cells))


def is_header(first: Sequence[str], later: Sequence[str]) -> bool | None:
    """The rule for a first row without known names, given its ids and later rows' ids. None means unclear."""
    if any(is_number(cell) or cell in later for cell in first):
        return False
    return True if later and all(map(is_plain_integer, later)) else None


def find_layout(
    splits: Iterable[tuple[str, list[Row]]], holds_names: NamesTest, header: bool | None, fail: Fail
) -> Layout | None:
    """The table, given its first rows by each separator. This finds only headers with known names."""
    tried = {}
    for separator, rows in splits:
        if header is not False and (layout := _below_names(separator, rows, holds_names, header, fail)):
            return layout
        tried[separator] = rows
    separator = _likeliest_separator(tried)
    return _without_names(separator, tried[separator], holds_names, header)


def check_titles(layout: Layout, fail: Fail) -> None:
    """Refuse a title that may be a broken row. A header, a blank line or numbers below set one apart."""
    titles = [row for row in layout.above if not _is_remark(row)]
    if titles and layout.rows and not layout.objection:
        apart = layout.header or layout.above[-1].line + 1 < layout.rows[0].line or are_integers(layout.rows)
        for row in titles:
            if not apart or _looks_like_data(row, layout.rows):
                cause = "an id is empty" if len(row.cells) == layout.width else misfit(row, layout.width)
                raise fail(row.line, f"{cause}; if this is no edge, give `skip_rows={titles[-1].line}`")


def check_ids(layout: Layout, ends: tuple[int, int], fail: Fail) -> None:
    """Refuse ids that were plainly written in a way that would split each vertex in two."""
    sources, targets = (layout.ids([end]) for end in ends)
    if not (sources and targets):
        return
    if all(one[:1] in "([" and one[-1:] not in ")]" for one in sources) and all(
        one[-1:] in ")]" for one in targets
    ):
        raise fail(
            layout.rows[0].line, "each row is in brackets, which would be part of its ids; remove them"
        )
    for whole, floats in (sources, targets), (targets, sources):
        as_floats = {f"{one}.0" for one in whole if is_plain_integer(one)}
        if (
            len(as_floats) == len(set(whole))
            and all(one.endswith(".0") for one in floats)
            and as_floats & {*floats}
        ):
            cause = (
                "one column has ids such as 2 and the other such as 2.0, which would be different vertices"
            )
            raise fail(layout.rows[0].line, f"{cause}; save both as integers")


def counts_the_graph(layout: Layout, later_rows: int) -> bool:
    """Whether the first row fits `VERTICES EDGES`, or `ROWS COLUMNS EDGES`, too well to be an edge."""
    *sizes, edges = layout.rows[0].cells
    if layout.header or later_rows < 5 or edges != str(later_rows) or not 0 < len(sizes) < 3:
        return False
    ids = [[size, *layout.with_header().ids([end])] for end, size in enumerate((sizes * 2)[:2])]
    return all(is_plain_integer(one) and int(one) <= int(end[0]) for end in ids for one in end)


def matrix_labels(rows: list[Row], header: bool | None) -> tuple[bool, bool]:
    """Whether a dense matrix has labels in its first row, and in its first column."""

    def has_text(cells: Iterable[str]) -> bool:
        return any(cell and not is_number(cell) for cell in cells)

    (corner, *top), side = rows[0].cells, [row.cells[0] for row in rows[1:] if row.filled]
    lacks_corner = len(top) + 1 < len(rows[1].cells)
    has_corner = (not corner and all(top[:-1] + side)) or (has_text([corner]) and not has_text(top + side))
    if header is None:
        header = lacks_corner or has_corner or has_text(top)
    return header, has_text(side) or (header and (lacks_corner or has_corner))


def misfit(row: Row, width: int) -> str:
    return f"{counted(len(row.cells), 'cell')} where the table has {width}"


def _below_names(
    separator: str, rows: list[Row], holds_names: NamesTest, header: bool | None, fail: Fail
) -> Layout | None:
    """The table under the first row of known names, if all above that row are titles and comments."""
    plain = [row for row in rows if not row.marked][:_TITLE_ROWS]
    for row in plain:
        if row.filled < 2 or not holds_names(row.cells):
            continue
        above, below = rows[: rows.index(row)], rows[rows.index(row) + 1 :]
        least = row.filled if separator == SPACES else 2  # any title splits at spaces, so it must fit exactly
        if below and not any(least <= len(other.cells) and other.filled <= len(row.cells) for other in below):
            continue
        alike = [other for other in plain[: plain.index(row)] if other.filled == row.filled]
        if alike and not header:
            if set(filter(None, row.cells)) & {cell for other in above + below for cell in other.cells}:
                return None  # an edge between words such as `from` and `to`
            apart = alike[-1].line + 1 < row.line or all(re.search("[ :]", one.cells[0]) for one in alike)
            if not apart or any(_looks_like_data(other, above + below) for other in alike):
                cause = "this looks like a header, but the rows above it look like data"
                raise fail(row.line, f"{cause}; give `header=True` to skip them, or `header=False`")
        width, data = len(row.cells), [other.cells for other in below if not other.marked]
        if data and not any(any(cells[width:]) for cells in data):  # count trailing separators, if any
            width = max(width, min(map(len, data)))
        comments = _count_comments(below, width, lambda _: True)
        return Layout(separator, width, row.cells, below[comments:], above + below[:comments])
    return None


def _without_names(
    separator: str, rows: list[Row], holds_names: NamesTest, header: bool | None
) -> Layout | None:
    """The table that starts at the first whole row. The comment just above it may be its header."""
    body = _body(rows)
    if not body:
        return None
    widths = Counter(len(row.cells) for row in body)
    width = max(widths, key=lambda width: (width > 1, widths[width]))
    if body[0].filled > width > 1 and _looks_like_data(body[0], body):
        width = len(body[0].cells)  # most of the later rows are short
    seen = Counter(cell for row in body if len(row.cells) == width for cell in set(row.cells))
    seen.update(row.cells[0] for row in rows if row.is_tag and not body[0].marked)

    def is_edge(row: Row) -> bool:
        tags_elsewhere = seen[row.cells[0]] > 1 or any(_TAG.match(cell) for cell in row.cells[1:])
        is_data = header is False or tags_elsewhere or body[0].marked
        return is_data and not holds_names(_unmarked(row, separator, width))

    start = _count_comments(rows, width, is_edge)
    while start < len(rows) and (rows[start].filled < min(2, width) or any(rows[start].cells[width:])):
        start += 1 + _count_comments(rows[start + 1 :], width, is_edge)
    if start == len(rows):  # no row is whole, so none is a title
        start = rows.index(body[0])
    layout = Layout(separator, width, None, rows[start:], rows[:start])
    if start and rows[start - 1].marked and header is not False:
        names = _unmarked(rows[start - 1], separator, width)
        is_prose = "from" in names and "to" in names[names.index("from") + 2 :]
        is_asked_for = header and any(map(is_number, rows[start].cells))
        if len(names) == width and not is_prose and (holds_names(names) or is_asked_for):
            return replace(layout, header=names, above=rows[: start - 1])
    return layout


def below_short_row(layout: Layout, fail: Fail) -> Layout:
    """A first row that alone is short may be R's header, which has no name for the row names, or a count."""
    first, *rest = layout.rows
    data = [row for row in rest if not row.marked]
    if len(first.cells) >= layout.width or not data or any(row.filled <= len(first.cells) for row in data):
        return layout
    if any(map(is_number, first.cells)) or len(first.cells) + 1 < layout.width:
        advice = f"give `skip_rows={first.line}`, or `header=False` if it is an edge"
        raise fail(first.line, f"{misfit(first, layout.width)}; {advice}")
    if is_header(first.cells, [cell for row in data for cell in row.cells]) is False:
        return layout
    row_names = {row.cells[0] for row in data if row.opening == '"' and row.cells[0].isdecimal()}
    if first.opening == '"' and len(row_names) == len(data):
        return replace(layout, header=["", *first.cells], rows=rest)
    objection = f"line {first.line} has one name fewer than the rows have cells, so count by position"
    return replace(layout, rows=rest, above=[*layout.above, first], objection=objection)


def _likeliest_separator(tried: dict[str, list[Row]]) -> str:
    if len(tried) == 1:
        return next(iter(tried))
    bodies = {separator: _body(rows) for separator, rows in tried.items()}

    def evidence(separator: str) -> tuple[float, bool]:
        """The share of rows that it splits, and whether an id then stands in both of the first columns."""
        body = bodies[separator]
        if all(row.cells[0].endswith((",", ";")) for row in body):  # it only pads another separator
            return 0, False
        pairs = [row.cells[:2] for row in body if len(row.cells) > 1]
        return len(pairs) / len(body), bool({pair[0] for pair in pairs} & {pair[1] for pair in pairs})

    spaced = bodies.pop(SPACES)
    best = max(bodies, key=evidence)
    if evidence(best)[0] < 0.5:
        return SPACES
    # Numbers may be lined up with a mix of tabs and spaces, or have decimal commas.
    all_numbers = are_integers(spaced) and all(is_number(cell) for row in spaced for cell in row.cells)
    if all_numbers and len({row.filled for row in spaced}) == 1 < spaced[0].filled:
        return best if are_integers(bodies[best]) else SPACES
    return best


def _body(rows: list[Row]) -> list[Row]:
    """The rows that show the table's form: unmarked ones, or else those that open with a tag."""
    return [row for row in rows if not _is_remark(row)] or [row for row in rows if row.is_tag]


def _count_comments(rows: list[Row], width: int, is_edge: Callable[[Row], bool]) -> int:
    """How many of the first rows are comments. `#python,#ml` may be an edge, though not among integers."""
    numbered = are_integers(rows)
    for count, row in enumerate(rows):
        may_be_edge = row.is_tag and len(row.cells) == width and row.filled > 1 and not numbered
        if not _is_remark(row) or (may_be_edge and is_edge(row)):
            return count
    return len(rows)


def _looks_like_data(row: Row, others: list[Row]) -> bool:
    first = next(filter(None, row.cells))
    return is_number(first) or any(first in other.cells for other in others if other is not row)


def _is_remark(row: Row) -> bool:
    is_rule = row.filled > 1 and all(_RULE.fullmatch(cell) for cell in row.cells if cell)
    return (
        row.marked
        or is_rule
        or (row.line == 1 and row.filled == 1 and bool(re.fullmatch("sep=.?", row.cells[0])))
    )


def _unmarked(row: Row, separator: str, width: int) -> list[str]:
    """The cells of a comment that may be a header. People space these out whatever the separator is."""
    first = row.cells[0].lstrip("#% ")
    cells = [first] * bool(first) + row.cells[1:]
    return cells if len(cells) == width or separator == SPACES else " ".join(cells).split()
