"""From a Program instance to each worker's Job, with its checked parameters and inputs."""

from __future__ import annotations

import dataclasses
import numbers
from typing import TYPE_CHECKING

from vertexflow.errors import InputError
from vertexflow.program import SWITCHES, Program
from vertexflow.runtime.driver import placement
from vertexflow.runtime.driver.edges import check_edge_data
from vertexflow.runtime.driver.options import PerRun
from vertexflow.runtime.driver.program_code import compiled, dependencies_of, fingerprint, program_id
from vertexflow.runtime.driver.settings import check_spelling, parameters_of, uniform_inputs
from vertexflow.runtime.job import Job
from vertexflow.runtime.loops.binding import OPTIONAL_VERBS, Binding
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.runtime.partition.topology import check_direction

if TYPE_CHECKING:
    from vertexflow.graph import Graph


def worker_jobs(
    program: Program,
    options: PerRun,
    graph: Graph,
    partition_map: PartitionMap,
    is_phase: bool = False,
    verbs: frozenset[str] = frozenset(),
) -> list[Job]:
    """`verbs` are the OPTIONAL_VERBS to provide for, besides those that the program mentions."""
    for name in options.keys() - PerRun.__annotations__:
        raise TypeError(f"unknown option {name!r}")
    job = prepare_job(program, graph, options.get("interpreted", False), is_phase, verbs)
    if not (job.binding.has_output or job.binding.edges.outputs or is_phase):
        raise InputError(f"{type(program).__name__} declares no vf.State to return")
    job.max_supersteps = cap = options.get("max_supersteps")
    if cap is not None and not (isinstance(cap, numbers.Integral) and cap >= 1):
        raise InputError(f"max_supersteps must be a whole number, at least 1, not {cap!r}")
    if options.get("checkpoint") is not None or options.get("checkpoint_every") is not None:
        from vertexflow.runtime.checkpoint.checkpoints import add_checkpoints

        add_checkpoints(job, options.get("checkpoint"), options.get("checkpoint_every"))
        job.fingerprint = fingerprint(type(program), job.settings.keys() - SWITCHES)
    if options.get("on_superstep"):
        job.watch = "snapshots" if options.get("snapshots") else "steps"
    elif options.get("progress"):
        job.watch = "progress"
    inputs = {
        name: placement.scatter(name, field, vars(program)[name], graph, partition_map)
        for name, field in job.binding.fields.items()
        if vars(program).get(name) is not None
    }
    return [
        dataclasses.replace(job, inputs={name: parts[worker] for name, parts in inputs.items()})
        for worker in range(len(partition_map.sizes))
    ]


def prepare_job(
    program: Program,
    graph: Graph,
    interpreted: bool,
    is_phase: bool = False,
    verbs: frozenset[str] = frozenset(),
) -> Job:
    if not isinstance(program, Program):
        hint = f": write {program.__name__}()" if isinstance(program, type) else ""
        raise InputError(f"Expected an instance of a vf.Program, not {program!r}{hint}")
    kind = type(program)
    check_direction(program.direction)
    members = kind.members()
    check_edge_data(kind, members, graph)
    settings = parameters_of(program, members, graph)
    found = dependencies_of(kind, members, settings)
    check_spelling(program, members, found.names)
    shapes = tuple((name, value.dtype.str, value.shape) for name, value in settings.items())
    uniform = {} if is_phase else dict(uniform_inputs(program, members))  # a later phase may read any field
    if interpreted:
        verbs |= {"out_weight"}  # plain Python can reach it in ways that the walk does not see
    binding = Binding(
        kind,
        shapes,
        OPTIONAL_VERBS & found.names | verbs,
        graph.weighted and not kind.simple,
        frozenset(uniform),
    )
    binding, key, code = compiled(binding, found.key, interpreted)
    plain = {name: value if value.ndim else value.item() for name, value in settings.items()}
    plain |= {name: getattr(program, name) for name in SWITCHES}
    return Job(
        binding, key, program_id(kind, found), code, interpreted, sorted(found.modules), plain, uniform
    )
