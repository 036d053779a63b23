"""A program's code: what it depends on, and its machine code."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import logging
import operator
import sys
import typing
from collections.abc import Collection
from pathlib import Path
from typing import Any

from vertexflow.compile import machine_code
from vertexflow.compile.dependencies import MISSING, Behaviour, Dependencies
from vertexflow.compile.view import dtype_of
from vertexflow.errors import CompileError
from vertexflow.program import Declaration, Message, Program
from vertexflow.runtime import loops
from vertexflow.runtime.loops.binding import Binding

_WALKS_KEPT = 16  # enough for the programs of an algorithm with phases
_walks: dict[type[Program], tuple[list[Any], Dependencies]] = {}


def dependencies_of(
    program: type[Program], members: dict[str, Any], parameters: Collection[str]
) -> Dependencies:
    """All that the class compiles in. Runs that repeat a program only check that nothing has changed."""
    compiled = _own_members(members, parameters)
    roots, last = [program, *compiled, *compiled.values()], _walks.get(program)
    if (
        last
        and len(roots) == len(last[0])
        and all(map(operator.is_, roots, last[0]))
        and last[1].is_current()
    ):
        return last[1]
    found = Dependencies((name, _compiled_part(value)) for name, value in compiled.items())
    found.modules = set(filter(_is_editable, {*found.modules, program.__module__}))
    if len(_walks) >= _WALKS_KEPT:
        _walks.clear()
    _walks[program] = roots, found
    return found


def program_id(program: type[Program], found: Dependencies) -> str:
    """What a checkpoint of version 1 knows a program by."""
    return program.__name__ if program.__module__.startswith("vertexflow.") else found.identity


def fingerprint(program: type[Program], parameters: Collection[str]) -> str:
    """What a checkpoint knows a program by. The library's keep theirs from release to release."""
    if program.__module__.startswith("vertexflow."):
        return program.__name__
    own = _own_members(program.members(), parameters)
    return Behaviour((name, _compiled_part(value)) for name, value in own.items()).key


def _own_members(members: dict[str, Any], parameters: Collection[str]) -> dict[str, Any]:
    inherited = vars(Program)
    return {
        name: value
        for name, value in members.items()
        if name not in parameters and value is not inherited.get(name, MISSING)
    }


def _compiled_part(member: Any) -> Any:
    if isinstance(member, Declaration):
        parts = tuple(getattr(member, field.name) for field in dataclasses.fields(member))
        if isinstance(member, Message) and not member.size:
            parts = parts[:-1]  # checkpoints that are older than `size` know their programs without it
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
) -> tuple[Binding, str, list[machine_code.MachineCode] | None]:
    """An equal binding that has been checked, its key, and the code of each operation unless interpreted."""
    binding.check()
    name, shape = (
        binding.program.__name__,
        (binding.parameters, sorted(binding.verbs), sorted(binding.uniform)),
    )
    key = hashlib.sha256(repr((digest, shape, binding.weighted, _runtime_digest())).encode()).hexdigest()

    def build() -> list[machine_code.MachineCode]:
        logging.getLogger("vertexflow").info("Compiling %s, once for this version of it", name)
        from vertexflow.compile.methods.entry import compile_view

        loop = binding.views
        try:
            return compile_view(loop, loop.OPERATIONS, _contracts(binding, loop))
        except CompileError as error:
            raise CompileError(
                f"{name} cannot be compiled: {error}\n"
                "To run it as plain Python, far more slowly, pass interpreted=True (--interpreted)."
            ) from None

    return binding, key, None if interpreted else machine_code.cached(key, build)


def _contracts(binding: Binding, loop: Any) -> list[Any]:
    """How the loops call the program's own functions."""
    from vertexflow.compile.methods.contracts import Contract

    program, moved, kind = loop.program.kind, binding.moved, binding.message.type.__name__
    contracts = [
        Contract(program, "compute", (loop.vertex.kind,), None, "compute must take self and a vertex")
    ]
    if callable(binding.message.combine):
        wording = f"combine must take two messages and return one, of type {kind}"
        contracts.append(Contract(loop, "combine", (moved, moved), moved, wording))
    if binding.steps_along_edges:
        wording = f"along must take self, a message and a weight, and return a message, of type {kind}"
        arguments = typing.get_type_hints(binding.edges.record).values()
        contracts.append(Contract(program, "along", (moved, *arguments), moved, wording))
    return contracts


@functools.cache
def _runtime_digest() -> str:
    sources = (path.read_bytes() for path in sorted(Path(loops.__file__).parent.glob("*.py")))
    return hashlib.sha256(b"".join(sources)).hexdigest()
