"""From a Program instance to each worker's Job, with its checked parameters and inputs."""

from __future__ import annotations

import dataclasses
import numbers
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow.errors import InputError
from vertexflow.options import PerRun
from vertexflow.program import Input, Program, State, VertexIndex
from vertexflow.runtime.driver import placement
from vertexflow.runtime.driver.program_code import compiled, dependencies_of, program_id
from vertexflow.runtime.job import Job
from vertexflow.runtime.loops.binding import OPTIONAL_VERBS, Binding
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.runtime.partition.topology import check_direction

if TYPE_CHECKING:
    from vertexflow.graph import Graph

_SWITCHES = ("direction", "early", "in_place")
_ACCEPTED: dict[Any, Any] = {bool: bool | np.bool_, int: numbers.Integral, float: numbers.Real}


def worker_jobs(program: Program, options: PerRun, graph: Graph, directory: PartitionMap) -> list[Job]:
    for name in options.keys() - PerRun.__annotations__:
        raise TypeError(f"unknown option {name!r}")
    job = prepare_job(program, graph, options.get("interpreted", False))
    job.max_supersteps = cap = options.get("max_supersteps")
    if cap is not None and not (isinstance(cap, numbers.Integral) and cap >= 1):
        raise InputError(f"max_supersteps must be a whole number, at least 1, not {cap!r}")
    if options.get("checkpoint") is not None or options.get("checkpoint_every") is not None:
        from vertexflow.runtime.checkpoint.checkpoints import add_checkpoints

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
    check_direction(program.direction)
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
    found = dependencies_of(kind, members, settings)
    shapes = tuple(
        (name, value.dtype.str, len(value) if value.ndim else -1) for name, value in settings.items()
    )
    uniform = dict(_uniform_inputs(program, members))
    binding = Binding(
        kind, shapes, OPTIONAL_VERBS & found.names, graph.weighted and not kind.simple, frozenset(uniform)
    )
    binding, key, code = compiled(binding, found.key, interpreted)
    plain = {name: value if value.ndim else value.item() for name, value in settings.items()}
    plain |= {name: getattr(program, name) for name in _SWITCHES}
    return Job(
        binding, key, program_id(kind, found), code, interpreted, sorted(found.modules), plain, uniform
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
            raise InputError(f"{label} must be of type {wanted.__name__} (64-bit), not {value!r}")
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
