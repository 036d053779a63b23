"""Teaches Numba to iterate over, index and measure a Sequence view. Unlike a list, it allocates nothing."""

import operator
from typing import Any

from numba import extending
from numba.core import cgutils, imputils, types
from numba.core.datamodel import models


class SequenceType(types.IterableType):
    """Mixed into the type of a Sequence view."""

    result_of: Any
    call: Any

    @property
    def item_type(self) -> Any:
        return self.result_of("item", types.intp)

    @property
    def iterator_type(self) -> Any:
        return _IteratorType(self)


class _IteratorType(types.SimpleIteratorType):
    def __init__(self, sequence: SequenceType) -> None:
        self.sequence = sequence
        super().__init__(f"iter({sequence.name})", sequence.item_type)

    @property
    def key(self) -> object:
        return self.sequence

    @property
    def mangling_args(self) -> object:
        return "iter", (self.sequence,)


@extending.register_model(_IteratorType)
class _IteratorModel(models.StructModel):
    def __init__(self, manager: Any, kind: _IteratorType) -> None:
        super().__init__(
            manager, kind, [("frame", kind.sequence), ("at", types.EphemeralPointer(types.intp))]
        )


@extending.lower_builtin("getiter", SequenceType)
def _begin(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    iterator = context.make_helper(builder, signature.return_type)
    iterator.frame, iterator.at = values[0], cgutils.alloca_once_value(builder, cgutils.intp_t(0))
    return iterator._getvalue()


@extending.lower_builtin("iternext", _IteratorType)
@imputils.iternext_impl(imputils.RefType.UNTRACKED)
def _next(context: Any, builder: Any, signature: Any, values: Any, result: Any) -> None:
    sequence, iterator = signature.args[0].sequence, context.make_helper(builder, *signature.args, *values)
    at = builder.load(iterator.at)
    result.set_valid(
        more := builder.icmp_signed("<", at, _length(context, builder, sequence, iterator.frame))
    )
    with builder.if_then(more):
        result.yield_(sequence.call(context, builder, "item", (types.intp,), [iterator.frame, at]))
        builder.store(cgutils.increment_index(builder, at), iterator.at)


def _length(context: Any, builder: Any, sequence: SequenceType, frame: Any) -> Any:
    return context.get_getattr(sequence, "_length")(context, builder, sequence, frame, "_length")


@extending.type_callable(len)
def _type_len(context: Any) -> Any:
    return lambda sequence: types.intp if isinstance(sequence, SequenceType) else None


@extending.lower_builtin(len, SequenceType)
def _len(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return _length(context, builder, *signature.args, *values)


@extending.type_callable(bool)
def _type_bool(context: Any) -> Any:
    return lambda sequence: types.boolean if isinstance(sequence, SequenceType) else None


@extending.lower_builtin(bool, SequenceType)
def _bool(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return cgutils.is_not_null(builder, _length(context, builder, *signature.args, *values))


@extending.type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    def typer(sequence: Any, at: Any) -> Any:
        if isinstance(sequence, SequenceType) and isinstance(at, types.Integer):
            return sequence.result_of("checked_item", types.intp)

    return typer


@extending.lower_builtin(operator.getitem, SequenceType, types.Integer)
def _getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    sequence, given = signature.args
    at = context.cast(builder, values[1], given, types.intp)
    return sequence.call(context, builder, "checked_item", (types.intp,), [values[0], at])
