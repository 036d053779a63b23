"""A column of weights or scores, written with decimal points or decimal commas."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

_GROUP_GAP = r"\b[ \u00a0\u202f'](\d{3})\b"  # as in 1 250,5
_WITH_POINT = r"^[^,]*$|^[+-]?[1-9]\d{0,2}(?:,\d{3})+(?:\.\d*)?$"
_WITH_COMMA = r"^[^.,]*,?[^.,]*$|^[+-]?[1-9]\d{0,2}(?:\.\d{3})+(?:,\d*)?$"


def checked_numbers(
    column: pl.Series, what: str, comma_is_decimal: bool, fail: Callable[[int, str], Exception]
) -> NDArray[np.float64]:
    """Finite numbers that are not negative. `fail` makes the error for a row and a cause."""
    parsed = column.cast(pl.Float64, strict=False)
    if parsed.has_nulls() and column.dtype == pl.String:
        plain = _with_points(
            column.str.strip_chars().str.replace_all(_GROUP_GAP, "$1").fill_null(""),
            what,
            comma_is_decimal,
            fail,
        )
        parsed = plain.cast(pl.Float64, strict=False)
    numbers = parsed.to_numpy()
    if not (numbers.min(initial=0) >= 0 and numbers.max(initial=0) < np.inf):
        row = int(np.argmin((numbers >= 0) & (numbers < np.inf)))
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
