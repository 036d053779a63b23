"""A vector message in compiled code: one SIMD value, so that combining two takes a few instructions.

A loop over the items would leave that to LLVM, which cannot prove that the arrays do not overlap. The
operators work item by item, on two vectors or on a vector and a number, as NumPy's do on the interpreted
arrays.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, imputils, types
from numba.core.datamodel import models

# The instruction for floats and for integers. None means that there is none.
_OPERATORS: dict[Any, tuple[str | None, str | None]] = {
    operator.add: ("fadd", "add"),
    operator.sub: ("fsub", "sub"),
    operator.mul: ("fmul", "mul"),
    operator.truediv: ("fdiv", None),
    operator.and_: (None, "and_"),
    operator.or_: (None, "or_"),
    operator.xor: (None, "xor"),
    np.minimum: ("<", "<"),
    np.maximum: (">", ">"),
}


class LanesType(types.Type):
    def __init__(self, dtype: np.dtype[Any]) -> None:
        self.item, self.size = numba.from_dtype(dtype[0].base), dtype[0].shape[0]
        super().__init__(f"vector({self.item}, {self.size})")


@extending.register_model(LanesType)
class _Model(models.PrimitiveModel):
    """LLVM would pad and align a vector to a power of two. A buffer does not: see `address_of`."""

    def __init__(self, manager: Any, kind: LanesType) -> None:
        super().__init__(manager, kind, ir.VectorType(manager.lookup(kind.item).get_value_type(), kind.size))

    def load_from_data_pointer(self, builder: Any, address: Any, align: Any = None) -> Any:
        return builder.load(address, align=1)


def address_of(context: Any, builder: Any, kind: LanesType, first: Any, at: Any) -> Any:
    """Where a vector lies in a buffer of them."""
    vector = context.get_value_type(kind)
    arrays = builder.bitcast(first, ir.ArrayType(vector.element, kind.size).as_pointer())
    return builder.bitcast(builder.gep(arrays, [at], inbounds=True), vector.as_pointer())


def _as_lanes(context: Any, builder: Any, value: Any, given: Any, kind: LanesType) -> Any:
    if given == kind:
        return value
    vector = context.get_value_type(kind)
    first = builder.insert_element(
        vector(None), context.cast(builder, value, given, kind.item), cgutils.int32_t(0)
    )
    return builder.shuffle_vector(first, first, ir.VectorType(cgutils.int32_t, kind.size)(None))


@imputils.lower_constant(LanesType)
def _constant(context: Any, builder: Any, kind: LanesType, items: Any) -> Any:
    return context.get_value_type(kind)([context.get_constant(kind.item, item) for item in items.tolist()])


def _define(function: Callable[..., Any], for_floats: str | None, for_integers: str | None) -> None:
    def typer(a: Any, b: Any) -> Any:
        kind, other = (a, b) if isinstance(a, LanesType) else (b, a)
        if not isinstance(kind, LanesType):
            return None
        is_float = isinstance(kind.item, types.Float)
        fits = other == kind or isinstance(other, (types.Integer, types.Float) if is_float else types.Integer)
        return kind if fits and (for_floats if is_float else for_integers) else None

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = signature.return_type
        a, b = (_as_lanes(context, builder, *pair, kind) for pair in zip(values, signature.args, strict=True))
        name = for_floats if isinstance(kind.item, types.Float) else for_integers
        if name not in ("<", ">"):
            return getattr(builder, str(name))(a, b)
        if isinstance(kind.item, types.Float):
            takes_b = builder.or_(builder.fcmp_ordered(name, b, a), builder.fcmp_unordered("uno", b, b))
        else:
            takes_b = (builder.icmp_signed if kind.item.signed else builder.icmp_unsigned)(name, b, a)
        return builder.select(takes_b, b, a)

    extending.type_callable(function)(lambda context: typer)
    for pair in (LanesType, LanesType), (LanesType, types.Number), (types.Number, LanesType):
        extending.lower_builtin(function, *pair)(emit)


for _function, _instructions in _OPERATORS.items():
    _define(_function, *_instructions)
