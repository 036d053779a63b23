"""A program's code: what it reaches, its machine code, and its class in a form for other processes."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import logging
import operator
import pickle
import sys
import typing
from collections.abc import Collection
from pathlib import Path
from typing import Any

from vertexflow.compile import machine_code
from vertexflow.compile.references import MISSING, Reach
from vertexflow.compile.view import dtype_of
from vertexflow.errors import CompileError, InputError
from vertexflow.program import Declaration, Program
from vertexflow.runtime import loops
from vertexflow.runtime.loops.binding import Binding

_last_walk: tuple[list[Any], Reach] | None = None


def reach_of(program: type[Program], members: dict[str, Any], parameters: Collection[str]) -> Reach:
    """All that the class compiles in. Queries that repeat one program only check that nothing has changed."""
    global _last_walk
    inherited = vars(Program)
    compiled = {
        name: value
        for name, value in members.items()
        if name not in parameters and value is not inherited.get(name, MISSING)
    }
    roots, last = [program, *compiled, *compiled.values()], _last_walk
    if (
        last
        and len(roots) == len(last[0])
        and all(map(operator.is_, roots, last[0]))
        and last[1].is_current()
    ):
        return last[1]
    reach = Reach((name, _compiled_part(value)) for name, value in compiled.items())
    reach.modules = set(filter(_is_editable, {*reach.modules, program.__module__}))
    _last_walk = roots, reach
    return reach


def lineage(program: type[Program], reach: Reach) -> str:
    """What a checkpoint knows a program by. The library's keep theirs from release to release."""
    return program.__name__ if program.__module__.startswith("vertexflow.") else reach.digest


def _compiled_part(member: Any) -> Any:
    if isinstance(member, Declaration):
        parts = tuple(getattr(member, field.name) for field in dataclasses.fields(member))
        is_record = hasattr(member.type, "_fields")
        return type(member).__name__, parts, typing.get_args(member.type), is_record and dtype_of(member.type)
    return member.fget if isinstance(member, property) else getattr(member, "__func__", member)


def _is_editable(module: str) -> bool:
    """Whether a module is one that its author may edit while an Engine is running."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return bool(file) and "-packages" not in str(file) and module.partition(".")[0] != "vertexflow"


@functools.lru_cache(maxsize=64)
def compiled(
    binding: Binding, digest: str, interpreted: bool
) -> tuple[Binding, str, machine_code.MachineCode | None]:
    """An equal binding that has been checked, the key of its code, and that code unless it is interpreted."""
    binding.check()
    name, shape = (
        binding.program.__name__,
        (binding.parameters, sorted(binding.verbs), sorted(binding.uniform)),
    )
    key = hashlib.sha256(repr((digest, shape, binding.weighted, _runtime_digest())).encode()).hexdigest()

    def build() -> machine_code.MachineCode:
        logging.getLogger("vertexflow").info("Compiling %s, once for this version of it", name)
        from vertexflow.compile.view_compiler import compile_view

        try:
            return compile_view(binding.views(), "enter")
        except CompileError as error:
            raise CompileError(
                f"{name} cannot be compiled: {error}\n"
                "To run it as plain Python, far more slowly, pass interpreted=True (--interpreted)."
            ) from None

    return binding, key, None if interpreted else machine_code.cached(key, build)


@functools.cache
def _runtime_digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(loops.__file__).parent.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()


class PickledBinding:
    """Unpickles as a Binding. Editable modules travel by value, so that no worker runs an old import."""

    def __init__(self, binding: Binding, editable_modules: Collection[str]) -> None:
        import cloudpickle

        added = [
            sys.modules[name] for name in {*editable_modules} - cloudpickle.list_registry_pickle_by_value()
        ]
        for module in added:
            cloudpickle.register_pickle_by_value(module)
        try:
            self._pickled = cloudpickle.dumps(binding)
        except (pickle.PicklingError, TypeError) as error:
            name = binding.program.__name__
            raise InputError(
                f"{name} refers to something that cannot be sent to a worker process: {error}"
            ) from error
        finally:
            for module in added:
                cloudpickle.unregister_pickle_by_value(module)

    def __reduce__(self) -> Any:
        return pickle.loads, (self._pickled,)
