"""Edge data: columns of values that travel with the edges, from any input to the Graph.

A column is int64, float64, bool or DATE. One of text is held as int32 codes, which are places in its sorted
labels.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from numbers import Integral, Number
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import DTypeLike

from vertexflow.edges.growing_array import GrowingArray
from vertexflow.errors import InputError
from vertexflow.ids import id_of, is_missing
from vertexflow.peers import Peers
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    import polars as pl

DATE = np.dtype("datetime64[us]")
_KINDS = {"i8": "integers", "f8": "floats", "b1": "true or false", "M8": "dates", "i4": "text"}


class EdgeData(NamedTuple):
    """The columns of a whole graph by name, and the sorted labels of those that hold codes."""

    arrays: dict[str, Array]
    categories: dict[str, list[str]]

    def at(self, edges: Array) -> EdgeData:
        return self._replace(arrays={name: array[edges] for name, array in self.arrays.items()})


@dataclass(frozen=True)
class Coded:
    """A column of text, as places in a list of distinct labels."""

    codes: Array
    labels: list[str]

    @classmethod
    def of(cls, texts: list[str] | pl.Series) -> Coded:
        if isinstance(texts, list):
            places = {label: place for place, label in enumerate(dict.fromkeys(texts))}
            return cls(np.fromiter(map(places.__getitem__, texts), np.int32, len(texts)), list(places))
        import polars as pl

        labels = texts.unique()
        return cls(texts.cast(pl.Enum(labels)).to_physical().to_numpy().astype(np.int32), labels.to_list())

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Array) -> Coded:
        return Coded(self.codes[rows], self.labels)


Column: TypeAlias = Array | Coded
Missing: TypeAlias = Callable[[int], Exception]  # makes the error for a row that lacks a value


def as_column(values: Any, name: str, missing: Missing | None = None) -> Column:
    """Any list, array or frame column. Only floats may be missing, and those become NaN."""
    missing = missing or (lambda row: InputError(f"at position {row}, {missing_value(name)}"))
    declared = str(getattr(values, "dtype", None) or getattr(values, "type", "")).lower()
    if hasattr(values, "null_count") and declared.startswith(("string", "categorical", "enum")):
        import polars as pl

        text = pl.Series(values).cast(pl.String).fill_null("")
        _refuse((text == "").to_numpy(), missing)
        return Coded.of(text)
    if not hasattr(values, "__array__"):
        if isinstance(values, str) or not hasattr(values, "__iter__"):
            raise InputError(f"the edge data {name!r} must be a column, with one value an edge")
        values = np.fromiter(values, object)
    elif declared == "int128":  # NumPy has no such type
        values = np.fromiter(values, object)
    elif hasattr(values, "filled") and values.ndim == 1:  # a masked array, whose list has None in the gaps
        values, declared = np.fromiter(values.tolist(), object), "object"
    array = np.asarray(values, DATE if declared.startswith("datetime64") else None)
    if array.ndim != 1:
        raise InputError(f"the edge data {name!r} must be one column, not an array of shape {array.shape}")
    if declared.startswith(("category", "dictionary")):
        return _of_texts(array.tolist(), missing)
    if array.dtype.kind == "f":
        if re.match(r"u?int\d", declared):  # NumPy has turned the nulls into NaN
            _refuse(np.isnan(array), missing)
        return array.astype(np.float64, copy=False)
    if array.dtype.kind == "M":
        _refuse(np.isnat(array), missing)
        return array.astype(DATE, copy=False)
    if array.dtype.kind in "iu" and array.dtype != np.uint64:
        return array.astype(np.int64, copy=False)
    if array.dtype.kind in "mcV":
        raise InputError(f"the edge data {name!r} is {array.dtype}; give numbers, dates or text")
    return array if array.dtype == np.bool_ else _of_objects(array.tolist(), name, missing)


def kind_of(dtype: np.dtype[Any]) -> str:
    return _KINDS[f"{dtype.kind}{dtype.itemsize}"]


def missing_value(name: str) -> str:
    return f"the edge data {name!r} is missing; only a column of floats may lack values"


def _of_objects(values: list[Any], name: str, missing: Missing) -> Column:
    kinds = set(map(type, values))
    kinds = kinds if kinds == {str} else {type(value) for value in values if not is_missing(value)}

    for kind in kinds:
        if issubclass(kind, list | dict | set | np.ndarray | complex | timedelta | np.timedelta64):
            raise InputError(f"the edge data {name!r} holds a {kind.__name__}; give numbers, dates or text")

    def are(*wanted: Any) -> bool:
        return all(issubclass(kind, wanted) for kind in kinds)

    if are(Number, np.bool_) and any(
        isinstance(one, Number) and not isinstance(one, Integral) for one in values
    ):
        return np.array([np.nan if is_missing(value) else value for value in values], np.float64)
    if not (are(Integral, np.bool_) or are(date, np.datetime64)):
        return _of_texts(values, missing)
    _refuse(np.fromiter(map(is_missing, values), bool), missing)
    if kinds and are(date, np.datetime64):
        return np.array(list(map(_in_utc, values)), DATE)
    try:
        return np.array(values, bool if kinds and are(bool, np.bool_) else np.int64)
    except OverflowError:
        raise InputError(f"the edge data {name!r} holds an integer that does not fit in 64 bits") from None


def _of_texts(values: list[Any], missing: Missing) -> Coded:
    if set(map(type, values)) != {str}:
        values = ["" if is_missing(value) else str(id_of(value)) for value in values]
    column = Coded.of(values)
    if "" in column.labels:
        raise missing(values.index(""))
    return column


def _in_utc(moment: Any) -> Any:
    is_zoned = isinstance(moment, datetime) and moment.tzinfo
    return moment.astimezone(UTC).replace(tzinfo=None) if is_zoned else moment


def _refuse(is_absent: Array, missing: Missing) -> None:
    if is_absent.any():
        raise missing(int(is_absent.argmax()))


class DataBuilder:
    """Collects the columns batch by batch. One of integers widens when floats or text come beside them."""

    def __init__(self, new_column: Callable[[DTypeLike], GrowingArray] = GrowingArray) -> None:
        self._new_column = new_column
        self.columns: dict[str, GrowingArray] = {}
        self._codes: dict[str, dict[str, int]] = {}  # by column and label, in order of arrival

    def add(self, batch: Mapping[str, Column]) -> None:
        if self.columns and self.columns.keys() != batch.keys():
            raise InputError(f"some edges have the data {list(self.columns)} and others {list(batch)}")
        for name, column in batch.items():
            given = np.dtype(np.int32) if isinstance(column, Coded) else column.dtype
            if name not in self.columns:
                self.columns[name] = self._new_column(given)
            if (held := self.columns[name].whole.dtype) != given:
                self._widen(name, held, given)
            self._append(name, column)

    def agree(self, peers: Peers) -> None:
        """Give every rank the same columns, of the same types and with the same labels."""
        kinds = {name: np.empty(0, column.whole.dtype) for name, column in self.columns.items()}
        for theirs in filter(None, peers.gather(kinds)):
            self.add(
                {name: Coded(none, []) if none.dtype == np.int32 else none for name, none in theirs.items()}
            )
        for codes in peers.gather(self._codes):
            for name, labels in codes.items():
                self._append(name, Coded(np.empty(0, np.int32), list(labels)))

    def sort_labels(self) -> dict[str, list[str]]:
        """The labels of each column of text, whose codes now follow their order."""
        categories = {name: sorted(codes) for name, codes in self._codes.items()}
        for name, labels in categories.items():
            new_codes = np.argsort([self._codes[name][label] for label in labels])
            for codes in self.columns[name].pieces():
                codes[:] = new_codes[codes]
        return categories

    def finish(self) -> EdgeData:
        categories = self.sort_labels()
        return EdgeData({name: column.take() for name, column in self.columns.items()}, categories)

    def _widen(self, name: str, held: np.dtype[Any], given: np.dtype[Any]) -> None:
        if {held, given} not in ({np.dtype(np.int64), np.dtype(wider)} for wider in (np.float64, np.int32)):
            raise InputError(f"the edge data {name!r} holds both {kind_of(held)} and {kind_of(given)}")
        if held == np.int64:
            integers, self.columns[name] = self.columns[name], self._new_column(given)
            for piece in integers.pieces():
                self._append(name, piece)

    def _append(self, name: str, column: Column) -> None:
        if not isinstance(column, Coded) and self.columns[name].whole.dtype == np.int32:
            integers, places = np.unique(column, return_inverse=True)
            column = Coded(places, list(map(str, integers.tolist())))
        if isinstance(column, Coded):
            codes = self._codes.setdefault(name, {})
            known = [codes.setdefault(label, len(codes)) for label in column.labels]
            column = np.array(known, np.int32)[column.codes]
        self.columns[name].extend(column)
