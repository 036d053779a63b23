"""All that one worker's run carries from one superstep to the next, as plain values and named arrays.

Every array of the frame counts as state unless it is named here as something else, so a new one is saved
rather than lost.
"""

from typing import Any

import numpy as np

from vertexflow.runtime.loops import registers as step
from vertexflow.runtime.partition.topology import DIRECTIONS
from vertexflow.runtime.superstep.supersteps import Step, Supersteps
from vertexflow.system.shared_file import Array

_FROM_THE_SHARD = (
    *("row_", "column_", "export", "degrees", "cut_degrees", "in_degrees", "out_degrees", "out_weights"),
    *("indices", "positions"),
    *(f"{direction}.{part}" for direction in DIRECTIONS for part in ("starts", "ends", "weights")),
)
_TEMPORARY = ("batch_", "arrived_", "letter_", "later", "senders", "tray", "heard_items", "scratch.")
_OUTBOXES = ("outbox", "sent", "heard", "was_sent")  # names that the two outboxes take in turn


def values_of(run: Supersteps) -> dict[str, Any]:
    scalars = run.space.frame.scalars
    return {
        "scalars": {key: value.tobytes() for key, value in scalars.items() if key != "capacity"},
        "links": run.space.direction,
        "run": {name: getattr(run, name) for name in ("outbox", "swept", "steps", "bytes_to")},
    }


def set_values(run: Supersteps, values: dict[str, Any]) -> None:
    """Do this before filling the arrays: it sizes them."""
    space = run.space
    vars(run).update(values["run"], steps=[Step(*counts) for counts in values["run"]["steps"]])
    # The waiting broadcasts follow the last superstep's Links, though the master may have turned since.
    space.program._direction = values["links"]
    space.next_links()
    space.prepare_to_pull(run.outbox)
    for key, raw in values["scalars"].items():
        space.frame.scalars[key][:] = np.frombuffer(raw, space.frame.scalars[key].dtype)


def arrays_of(run: Supersteps) -> dict[str, Array]:
    """The arrays themselves, whole."""
    arrays = {
        name: array
        for name, array in run.space.frame.arrays.items()
        if name.endswith((".part", ".value")) or not name.startswith(_FROM_THE_SHARD + _TEMPORARY + _OUTBOXES)
    }
    for number, (values, flags) in enumerate(run.space.outboxes):
        arrays |= {f"outbox{number}": values, f"sent{number}": flags}
    return arrays


def arrays_in_use(run: Supersteps) -> dict[str, Array]:
    """The same, each cut to the part that holds anything."""
    loop, arrays = run.loop, arrays_of(run)
    mailboxes = loop.size if np.bitwise_or.reduce(arrays["status"]) & step.MAIL else 0
    notes = getattr(loop, "note_count", 0)
    lengths = {
        "queue": loop.tail if loop.head < loop.tail else 0,
        "touched": loop.touched_count,
        "inbox": None if run.space.binding.message.improving else mailboxes,
        "last_notes": mailboxes,
        "previous_notes": notes,
        "note_values": notes,
        "items": getattr(loop, "item_count", 0),
    }
    return {name: array[: lengths.get(name)] for name, array in arrays.items()}
