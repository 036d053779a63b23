"""Numba and LLVM turn plain functions into self-contained machine code. Imported only on a cache miss."""

import contextlib
import ctypes
import enum
import functools
import hashlib
import logging
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from types import CellType, FunctionType, ModuleType
from typing import Any

import llvmlite.binding as llvm
import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic
from numba.np.arrayobj import make_array, populate_array

from vertexflow.compile.kernel import prefetch
from vertexflow.compile.machine_code import MachineCode, target_machine
from vertexflow.compile.pipeline import INNER
from vertexflow.compile.references import MISSING, is_followed, member_of, names_in, unwrapped
from vertexflow.errors import CompileError

_NUMBA_KNOWS = tuple, enum.Enum, BaseException
_ADDRESS = "numba.dynamic.globals"  # an address in this process, which means nothing in another
_ENVIRONMENT = re.compile(r"^(@\S*NumbaEnv\S*) = common .*", re.MULTILINE)
WORD = ir.IntType(64)
UNCHECKED: dict[str, Any] = {"error_model": "numpy", "boundscheck": False, "forceinline": True}

# By default LLVM gives up on keeping a frame in registers once it is used in a thousand places.
llvm.set_option("vertexflow", "-sroa-max-alloca-slices=1000000")
# Rows are short, and a loop unrolled for an unknown count has more branches to mispredict.
llvm.set_option("vertexflow", "-unroll-runtime=false")


def is_runtime(function: FunctionType) -> bool:
    """Whether a function is the engine's own rather than a program's."""
    return (function.__module__ or "").startswith("vertexflow.runtime.")


class Jitter:
    """Hands functions to Numba as fresh copies whose helpers are compiled too.

    Copies, because Numba freezes a helper and its constants the first time it sees them.
    """

    def __init__(self, **options: Any) -> None:
        self._options = options
        self._copies: dict[object, Any] = {}
        self.failure: tuple[FunctionType, Exception] | None = None  # the innermost; its callers only wrap it

    def __call__(self, function: Any, **options: bool) -> Any:
        function = unwrapped(function)
        if function not in self._copies:
            names = names_in(function.__code__)
            scope = dict(function.__globals__)
            cells = tuple(CellType() for _ in function.__closure__ or ())
            copy = FunctionType(function.__code__, scope, function.__name__, function.__defaults__, cells)
            copy.__kwdefaults__ = function.__kwdefaults__
            jit = numba.njit(**INNER | self._options | options)
            self._copies[function] = jitted = jit(copy)
            jitted.compile = self._noting_failure(jitted.compile, copy)
            scope.update({name: self._follow(scope[name], names) for name in names if name in scope})
            for cell, original in zip(cells, function.__closure__ or (), strict=True):
                cell.cell_contents = self._follow(original.cell_contents, names)
        return self._copies[function]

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
            return value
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
        first = values[0]  # a view's buffer is its own address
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


def compile_kernel(
    function: Callable[..., Any], parameters: Sequence[tuple[np.dtype[Any], int]]
) -> MachineCode:
    """Compile `function` to read its arguments from 64-bit words: a scalar, or an address and a shape."""
    _announce_kernels()
    jitted = Jitter(**UNCHECKED, _nrt=False)(function)
    kinds = [
        types.Array(numba.from_dtype(t), ndim, "C") if ndim else numba.from_dtype(t) for t, ndim in parameters
    ]

    @intrinsic
    def call(typing: Any, address: Any) -> Any:
        signature = types.Dispatcher(jitted).get_call_type(typing, tuple(kinds), {})

        def emit(context: Any, builder: Any, _: Any, values: Any) -> Any:
            words = builder.inttoptr(values[0], WORD.as_pointer())
            count = sum(1 + ndim for _, ndim in parameters)
            loaded = (builder.load(builder.gep(words, [WORD(at)])) for at in range(count))
            arguments = [_argument(context, builder, kind, loaded) for kind in kinds]
            result = context.get_function(types.Dispatcher(jitted), signature)(builder, arguments)
            if signature.return_type == types.none:
                return WORD(0)
            return context.cast(builder, result, signature.return_type, types.int64)

        return types.int64(address), emit

    return emit_entry(call)


@functools.cache
def _announce_kernels() -> None:
    """Once a process: a first run compiles a dozen or more."""
    logging.getLogger("vertexflow").info("Compiling the engine's loops, once for this machine")


def _argument(context: Any, builder: Any, kind: Any, words: Any) -> Any:
    word = next(words)
    if isinstance(kind, types.Array):
        data = builder.inttoptr(word, context.get_data_type(kind.dtype).as_pointer())
        return array_at(context, builder, kind, data, [next(words) for _ in range(kind.ndim)])
    if kind == types.float64:
        return builder.bitcast(word, ir.DoubleType())
    return context.cast(builder, word, types.int64, kind)


def array_at(context: Any, builder: Any, kind: Any, data: Any, shape: list[Any]) -> Any:
    """A C-ordered array over memory that it does not own."""
    strides = [WORD(context.get_abi_sizeof(context.get_data_type(kind.dtype)))]
    for length in reversed(shape[1:]):
        strides.insert(0, builder.mul(strides[0], length))
    array = make_array(kind)(context, builder)
    packed = [cgutils.pack_array(builder, part, WORD) for part in (shape, strides)]
    populate_array(array, data, *packed, itemsize=strides[-1], meminfo=None)
    return array._getvalue()


@contextlib.contextmanager
def _unoptimised() -> Iterator[None]:
    """Numba would optimise each function again inside each of its callers. We do it once, at the end."""
    level, numba.config.OPT = numba.config.OPT, type(numba.config.OPT)(0)
    try:
        yield
    finally:
        numba.config.OPT = level


def emit_entry(call: Any) -> MachineCode:
    """Compile the intrinsic `call(address) -> int64`, and keep only what it reaches."""
    entry = numba.njit(**INNER)(lambda address: call(address))
    with warnings.catch_warnings(), _unoptimised():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        entry.compile((types.int64,))
    [compiled] = entry.overloads.values()
    text = compiled.library.get_llvm_str()
    if ".numba.unresolved$" in text:
        raise CompileError("a helper function calls itself, directly or through others: use a loop")

    symbol = "vertexflow_" + hashlib.sha256(text.encode()).hexdigest()
    # To hand over the values in an exception's message, Numba's code wants an environment. An empty one does.
    text = _ENVIRONMENT.sub(r"\1 = internal constant ptr @environment", text)
    module = llvm.parse_assembly(text + "\n@environment = internal global [8 x i64] zeroinitializer")
    module.get_function(compiled.fndesc.llvm_func_name).name = symbol
    for value in [*module.functions, *module.global_variables]:
        if not value.is_declaration and value.name != symbol and not value.name.startswith(_ADDRESS):
            value.linkage = "internal"
    machine = target_machine()
    tuning = llvm.create_pipeline_tuning_options(speed_level=3)
    passes = llvm.create_pass_builder(machine, tuning)
    pipeline = passes.getModulePassManager()
    pipeline.add_refprune_pass()  # views of the frame count no references, so most programs need no runtime
    pipeline.add_global_dead_code_eliminate_pass()
    pipeline.run(module, passes)

    if any(value.name.startswith(_ADDRESS) for value in module.global_variables):
        raise CompileError("it reads a global array larger than 1 MB: pass that as a parameter or an Input")

    process = ctypes.CDLL(None)
    imports = [value.name for value in [*module.functions, *module.global_variables] if value.is_declaration]
    needs_numba = any(not name.startswith("llvm.") and not hasattr(process, name) for name in imports)
    return MachineCode(symbol, machine.emit_object(module), needs_numba)
