"""A column of weights or scores, written with decimal points or decimal commas."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.edges.builder import first_bad_weight

_GROUP_GAP = r"\b[ \u00a0\u202f'](\d{3})\b"  # as in 1 250,5
_WITH_POINT = r"^[^,]*$|^[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?$"
_WITH_COMMA = r"^[^.,]*,?[^.,]*$|^[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?$"


class WeightColumn:
    """Reads one file's weights batch by batch, all in one notation.

    It keeps the few cells that show the notation so far, and reads them again with every batch.
    """

    def __init__(self, comma_is_decimal: bool = False) -> None:
        self._comma_is_decimal = comma_is_decimal
        self._cells, self._lines, self._values = pl.Series(dtype=pl.String), np.empty(0, int), np.empty(0)

    @property
    def has_only_points(self) -> bool:
        """Whether a batch of plain decimals can neither be misread nor show anything new."""
        return len(self._cells) > 0 and not self._cells.str.contains(",", literal=True).any()

    def read(
        self, column: pl.Series, lines: NDArray[np.int64], fail: Callable[[int, str], Exception]
    ) -> NDArray[np.float64]:
        """`fail` makes the error for a line and a cause."""
        if column.dtype != pl.String:
            return checked_numbers(column, "weight", False, lambda row, cause: fail(lines[row], cause))
        cells, known = pl.concat([self._cells, column]), len(self._cells)
        lines = np.concatenate([self._lines, lines])
        values = checked_numbers(
            cells, "weight", self._comma_is_decimal, lambda row, cause: fail(lines[row], cause)
        )
        for row in np.flatnonzero(values[:known] != self._values).tolist():
            cause = f"the weight {cells[row]!r} is another number in the notation of later rows"
            raise fail(lines[row], f"{cause}; write the column with decimal points only")
        rows = _telling_rows(cells)
        self._cells, self._lines, self._values = cells.gather(rows), lines[rows], values[rows]
        return values[known:]


def _telling_rows(cells: pl.Series) -> list[int]:
    """The first cell with a point, the first with a comma, and then the first that defies each notation."""
    tests = [cells.str.contains(mark, literal=True) for mark in ".,"]
    if tests[1].any():
        text = _tidied(cells)
        tests += [~text.str.contains(form) for form in (_WITH_POINT, _WITH_COMMA)]
    return sorted({test.arg_max() or 0 for test in tests if test.any()})


def _tidied(cells: pl.Series) -> pl.Series:
    return cells.str.strip_chars().str.replace_all(_GROUP_GAP, "$1").fill_null("")


def checked_numbers(
    column: pl.Series, what: str, comma_is_decimal: bool, fail: Callable[[int, str], Exception]
) -> NDArray[np.float64]:
    """Finite numbers that are not negative. `fail` makes the error for a row and a cause."""
    parsed = column.cast(pl.Float64, strict=False)
    if parsed.has_nulls() and column.dtype == pl.String:
        parsed = _with_points(_tidied(column), what, comma_is_decimal, fail).cast(pl.Float64, strict=False)
    numbers = parsed.to_numpy()
    if (row := first_bad_weight(numbers)) is not None:
        if column[row] in (None, ""):
            raise fail(row, f"the {what} is missing")
        fault = "negative" if numbers[row] < 0 else "infinite" if numbers[row] > 0 else "not a number"
        raise fail(row, f"the {what} {str(column[row])[:100]!r} is {fault}")
    return numbers


def _with_points(
    text: pl.Series, what: str, comma_is_decimal: bool, fail: Callable[[int, str], Exception]
) -> pl.Series:
    """Rewrite by the one convention that fits every cell."""
    commas = text.str.contains(",", literal=True)
    if not commas.any():
        return text
    with_point, with_comma = (text.str.contains(form).all() for form in (_WITH_POINT, _WITH_COMMA))
    if with_comma and (comma_is_decimal or not with_point):
        return text.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    if with_point and not with_comma:
        return text.str.replace_all(",", "", literal=True)
    row = commas.arg_max() or 0
    cause = f"the comma in the {what} {text[row]!r} may mark decimals or thousands"
    raise fail(row, f"{cause}; write the column with decimal points only")
