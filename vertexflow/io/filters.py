"""The `where` filters: which rows of a batch to keep."""

from __future__ import annotations

import operator
from collections.abc import Iterator
from datetime import date, datetime

import polars as pl

from vertexflow.io.cells import Cells
from vertexflow.io.guess.layout import Fail
from vertexflow.io.numbers import NumberReader
from vertexflow.io.options import Condition

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_ISO_FORMS = (
    "%Y-%m-%dT%H:%M:%S%.f",
    "%Y-%m-%dT%H:%M",
    "%Y-%m-%d",
    "%Y-%m-%dT%H:%M:%S%.f%#z",
    "%Y-%m-%dT%H:%M%#z",
)
MISSING = ["", "na", "n/a", "nan", "null"]


def filtered(cells: Cells, filters: dict[int, list[Condition]], fail: Fail) -> tuple[Cells, dict[str, int]]:
    """The rows that pass, and how many rows each filter rejects.

    Comparisons see only the rows that the text filters keep, so those can remove cells that are no numbers.
    """
    rejected: dict[str, int] = {}
    for tests in _text_tests, _comparisons:
        passes = {
            name: keep
            for column, given in filters.items()
            for name, keep in tests(cells, column, given, fail)
        }
        rejected |= {name: len(keep) - int(keep.sum()) for name, keep in passes.items()}
        if passes:
            cells = cells.filter(
                pl.select(pl.all_horizontal(k.alias(n) for n, k in passes.items())).to_series()
            )
    return cells, rejected


def _text_tests(
    cells: Cells, column: int, given: list[Condition], fail: Fail
) -> Iterator[tuple[str, pl.Series]]:
    """A cell must match one of its column's `=` and `^=` values, and none of its `!=` values."""
    given = [condition for condition in given if condition.bound is None]
    if not given:
        return
    text = cells.text(column).str.to_lowercase()
    if wanted := [condition for condition in given if condition.operator != "!="]:
        exact = pl.Series([one.value.lower() for one in wanted if one.operator == "="], dtype=pl.String)
        keep = text.is_in(exact.implode())
        for prefix in (one.value.lower() for one in wanted if one.operator == "^="):
            keep |= text.str.starts_with(prefix)
        yield " or ".join(repr(str(one)) for one in wanted[:5]), keep
    yield from ((repr(str(one)), text != one.value.lower()) for one in given if one.operator == "!=")


def _comparisons(
    cells: Cells, column: int, given: list[Condition], fail: Fail
) -> Iterator[tuple[str, pl.Series]]:
    """An empty cell passes no comparison, and one that cannot be compared is an error."""
    for condition in given:
        if (bound := condition.bound) is None:
            continue
        values = cells.column(column)
        if isinstance(bound, date):
            values = moments(cells.text(column), by_day=not isinstance(bound, datetime))
        elif not values.dtype.is_numeric():
            values = NumberReader("cell").parse(values, lambda row, cause: fail(cells.lines[row], cause))
        if values.has_nulls():
            text = cells.text(column)
            for row in (values.is_null() & ~text.str.to_lowercase().is_in(MISSING)).arg_true().head(1):
                kind = "an ISO date" if isinstance(bound, date) else "a number"
                raise fail(
                    cells.lines[row],
                    f"{text[row][:100]!r} is not {kind}, as `where={str(condition)!r}` needs",
                )
        values = values.fill_nan(None) if values.dtype.is_float() else values
        yield repr(str(condition)), _COMPARISONS[condition.operator](values, bound).fill_null(False)


def moments(text: pl.Series, by_day: bool) -> pl.Series:
    """Days as they are written, or moments in UTC. A moment without a time zone counts as UTC."""
    if by_day:
        return text.str.extract(r"^\d{4}-\d\d-\d\d", 0).str.to_date("%Y-%m-%d", strict=False)
    text = text.str.strip_suffix(" UTC").str.replace(" ", "T", literal=True)

    def parsed(some: pl.Series, form: str) -> pl.Series:
        return some.str.to_datetime(form, time_unit="us", strict=False).dt.replace_time_zone(None)

    # A form that does not fit is slow, so the first cell's form goes first, and the others see only the rest.
    first, *others = sorted(_ISO_FORMS, key=lambda form: parsed(text.head(1), form).null_count())
    found = parsed(text, first)
    for form in others:
        if len(rest := found.is_null().arg_true()):
            found = found.scatter(rest, parsed(text.gather(rest), form))
    return found
