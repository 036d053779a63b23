"""From a run that stands between two supersteps to a checkpoint's Part, and from Parts back to a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vertexflow.program import SWITCHES
from vertexflow.runtime.checkpoint.identity import layout_of
from vertexflow.runtime.checkpoint.schema import (
    Edges,
    FinishedPhase,
    Identity,
    Messages,
    Part,
    Replay,
    Totals,
    Vertices,
)
from vertexflow.runtime.loops.base import PULL_NONE
from vertexflow.runtime.partition.edge_slots import EdgeSlots
from vertexflow.runtime.partition.topology import DIRECTIONS
from vertexflow.runtime.superstep.edges import EdgeChanges
from vertexflow.runtime.superstep.frontier import Standing
from vertexflow.runtime.superstep.mail import Outbox
from vertexflow.runtime.superstep.supersteps import Step, Supersteps
from vertexflow.runtime.superstep.workspace import Workspace
from vertexflow.system.shared_file import Array


def capture(run: Supersteps, identity: Identity, attempt: bytes, phases: list[FinishedPhase]) -> Part:
    space, loop = run.space, run.loop
    frontier, mail, indices = space.frontier, space.mail, space.topology.indices
    standing, buckets = frontier.standing(), frontier.buckets
    columns = 0 if loop.pull_mode == PULL_NONE else mail.matrix.ghost_offsets[-1]
    pushed, pulled = (
        Messages(receivers=indices[local_ids], values=values)
        for local_ids, values in (mail.pushed(), mail.pulled())
    )
    part = Part(
        identity=identity,
        attempt=attempt,
        parts=run.transport.workers,
        phases=phases,
        totals=_totals_of(run),
        vertices=Vertices(
            indices=indices,
            fields=space.all_fields,
            keys=buckets.keys[np.flatnonzero(standing.waiting)] if buckets else None,
            **standing._asdict(),  # type: ignore[typeddict-item]
        ),
        queue=indices[frontier.queued()],
        pushed=pushed,
        pulled=pulled,
        items=mail.lists.items() if space.binding.message.item else None,
        rows=space.rows.arrays() if space.rows else None,
        steps=run.steps,
        replay=Replay(
            direction=DIRECTIONS[mail.direction],
            layout=layout_of(space.topology, mail.matrix),
            pull_mode=loop.pull_mode,
            previous=[array[:columns] for array in mail.outbox],
            best=mail.inbox[: mail.matrix.send_offsets[-1]] if space.binding.message.improving else None,
            bounds=buckets.bounds if buckets else None,
            settled=loop.settled,
            bytes_to=run.batches.bytes_to,
        ),
    )
    if space.settler:
        part["replay"]["settler"] = space.settler.state()
    if changes := space.edge_changes():
        degrees = EdgeSlots.of(space.topology, changes.simple).degrees("out")
        part["edges"] = Edges(simple=changes.simple, degrees=degrees, columns=changes.columns)
    return part


def finished_phase(run: Supersteps, program: str, settings: dict[str, bytes]) -> FinishedPhase:
    rows = run.space.rows.arrays() if run.space.rows else None
    return FinishedPhase(
        program=program,
        settings=settings,
        totals=_totals_of(run),
        rows=rows,
        steps=run.steps,
        bytes_to=run.batches.bytes_to,
    )


def _totals_of(run: Supersteps) -> Totals:
    space, program, buckets = run.space, run.program, run.space.frontier.buckets
    return Totals(
        superstep=run.loop.superstep,
        active=program.active,
        idle=program.idle,
        settings=space.parameters() | {name: getattr(program, name) for name in SWITCHES},
        aggregators=space.aggregators(),
        buckets=buckets.state() if buckets else {},
    )


def skip(run: Supersteps, phases: Sequence[FinishedPhase], is_own: bool) -> None:
    """Give a run the outcome of a finished phase, though not its fields.

    `phases` is this worker's own record of it, or else every worker's.
    """
    _restore_outcome(run, phases, is_own)
    if is_own:
        run.batches.bytes_to = phases[0]["bytes_to"]


def can_replay(run: Supersteps, part: Part) -> bool:
    """Whether a worker with this very layout saved the part. All workers call it together."""
    space, replay = run.space, part["replay"]
    space.mail.turn(DIRECTIONS.index(replay["direction"]))
    return replay["layout"] == layout_of(space.topology, space.mail.matrix)


def replay(run: Supersteps, part: Part) -> None:
    """Resume from this worker's own part, for which `can_replay` holds on all workers."""
    mail, saved = run.space.mail, part["replay"]
    _restore(run, [part], is_own=True)
    if saved["best"] is not None:
        mail.inbox[: len(saved["best"])] = saved["best"]
    if run.space.frontier.buckets and saved["bounds"] is not None:
        run.space.frontier.buckets.bounds[:] = saved["bounds"]
    if saved["pull_mode"] != PULL_NONE:
        mail.restore_pull(saved["pull_mode"], Outbox(*saved["previous"]))
    if run.space.settler:
        run.space.settler.restore(saved.get("settler", {}))
    run.loop.settled, run.batches.bytes_to = saved["settled"], saved["bytes_to"]


def redistribute(run: Supersteps, parts: Sequence[Part]) -> None:
    """Resume from all the parts of a checkpoint, however they were partitioned."""
    _restore(run, parts, is_own=False)


def _restore_outcome(run: Supersteps, parts: Sequence[Part | FinishedPhase], is_own: bool) -> None:
    """The parameters, aggregators, rows and counts."""
    space, program, totals = run.space, run.program, parts[0]["totals"]
    for name, value in totals["settings"].items():
        if name not in space.binding.program.may_change_on_resume:
            setattr(program, name, value)
    for total in space.totals:
        total.value[:] = totals["aggregators"][total.name]
    run.loop.superstep, program.active, program.idle = totals["superstep"], totals["active"], totals["idle"]
    for part in parts:
        if space.rows and part["rows"]:
            owned, _ = _own(space, part["rows"][0])
            space.rows.restore(*(array[owned] for array in part["rows"]))
    accounts = is_own or run.transport.worker == 0  # under another partition, the first takes all of the past
    for steps in zip(*(part["steps"] for part in parts), strict=True):
        *counts, aggregators = zip(*steps, strict=True)
        active, messages, values, size = (sum(count) * accounts for count in counts)
        run.steps.append(Step(active, messages, values, size, aggregators[0]))


def _restore(run: Supersteps, parts: Sequence[Part], is_own: bool) -> None:
    space, totals = run.space, parts[0]["totals"]
    _restore_outcome(run, parts, is_own)
    standing, buckets = (
        Standing(*np.zeros((len(Standing._fields), space.topology.size), bool)),
        space.frontier.buckets,
    )
    for part in parts:
        vertices: Any = part["vertices"]
        owned, local_ids = _own(space, vertices["indices"])
        for name, saved in vertices["fields"].items():
            space.all_fields[name][local_ids] = saved[owned]
        for name, flags in standing._asdict().items():
            flags[local_ids] = vertices[name][owned]
        if buckets and vertices["keys"] is not None:
            owned, local_ids = _own(space, vertices["indices"][vertices["waiting"]])
            buckets.keys[local_ids] = vertices["keys"][owned]
    space.frontier.restore(standing, np.concatenate([_own(space, part["queue"])[1] for part in parts]))
    if buckets:
        buckets.restore(totals["buckets"], standing.waiting)

    if "edges" in parts[0]:
        space.restore_edges(_own_edges(space, parts))

    space.mail.reset(slice(None))  # the run's first messages have been read
    for part in parts:
        first_item = 0 if part["items"] is None else space.mail.lists.add_items(part["items"])
        for messages in (part["pushed"],) if is_own else (part["pushed"], part["pulled"]):
            owned, local_ids = _own(space, messages["receivers"])
            values = messages["values"][owned].view(space.mail.dtype)
            if first_item:
                values["first"] += first_item
                values["end"] += first_item
            space.mail.deliver(local_ids, values)


def _own_edges(space: Workspace, parts: Sequence[Part]) -> EdgeChanges:
    first = parts[0]["edges"]
    slots = EdgeSlots.of(space.topology, first["simple"])
    count = slots.count - slots.first_out
    columns = {name: np.empty(count, values.dtype) for name, values in first["columns"].items()}
    for part in parts:
        owned, local_ids = _own(space, part["vertices"]["indices"])
        places, kept = (
            slots.runs("out", local_ids) - slots.first_out,
            np.repeat(owned, part["edges"]["degrees"]),
        )
        for name, values in part["edges"]["columns"].items():
            columns[name][places] = values[kept]
    return EdgeChanges(first["simple"], columns)


def _own(space: Workspace, indices: Array) -> tuple[Array, Array]:
    """Which of these vertices this worker owns, and the local ids of those."""
    span, packed_ids = space.topology.span, space.topology.partition_map.packed_ids[indices]
    owned = (packed_ids >= span.start) & (packed_ids < span.stop)
    return owned, packed_ids[owned] - np.uint32(span.start)
