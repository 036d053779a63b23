"""Compiled functions as object code: kept on disk, sent to workers and called without importing Numba.

Importing Numba takes longer than ranking a small graph, and every worker would pay it again.
"""

import ctypes
import functools
import pickle
from collections.abc import Callable
from typing import Any, NamedTuple

import llvmlite.binding as llvm

from vertexflow.compile import cache, interrupts


class MachineCode(NamedTuple):
    """One function `(address) -> int64` in Numba's calling convention."""

    symbol: str  # no other code has it
    object_file: bytes
    needs_numba: bool  # it calls into Numba's runtime, to allocate for example


def cached(facts: str, build: Callable[[], list[MachineCode]]) -> list[MachineCode]:
    """The code that `facts` identify on this machine, built only if no process has built it before."""
    with cache.entry(facts) as entry:
        if entry.value is None:
            with interrupts.postponed():
                entry.store(build())
        return [MachineCode(*code) for code in entry.value]


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_default_triple().create_target_machine(cpu, features, opt=3, jit=True)


class _Raised(ctypes.Structure):
    """How Numba's calling convention describes an exception."""

    _fields_ = (
        ("pickled", ctypes.c_void_p),
        ("size", ctypes.c_int32),
        ("late_arguments", ctypes.c_void_p),
        ("box_late_arguments", ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p)),
        ("late_count", ctypes.c_int32),
    )

    def exception(self) -> BaseException:
        kind, arguments, place = pickle.loads(ctypes.string_at(self.pickled, self.size))
        if self.late_count:  # arguments known only at run time, such as an f-string
            late = iter(self.box_late_arguments(self.late_arguments))
            arguments = [next(late) if type(item).__name__ == "Constant" else item for item in arguments]
        error: BaseException = kind(*arguments or ())
        if place:
            error.add_note(f"raised in {place[0]}, {place[1]}, line {place[2]}")
        return error


class _Outcome(ctypes.Structure):
    _fields_ = (("value", ctypes.c_int64), ("raised", ctypes.POINTER(_Raised)))


class Function:
    """Machine code linked into this process. Calling it releases the GIL."""

    def __init__(self, code: MachineCode) -> None:
        self._call = ctypes.CFUNCTYPE(ctypes.c_int32, *[ctypes.c_void_p] * 3)(_link(code))

    def __call__(self, address: int) -> int:
        outcome = _Outcome()
        start = ctypes.addressof(outcome)
        failed = self._call(start, start + 8, address)
        if interrupts.thread.raised is not None:  # even if the program's own `except` has caught it
            raise interrupts.take_raised()
        if failed:
            raise (
                outcome.raised.contents.exception()
                if outcome.raised
                else RuntimeError("compiled code failed")
            )
        value: int = outcome.value
        return value


@functools.cache
def _link(code: MachineCode) -> int:
    with cache.LLVM_LOCK, interrupts.postponed():
        linker = _linker()
        if not linker.get_function_address(code.symbol):
            if code.needs_numba:
                from numba.core.registry import cpu_target
                from numba.core.runtime import rtsys

                rtsys.initialize(cpu_target.target_context)
            linker.add_object_file(llvm.ObjectFileRef.from_data(code.object_file))
            linker.finalize_object()
        return int(linker.get_function_address(code.symbol))


@functools.cache
def _linker() -> Any:
    llvm.add_symbol(interrupts.THREAD_SYMBOL, id(interrupts.thread))
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
