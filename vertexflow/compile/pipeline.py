"""Numba's pipeline, stopped at LLVM's IR.

Numba optimises each function and turns it into machine code, and does both again inside each of its callers.
We run only the outermost, so that is done once, in `compiler.emit_entry`. It halves the time to compile.
"""

from typing import Any

from numba.core import codegen, compiler


class _Library(codegen.CPUCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        pass

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class Pipeline(compiler.CompilerBase):
    def define_pipelines(self) -> list[Any]:
        return [compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)]

    def compile_extra(self, function: Any) -> Any:
        state = self.state
        state.flags.no_compile = True
        state.library = _Library(state.targetctx.codegen(), function.__qualname__)
        compiled = super().compile_extra(function)
        compiled.library.finalize()
        # Callers find a function by its entry point, which must be a builtin of its own. Nothing calls it.
        entry_point = object().__sizeof__
        state.targetctx.insert_user_function(entry_point, compiled.fndesc, [compiled.library])
        return compiled._replace(entry_point=entry_point)


# The options of `numba.njit` for a function that only compiled code calls.
INNER: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True, "pipeline_class": Pipeline}
