"""Compiles a `@kernel` behind an entry that reads its arguments from an array of 64-bit words."""

import functools
import hashlib
import logging
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import imputils, types

from vertexflow.compile import linker
from vertexflow.compile.jitter import UNCHECKED, Jitter, array_at
from vertexflow.compile.linker import WORD
from vertexflow.compile.machine_code import MachineCode
from vertexflow.compile.pipeline import compiling


def compile_kernel(
    function: Callable[..., Any], parameters: Sequence[tuple[np.dtype[Any], int]]
) -> MachineCode:
    """Each parameter is a dtype and a dimension. Its words are a scalar, or an address and a shape."""
    _announce_kernels()
    kinds = tuple(
        types.Array(numba.from_dtype(t), ndim, "C") if ndim else numba.from_dtype(t) for t, ndim in parameters
    )
    with compiling():
        jitted = Jitter(**UNCHECKED, _nrt=False)(function)
        signature = types.Dispatcher(jitted).get_call_type(jitted.typingctx, kinds, {})
    bitcode = linker.extracted(jitted.overloads[signature.args], name := linker.PREFIX + "kernel")

    context, returned = jitted.targetctx, signature.return_type
    convention, module = context.call_conv, context.create_module("entry")
    symbol = "vertexflow_" + hashlib.sha256(bitcode).hexdigest()
    entry = ir.Function(module, convention.get_function_type(types.int64, [types.int64]), symbol)
    builder = ir.IRBuilder(entry.append_basic_block())
    words = builder.inttoptr(entry.args[-1], WORD.as_pointer())
    count = sum(1 + ndim for _, ndim in parameters)
    loaded = (builder.load(builder.gep(words, [WORD(at)])) for at in range(count))
    arguments = [_argument(context, builder, kind, loaded) for kind in kinds]
    arguments += [None] * (len(signature.args) - len(kinds))  # defaults, which are compiled in
    callee = ir.Function(module, convention.get_function_type(returned, signature.args), name)
    status, result = convention.call_function(builder, callee, returned, signature.args, arguments)
    with builder.if_then(status.is_error, likely=False):
        convention.return_status_propagate(builder, status)
    result = imputils.fix_returning_optional(context, builder, signature, status, result)
    is_none = returned == types.none
    convention.return_value(
        builder, WORD(0) if is_none else context.cast(builder, result, returned, types.int64)
    )
    return linker.linked(symbol, str(module), [bitcode])


@functools.cache
def _announce_kernels() -> None:
    """Say it once in a process, because a first run compiles a dozen kernels or more."""
    logging.getLogger("vertexflow").info("Compiling the engine's loops, once for this machine")


def _argument(context: Any, builder: Any, kind: Any, words: Any) -> Any:
    word = next(words)
    if isinstance(kind, types.Array):
        data = builder.inttoptr(word, context.get_data_type(kind.dtype).as_pointer())
        return array_at(context, builder, kind, data, [next(words) for _ in range(kind.ndim)])
    if kind == types.float64:
        return builder.bitcast(word, ir.DoubleType())
    return builder.trunc(word, context.get_value_type(kind))
