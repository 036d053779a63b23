"""`@kernel`: a hot loop over NumPy arrays, compiled once for each combination of argument types.

Unlike a function under `numba.njit`, a cached kernel runs without importing Numba.
"""

import array
import functools
import struct
from collections.abc import Callable
from typing import Any

import numpy as np

from vertexflow.compile.dependencies import Dependencies

_SCALARS = {"b": np.dtype(bool), "i": np.dtype(np.int64), "u": np.dtype(np.int64), "f": np.dtype(float)}


def kernel(function: Callable[..., Any]) -> Callable[..., int]:
    """Compile `function` with Numba on first use, and cache its machine code for later processes.

    It takes C-contiguous arrays and numbers by position, and returns an integer or nothing. It may call
    plain helper functions, but cannot allocate. It checks no bounds, and runs without the GIL.
    """

    is_editable = not (function.__module__ or "").startswith("vertexflow.")

    @functools.cache
    def dependencies() -> Dependencies:
        return Dependencies([function])

    @functools.cache
    def specialised(key: str, parameters: tuple[tuple[np.dtype[Any], int], ...]) -> Callable[[int], int]:
        from vertexflow.compile.machine_code import Function, MachineCode, cached

        def build() -> list[MachineCode]:
            from vertexflow.compile.kernel_compiler import compile_kernel

            return [compile_kernel(function, parameters)]

        return Function(*cached(f"{key} {parameters}", build))

    @functools.wraps(function)
    def call(*arguments: Any) -> int:
        words = array.array("q")
        parameters = []
        for argument in arguments:
            if isinstance(argument, np.ndarray) and argument.ndim:
                if not argument.flags.c_contiguous:
                    raise TypeError(f"{function.__name__} takes only C-contiguous arrays")
                parameters.append((argument.dtype, argument.ndim))
                words.extend((argument.ctypes.data, *argument.shape))
            else:
                scalar = _SCALARS[np.asarray(argument).dtype.kind]
                parameters.append((scalar, 0))
                words.frombytes(
                    struct.pack("d", argument) if scalar.kind == "f" else struct.pack("q", int(argument))
                )
        if is_editable and not dependencies().is_current():
            dependencies.cache_clear()
        return specialised(dependencies().key, tuple(parameters))(words.buffer_info()[0])

    return call
