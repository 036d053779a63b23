"""Compiled functions as object code: kept on disk, sent to workers and called without importing Numba.

Importing Numba takes longer than ranking a small graph, and every worker would pay it again.
"""

import contextlib
import ctypes
import fcntl
import functools
import hashlib
import importlib.util
import os
import pickle
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite.binding as llvm
import msgpack
import platformdirs

_LLVM_LOCK = threading.RLock()


class MachineCode(NamedTuple):
    """One function `(address) -> int64` in Numba's calling convention."""

    symbol: str  # no other code has it
    object_file: bytes
    needs_numba: bool  # it calls into Numba's runtime, to allocate for example


def cached(facts: str, build: Callable[[], MachineCode]) -> MachineCode:
    """The code that `facts` identify on this machine, built only if no process has built it before."""
    folder = Path(os.environ.get("VERTEXFLOW_CACHE") or platformdirs.user_cache_dir("vertexflow"))
    path = folder / hashlib.sha256((_toolchain() + facts).encode()).hexdigest()
    with _LLVM_LOCK, contextlib.ExitStack() as cleanup:
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = cleanup.enter_context(path.open("a+b", buffering=0))
            fcntl.flock(file, fcntl.LOCK_EX)  # one worker compiles, and the others wait for it
            file.seek(0)
            stored = file.readall()
        except OSError:
            return build()
        if stored[:32] == hashlib.sha256(stored[32:]).digest():
            return MachineCode(*msgpack.unpackb(stored[32:]))
        code = build()
        packed = msgpack.packb(code)
        with contextlib.suppress(OSError):  # a torn entry fails its checksum, and is built again
            file.truncate(0)
            file.write(hashlib.sha256(packed).digest() + packed)
        return code


def target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_default_triple().create_target_machine(cpu, features, opt=3, jit=True)


@functools.cache
def _toolchain() -> str:
    numba = importlib.util.find_spec("numba")
    assert numba is not None and numba.origin is not None
    ours = [path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py"))]
    cpu = (llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten())
    installed = (sys.version, llvm.llvm_version_info, os.stat(numba.origin).st_mtime_ns)
    return repr((installed, cpu, hashlib.sha256(b"".join(ours)).digest()))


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
        if self._call(start, start + 8, address):
            raise (
                outcome.raised.contents.exception()
                if outcome.raised
                else RuntimeError("compiled code failed")
            )
        value: int = outcome.value
        return value


def _link(code: MachineCode) -> int:
    with _LLVM_LOCK:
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
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), target_machine())
