"""Teaches Numba to iterate over, index and measure a Sequence view. Unlike a list, it allocates nothing."""

import operator
from typing import Any

from numba import extending
from numba.core import cgutils, imputils, types
from numba.core.datamodel import models


class SequenceType(types.IterableType):
    """Mixed into the type of a Sequence view."""

    item_type: Any

    @property
    def iterator_type(self) -> Any:
        return _IteratorType(self)


class _IteratorType(types.SimpleIteratorType):
    def __init__(self, sequence: SequenceType) -> None:
        self.sequence = sequence
        super().__init__(f"iter({sequence.name})", sequence.item_type)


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
    length = context.get_getattr(sequence, "length")(context, builder, sequence, iterator.frame, "length")
    at = builder.load(iterator.at)
    result.set_valid(more := builder.icmp_signed("<", at, length))
    with builder.if_then(more):
        item = sequence.build.function(sequence.view, sequence.view.item)
        call = context.get_function(item, sequence.item_type(sequence, types.intp))
        result.yield_(call(builder, [iterator.frame, at]))
        builder.store(cgutils.increment_index(builder, at), iterator.at)


@extending.overload(len)
def _len(sequence):  # type: ignore[no-untyped-def]  # Numba wants the signature of the lambda
    if isinstance(sequence, SequenceType):
        return lambda sequence: sequence.length


@extending.overload(bool)
def _bool(sequence):  # type: ignore[no-untyped-def]
    if isinstance(sequence, SequenceType):
        return lambda sequence: sequence.length > 0


@extending.overload(operator.getitem)
def _getitem(sequence, at):  # type: ignore[no-untyped-def]
    if isinstance(sequence, SequenceType) and isinstance(at, types.Integer):
        return lambda sequence, at: sequence.checked_item(at)
