"""Python's arithmetic: for an operator or function of numbers, the type of its result and the code for it.

Operands are widened first, so an int8 or a float32 counts as a Python number. Integers wrap around at 64
bits, unless one is wide. A np.uint64 keeps NumPy's rules, on which hashes written for NumPy rely.
"""

import functools
import math
import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.typing.templates import Signature

from vertexflow.compile.semantics.declared import widened
from vertexflow.compile.semantics.wide import COMPARISONS, is_one_word, wide

_WORD, _FLOAT = ir.IntType(64), ir.DoubleType()
_IN_PLACE = {
    getattr(operator, f"__i{name}__"): getattr(operator, f"__{name}__")
    for name in (
        "add",
        "sub",
        "mul",
        "truediv",
        "floordiv",
        "mod",
        "pow",
        "lshift",
        "rshift",
        "and",
        "or",
        "xor",
    )
}
_BITWISE = {operator.and_: "and_", operator.or_: "or_", operator.xor: "xor"}
_INSTRUCTIONS = _BITWISE | {operator.add: "add", operator.sub: "sub", operator.mul: "mul"}
_UNARY = {operator.neg: "neg", operator.invert: "not_"}
_DIVISIONS = operator.floordiv, operator.mod, divmod
_ROUNDINGS = {int: "trunc", math.trunc: "trunc", math.floor: "floor", math.ceil: "ceil", round: "rint"}
_FLOAT_OPERATIONS = {*_INSTRUCTIONS, *COMPARISONS, *_DIVISIONS, operator.truediv, operator.neg, abs}
_HAVE_POLES = {math.log, math.log2, math.log10, math.log1p, math.atanh}
_NEVER_RAISE = {math.fabs, math.copysign, math.hypot, math.degrees, math.radians, math.nextafter}


class Rule(Signature):
    """A signature that brings its own code: `emit(lowering, *arguments)` returns the result.

    With an `inner` signature, Numba's own code runs first, and `emit` gets its result before the arguments.
    """

    def __init__(self, result: Any, arguments: Any, emit: Callable[..., Any], inner: Any = None) -> None:
        super().__init__(result, tuple(arguments), inner and inner.recvr, inner and inner.pysig)
        self.emit, self.inner = emit, inner


def signature_of(function: Any, given: Sequence[Any], numbas: Callable[[Sequence[Any]], Any]) -> Any:
    """How to call `function` on numbers, or None if it is no arithmetic. `numbas` gives Numba's own way."""
    kinds = [_as_number(kind) for kind in given]
    if not kinds or None in kinds:
        return None
    function = operator.pow if function is pow else _IN_PLACE.get(function, function)
    common = next(kind for kind in (types.float64, types.uint64, wide, types.int64) if kind in kinds)
    if all(isinstance(kind, types.Boolean) for kind in given) and function in (*_BITWISE, min, max):
        return None
    if len(kinds) == 1 and (function is float or function is operator.pos):
        return _unchanged(types.float64 if function is float else common)
    if len(kinds) == 1 and function in _ROUNDINGS:
        if common == types.float64:
            return Rule(types.int64, kinds, functools.partial(rounded, how=_ROUNDINGS[function]))
        return _unchanged(wide if common == types.uint64 else common)
    if function is round and kinds == [types.float64, types.int64]:
        return Rule(types.float64, kinds, _round_to_digits, numbas(kinds))
    if len(kinds) > 1 and function in (min, max):
        exact = common if common == types.float64 or len(set(kinds)) == 1 else wide
        return Rule(exact, [exact] * len(kinds), functools.partial(_extreme, function, exact))
    if getattr(function, "__module__", None) == "math":
        return _math(function, kinds, numbas)
    if common != types.float64 and function is not operator.truediv:
        return _of_integers(function, given, kinds, common)
    if function is operator.pow and len(kinds) == 2:
        is_square = getattr(given[1], "literal_value", None) == 2
        return Rule(types.float64, [types.float64] * 2, functools.partial(_float_power, is_square))
    return numbas([types.float64] * len(kinds)) if function in _FLOAT_OPERATIONS else None


def _as_number(kind: Any) -> Any:
    kind = types.unliteral(kind.type if isinstance(kind, types.Optional) else kind)
    if isinstance(kind, types.Boolean):
        return types.int64
    return widened(kind) if isinstance(kind, types.Integer | types.Float) or kind == wide else None


def _unchanged(kind: Any) -> Rule:
    return Rule(kind, [kind], lambda code, value: value)


def _of_integers(function: Any, given: Sequence[Any], kinds: list[Any], common: Any) -> Rule | None:
    def rule(result: Any, emit: Callable[..., Any], *bound: Any) -> Rule:
        return Rule(result, [common] * len(kinds), functools.partial(emit, *bound))

    if len(kinds) == 1:
        if function is operator.not_:
            return rule(types.boolean, lambda code, a: cgutils.is_null(code.builder, a))
        if function is abs:
            return rule(common, _magnitude, common)
        if function in _UNARY:
            return rule(common, lambda code, a: getattr(code.builder, _UNARY[function])(a))
        return None
    if len(kinds) > 2:
        return None
    if function in COMPARISONS:
        common = common if kinds[0] == kinds[1] else wide
        return rule(types.boolean, lambda code, a, b: _compare(code, common, COMPARISONS[function], a, b))
    if function is operator.and_ and common == wide and any(map(_is_short_mask, given)):
        return rule(types.int64, lambda code, a, b: code.builder.trunc(code.builder.and_(a, b), _WORD))
    if function in _INSTRUCTIONS:
        return rule(common, lambda code, a, b: getattr(code.builder, _INSTRUCTIONS[function])(a, b))
    if function is operator.mod and kinds == [wide, types.int64]:
        return rule(types.int64, lambda code, a, b: code.builder.trunc(_divide(wide, code, a, b)[1], _WORD))
    if function is divmod:
        pair = types.UniTuple(common, 2)
        return rule(pair, lambda code, a, b: cgutils.pack_array(code.builder, _divide(common, code, a, b)))
    if function in _DIVISIONS:
        return rule(common, lambda code, a, b: _divide(common, code, a, b)[_DIVISIONS.index(function)])
    if function in (operator.lshift, operator.rshift):
        return rule(common, _shift, function, common)
    return rule(common, _integer_power, common) if function is operator.pow else None


def _is_short_mask(kind: Any) -> bool:
    return isinstance(kind, types.IntegerLiteral) and kind.literal_value >= 0


def _compare(code: Any, kind: Any, how: str, a: Any, b: Any) -> Any:
    if kind == types.float64:
        return code.builder.fcmp_ordered(how, a, b)
    return (code.builder.icmp_unsigned if kind == types.uint64 else code.builder.icmp_signed)(how, a, b)


def _is_negative(code: Any, kind: Any, value: Any) -> Any:
    return _compare(code, kind, "<", value, value.type(0))


def _magnitude(kind: Any, code: Any, value: Any) -> Any:
    return code.builder.select(_is_negative(code, kind, value), code.builder.neg(value), value)


def _extreme(function: Any, kind: Any, code: Any, best: Any, *others: Any) -> Any:
    """As in Python, the earlier value stays on a tie, or when either is NaN."""
    for other in others:
        best = code.builder.select(
            _compare(code, kind, "<" if function is min else ">", other, best), other, best
        )
    return best


def _divide(kind: Any, code: Any, a: Any, b: Any) -> list[Any]:
    """The quotient, rounded down, and the remainder, which has the divisor's sign."""
    builder, zero, one = code.builder, a.type(0), a.type(1)
    code.raise_if(cgutils.is_null(builder, b), ZeroDivisionError, "integer division or modulo by zero")
    if kind == types.uint64:
        return [builder.udiv(a, b), builder.urem(a, b)]
    # Dividing the least integer by -1 would trap, so divide its negation, which wraps around, by 1.
    by_minus_one = builder.icmp_signed("==", b, a.type(-1))
    a, b = builder.select(by_minus_one, builder.neg(a), a), builder.select(by_minus_one, one, b)
    if kind == wide:
        result = cgutils.alloca_once(builder, a.type)
        with builder.if_else(is_one_word(builder, builder.or_(a, b)), likely=True) as (short, long):
            with short:
                words = builder.trunc(a, _WORD), builder.trunc(b, _WORD)
                builder.store(builder.zext(builder.udiv(*words), a.type), result)
            with long:  # by magnitudes, because LLVM aborts on a wide signed division by a power of two
                size = builder.udiv(_magnitude(kind, code, a), _magnitude(kind, code, b))
                is_negative = _is_negative(code, kind, builder.xor(a, b))
                builder.store(builder.select(is_negative, builder.neg(size), size), result)
        quotient = builder.load(result)
    else:
        quotient = builder.sdiv(a, b)
    rest = builder.sub(a, builder.mul(quotient, b)) if kind == wide else builder.srem(a, b)
    is_off = builder.and_(cgutils.is_not_null(builder, rest), _is_negative(code, kind, builder.xor(rest, b)))
    return [
        builder.sub(quotient, builder.zext(is_off, a.type)),
        builder.add(rest, builder.select(is_off, b, zero)),
    ]


def _shift(function: Any, kind: Any, code: Any, value: Any, count: Any) -> Any:
    """The CPU would take the count modulo the width. In Python all the bits are shifted out."""
    builder, last = code.builder, value.type(value.type.width - 1)
    code.raise_if(_is_negative(code, kind, count), ValueError, "negative shift count")
    is_within = builder.icmp_unsigned("<=", count, last)
    if function is operator.rshift and kind != types.uint64:
        return builder.ashr(value, builder.select(is_within, count, last))
    shifted = (builder.shl if function is operator.lshift else builder.lshr)(value, count)
    return builder.select(is_within, shifted, value.type(0))


def _integer_power(kind: Any, code: Any, base: Any, exponent: Any) -> Any:
    """By repeated squaring."""
    builder, one = code.builder, base.type(1)
    complaint = "compiled, an integer has no negative power: make the base a float"
    code.raise_if(_is_negative(code, kind, exponent), ValueError, complaint)
    result, square, left = (cgutils.alloca_once_value(builder, first) for first in (one, base, exponent))
    step, done = builder.append_basic_block("power"), builder.append_basic_block("power.done")
    builder.branch(step)
    builder.position_at_end(step)
    factor, bits = builder.load(square), builder.load(left)
    is_odd = builder.trunc(bits, ir.IntType(1))
    builder.store(builder.mul(builder.load(result), builder.select(is_odd, factor, one)), result)
    builder.store(builder.mul(factor, factor), square)
    builder.store(builder.lshr(bits, one), left)
    builder.cbranch(builder.icmp_unsigned(">", bits, one), step, done)
    builder.position_at_end(done)
    return builder.load(result)


def _float_power(is_square: bool, code: Any, base: Any, exponent: Any) -> Any:
    """By the C library, as in Python. Numba's repeated multiplication rounds differently."""
    builder = code.builder
    result = builder.fmul(base, base) if is_square else _pow(builder, base, exponent)
    at_zero = ZeroDivisionError, "0.0 cannot be raised to a negative power"
    undefined = ValueError, "a negative number has no real fractional power"
    return _checked(code, result, [base, exponent], undefined, at_zero)


def _math(function: Any, kinds: list[Any], numbas: Callable[[Sequence[Any]], Any]) -> Any:
    """Numba's functions return NaN or infinity where those of `math` raise."""
    if function not in (math.gcd, math.ldexp):
        kinds = [types.float64] * len(kinds)
    inner = None if wide in kinds else numbas(kinds)
    if inner is None or inner.return_type != types.float64 or function in _NEVER_RAISE:
        return inner
    undefined = ValueError, "math domain error"

    def emit(code: Any, result: Any, *arguments: Any) -> Any:
        result = _pow(code.builder, *arguments) if function is math.pow else result
        floats = [argument for argument in arguments if argument.type == _FLOAT]
        return _checked(code, result, floats, undefined, undefined, overflows=function not in _HAVE_POLES)

    return Rule(types.float64, inner.args, emit, inner)


def _checked(
    code: Any, result: Any, given: list[Any], undefined: Any, at_zero: Any, overflows: bool = True
) -> Any:
    """Raise if the result is NaN or infinite, although no argument is."""
    builder = code.builder

    def is_finite(value: Any) -> Any:
        return builder.fcmp_ordered("<", _intrinsic(builder, "fabs", value), _FLOAT(math.inf))

    def is_number(value: Any) -> Any:
        return builder.fcmp_ordered("ord", value, value)

    with cgutils.if_unlikely(builder, builder.not_(is_finite(result))):
        is_nan = builder.not_(is_number(result))
        code.raise_if(functools.reduce(builder.and_, map(is_number, given), is_nan), *undefined)
        with builder.if_then(functools.reduce(builder.and_, map(is_finite, given))):
            code.raise_if(builder.fcmp_ordered("==", given[0], _FLOAT(0)), *at_zero)
            code.raise_if(
                cgutils.true_bit, *((OverflowError, "math range error") if overflows else undefined)
            )
    return result


def rounded(code: Any, value: Any, how: str = "trunc") -> Any:
    """A float as a 64-bit integer."""
    builder = code.builder
    fits = builder.and_(
        builder.fcmp_ordered(">=", value, _FLOAT(-(2.0**63))),
        builder.fcmp_ordered("<", value, _FLOAT(2.0**63)),
    )
    with cgutils.if_unlikely(builder, builder.not_(fits)):
        is_nan = builder.fcmp_unordered("uno", value, value)
        code.raise_if(is_nan, ValueError, "cannot convert float NaN to integer")
        code.raise_if(cgutils.true_bit, OverflowError, "cannot convert this float to a 64-bit integer")
    return builder.fptosi(_intrinsic(builder, how, value), _WORD)


def _round_to_digits(code: Any, roughly: Any, value: Any, digits: Any) -> Any:
    """Scaling by a power of ten can make a tie of what was none. The product's rounding error undoes that."""
    builder = code.builder
    is_exact = builder.icmp_unsigned("<=", digits, _WORD(22))  # the powers of ten that a float holds
    scale = _pow(builder, _FLOAT(10), builder.sitofp(digits, _FLOAT))
    scaled = builder.fmul(value, scale)
    error = _intrinsic(builder, "fma", value, scale, builder.fneg(scaled))
    nearest = _intrinsic(builder, "rint", scaled)
    is_tie = builder.fcmp_ordered(
        "==", _intrinsic(builder, "fabs", builder.fsub(scaled, nearest)), _FLOAT(0.5)
    )
    for how, side in ("ceil", ">"), ("floor", "<"):
        leans = builder.and_(is_tie, builder.fcmp_ordered(side, error, _FLOAT(0)))
        nearest = builder.select(leans, _intrinsic(builder, how, scaled), nearest)
    has_more_digits = builder.fcmp_ordered("<", _intrinsic(builder, "fabs", scaled), _FLOAT(2.0**53))
    exactly = builder.select(has_more_digits, builder.fdiv(nearest, scale), value)
    return builder.select(is_exact, exactly, roughly)


def _pow(builder: Any, base: Any, exponent: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(_FLOAT, [_FLOAT] * 2), "pow")
    function.attributes.add("nobuiltin")  # LLVM's shortcuts round differently
    return builder.call(function, [base, exponent])


def _intrinsic(builder: Any, name: str, *values: Any) -> Any:
    kind = ir.FunctionType(_FLOAT, [_FLOAT] * len(values))
    return builder.call(builder.module.declare_intrinsic(f"llvm.{name}", [_FLOAT], kind), values)
