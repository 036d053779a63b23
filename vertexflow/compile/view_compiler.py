"""Teaches Numba what views are: a pointer to a frame, whose members load and store at fixed offsets."""

import functools
import itertools
import operator
from types import FunctionType
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, errors, imputils, types
from numba.core.datamodel import models
from numba.core.typing import templates

from vertexflow.compile.compiler import UNCHECKED, WORD, Jitter, array_at, emit_entry, is_runtime
from vertexflow.compile.explain import explain, lacks
from vertexflow.compile.machine_code import MachineCode
from vertexflow.compile.python_rules import CheckedPipeline, check_fits, fitted, type_of, widened
from vertexflow.compile.sequences import SequenceType
from vertexflow.compile.view import (
    Buffer,
    Constant,
    Element,
    Member,
    Part,
    Refused,
    Scalar,
    Sequence,
    Streams,
    Vector,
    View,
    Zipped,
    record_of,
)
from vertexflow.errors import CompileError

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
        self.ours = Jitter(**UNCHECKED)
        self.users = Jitter(error_model="python", boundscheck=True, pipeline_class=CheckedPipeline)

    def function(self, view: type[View], function: Any) -> Any:
        jitter = self.ours if is_runtime(function) and not view._checked else self.users
        return types.Dispatcher(jitter(function, forceinline=True))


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


class SequenceViewType(ViewType, SequenceType):
    @property
    def item_type(self) -> Any:
        item = self.build.function(self.view, self.view.item)  # type: ignore[attr-defined]
        return item.get_call_type(item.dispatcher.typingctx, (self, types.intp), {}).return_type


class BufferType(types.Type):
    def __init__(self, member: Member) -> None:
        self.dtype, self.guarded = type_of(member.kind), member.guarded
        self.array = types.Array(self.dtype, 1, "C", readonly=not member.writable)
        super().__init__(f"buffer({self.array}, {self.guarded})")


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


for _type in (ViewType, SequenceViewType, BufferType, MethodType):
    extending.register_model(_type)(models.OpaqueModel)


@extending.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = ViewType

    def generic_resolve(self, view: ViewType, name: str) -> Any:
        member = getattr(view.view, name, None)
        if isinstance(member, Part):
            return (SequenceViewType if issubclass(member.kind, Sequence) else ViewType)(
                member.kind, view.build
            )
        if isinstance(member, Buffer):
            return BufferType(member)
        if isinstance(member, Vector | Element) and member.width:
            return BufferType(member).array
        if isinstance(member, Member):
            return widened(type_of(member.kind))
        if isinstance(member, Constant):
            return type_of(member.kind)
        if isinstance(member, Streams):
            return types.UniTuple(types.Tuple([BufferType(Buffer(np.uint8)), types.int64]), len(member.sizes))
        if isinstance(member, property):
            kind = _returned(self.context, view, member)
            return types.ZipType(tuple(kind)) if isinstance(member, Zipped) else kind
        if isinstance(member, FunctionType):
            if isinstance(next(vars(c)[name] for c in view.view.__mro__ if name in vars(c)), staticmethod):
                return view.build.function(view.view, member)
            return MethodType(view, name, view.build.function(view.view, member))
        if isinstance(member, Refused):
            raise errors.TypingError(member.reason)
        if member is None:
            raise errors.TypingError(lacks(view.view, name))
        return self.context.resolve_value_type(member)


def _returned(typing: Any, view: ViewType, member: property) -> Any:
    return view.build.function(view.view, member.fget).get_call_type(typing, (view,), {}).return_type


def _address(context: Any, builder: Any, view: ViewType, frame: Any, member: Any) -> Any:
    """Where the member's value, or its first item, is stored."""
    item = context.get_data_type(type_of(member.kind))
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
        returned = _returned(context.typing_context, view, member)
        value = context.get_function(function, returned(view))(builder, [frame])
        if isinstance(member, Zipped):
            return context.get_function(zip, kind(*returned))(builder, cgutils.unpack_tuple(builder, value))
        return value
    if isinstance(member, Streams):
        streams = [
            [builder.load(view.place(builder, frame, key, cgutils.voidptr_t)), WORD(size)]
            for key, size in member.sizes.items()
        ]
        return context.make_tuple(
            builder, kind, [context.make_tuple(builder, kind.dtype, s) for s in streams]
        )
    if not isinstance(member, Member):
        constant = member.value if isinstance(member, Constant) else member
        return context.get_constant_generic(builder, kind, constant)
    address = _address(context, builder, view, frame, member)
    if isinstance(member, Buffer):
        return builder.bitcast(address, cgutils.voidptr_t)
    if isinstance(member, Vector | Element) and member.width:
        length = WORD(member.width)
        if isinstance(member, Vector) and member.times:
            length = builder.mul(length, builder.load(view.place(builder, frame, member.times, WORD)))
        return array_at(context, builder, kind, address, [length])
    stored = type_of(member.kind)
    return context.cast(builder, context.unpack_value(builder, stored, address), stored, kind)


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
        stored = type_of(member.kind)
        context.pack_value(builder, stored, fitted(context, builder, value, given, stored), address)


@extending.type_callable(operator.getitem)
def _type_getitem(context: Any) -> Any:
    def typer(buffer: Any, at: Any) -> Any:
        if isinstance(buffer, BufferType):
            return buffer.array if isinstance(at, types.SliceType) else buffer.dtype

    return typer


@extending.type_callable(operator.setitem)
def _type_setitem(context: Any) -> Any:
    def typer(buffer: Any, at: Any, value: Any) -> Any:
        if isinstance(buffer, BufferType):
            check_fits(context, value, buffer.dtype)
            return types.none

    return typer


def _item_address(context: Any, builder: Any, buffer: BufferType, first: Any, at: Any, kind: Any) -> Any:
    typed = builder.bitcast(first, context.get_data_type(buffer.dtype).as_pointer())
    return builder.gep(typed, [context.cast(builder, at, kind, types.intp)], inbounds=True)


@extending.lower_builtin(operator.getitem, BufferType, types.Integer)
def _getitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    buffer, at = signature.args
    return context.unpack_value(
        builder, buffer.dtype, _item_address(context, builder, buffer, values[0], values[1], at)
    )


@extending.lower_builtin(operator.getitem, BufferType, types.SliceType)
def _slice(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    buffer, bounds = signature.args[0], context.make_helper(builder, signature.args[1], values[1])
    first = _item_address(context, builder, buffer, values[0], bounds.start, types.intp)
    array = array_at(context, builder, buffer.array, first, [builder.sub(bounds.stop, bounds.start)])
    return imputils.impl_ret_untracked(context, builder, buffer.array, array)


@extending.lower_builtin(operator.setitem, BufferType, types.Integer, types.Any)
def _setitem(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    buffer, at, given = signature.args
    convert = functools.partial(fitted, context) if buffer.guarded else context.cast
    value = convert(builder, values[2], given, buffer.dtype)
    context.pack_value(
        builder, buffer.dtype, value, _item_address(context, builder, buffer, values[0], values[1], at)
    )
    return context.get_dummy_value()
