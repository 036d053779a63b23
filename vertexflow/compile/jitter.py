"""Hands plain Python functions to Numba, with the helpers that they call, so that none needs a decorator."""

import enum
from collections.abc import Callable
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numba
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import make_array, populate_array

from vertexflow.compile.dependencies import MISSING, is_followed, member_of, names_in, unwrapped
from vertexflow.compile.linker import WORD
from vertexflow.compile.pipeline import INNER
from vertexflow.compile.prefetching import prefetch

_NUMBA_KNOWS = tuple, enum.Enum, BaseException
UNCHECKED: dict[str, Any] = {"error_model": "numpy", "boundscheck": False, "forceinline": True}


def is_runtime(function: FunctionType) -> bool:
    """Whether a function is the engine's own rather than a program's."""
    return (function.__module__ or "").startswith(("vertexflow.runtime.", "vertexflow.compile."))


class Jitter:
    """Hands functions to Numba as fresh copies whose helpers are compiled too.

    It makes copies because Numba freezes a helper and its constants the first time that it sees them.
    `constant` gives the form in which each constant is compiled in.
    """

    def __init__(self, constant: Callable[[Any], Any] = lambda value: value, **options: Any) -> None:
        self.constant, self._options = constant, options
        self._copies: dict[object, Any] = {}
        self.failure: tuple[FunctionType, Exception] | None = None  # the innermost; its callers only wrap it

    def __call__(self, function: Any, **options: bool) -> Any:
        function = unwrapped(function)
        if function not in self._copies:
            names = names_in(function.__code__)
            scope = dict(function.__globals__)
            cells = tuple(CellType() for _ in function.__closure__ or ())
            defaults = function.__defaults__ and tuple(map(self.constant, function.__defaults__))
            copy = FunctionType(self._code(function.__code__), scope, function.__name__, defaults, cells)
            copy.__kwdefaults__ = {k: self.constant(v) for k, v in (function.__kwdefaults__ or {}).items()}
            jit = numba.njit(**INNER | self._options | options)
            self._copies[function] = jitted = jit(copy)
            jitted.compile = self._noting_failure(jitted.compile, copy)
            scope.update({name: self._follow(scope[name], names) for name in names if name in scope})
            for cell, original in zip(cells, function.__closure__ or (), strict=True):
                cell.cell_contents = self._follow(original.cell_contents, names)
        return self._copies[function]

    def _code(self, code: CodeType) -> CodeType:
        constants = (self._code(c) if isinstance(c, CodeType) else self.constant(c) for c in code.co_consts)
        return code.replace(co_consts=tuple(constants))

    def _noting_failure(
        self, compile_for: Callable[[Any], Any], function: FunctionType
    ) -> Callable[[Any], Any]:
        def attempt(signature: Any) -> Any:
            try:
                return compile_for(signature)
            except Exception as error:
                if not is_runtime(function):
                    self.failure = self.failure or (function, error)
                raise

        return attempt

    def _follow(self, value: Any, names: tuple[str, ...]) -> Any:
        value = unwrapped(value)
        if value is prefetch:
            return _prefetch
        if not is_followed(value) or (isinstance(value, type) and issubclass(value, _NUMBA_KNOWS)):
            return self.constant(value)
        if isinstance(value, FunctionType):
            return self(value)
        if (value, names) not in self._copies:
            copy = self._copies[value, names] = ModuleType(value.__name__)
            for name in names:
                if (member := member_of(value, name)) is not MISSING:
                    setattr(copy, name, self._follow(member, names))
        return self._copies[value, names]


@intrinsic
def _prefetch(typing: Any, array: Any, at: Any) -> Any:
    def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
        first = values[0]  # a view's Buffer is a bare address
        if isinstance(array, types.Array):
            first = make_array(array)(context, builder, first).data
        items = builder.bitcast(first, context.get_data_type(array.dtype).as_pointer())
        address = builder.gep(items, [context.cast(builder, values[1], at, types.intp)])
        flags = [cgutils.int32_t(flag) for flag in (0, 3, 1)]  # for reading, into every cache, as data
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *(flag.type for flag in flags)])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [builder.bitcast(address, cgutils.voidptr_t), *flags])
        return context.get_dummy_value()

    return types.none(array, at), emit


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A C-ordered array over memory that it does not own."""
    strides = [WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = make_array(kind)(context, builder)
    packed = [cgutils.pack_array(builder, part, WORD) for part in (shape, strides)]
    populate_array(array, data, *packed, itemsize=strides[-1], meminfo=None)
    return array._getvalue()
