"""The pipeline that compiles users' functions: Numba's own, with Python's rules in its typing and lowering.

Type inference asks `_Typing` about each operation. Where Numba's answer would differ from Python's, it gets
a `Rule` instead, whose code `_Lowering` then emits. Numba's tables are left as they are, so other users of
Numba in the process see no change.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import numba
import numpy as np
from numba.core import cgutils, compiler_machinery, errors, ir, ir_utils, lowering, typed_passes, types
from numba.core.untyped_passes import InlineClosureLikes

from vertexflow.compile.pipeline import Pipeline
from vertexflow.compile.semantics import arithmetic, unassigned
from vertexflow.compile.semantics.arithmetic import Rule
from vertexflow.compile.semantics.back_edges import BackEdges
from vertexflow.compile.semantics.declared import check_fits, fitted, is_record, type_of
from vertexflow.compile.semantics.wide import holds_wide, narrowed, wide

_REACH_ANY_ADDRESS = np.lib.stride_tricks.as_strided, numba.carray, numba.farray


class DeclaresFields(types.Type):
    """A type whose attributes have declared types. Assigning to one checks that the value fits."""


class _Typing:
    """Stands in for Numba's typing context during the type inference of one function."""

    def __init__(self, context: Any) -> None:
        self._context = context

    def __getattr__(self, name: str) -> Any:
        return getattr(self._context, name)

    def resolve_function_type(self, callee: Any, given: Sequence[Any], keywords: Any) -> Any:
        def numbas(kinds: Sequence[Any]) -> Any:
            return self._context.resolve_function_type(callee, tuple(kinds), keywords)

        function = getattr(callee, "typing_key", None if isinstance(callee, types.Type) else callee)
        if function in _REACH_ANY_ADDRESS:
            raise errors.TypingError(f"{function.__name__} checks no bounds, so it cannot be compiled")
        if function is operator.invert and isinstance(given[0], types.Boolean):
            raise errors.TypingError("~ makes an integer of a bool, and never 0: write 'not'")
        if not keywords and (signature := arithmetic.signature_of(function, given, numbas)):
            return signature
        if isinstance(callee, types.NumberClass):
            given = [narrowed(kind, callee.instance_type) for kind in given]
        try:
            signature = numbas(given)
        except errors.TypingError:
            if not any(map(holds_wide, given)) or not isinstance(
                callee, types.Function | types.BoundFunction
            ):
                raise
            signature = None
        if signature is None and any(map(holds_wide, given)):
            signature = numbas([narrowed(kind) for kind in given])
        return signature and self._with_pythons_result(callee, signature)

    def _with_pythons_result(self, callee: Any, signature: Any) -> Any:
        given = result = signature.return_type
        if isinstance(callee, types.NamedTupleClass) and is_record(callee.instance_class):
            check_fits(self._context, given, result := type_of(callee.instance_class))
        elif given == types.uint64 and not isinstance(callee, types.NumberClass):
            # NumPy sums narrow unsigned items as np.uint64, from which nothing could be subtracted.
            arrays = [kind for kind in (signature.recvr, *signature.args) if isinstance(kind, types.Array)]
            if arrays and all(array.dtype != types.uint64 for array in arrays):
                result = types.int64
        if result == given:
            return signature

        def convert(code: Any, value: Any, *_: Any) -> Any:
            return fitted(code.context, code.builder, value, given, result)

        return Rule(result, signature.args, convert, signature)

    def resolve_getattr(self, holder: Any, name: str) -> Any:
        if isinstance(holder, types.Array) and name == "flat" and holder.ndim == 1:
            return holder  # it does the same, and checks its bounds
        if isinstance(holder, types.Array) and name in ("flat", "ctypes"):
            raise errors.TypingError(f".{name} checks no bounds, so it cannot be compiled: index the array")
        kind = self._context.resolve_getattr(holder, name)
        return wide if isinstance(holder, DeclaresFields) and kind == types.uint64 else kind

    def resolve_setattr(self, holder: Any, name: str, given: Any) -> Any:
        signature = self._context.resolve_setattr(holder, name, given)
        if isinstance(holder, DeclaresFields) and isinstance(signature.args[1], types.Number | types.Boolean):
            check_fits(self._context, given, signature.args[1])
            return types.none(holder, given)
        return signature

    def resolve_setitem(self, holder: Any, at: Any, given: Any) -> Any:
        if isinstance(holder, types.Array | types.List):
            at, given = narrowed(at), narrowed(given, holder.dtype)
        return self._context.resolve_setitem(holder, at, given)

    def unify_pairs(self, first: Any, second: Any) -> Any:
        """Numba makes a float of a variable that is both a signed and an unsigned integer."""
        unified = self._context.unify_pairs(first, second)
        if isinstance(unified, types.BaseTuple) and all(
            isinstance(t, types.BaseTuple) for t in (first, second)
        ):
            parts = [self.unify_pairs(*pair) for pair in zip(first, second, strict=True)]
            if wide in parts:
                return types.BaseTuple.from_types(parts, getattr(unified, "instance_class", None))
        if isinstance(unified, types.Float) and first != second:
            return wide if all(isinstance(kind, types.Integer) for kind in (first, second)) else types.float64
        return unified

    def unify_types(self, *kinds: Any) -> Any:
        unified = self._context.unify_types(*kinds)
        return functools.reduce(self.unify_pairs, kinds) if isinstance(unified, types.Float) else unified


class _Lowering(lowering.Lower):
    """Turns one typed function into LLVM's IR."""

    def raise_if(self, condition: Any, exception: type[Exception], message: str) -> None:
        with cgutils.if_unlikely(self.builder, condition):
            self.return_exception(exception, (message,), self.loc)

    def pre_lower(self) -> None:
        super().pre_lower()
        self._back_edges = BackEdges(self)

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        self.blkmap = self._back_edges.labels_from(block)

    def post_block(self, block: Any) -> None:
        super().post_block(block)
        self.blkmap = self._back_edges.labels

    def lower_expr(self, result: Any, expression: Any) -> Any:
        rule = self.fndesc.calltypes.get(expression)
        if isinstance(rule, Rule):
            return self.context.cast(self.builder, self._apply(rule, expression), rule.return_type, result)
        if expression.op == "getattr" and expression.attr == "flat" and isinstance(result, types.Array):
            value = self._cast_var(expression.value, result)
            self.incref(result, value)
            return value
        self._check_shapes(expression)
        value = super().lower_expr(result, expression)
        if expression.op == "getiter":
            self._back_edges.begin_iterating(result, value)
        return value

    def _check_shapes(self, expression: Any) -> None:
        """Where a ufunc or `+=` writes into an array, Numba would read past the end of a shorter operand."""
        operands = [expression.rhs, expression.lhs] if expression.op == "inplace_binop" else []
        if expression.op == "call":
            function = getattr(self.typeof(expression.func.name), "typing_key", None)
            if isinstance(function, np.ufunc) and len(expression.args) > function.nin:
                operands = expression.args
        if not operands or not isinstance(self.typeof(operands[-1].name), types.Array):
            return
        builder = self.builder
        *shapes, target = [
            cgutils.unpack_tuple(builder, self.context.make_helper(builder, kind, self.loadvar(name)).shape)
            for name in (operand.name for operand in operands)
            if isinstance(kind := self.typeof(name), types.Array)
        ]
        for shape in shapes:
            for length, wanted in zip(reversed(shape), reversed(target), strict=False):
                differs = [builder.icmp_signed("!=", length, other) for other in (wanted, length.type(1))]
                self.raise_if(builder.and_(*differs), ValueError, "operands could not be broadcast together")

    def _apply(self, rule: Rule, expression: Any) -> Any:
        if expression.op == "call":
            values = self.fold_call_args(None, rule, list(expression.args), expression.vararg, expression.kws)
        else:
            operands = [expression.value] if expression.op == "unary" else [expression.lhs, expression.rhs]
            values = [self._cast_var(*pair) for pair in zip(operands, rule.args, strict=True)]
        if rule.inner is None:
            return rule.emit(self, *values)
        del self.fndesc.calltypes[expression]
        self.fndesc.calltypes[expression] = rule.inner
        return rule.emit(self, super().lower_expr(rule.inner.return_type, expression), *values)

    def lower_setitem(self, target: Any, at: Any, value: Any, signature: Any) -> Any:
        """As in NumPy, a number that an array of integers cannot hold raises."""
        holder, given = self.typeof(target.name), self.typeof(value.name)
        if isinstance(holder, types.Array) and isinstance(holder.dtype, types.Integer):
            if isinstance(given, types.Integer):
                fitted(self.context, self.builder, self.loadvar(value.name), given, holder.dtype)
            elif isinstance(given, types.Float) and holder.dtype != types.uint64:
                whole = arithmetic.rounded(self, self._cast_var(value, types.float64))
                fitted(self.context, self.builder, whole, types.int64, holder.dtype)
        return super().lower_setitem(target, at, value, signature)


@compiler_machinery.register_pass(mutates_CFG=False, analysis_only=False)
class _CheckReads(compiler_machinery.FunctionPass):
    _name = "vertexflow_check_reads"

    def __init__(self) -> None:
        super().__init__()

    def run_pass(self, state: Any) -> bool:
        function = state.func_ir
        for block in function.blocks.values():
            for statement in block.find_insts(ir.Assign):
                # Numba's `print` needs the interpreter, which this code runs without.
                if isinstance(statement.value, ir.Global) and statement.value.value is print:
                    raise errors.TypingError("'print' cannot be used in compiled code", statement.loc)
        unassigned.check_reads(function)
        function._definitions = ir_utils.build_definitions(function.blocks)
        return True


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _InferTypes(typed_passes.NopythonTypeInference):
    _name = "vertexflow_infer_types"

    def run_pass(self, state: Any) -> Any:
        context, state.typingctx = state.typingctx, _Typing(state.typingctx)
        try:
            return super().run_pass(state)
        finally:
            state.typingctx = context


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _Lower(typed_passes.NativeLowering):
    _name = "vertexflow_lower"
    lowering_class = _Lowering


class CheckedPipeline(Pipeline):
    def define_pipelines(self) -> list[Any]:
        [passes] = super().define_pipelines()
        ours = {typed_passes.NopythonTypeInference: _InferTypes, typed_passes.NativeLowering: _Lower}
        passes.passes = [(ours.get(step, step), description) for step, description in passes.passes]
        passes.add_pass_after(_CheckReads, InlineClosureLikes)
        passes.finalize()
        return [passes]
