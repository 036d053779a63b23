"""Wide integers, which let a masked 64-bit hash give Python's value.

A compiled `int` has 64 bits and a sign, so it cannot hold `0xFFFFFFFFFFFFFFFF`, nor what that mask leaves.
Such a constant has 256 bits instead, and so has any arithmetic in which it takes part. Where a mask follows,
LLVM sees that only the low word matters, and emits the plain 64-bit instructions.
"""

import operator
import sys
from typing import Any

import llvmlite.binding as llvm
from llvmlite import ir
from numba import extending
from numba.core import cgutils, imputils, types
from numba.core.datamodel import models

BITS = ir.IntType(256)
COMPARISONS = {
    operator.lt: "<",
    operator.le: "<=",
    operator.eq: "==",
    operator.ne: "!=",
    operator.ge: ">=",
    operator.gt: ">",
}

# Otherwise LLVM leaves 128-bit division and conversion to a C library that the process may not have.
llvm.set_option("vertexflow", "-expand-div-rem-bits=64")
llvm.set_option("vertexflow", "-expand-fp-convert-bits=64")


class WideType(types.Hashable):
    """Not one of Numba's Integers, because all its code for those assumes a machine word."""

    def unify(self, typing: Any, other: Any) -> Any:
        if isinstance(other, types.Integer | types.Boolean):
            return self
        return types.float64 if isinstance(other, types.Float) else None


wide = WideType("wide int")


class WideConstant(int):
    """An integer constant that Numba is to type as wide."""


def marked(value: Any) -> Any:
    """A constant, with each integer in it that needs more than 64 signed bits made a WideConstant."""
    if type(value) is int and 63 < (value if value > 0 else ~value).bit_length() < BITS.width:
        return WideConstant(value)
    if type(value) is not tuple:
        return value
    items = tuple(map(marked, value))
    if {type(item) for item in items} == {int, WideConstant}:  # only a tuple of one type can be indexed
        return tuple(map(WideConstant, items))
    return items


def holds_wide(kind: Any) -> bool:
    return any(map(holds_wide, kind)) if isinstance(kind, types.BaseTuple) else kind == wide


def narrowed(kind: Any, to: Any = types.int64) -> Any:
    """The type with `to` in place of each wide integer, for code that knows none. The cast is checked."""
    if isinstance(kind, types.BaseAnonymousTuple) and holds_wide(kind):
        return types.Tuple([narrowed(part, to) for part in kind])
    return to if kind == wide else kind


def is_one_word(builder: Any, value: Any) -> Any:
    """Whether a wide integer lies between 0 and 2**64, where the CPU's own instructions serve."""
    return builder.icmp_unsigned("<", value, BITS(2**64))


@extending.register_model(WideType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: WideType) -> None:
        super().__init__(manager, kind, BITS)

    def get_data_type(self) -> Any:
        """In a list or dict it is packed, because Numba aligns their items to 8 bytes only."""
        return ir.LiteralStructType([BITS], packed=True)

    def as_data(self, builder: Any, value: Any) -> Any:
        return builder.insert_value(self.get_data_type()(ir.Undefined), value, 0)

    def from_data(self, builder: Any, value: Any) -> Any:
        return builder.extract_value(value, 0)


extending.typeof_impl.register(WideConstant)(lambda value, context: wide)
imputils.lower_constant(WideType)(lambda context, builder, kind, value: BITS(int(value)))
extending.type_callable(bool)(lambda context: lambda value: types.boolean if value == wide else None)


@extending.lower_builtin(bool, WideType)
def _is_true(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.icmp_signed("!=", values[0], BITS(0))


def _define_comparison(function: Any, how: str) -> None:
    extending.type_callable(function)(lambda context: lambda a, b: types.boolean if a == b == wide else None)
    extending.lower_builtin(function, WideType, WideType)(
        lambda context, builder, signature, values: builder.icmp_signed(how, *values)
    )


# Numba's own code compares, boxes and hashes a wide integer to sort it, put it in an error or make it a key.
for _function, _how in COMPARISONS.items():
    _define_comparison(_function, _how)


@extending.box(WideType)
def _box(kind: Any, value: Any, boxing: Any) -> Any:
    builder, yes = boxing.builder, cgutils.int32_t(1)
    stored = builder.bitcast(cgutils.alloca_once_value(builder, value), cgutils.voidptr_t)
    given = [stored, cgutils.intp_t(BITS.width // 8), yes, yes]  # little-endian, and signed
    kind = ir.FunctionType(boxing.pyapi.pyobj, [argument.type for argument in given])
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, "_PyLong_FromByteArray"), given)


@extending.intrinsic
def _hash(typing: Any, value: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        rest = builder.trunc(builder.srem(values[0], BITS(sys.hash_info.modulus)), ir.IntType(64))
        return builder.select(builder.icmp_signed("==", rest, rest.type(-1)), rest.type(-2), rest)

    return types.int64(wide), emit


extending.overload_method(WideType, "__hash__")(lambda value: lambda value: _hash(value))


@extending.lower_cast(types.Boolean, WideType)
@extending.lower_cast(types.Integer, WideType)
def _from_integer(context: Any, builder: Any, given: Any, _: Any, value: Any) -> Any:
    value = context.cast(builder, value, given, plain := types.unliteral(given))
    return (builder.sext if getattr(plain, "signed", False) else builder.zext)(value, BITS)


@extending.lower_cast(WideType, types.Integer)
def _to_integer(context: Any, builder: Any, _: Any, kind: Any, value: Any) -> Any:
    # A negative value may stand for a np.uint64, because `1 << k` has wrapped around when k is 63.
    least = types.int64.minval if kind == types.uint64 else kind.minval
    outside = builder.icmp_unsigned(">", builder.sub(value, BITS(least)), BITS(kind.maxval - least))
    with cgutils.if_unlikely(builder, outside):
        context.call_conv.return_user_exc(builder, OverflowError, (f"integer out of bounds for {kind}",))
    return builder.trunc(value, ir.IntType(kind.bitwidth))


@extending.lower_cast(WideType, types.Float)
def _to_float(context: Any, builder: Any, _: Any, kind: Any, value: Any) -> Any:
    result = cgutils.alloca_once(builder, ir.DoubleType())
    with builder.if_else(is_one_word(builder, value), likely=True) as (short, long):
        with short:
            builder.store(builder.uitofp(builder.trunc(value, ir.IntType(64)), ir.DoubleType()), result)
        with long:
            builder.store(builder.sitofp(value, ir.DoubleType()), result)
    return context.cast(builder, builder.load(result), types.float64, kind)
