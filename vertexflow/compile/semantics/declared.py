"""Declared types: a value that does not fit its field, message or record is refused, or raises."""

import numbers
import typing
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, errors, types

from vertexflow.compile.semantics.lanes import LanesType
from vertexflow.compile.semantics.wide import marked, wide
from vertexflow.compile.view import dtype_of


def type_of(kind: Any) -> Any:
    """Numba's type for a declared number, record or vector."""
    if isinstance(kind, np.dtype):
        return LanesType(kind)
    if hasattr(kind, "_fields"):
        parts = [type_of(part) for part in typing.get_type_hints(kind).values()]
        return types.BaseTuple.from_types(parts, kind)
    return numba.from_dtype(dtype_of(kind))


def widened(kind: Any) -> Any:
    """The type in which a stored number is read: as near to Python's own as a machine word gets."""
    if isinstance(kind, types.Integer) and kind.bitwidth < 64:
        return types.int64
    return types.float64 if isinstance(kind, types.Float) else kind


def is_record(kind: Any) -> bool:
    """Whether it is a NamedTuple class that declares a type of number for every field."""
    if not (isinstance(kind, type) and hasattr(kind, "_fields")):
        return False
    hints = [getattr(hint, "__supertype__", hint) for hint in typing.get_type_hints(kind).values()]
    is_number = [isinstance(hint, type) and issubclass(hint, numbers.Real | np.bool_) for hint in hints]
    return len(hints) == len(kind._fields) and all(is_number)


def constant(value: Any) -> Any:
    """A user's constant in the form to compile in: a record with its declared types, large integers wide."""
    kind: Any = type(value)
    if not is_record(kind):
        return marked(value)
    try:
        stored = np.array(tuple(value), dtype_of(kind))[()]
    except (OverflowError, TypeError, ValueError):
        return value  # it does not fit, which is reported where it is stored
    is_truncated = any(old != new for old, new in zip(value, stored, strict=True) if new.dtype.kind != "f")
    return value if is_truncated else value._make(stored)


def check_fits(typing: Any, given: Any, kind: Any) -> None:
    """Refuse a type that the declared one cannot hold."""
    if not _fits(typing, given, kind):
        raise errors.TypingError(f"a value of type {given} does not fit the declared {kind}")


def _fits(typing: Any, given: Any, kind: Any) -> bool:
    given = given.type if isinstance(given, types.Optional) else given
    if isinstance(kind, types.BaseTuple):
        alike = isinstance(given, types.BaseTuple) and len(given) == len(kind)
        return alike and all(_fits(typing, *pair) for pair in zip(given, kind, strict=True))
    truncates = isinstance(given, types.Float) and isinstance(kind, types.Integer)
    return (given == wide and not isinstance(kind, LanesType)) or (
        not truncates and typing.can_convert(given, kind) is not None
    )


def fitted(context: Any, builder: Any, value: Any, given: Any, kind: Any) -> Any:
    """The value in the declared type. An integer that is too large for it raises."""
    if isinstance(given, types.Optional):
        value, given = context.cast(builder, value, given, given.type), given.type
    if isinstance(kind, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, value), given, kind, strict=True)
        return context.make_tuple(builder, kind, [fitted(context, builder, *part) for part in parts])
    if isinstance(given, types.Integer) and isinstance(kind, types.Integer) and given != kind:
        value, given = context.cast(builder, value, given, wide), wide  # casts from wide are checked
    return context.cast(builder, value, given, kind)
