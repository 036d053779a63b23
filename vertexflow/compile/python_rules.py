"""Makes a user's compiled code fail where Python does. Left alone, Numba would give a wrong number."""

import functools
import math
import numbers
import operator
import typing
from collections.abc import Iterator
from typing import Any

import numba
import numpy as np
from numba import extending
from numba.core import cgutils, compiler_machinery, errors, ir, ir_utils, types, untyped_passes

from vertexflow.compile.pipeline import INNER, Pipeline
from vertexflow.compile.view import dtype_of

_HAVE_A_DOMAIN = math.sqrt, math.log, math.log2, math.log10, math.log1p, math.asin, math.acos, math.acosh
_GIVE_INTEGERS = int, round, math.floor, math.ceil, math.trunc


def type_of(kind: Any) -> Any:
    """Numba's type for a declared number or record."""
    if hasattr(kind, "_fields"):
        parts = [type_of(part) for part in typing.get_type_hints(kind).values()]
        return types.BaseTuple.from_types(parts, kind)
    return numba.from_dtype(dtype_of(kind))


def widened(kind: Any) -> Any:
    """The type in which a stored number is read: as near to Python's own as a machine word gets."""
    if isinstance(kind, types.Integer) and kind.bitwidth < 64:
        return types.int64
    return types.float64 if isinstance(kind, types.Float) else kind


def check_fits(typing: Any, given: Any, kind: Any) -> None:
    """Refuse a type that the declared one cannot hold."""
    if not _fits(typing, given, kind):
        raise errors.TypingError(f"a value of type {given} does not fit the declared {kind}")


def _fits(typing: Any, given: Any, kind: Any) -> bool:
    if isinstance(kind, types.BaseTuple):
        alike = isinstance(given, types.BaseTuple) and len(given) == len(kind)
        return alike and all(_fits(typing, *pair) for pair in zip(given, kind, strict=True))
    truncates = isinstance(getattr(given, "type", given), types.Float) and isinstance(kind, types.Integer)
    return not truncates and typing.can_convert(given, kind) is not None


def fitted(context: Any, builder: Any, value: Any, given: Any, kind: Any) -> Any:
    """The value in the declared type. An integer that is too large for it raises."""
    if isinstance(kind, types.BaseTuple):
        parts = zip(cgutils.unpack_tuple(builder, value), given, kind, strict=True)
        return context.make_tuple(builder, kind, [fitted(context, builder, *part) for part in parts])
    cast, given = context.cast(builder, value, given, kind), types.unliteral(given)
    if isinstance(given, types.Integer) and isinstance(kind, types.Integer) and kind.bitwidth < 64:
        before, after = (context.cast(builder, *pair, types.int64) for pair in ((value, given), (cast, kind)))
        with cgutils.if_unlikely(builder, builder.icmp_signed("!=", before, after)):
            context.call_conv.return_user_exc(builder, OverflowError, (f"integer out of bounds for {kind}",))
    return cast


@functools.cache
def _as_declared(record: type) -> Any:
    kind = type_of(record)

    def convert(typing: Any, given: Any) -> Any:
        check_fits(typing, given, kind)
        return kind(given), lambda context, builder, _, values: fitted(
            context, builder, values[0], given, kind
        )

    return extending.intrinsic(convert)


@functools.cache
def _check_assignment(name: str) -> Any:
    def check(typing: Any, holder: Any, given: Any) -> Any:
        if isinstance(kind := typing.resolve_getattr(holder, name), types.Number):
            check_fits(typing, given, kind)
        return types.none(holder, given), lambda context, *_: context.get_dummy_value()

    return extending.intrinsic(check)


def _is_record(kind: Any) -> bool:
    if not (isinstance(kind, type) and hasattr(kind, "_fields")):
        return False
    hints = [getattr(hint, "__supertype__", hint) for hint in typing.get_type_hints(kind).values()]
    is_number = [isinstance(hint, type) and issubclass(hint, numbers.Real | np.bool_) for hint in hints]
    return len(hints) == len(kind._fields) and all(is_number)


_check = numba.njit(**INNER, forceinline=True)


@_check
def _check_domain(argument: Any, result: Any) -> None:
    if not math.isfinite(result) and argument < math.inf:
        raise ValueError("math domain error")


@_check
def _check_range(argument: Any, result: Any) -> None:
    if math.isinf(result) and argument < math.inf:
        raise OverflowError("math range error")


@_check
def _check_integer(argument: Any) -> None:
    if isinstance(argument, float) and not -(2.0**63) <= argument < 2.0**63:
        raise OverflowError("cannot convert this float to a 64-bit integer")


@_check
def _check_power(exponent: Any, result: Any) -> None:
    if isinstance(result, int) and exponent < 0:
        raise ValueError("compiled, an integer has no negative power: make the base a float")


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _AddChecks(compiler_machinery.FunctionPass):
    _name = "vertexflow_add_checks"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        function._definitions = ir_utils.build_definitions(function.blocks)
        for block in function.blocks.values():
            block.body = [new for old in block.body for new in _checked(old, function, block.scope)]
        function._definitions = ir_utils.build_definitions(function.blocks)
        state.typingctx.refresh()  # some checks were made just now
        return True


def _checked(statement: Any, function: Any, scope: Any) -> Iterator[Any]:
    """The statement, with the calls that check it."""

    def call(callee: Any, *arguments: Any, target: Any = None) -> Iterator[Any]:
        name, loc = scope.make_temp(statement.loc), statement.loc
        yield ir.Assign(ir.Global("check", callee, loc), name, loc)
        yield ir.Assign(ir.Expr.call(name, arguments, (), loc), target or scope.make_temp(loc), loc)

    if isinstance(statement, ir.SetAttr):
        yield from call(_check_assignment(statement.attr), statement.target, statement.value)
    value: Any = statement.value if isinstance(statement, ir.Assign) else None
    callee = None
    if isinstance(value, ir.Expr) and value.op == "call":
        try:
            callee = function.infer_constant(value.func)
        except errors.ConstantInferenceError:
            callee = None
    if callee is print:  # Numba's needs the interpreter, which this code runs without
        raise errors.TypingError("'print' cannot be used in compiled code", statement.loc)
    is_power = getattr(value, "_kws", {}).get("fn") in (operator.pow, operator.ipow)
    record: Any = type(value.value) if isinstance(value, ir.Global | ir.FreeVar) else callee

    if callee in _GIVE_INTEGERS and len(value.args) == 1:
        yield from call(_check_integer, *value.args)
    if not (is_power or callee in (*_HAVE_A_DOMAIN, math.exp) or _is_record(record)):
        yield statement
        return
    result = scope.make_temp(statement.loc)
    yield ir.Assign(value, result, statement.loc)
    if _is_record(record):
        yield from call(_as_declared(record), result, target=statement.target)
        return
    if is_power:
        yield from call(_check_power, value.rhs, result)
    elif value.args:
        yield from call(_check_range if callee is math.exp else _check_domain, value.args[0], result)
    yield ir.Assign(result, statement.target, statement.loc)


class CheckedPipeline(Pipeline):
    def define_pipelines(self) -> list[Any]:
        [passes] = super().define_pipelines()
        passes.add_pass_after(_AddChecks, untyped_passes.InlineClosureLikes)
        passes.finalize()
        return [passes]
