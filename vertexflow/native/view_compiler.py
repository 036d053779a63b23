"""Teaches Numba what views are: a pointer to a frame, whose members load and store at fixed offsets."""

import itertools
import operator
import typing
from types import FunctionType
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, errors, imputils, types
from numba.core.datamodel import models
from numba.core.typing import templates

from vertexflow.errors import CompileError
from vertexflow.native.compiler import CHECKED, UNCHECKED, WORD, Jitter, array_at, emit_entry
from vertexflow.native.explain import explain
from vertexflow.native.machine_code import MachineCode
from vertexflow.native.view import Column, Element, Member, Part, Refused, Scalar, Vector, View, record_of

_BYTE = ir.IntType(8)
_builds = itertools.count()


def compile_view(root: type[View], method: str) -> MachineCode:
    """Compile `root.method(self) -> int` to run on the frame at a given address."""
    build = _Build(root)
    view = ViewType(root, build)
    size = build.record.itemsize

    @extending.intrinsic
    def call(typing: Any, address: Any) -> Any:
        function = build.function(root, getattr(root, method))
        signature = function.get_call_type(typing, (view,), {})
        compiled = function.dispatcher.overloads[signature.args]

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            # On the stack the frame aliases no array, so LLVM keeps its fields in registers.
            frame = builder.inttoptr(values[0], cgutils.voidptr_t)
            stack = builder.bitcast(cgutils.alloca_once(builder, ir.ArrayType(WORD, size // 8)), frame.type)
            cgutils.raw_memcpy(builder, stack, frame, WORD(size), 1)
            context.add_linking_libs([compiled.library])
            status, result = context.call_internal_no_propagate(builder, compiled.fndesc, signature, [stack])
            cgutils.raw_memcpy(builder, frame, stack, WORD(size), 1)
            with cgutils.if_unlikely(builder, status.is_error):
                context.call_conv.return_status_propagate(builder, status)
            return result

        return types.int64(address), emit

    try:
        return emit_entry(call)
    except Exception as error:
        if build.users.failure is None:
            raise
        raise CompileError(explain(*build.users.failure)) from error


class _Build:
    def __init__(self, root: type[View]) -> None:
        self.number = next(_builds)
        self.record = record_of(root)
        self.ours, self.users = Jitter(**UNCHECKED), Jitter(**CHECKED)

    def function(self, view: type[View], function: Any) -> Any:
        return types.Dispatcher((self.users if view._checked else self.ours)(function, forceinline=True))


class ViewType(types.Type):
    def __init__(self, view: type[View], build: _Build) -> None:
        self.view, self.build = view, build
        super().__init__(f"{view.__name__}#{build.number}")

    @property
    def key(self) -> object:
        return self.view, self.build

    @property
    def mangling_args(self) -> object:
        return f"{self.name}.{id(self.view)}", ()

    def place(self, builder: Any, frame: Any, key: str, kind: Any) -> Any:
        offset = self.build.record.fields[key][1]  # type: ignore[index]
        return builder.bitcast(builder.gep(frame, [WORD(offset)], inbounds=True), kind.as_pointer())


class ColumnType(types.Type):
    def __init__(self, item: Any, writable: bool) -> None:
        self.item = item
        self.array = types.Array(item, 1, "C", readonly=not writable)
        super().__init__(f"column({self.array})")


class MethodType(types.Callable):
    def __init__(self, view: ViewType, name: str, function: Any) -> None:
        self.this, self.function = view, function
        super().__init__(f"{view.name}.{name}")

    @property
    def key(self) -> object:
        return self.this, self.function

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        named = {name: types.unliteral(kind) for name, kind in dict(kws).items()}
        return self.function.get_call_type(
            context, (self.this, *map(types.unliteral, args)), named
        ).as_method()

    def get_call_signatures(self) -> Any:
        return (), True

    def get_impl_key(self, signature: Any) -> Any:
        return self.function.get_impl_key(signature.as_function())


for _type in (ViewType, ColumnType, MethodType):
    extending.register_model(_type)(models.OpaqueModel)


def _type_of(kind: Any) -> Any:
    if hasattr(kind, "_fields"):
        return types.BaseTuple.from_types(
            [_type_of(part) for part in typing.get_type_hints(kind).values()], kind
        )
    return numba.from_dtype(np.dtype(kind))


@extending.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = ViewType

    def generic_resolve(self, view: ViewType, name: str) -> Any:
        member = getattr(view.view, name, None)
        if isinstance(member, Part):
            return ViewType(member.kind, view.build)
        if isinstance(member, Column):
            return ColumnType(_type_of(member.kind), member.writable)
        if isinstance(member, Vector | Element) and member.width:
            return ColumnType(_type_of(member.kind), member.writable).array
        if isinstance(member, Member):
            return _type_of(member.kind)
        if isinstance(member, property):
            return (
                view.build.function(view.view, member.fget)
                .get_call_type(self.context, (view,), {})
                .return_type
            )
        if isinstance(member, FunctionType):
            if isinstance(next(vars(c)[name] for c in view.view.__mro__ if name in vars(c)), staticmethod):
                return view.build.function(view.view, member)
            return MethodType(view, name, view.build.function(view.view, member))
        if isinstance(member, Refused):
            raise errors.TypingError(member.reason)
        if member is None:
            raise errors.TypingError(f"{view.view.__name__} has no attribute '{name}'")
        return self.context.resolve_value_type(member)


def _address(context: Any, builder: Any, view: ViewType, frame: Any, member: Any) -> Any:
    """Where the member's value, or its first item, is stored."""
    item = context.get_data_type(_type_of(member.kind))
    if isinstance(member, Scalar):
        return view.place(builder, frame, member.key, item)
    first = builder.load(view.place(builder, frame, member.key, item.as_pointer()))
    if not isinstance(member, Element):
        return first
    slot = builder.load(view.place(builder, frame, "slot", WORD))
    return builder.gep(first, [builder.mul(slot, WORD(member.width or 1))], inbounds=True)


@extending.lower_getattr_generic(ViewType)
def _get(context: Any, builder: Any, view: ViewType, frame: Any, name: str) -> Any:
    member, kind = getattr(view.view, name), context.typing_context.resolve_getattr(view, name)
    if isinstance(member, Part | FunctionType):
        return frame
    if isinstance(member, property):
        function = view.build.function(view.view, member.fget)
        return context.get_function(function, kind(view))(builder, [frame])
    if not isinstance(member, Member):
        return context.get_constant_generic(builder, kind, member)
    address = _address(context, builder, view, frame, member)
    if isinstance(member, Column):
        return builder.bitcast(address, cgutils.voidptr_t)
    if isinstance(member, Vector | Element) and member.width:
        return array_at(context, builder, kind, address, [WORD(member.width)])
    return context.unpack_value(builder, kind, address)


def _copy(target: Any, source: Any) -> None:
    if len(source) != len(target):
        raise ValueError("the vector has another length than the field")
    for at in range(len(target)):
        target[at] = source[at]


@extending.lower_setattr_generic(ViewType)
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    (view, given), (frame, value) = signature.args, values
    member, kind = getattr(view.view, name), context.typing_context.resolve_getattr(view, name)
    if not (isinstance(member, Scalar | Element) and member.writable):
        raise errors.TypingError(f"'{name}' cannot be assigned in compute")
    if isinstance(kind, types.Array):
        target = _get(context, builder, view, frame, name)
        context.compile_internal(builder, _copy, types.none(kind, given), [target, value])
    else:
        address = _address(context, builder, view, frame, member)
        context.pack_value(builder, kind, context.cast(builder, value, given, kind), address)


@extending.type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    def typer(column: Any, at: Any) -> Any:
        if isinstance(column, ColumnType):
            return column.array if isinstance(at, types.SliceType) else column.item

    return typer


@extending.type_callable(operator.setitem)
def _type_setitem(context: Any) -> Any:
    def typer(column: Any, at: Any, value: Any) -> Any:
        if isinstance(column, ColumnType):
            if context.can_convert(value, column.item) is None:
                raise errors.TypingError(f"a value of type {value} does not fit the declared {column.item}")
            return types.none

    return typer


def _item_address(context: Any, builder: Any, column: ColumnType, first: Any, at: Any, kind: Any) -> Any:
    typed = builder.bitcast(first, context.get_data_type(column.item).as_pointer())
    return builder.gep(typed, [context.cast(builder, at, kind, types.intp)], inbounds=True)


@extending.lower_builtin(operator.getitem, ColumnType, types.Integer)
def _getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    column, at = signature.args
    return context.unpack_value(
        builder, column.item, _item_address(context, builder, column, values[0], values[1], at)
    )


@extending.lower_builtin(operator.getitem, ColumnType, types.SliceType)
def _slice(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    column, bounds = signature.args[0], context.make_helper(builder, signature.args[1], values[1])
    first = _item_address(context, builder, column, values[0], bounds.start, types.intp)
    array = array_at(context, builder, column.array, first, [builder.sub(bounds.stop, bounds.start)])
    return imputils.impl_ret_untracked(context, builder, column.array, array)


@extending.lower_builtin(operator.setitem, ColumnType, types.Integer, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    column, at, given = signature.args
    value = context.cast(builder, values[2], given, column.item)
    context.pack_value(
        builder, column.item, value, _item_address(context, builder, column, values[0], values[1], at)
    )
    return context.get_dummy_value()


@extending.intrinsic
def _prefetch(typing: Any, column: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        address = _item_address(context, builder, column, values[0], values[1], at)
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # for reading, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *(flag.type for flag in flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *flags])
        return context.get_dummy_value()

    return types.none(column, at), emit


@extending.overload_method(ColumnType, "prefetch", inline="always")
def _prefetch_method(column, at):  # type: ignore[no-untyped-def]  # Numba wants the signature of the lambda
    return lambda column, at: _prefetch(column, at)
