"""Vertex ids, which are exact text. A column of them is an integer array or a polars Series of strings."""

from __future__ import annotations

import re
from bisect import bisect_left
from itertools import pairwise
from numbers import Number
from typing import TYPE_CHECKING, Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vertexflow.errors import InputError
from vertexflow.system.forks import polars_works, require_polars

if TYPE_CHECKING:
    import polars as pl

Ids: TypeAlias = "NDArray[np.integer] | pl.Series"

_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_FEW = 16  # so few ids are looked up one by one, faster than any array call


class Texts(Protocol):
    """A column of texts in some other form."""

    def to_series(self) -> pl.Series: ...


def as_ids(values: Any, role: str = "vertex") -> Ids:
    """Any sequence, array or frame column as ids. Whole floats become integers; nulls are errors."""
    if _is_text_column(values):
        return _text_ids(values, role)
    if hasattr(values, "to_pylist") and str(values.type).startswith(("extension", "decimal")):
        values = values.to_pylist()  # NumPy would lose what they are
    if str(getattr(values, "dtype", "")) in ("Int128", "UInt128"):
        values = values.to_list()  # NumPy has no such type
    if not hasattr(values, "__array__"):
        values = list(values)
        # NumPy would round a mix of large integers and floats, and pad a list of strings.
        array = np.array(values) if set(map(type, values)) <= {int} else None
        values = array if array is not None and array.dtype.kind == "i" else np.fromiter(values, object)
    array = np.asarray(values)
    if array.ndim != 1:
        raise InputError(f"{role} ids must be one column, not an array of shape {array.shape}")
    if array.dtype in (np.int32, np.uint32):  # widening would take longer than building the graph
        return array
    if array.dtype.kind in "iu" and (array.dtype != np.uint64 or array.max(initial=0) < 2**63):
        return array.astype(np.int64, copy=False)
    if array.dtype.kind == "f" and np.all((np.abs(array) < 2**53) & (array == np.rint(array))):
        return array.astype(np.int64)
    return _ids_of_objects(array.tolist(), role)


def ids_for_nodes(nodes: list[Any]) -> tuple[Ids, bool]:
    """An id for each node of another library's graph, and whether the ids are the nodes themselves.

    Other nodes get their text as an id, with a number added where two would share it, as 1 and "1" do.
    """
    kinds = set(map(type, nodes))
    are_integers = all(issubclass(kind, int | np.integer) and kind is not bool for kind in kinds)
    if (are_integers and all(_fits_int64(int(node)) for node in nodes)) or (
        kinds <= {str, np.str_} and all(nodes)
    ):
        return as_ids(nodes), True
    texts: dict[str, None] = {}
    for place, node in enumerate(nodes):
        text = str(node) or "''"
        while text in texts:
            text = f"{text} ({place})"
        texts[text] = None
    return as_ids(list(texts)), False


def as_text(ids: Ids | Texts) -> pl.Series:
    import polars as pl

    if isinstance(ids, np.ndarray):
        return pl.Series(ids).cast(pl.String)
    return ids if isinstance(ids, pl.Series) else ids.to_series()


def narrowed(text: pl.Series) -> Ids:
    """Integers if every id is a plainly written one, else the text as it is."""
    if len(text) and not is_plain_integer(text[0]):
        return text
    numbers = plain_integers(text)
    return text if numbers.has_nulls() else numbers.to_numpy()


def is_plain_integer(text: str) -> bool:
    return _PLAIN_INTEGER.fullmatch(text) is not None and _fits_int64(int(text))


def plain_integers(text: pl.Series) -> pl.Series:
    """Each id as an integer, or null where the integer would be written another way, as `007` is."""
    import polars as pl

    numbers = text.cast(pl.Int64, strict=False)
    return pl.select(pl.when(numbers.cast(pl.String) == text).then(numbers)).to_series()


def find(known: Ids, wanted: Any) -> NDArray[np.int64]:
    """The place of each wanted id in the sorted `known`, or -1. Ids match by their text."""
    are_integers = (
        isinstance(known, np.ndarray) and isinstance(wanted, np.ndarray) and wanted.dtype.kind == "i"
    )
    if len(wanted) <= _FEW or not (are_integers or polars_works()):
        return np.array([_find_one(known, one) for one in wanted], np.int64)
    wanted = as_ids(wanted)
    if not isinstance(known, np.ndarray):
        wanted = as_text(wanted)
        places = known.search_sorted(wanted, "left").clip(0, len(known) - 1)
        return np.where((known.gather(places) == wanted).to_numpy(), places.to_numpy().astype(np.int64), -1)
    if not isinstance(wanted, np.ndarray):
        numbers = plain_integers(wanted)
        return np.where(numbers.is_null().to_numpy(), -1, find(known, numbers.fill_null(0).to_numpy()))
    if int(known[-1]) - int(known[0]) == len(known) - 1:
        return np.where((wanted >= known[0]) & (wanted <= known[-1]), wanted - known[0], -1)
    order = np.argsort(wanted)  # searching in order stays in the cache
    found = np.empty(len(wanted), np.int64)
    found[order] = np.searchsorted(known, wanted[order]).clip(max=len(known) - 1)
    return np.where(known[found] == wanted, found, -1)


def _find_one(known: Ids, wanted: Any) -> int:
    """Bisect for one id. This reads single items of a Series, which is safe in a forked process."""
    try:
        key: Any = str(id_of(wanted))
    except InputError:
        return -1
    if not isinstance(known, np.ndarray):
        place = bisect_left(known, key)
    elif is_plain_integer(key):
        place = int(known.searchsorted(key := int(key)))
    else:
        return -1
    return place if place < len(known) and known[place] == key else -1


def _is_text_column(values: Any) -> bool:
    """Whether this is a column that polars can take as text without a Python object for each id."""
    kind = str(getattr(values, "dtype", None) or getattr(values, "type", "")).lower()
    is_text = kind.startswith(("string", "large_string", "categorical", "enum")) or kind == "str"
    in_arrow = getattr(getattr(values, "dtype", None), "storage", "pyarrow") == "pyarrow"
    return is_text and in_arrow and not isinstance(values, np.ndarray)


def _text_ids(values: Any, role: str) -> pl.Series:
    import polars as pl

    require_polars("Taking in text ids")
    text = pl.Series(values).cast(pl.String)
    missing = text.fill_null("") == ""
    if missing.any():
        raise InputError(f"the {role} id at position {missing.arg_max()} is missing")
    return text


def _ids_of_objects(values: list[Any], role: str) -> Ids:
    if set(map(type, values)) != {str}:
        values = [id_of(value, position, role) for position, value in enumerate(values)]
        if all(map(_fits_int64, values)):
            return np.array(values, np.int64)
        values = list(map(str, values))
    return _text_ids(values, role)


def _fits_int64(value: object) -> bool:
    return isinstance(value, int) and -(2**63) <= value < 2**63


def is_missing(value: Any) -> bool:
    """Whether this is None, NaN or one of pandas' nulls."""
    return (
        value is None
        or type(value).__name__ in ("NAType", "NaTType")
        or (isinstance(value, Number | np.generic) and value != value)
    )


def id_of(value: Any, position: int = 0, role: str = "vertex") -> int | str:
    """The id that a Python, NumPy or Arrow value stands for. Every lookup and conversion goes by this."""
    if type(value) in (int, str):
        return value  # type: ignore[no-any-return]
    value = value.as_py() if hasattr(value, "as_py") else value
    if is_missing(value):
        raise InputError(f"the {role} id at position {position} is missing")
    if isinstance(value, float | np.floating):
        if abs(float(value)) >= 2**53:
            raise InputError(
                f"the {role} id at position {position} is the float {value}, too large to be exact; "
                "pass integers or text"
            )
        return int(value) if value == int(value) else str(value)
    if isinstance(value, int | np.integer) and not isinstance(value, bool):
        return int(value)
    if type(value).__name__ == "Decimal" and value.is_finite() and value == int(value):
        return int(value)
    return _text_of_bytes(value) if isinstance(value, bytes) else str(value)


def _text_of_bytes(value: bytes) -> str:
    """Bytes that are no text are written in hexadecimal, and 16 of them as the UUID that they usually are."""
    text = value.decode(errors="surrogateescape")
    if text.isprintable() or (len(value) != 16 and value.isascii()):
        return text
    digits = value.hex()
    return "-".join(digits[a:b] for a, b in pairwise((0, 8, 12, 16, 20, 32))) if len(value) == 16 else digits
