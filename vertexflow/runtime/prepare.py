"""From a Program instance to each worker's Job: its checked parameters, and its machine code."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import logging
import numbers
import sys
import typing
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow.errors import CompileError, InputError
from vertexflow.native import machine_code
from vertexflow.native.references import Reach
from vertexflow.native.view import dtype_of
from vertexflow.options import PerRun
from vertexflow.program import Aggregator, Input, Message, Program, State, VertexIndex
from vertexflow.runtime import placement
from vertexflow.runtime.binding import OPTIONAL_VERBS, Binding
from vertexflow.runtime.job import Job
from vertexflow.runtime.shard import Directory
from vertexflow.runtime.topology import DIRECTIONS

if TYPE_CHECKING:
    from vertexflow.graph import Graph

_SWITCHES = ("direction", "early", "in_place")
_ACCEPTED: dict[Any, Any] = {bool: bool | np.bool_, int: numbers.Integral, float: numbers.Real}


def worker_jobs(program: Program, options: PerRun, graph: Graph, directory: Directory) -> list[Job]:
    for name in options.keys() - PerRun.__annotations__:
        raise TypeError(f"unknown option {name!r}")
    job = prepare_job(program, graph, options.get("interpreted", False))
    job.max_supersteps = cap = options.get("max_supersteps")
    if cap is not None and not (isinstance(cap, numbers.Integral) and cap >= 1):
        raise InputError(f"max_supersteps must be a whole number, at least 1, not {cap!r}")
    if options.get("checkpoint") is not None or options.get("checkpoint_every") is not None:
        from vertexflow.runtime.checkpoint import add_checkpoints

        add_checkpoints(job, options.get("checkpoint"), options.get("checkpoint_every"))
    if options.get("on_superstep"):
        job.watch = "snapshots" if options.get("snapshots") else "steps"
    elif options.get("progress"):
        job.watch = "progress"
    inputs = {
        name: placement.scatter(name, field, vars(program)[name], graph, directory)
        for name, field in job.binding.fields.items()
        if vars(program).get(name) is not None
    }
    return [
        dataclasses.replace(job, inputs={name: parts[worker] for name, parts in inputs.items()})
        for worker in range(len(directory.sizes))
    ]


def prepare_job(program: Program, graph: Graph, interpreted: bool) -> Job:
    if not isinstance(program, Program):
        hint = f": write {program.__name__}()" if isinstance(program, type) else ""
        raise InputError(f"Expected an instance of a vf.Program, not {program!r}{hint}")
    kind = type(program)
    if program.direction not in DIRECTIONS:
        raise InputError(f"direction must be one of {', '.join(DIRECTIONS)}, not {program.direction!r}")
    members = kind.members()
    # Attributes that a constructor of the user's own has set are parameters too.
    own = {
        name: None
        for name in vars(program)
        if name not in _SWITCHES and not isinstance(members.get(name), State)
    }
    settings = {
        name: _parameter(program, name, wanted, graph) for name, wanted in (own | kind.parameters()).items()
    }
    reach = Reach((name, _compiled_part(value)) for name, value in members.items() if name not in settings)
    shapes = tuple(
        (name, value.dtype.str, len(value) if value.ndim else -1) for name, value in settings.items()
    )
    uniform = dict(_uniform_inputs(program, members))
    binding = Binding(
        kind, shapes, OPTIONAL_VERBS & reach.names, graph.weighted and not kind.simple, frozenset(uniform)
    )
    binding, key, code = _compiled(binding, reach.digest, interpreted)
    plain = {name: value if value.ndim else value.item() for name, value in settings.items()}
    modules = [name for name in reach.modules | {kind.__module__} if _is_users(name)]
    return Job(
        binding,
        key,
        code,
        interpreted,
        modules,
        plain | {name: getattr(program, name) for name in _SWITCHES},
        uniform,
    )


def _parameter(program: Program, name: str, wanted: Any, graph: Graph) -> Any:
    """The parameter's value as an array, of no dimension for a number."""
    label = f"{type(program).__name__}'s parameter {name!r}"
    if not hasattr(program, name):
        raise InputError(f"{label} has no default, so it needs a value")
    value = getattr(program, name)
    if wanted is VertexIndex:
        return np.asarray(graph.index_of([value], name)[0])
    if wanted in _ACCEPTED:
        if not isinstance(value, _ACCEPTED[wanted]) or (wanted is int and not -(2**63) <= value < 2**63):
            raise InputError(
                f"{label} must be {'a 64-bit int' if wanted is int else 'a ' + wanted.__name__}, not {value!r}"
            )
        return np.asarray(value, wanted)
    array = np.asarray(value)
    if array.dtype.kind not in "biuf" or array.shape[1:] or not array.size:
        raise InputError(
            f"{label} must be a number, a vf.VertexIndex or a flat array of numbers, not {value!r}"
        )
    return array


def _uniform_inputs(program: Program, members: dict[str, Any]) -> Iterator[tuple[str, float]]:
    for name, field in members.items():
        if isinstance(field, Input) and field.type in _ACCEPTED and not field.size and not field.output:
            value = vars(program).get(name)
            if value is None or isinstance(value, _ACCEPTED[field.type]):
                yield name, field.initial if value is None else value


def _compiled_part(member: Any) -> Any:
    if isinstance(member, State | Message | Aggregator):
        parts = tuple(getattr(member, field.name) for field in dataclasses.fields(member))
        is_record = hasattr(member.type, "_fields")
        return type(member).__name__, parts, typing.get_args(member.type), is_record and dtype_of(member.type)
    return member.fget if isinstance(member, property) else getattr(member, "__func__", member)


@functools.lru_cache(maxsize=64)
def _compiled(
    binding: Binding, digest: str, interpreted: bool
) -> tuple[Binding, str, machine_code.MachineCode | None]:
    binding.check()
    facts = (
        digest,
        binding.parameters,
        sorted(binding.verbs),
        binding.weighted,
        sorted(binding.uniform),
        _runtime_digest(),
    )
    key = hashlib.sha256(repr(facts).encode()).hexdigest()

    def build() -> machine_code.MachineCode:
        logging.getLogger("vertexflow").info(
            "Compiling %s, once for this version of it", binding.program.__name__
        )
        from vertexflow.native.view_compiler import compile_view

        try:
            return compile_view(binding.views(), "enter")
        except CompileError as error:
            raise CompileError(
                f"{binding.program.__name__} cannot be compiled: {error}\n"
                "To run it as plain Python, far more slowly, pass interpreted=True (--interpreted)."
            ) from None

    return binding, key, None if interpreted else machine_code.cached(key, build)


@functools.cache
def _runtime_digest() -> str:
    sources = (
        Path(__file__).with_name(f"{name}.py")
        for name in ("aggregators", "binding", "loop", "messages", "vertex")
    )
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _is_users(module: str) -> bool:
    """Whether a module is one that its author may edit while an Engine is running."""
    file = getattr(sys.modules.get(module), "__file__", None)
    return bool(file) and "-packages" not in str(file) and module.partition(".")[0] != "vertexflow"
