"""Compiles methods of a view to machine code that runs on a Frame.

Each method is linked with the units that it reaches, and then optimised as a whole, so a program's `compute`
is inlined into the engine's loops as if they had been compiled together. The result is cached by those units
and the offsets that they use. After an edit, only the methods that reach the edited code are linked again.
"""

import hashlib
from collections.abc import Iterable, Sequence
from typing import Any

from llvmlite import ir
from numba.core import cgutils
from numba.core.registry import cpu_target

from vertexflow.compile import linker, machine_code
from vertexflow.compile.linker import WORD
from vertexflow.compile.machine_code import MachineCode
from vertexflow.compile.methods.contracts import Contract, breach
from vertexflow.compile.methods.explain import explain
from vertexflow.compile.methods.units import Build, Call
from vertexflow.compile.methods.view_types import frame_keys, offset_symbol
from vertexflow.compile.pipeline import compiling
from vertexflow.compile.semantics.back_edges import POLL
from vertexflow.compile.view import Growing, Scalar, View, record_of
from vertexflow.errors import CompileError


def compile_view(
    root: type[View], methods: Iterable[str], contracts: Sequence[Contract] = ()
) -> list[MachineCode]:
    """Compile methods of `root` that take no argument, and return an integer or nothing."""
    with compiling():
        cpu_target.typing_context.refresh()
        build = Build(root)
        try:
            return [_entry(build, root, method) for method in methods]
        except Exception as error:
            failure = build.checked.failure
            for contract in contracts:
                if complaint := breach(build, contract):
                    raise CompileError(complaint) from error
            if failure:
                raise CompileError(explain(*failure)) from error
            raise


def _entry(build: Build, root: Any, method: str) -> MachineCode:
    """The method behind a function that takes the frame's address."""
    call = Call(build.paths[root], method, build.packer.pack())
    units, fields = build.reached(call), record_of(root).fields
    assert fields is not None
    offsets, used, assigned = {}, set(), set()  # the last two hold a size and an offset for each field
    for (path, name), writes in (member for unit in units for member in unit.members.items()):
        member = getattr(build.views[path], name, None)
        for which, key in enumerate(frame_keys(member)):
            dtype, offset = fields[key][:2]
            offsets[offset_symbol(path, name, which)] = offset
            used.add((offset, dtype.itemsize))
            if writes and isinstance(member, Scalar | Growing):
                assigned.add((offset, dtype.itemsize))
    parts = [unit.bitcode for unit in units]
    digest = hashlib.sha256(b"".join(parts) + repr(offsets).encode()).hexdigest()

    def link() -> list[MachineCode]:
        module = ir.Module()
        for name, offset in offsets.items():
            linker.define_word(module, name, offset)
        symbol = f"vertexflow_{digest}"
        _define_entry(module, symbol, call.symbol, sorted(used), sorted(assigned))
        return [linker.linked(symbol, f"{module}\n{POLL}", parts)]

    return machine_code.cached(digest, link)[0]


def _define_entry(
    module: Any, symbol: str, method: str, used: list[tuple[int, int]], assigned: list[tuple[int, int]]
) -> None:
    """The method runs on a copy of the frame. No array can alias the stack, so LLVM may use registers."""
    kind = ir.FunctionType(cgutils.int32_t, [cgutils.voidptr_t] * 3)
    entry = ir.Function(module, kind, symbol)
    result, exception, frame = entry.args
    builder = ir.IRBuilder(entry.append_basic_block())
    words = ir.ArrayType(WORD, max(map(sum, used), default=0) // 8 + 1)
    stack = builder.bitcast(builder.alloca(words), frame.type)

    def copy(fields: list[tuple[int, int]], source: Any, target: Any) -> None:
        for offset, size in fields:
            ends = (builder.gep(base, [WORD(offset)], inbounds=True) for base in (target, source))
            cgutils.raw_memcpy(builder, *ends, WORD(size), 1)

    copy(used, frame, stack)
    status = builder.call(ir.Function(module, kind, method), [result, exception, stack])
    copy(assigned, stack, frame)
    builder.ret(status)
