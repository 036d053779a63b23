"""Teaches Numba what a view is: a pointer to a frame, whose members load and store at fixed offsets.

Nothing here knows the offsets, or the code of the methods that are called. Each is a placeholder, which
the linker fills in. A view's type notes each look-up in its `uses`, so the cache knows what the code needs.
"""

import functools
import inspect
import operator
from types import FunctionType
from typing import Any, Protocol

import numpy as np
from llvmlite import ir
from numba import extending
from numba.core import cgutils, errors, imputils, types
from numba.core.datamodel import models
from numba.core.typeconv import Conversion
from numba.core.typing import templates

from vertexflow.compile import linker
from vertexflow.compile.jitter import array_at, is_runtime
from vertexflow.compile.linker import WORD
from vertexflow.compile.methods.explain import lacks
from vertexflow.compile.methods.sequences import SequenceType
from vertexflow.compile.semantics import lanes
from vertexflow.compile.semantics.checked import DeclaresFields
from vertexflow.compile.semantics.declared import check_fits, constant, fitted, type_of, widened
from vertexflow.compile.view import (
    Buffer,
    Constant,
    Element,
    Growing,
    Member,
    Part,
    Refused,
    Scalar,
    Sequence,
    Streams,
    Vector,
    View,
    Window,
    Zipped,
    dtype_of,
)


class Uses(Protocol):
    """What one function uses of the views, noted while it is compiled."""

    def view_type(self, view: type[View]) -> "ViewType": ...

    def look_up(self, view: "ViewType", name: str, writing: bool = False) -> Any:
        """The attribute of the view's class, or None."""

    def callee(self, view: "ViewType", name: str, given: tuple[Any, ...]) -> tuple[str, Any]:
        """The symbol and the result's type of a method or property, for these types of argument."""


def frame_keys(member: Any) -> list[str]:
    """The places in the frame that a member needs. The first is its own."""
    if isinstance(member, Streams):
        return list(member.sizes)
    if isinstance(member, Growing):
        return [member.key, f"{member.key}.length"]
    if isinstance(member, Element):
        return [member.key, "local"]
    if isinstance(member, Vector) and member.times:
        return [member.key, member.times]
    return [member.key] if isinstance(member, Member) and not isinstance(member, Part) else []


def offset_symbol(path: str, name: str, which: int) -> str:
    """The placeholder for the offset of one of a member's `frame_keys`."""
    return f"{linker.PREFIX}offset.{path}.{name}.{which}"


def is_static(view: type[View], name: str) -> bool:
    return isinstance(next(vars(base)[name] for base in view.__mro__ if name in vars(base)), staticmethod)


class ViewType(DeclaresFields):
    """`path` names the view by the Parts that lead to it, so it is the same for different programs."""

    def __init__(self, view: type[View], path: str, uses: Uses) -> None:
        self.view, self.path, self.uses = view, path, uses
        super().__init__(view.__name__)

    @staticmethod
    def of(view: type[View], path: str, uses: Uses) -> "ViewType":
        return (_SequenceViewType if issubclass(view, Sequence) else ViewType)(view, path, uses)

    @property
    def key(self) -> object:
        return self.path, self.uses

    @property
    def mangling_args(self) -> object:
        return f"{self.path}.{id(self.uses)}", ()

    def place(self, builder: Any, frame: Any, name: str, kind: Any, which: int = 0) -> Any:
        offset = builder.load(linker.placeholder_word(builder.module, offset_symbol(self.path, name, which)))
        return builder.bitcast(builder.gep(frame, [offset], inbounds=True), kind.as_pointer())

    def result_of(self, name: str, *given: Any) -> Any:
        return self.uses.callee(self, name, given)[1]

    def call(self, context: Any, builder: Any, name: str, given: tuple[Any, ...], values: Any) -> Any:
        """Emit a call of a method or property. The first of the `values` is the frame."""
        symbol, result = self.uses.callee(self, name, given)
        kinds, values = (given, values[1:]) if is_static(self.view, name) else ((self, *given), values)
        convention = context.call_conv
        callee = linker.placeholder_function(
            builder.module, symbol, convention.get_function_type(result, kinds)
        )
        status, value = convention.call_function(builder, callee, result, kinds, values)
        with cgutils.if_unlikely(builder, status.is_error):
            convention.return_status_propagate(builder, status)
        return imputils.fix_returning_optional(context, builder, result(*kinds), status, value)


class _SequenceViewType(ViewType, SequenceType):
    pass


class BufferType(types.Type):
    def __init__(self, member: Member) -> None:
        self.dtype, self.guarded = type_of(member.kind), member.guarded
        self.array = types.Array(self.dtype, 1, "C", readonly=not member.writable)
        super().__init__(f"buffer({self.array}, {self.guarded})")

    def can_convert_from(self, context: Any, other: Any) -> Any:
        """Lets a length be assigned to it, which `_set` allows only for a Growing buffer."""
        return Conversion.safe if isinstance(other, types.Integer) else None


class _MethodType(types.Callable):
    """A method bound to its view. Its value is the frame."""

    def __init__(self, view: ViewType, method: str) -> None:
        self.view, self.method = view, method
        self.is_users = not is_runtime(getattr(view.view, method))
        super().__init__(f"{view.name}.{method}")

    @property
    def key(self) -> object:
        return self.view, self.method

    @property
    def mangling_args(self) -> object:
        return self.method, (self.view,)

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        parameters = inspect.signature(self.view.uses.look_up(self.view, self.method)).parameters.values()
        # Numba binds keyword-only parameters wrongly, so they are made ordinary ones.
        plain = [
            p.replace(kind=p.POSITIONAL_OR_KEYWORD) if p.kind == p.KEYWORD_ONLY else p for p in parameters
        ]
        binder = inspect.Signature(plain if is_static(self.view.view, self.method) else plain[1:])
        given = templates.fold_arguments(
            binder,
            args,
            dict(kws),
            lambda _, parameter, kind: types.unliteral(kind),
            lambda _, parameter, default: context.resolve_value_type(constant(default)),
            lambda _, parameter, kinds: types.StarArgTuple(tuple(map(types.unliteral, kinds))),
        )
        return templates.Signature(self.view.result_of(self.method, *given), given, self, binder)

    def get_call_signatures(self) -> Any:
        return (), True

    def get_impl_key(self, signature: Any) -> Any:
        return _MethodType


@extending.lower_builtin(_MethodType, _MethodType, types.VarArg(types.Any))
def _call(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    bound, *given = signature.args
    return bound.view.call(context, builder, bound.method, tuple(given), values)


for _type in (ViewType, _SequenceViewType, BufferType, _MethodType):
    extending.register_model(_type)(models.OpaqueModel)


@extending.infer_getattr
class _Attributes(templates.AttributeTemplate):
    key = ViewType

    def generic_resolve(self, view: ViewType, name: str) -> Any:
        member = view.uses.look_up(view, name)
        if isinstance(member, Part):
            return view.uses.view_type(member.kind)
        if isinstance(member, Buffer):
            return BufferType(member).array if isinstance(member, Window) else BufferType(member)
        if isinstance(member, Vector | Element) and member.width:
            return BufferType(member).array.copy(ndim=2 if getattr(member, "columns", 0) else 1)
        if isinstance(member, Member):
            return widened(type_of(member.kind))
        if isinstance(member, Constant):
            return type_of(member.kind)
        if isinstance(member, Streams):
            return types.UniTuple(types.Tuple([BufferType(Buffer(np.uint8)), types.int64]), len(member.sizes))
        if isinstance(member, property):
            kind = view.result_of(name)
            return types.ZipType(tuple(kind)) if isinstance(member, Zipped) else kind
        if isinstance(member, FunctionType):
            return _MethodType(view, name)
        if isinstance(member, Refused):
            raise errors.TypingError(member.reason)
        if member is None:
            raise errors.TypingError(lacks(view.view, name))
        return self.context.resolve_value_type(constant(member))


def _address(context: Any, builder: Any, view: ViewType, frame: Any, name: str) -> Any:
    """Where the member's value, or its first item, is stored."""
    member = getattr(view.view, name)
    item = context.get_data_type(type_of(member.kind))
    if isinstance(member, Scalar):
        return view.place(builder, frame, name, item)
    first = builder.load(view.place(builder, frame, name, item.as_pointer()))
    if not isinstance(member, Element):
        return first
    local = builder.load(view.place(builder, frame, name, WORD, 1))
    return builder.gep(first, [builder.mul(local, WORD(member.width or 1))], inbounds=True)


@extending.lower_getattr_generic(ViewType)
def _get(context: Any, builder: Any, view: ViewType, frame: Any, name: str) -> Any:
    member, kind = getattr(view.view, name), context.typing_context.resolve_getattr(view, name)
    if isinstance(member, Part | FunctionType):
        return frame
    if isinstance(member, property):
        value = view.call(context, builder, name, (), [frame])
        if isinstance(member, Zipped):
            zipping = context.get_function(zip, kind(*view.result_of(name)))
            return zipping(builder, cgutils.unpack_tuple(builder, value))
        return value
    if isinstance(member, Streams):
        streams = [
            [builder.load(view.place(builder, frame, name, cgutils.voidptr_t, which)), WORD(size)]
            for which, size in enumerate(member.sizes.values())
        ]
        return context.make_tuple(
            builder, kind, [context.make_tuple(builder, kind.dtype, s) for s in streams]
        )
    if not isinstance(member, Member):
        value = member.value if isinstance(member, Constant) else member
        return context.get_constant_generic(builder, kind, value)
    address = _address(context, builder, view, frame, name)
    if isinstance(member, Window):
        first, end = cgutils.unpack_tuple(builder, view.call(context, builder, "_bounds", (), [frame]))
        return array_at(context, builder, kind, builder.gep(address, [first]), [builder.sub(end, first)])
    if isinstance(member, Buffer):
        return builder.bitcast(address, cgutils.voidptr_t)
    if isinstance(member, Vector | Element) and member.width:
        length = WORD(member.width)
        if isinstance(member, Vector) and member.times:
            length = builder.mul(length, builder.load(view.place(builder, frame, name, WORD, 1)))
        return array_at(
            context,
            builder,
            kind,
            address,
            [length, *[WORD(getattr(member, "columns", 0))] * (kind.ndim - 1)],
        )
    stored = type_of(member.kind)
    return context.cast(builder, context.unpack_value(builder, stored, address), stored, kind)


def _copy(target: Any, source: Any) -> None:
    if len(source) != len(target):
        raise ValueError("the vector has another length than the field")
    for at in range(len(target)):
        target[at] = source[at]


@imputils.lower_cast(types.Integer, BufferType)
def _length_as_buffer(context: Any, builder: Any, given: Any, _: Any, length: Any) -> Any:
    """Numba converts a value to the type of the attribute that it is assigned to. `_set` converts it back."""
    return builder.inttoptr(context.cast(builder, length, given, types.intp), cgutils.voidptr_t)


def _resize(context: Any, builder: Any, view: ViewType, frame: Any, name: str, length: Any) -> None:
    pointer, size = cgutils.voidptr_t, WORD(dtype_of(getattr(view.view, name).kind).itemsize)
    realloc = cgutils.get_or_insert_function(
        builder.module, ir.FunctionType(pointer, [pointer, WORD]), "realloc"
    )
    place = view.place(builder, frame, name, pointer)
    address = builder.call(realloc, [builder.load(place), builder.mul(length, size)])
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, address)):
        context.call_conv.return_user_exc(builder, MemoryError, ("a buffer of messages cannot grow",))
    builder.store(address, place)
    builder.store(length, view.place(builder, frame, name, WORD, 1))


@extending.lower_setattr_generic(ViewType)
def _set(context: Any, builder: Any, signature: Any, values: Any, name: str) -> None:
    (view, given), (frame, value) = signature.args, values
    member, kind = view.uses.look_up(view, name, True), context.typing_context.resolve_getattr(view, name)
    if isinstance(member, Growing):
        _resize(context, builder, view, frame, name, builder.ptrtoint(value, WORD))
        return
    if not (isinstance(member, Scalar | Element) and member.writable):
        raise errors.TypingError(f"'{name}' cannot be assigned in compute")
    if isinstance(kind, types.Array):
        target = _get(context, builder, view, frame, name)
        context.compile_internal(builder, _copy, types.none(kind, given), [target, value])
    else:
        address = _address(context, builder, view, frame, name)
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
    if isinstance(buffer.dtype, lanes.LanesType):
        return lanes.address_of(
            context, builder, buffer.dtype, first, context.cast(builder, at, kind, types.intp)
        )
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
    address = _item_address(context, builder, buffer, values[0], values[1], at)
    context.pack_value(
        builder, buffer.dtype, value, address, 1 if isinstance(buffer.dtype, lanes.LanesType) else None
    )
    return context.get_dummy_value()
