"""From a run that stands between two supersteps to a checkpoint's Part, and from Parts back to a run."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vertexflow.runtime.checkpoint.identity import layout_of
from vertexflow.runtime.checkpoint.schema import Identity, Messages, Part, Replay, Totals, Vertices
from vertexflow.runtime.loops.base import PULL_NONE
from vertexflow.runtime.partition.topology import DIRECTIONS
from vertexflow.runtime.superstep.frontier import Standing
from vertexflow.runtime.superstep.mail import Outbox
from vertexflow.runtime.superstep.supersteps import Step, Supersteps
from vertexflow.runtime.superstep.workspace import SWITCHES, Workspace
from vertexflow.system.shared_file import Array


def capture(run: Supersteps, identity: Identity, attempt: bytes) -> Part:
    space, loop, program = run.space, run.loop, run.program
    frontier, mail, indices = space.frontier, space.mail, space.topology.indices
    standing, buckets = frontier.standing(), frontier.buckets
    columns = 0 if loop.pull_mode == PULL_NONE else mail.matrix.ghost_offsets[-1]
    pushed, pulled = (
        Messages(receivers=indices[local_ids], values=values)
        for local_ids, values in (mail.pushed(), mail.pulled())
    )
    return Part(
        identity=identity,
        attempt=attempt,
        parts=run.transport.workers,
        totals=Totals(
            superstep=loop.superstep,
            active=program.active,
            idle=program.idle,
            settings=space.parameters() | {name: getattr(program, name) for name in SWITCHES},
            aggregators=space.aggregators(),
            buckets=buckets.state() if buckets else {},
        ),
        vertices=Vertices(
            indices=indices,
            fields=space.fields,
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
            bytes_to=run.bytes_to,
        ),
    )


def can_replay(run: Supersteps, part: Part) -> bool:
    """Whether a worker with this very layout saved the part. All workers call it together."""
    space, replay = run.space, part["replay"]
    space.mail.turn(DIRECTIONS.index(replay["direction"]))
    return replay["layout"] == layout_of(space.topology, space.mail.matrix)


def replay(run: Supersteps, part: Part) -> None:
    """Resume from this worker's own part, for which `can_replay` holds on all workers."""
    mail, saved = run.space.mail, part["replay"]
    _restore(run, [part], with_pulled=False)
    if saved["best"] is not None:
        mail.inbox[: len(saved["best"])] = saved["best"]
    if run.space.frontier.buckets and saved["bounds"] is not None:
        run.space.frontier.buckets.bounds[:] = saved["bounds"]
    if saved["pull_mode"] != PULL_NONE:
        mail.restore_pull(saved["pull_mode"], Outbox(*saved["previous"]))
    run.loop.settled, run.bytes_to = saved["settled"], saved["bytes_to"]
    run.steps = [Step(*counts) for counts in part["steps"]]


def redistribute(run: Supersteps, parts: Sequence[Part]) -> None:
    """Resume from all the parts of a checkpoint, however they were partitioned."""
    _restore(run, parts, with_pulled=True)
    for steps in zip(*(part["steps"] for part in parts), strict=True):
        *counts, aggregators = zip(*steps, strict=True)
        # The first worker accounts for all of the past.
        active, messages, values, size = (0 if run.transport.worker else sum(count) for count in counts)
        run.steps.append(Step(active, messages, values, size, aggregators[0]))


def _restore(run: Supersteps, parts: Sequence[Part], with_pulled: bool) -> None:
    space, program, totals = run.space, run.program, parts[0]["totals"]
    for name, value in totals["settings"].items():
        if name not in space.binding.program.may_change_on_resume:
            setattr(program, name, value)
    for total in space.totals:
        total.value[:] = totals["aggregators"][total.name]
    run.loop.superstep, program.active, program.idle = totals["superstep"], totals["active"], totals["idle"]

    standing, buckets = (
        Standing(*np.zeros((len(Standing._fields), space.topology.size), bool)),
        space.frontier.buckets,
    )
    for part in parts:
        vertices: Any = part["vertices"]
        owned, local_ids = _own(space, vertices["indices"])
        for name, values in space.fields.items():
            values[local_ids] = vertices["fields"][name][owned]
        for name, flags in standing._asdict().items():
            flags[local_ids] = vertices[name][owned]
        if buckets and vertices["keys"] is not None:
            owned, local_ids = _own(space, vertices["indices"][vertices["waiting"]])
            buckets.keys[local_ids] = vertices["keys"][owned]
        if space.rows and part["rows"]:
            owned, _ = _own(space, part["rows"][0])
            space.rows.restore(*(array[owned] for array in part["rows"]))
    space.frontier.restore(standing, np.concatenate([_own(space, part["queue"])[1] for part in parts]))
    if buckets:
        buckets.restore(totals["buckets"], standing.waiting)

    space.mail.reset(slice(None))  # the run's first messages have been read
    for part in parts:
        first_item = 0 if part["items"] is None else space.mail.lists.add_items(part["items"])
        for messages in (part["pushed"], part["pulled"]) if with_pulled else (part["pushed"],):
            owned, local_ids = _own(space, messages["receivers"])
            values = messages["values"][owned].view(space.mail.dtype)
            if first_item:
                values["first"] += first_item
                values["end"] += first_item
            space.mail.deliver(local_ids, values)


def _own(space: Workspace, indices: Array) -> tuple[Array, Array]:
    """Which of these vertices this worker owns, and the local ids of those."""
    span, packed_ids = space.topology.span, space.topology.partition_map.packed_ids[indices]
    owned = (packed_ids >= span.start) & (packed_ids < span.stop)
    return owned, packed_ids[owned] - np.uint32(span.start)
