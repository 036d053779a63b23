"""Numba's pipeline, stopped at LLVM's IR.

By itself Numba optimises each function and turns it into machine code, and does both again inside each of
its callers. Only the outermost function is ever run, so `linker` does both once, at the end.
"""

import contextlib
import gc
import warnings
from collections.abc import Iterator
from typing import Any

import numba
from numba.core import codegen, compiler, compiler_machinery, config
from numba.core.typed_passes import AnnotateTypes

from vertexflow.compile import interrupts


class _Library(codegen.CPUCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _Passes(compiler_machinery.PassManager):
    def _runPass(self, *arguments: Any) -> None:
        interrupts.safe_point()  # Numba expects any pass to raise, so it is left in order
        super()._runPass(*arguments)


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        passes = _Passes("nopython")
        usual = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state).passes
        passes.passes = [step for step in usual if step[0] is not AnnotateTypes]  # for `inspect_types` only
        passes.finalize()
        return [passes]

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.flags.no_compile = True
        state.library = _Library(state.targetctx.codegen(), function.__qualname__)
        # As a global setting, this also covers Numba's versions of the NumPy functions that it calls.
        with _configured(BOUNDSCHECK=state.flags.boundscheck or None):
            compiled = super().compile_extra(function)
        compiled.library.finalize()
        # Numba finds a callee by its entry point, which must be a distinct builtin. This one is never called.
        entry_point = object().__sizeof__
        state.targetctx.insert_user_function(entry_point, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=entry_point)


# The options of `numba.njit` for a function that only compiled code calls.
INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": Pipeline}


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Set Numba up for this package's code, whatever the environment asks of it for the user's own."""
    config.reload_config()
    with _configured(DISABLE_JIT=0, OPT=type(config.OPT)(0)), warnings.catch_warnings():
        warnings.simplefilter("ignore", numba.NumbaWarning)
        collects = gc.isenabled()
        gc.disable()  # Numba makes so many objects that collecting would take an eighth of the time
        try:
            yield
        finally:
            if collects:
                gc.enable()


@contextlib.contextmanager
def _configured(**settings: Any) -> Iterator[None]:
    before = {name: getattr(config, name) for name in settings}
    vars(config).update(settings)
    try:
        yield
    finally:
        vars(config).update(before)
