"""Columns of numbers as people write them: with decimal points, decimal commas or Fortran's `1.0D+00`."""

from collections.abc import Callable

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.edges.builder import first_bad_weight

FailAtRow = Callable[[int, str], Exception]  # makes the error for a row of the column and a cause

_MAY_BE_THOUSANDS = r"^[+-]?[1-9]\d{0,2}(?:,\d{3})+$"


class NumberReader:
    """Reads one column batch by batch, and insists on one decimal mark throughout."""

    def __init__(self, what: str, comma_is_decimal: bool = False) -> None:
        self._what, self.comma_is_decimal = what, comma_is_decimal
        self.marks: set[str] = set()  # the decimal marks seen so far

    def parse(self, column: pl.Series, fail: FailAtRow) -> pl.Series:
        """Floats, with null for a cell that is no number."""
        if column.dtype != pl.String:
            return column.cast(pl.Float64, strict=False)
        known = set(self.marks)
        self.marks |= {mark for mark in ".," if column.str.contains(mark, literal=True).any()}
        if len(self.marks) == 2:
            raise self._unclear(column, "." if "," in known else ",", fail)
        numbers = column.cast(pl.Float64, strict=False)
        if not numbers.has_nulls():
            return numbers
        text = column.str.strip_chars()
        commas = text.filter(text.str.contains(",", literal=True))
        if (
            len(commas)
            and not (known or self.comma_is_decimal)
            and commas.str.contains(_MAY_BE_THOUSANDS).all()
        ):
            raise self._unclear(column, ",", fail)
        return (
            text.str.replace(",", ".", literal=True).str.replace("[dD]", "e").cast(pl.Float64, strict=False)
        )

    def weights(self, column: pl.Series, fail: FailAtRow) -> NDArray[np.float64]:
        """Finite numbers that are not negative."""
        numbers = self.parse(column, fail).to_numpy()
        if (row := first_bad_weight(numbers)) is not None:
            if column[row] in (None, ""):
                raise fail(row, f"the {self._what} is missing")
            fault = "negative" if numbers[row] < 0 else "infinite" if numbers[row] > 0 else "not a number"
            raise fail(row, f"the {self._what} {str(column[row])[:100]!r} is {fault}")
        return numbers

    def _unclear(self, column: pl.Series, mark: str, fail: FailAtRow) -> Exception:
        row, name = (
            column.str.contains(mark, literal=True).arg_max() or 0,
            "comma" if mark == "," else "point",
        )
        cause = f"the {name} in the {self._what} {column[row][:100]!r} may mark decimals or thousands"
        return fail(row, f"{cause}; write the column with decimal points only, and no thousands separators")
