"""Reads a checkpoint of version 1 as one of version 2. Nothing else knows that format.

Version 1 is a dump of one worker's frame: its numbers by name, and its arrays in slot order. It can resume
only on the same workers, partition and routing, because it does not say which vertex a slot holds. It
recognises them by a digest of the worker's matrix. If the order of slots or the routing plan ever changes,
this file must keep a copy of the present one. Its partitioners and its `auto` did not balance the work, so an
Engine that meets such a checkpoint stops doing that and tries again.
"""

from typing import Any

import numpy as np

from vertexflow.runtime.checkpoint.identity import digest
from vertexflow.runtime.checkpoint.schema import Identity, Messages, Part, Replay, Totals, Vertices
from vertexflow.runtime.job import Job
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.superstep.lists import entry_receivers
from vertexflow.runtime.superstep.workspace import Workspace
from vertexflow.system.shared_file import Array

_AWAKE, _MAIL, _TOUCHED, _RETIRED = 1, 4, 8, 32  # the bits of a status
_DIRECTIONS = "out", "in", "both", "neighbors"
_ONLY_AS_SAVED = ", in the older format that resumes only as it was saved"

# The built-in programs that kept buckets of their own, and the settings that each began with.
_FORMER_SETTINGS: dict[str, dict[str, Any]] = {
    "BreadthFirstSearch": {"horizon": 0.0, "stride": 1.0, "direction": "out", "early": False},
    "ShortestPaths": {"least_stride": None, "stride": 0.0, "horizon": 0.0, "direction": "out", "early": True},
    "Cores": {"level": 0, "least_seen": 2**62, "direction": "both", "early": True},
}

# The default PageRank did its own mixing, with other settings. Its saved ranks are a head start for today's.
_PAGERANK = "AcceleratedPageRank"
_PAGERANK_HAD = {
    "phase": -1,
    "mix": np.zeros(6),
    "cycle_rate": 0.5,
    "change_before": 0.0,
    "spent": 0.0,
    "retry_at": 0,
}
_PAGERANK_LACKED = "stage", "held", "tried", "found", "guess"
_PAGERANK_RESUMES = {"stage": 2, "error_bound": 2.01}  # it adds the ranks up, and has proven nothing


def routing_then(routing: Routing) -> Routing:
    """Today's name for the plans that a routing made."""
    return "greedy" if routing == "auto" else routing


def is_of_layout(difference: str) -> bool:
    return difference.endswith(_ONLY_AS_SAVED)


def difference(header: dict[str, Any], job: Job, space: Workspace, routing: Routing) -> str | None:
    """How the run that saved a file differs from this one, if it does."""
    topology, identity = space.topology, header["identity"]
    if identity["workers"] != topology.transport.workers:
        return f"for {identity['workers']} workers{_ONLY_AS_SAVED}"
    if identity["workers"] > 1 and routing_then(identity["routing"]) != routing:
        return f"with the routing {identity['routing']!r}{_ONLY_AS_SAVED}"
    matrix = topology.matrix("out", False, routing)
    if identity["graph"] != digest([topology.directed, topology.indices, matrix.ghost_offsets, *matrix.rows]):
        return f"for another graph or another partition of it{_ONLY_AS_SAVED}"
    if identity["program"] != job.program_id:
        return "by another program, or another version of it"
    if identity["settings"] not in (
        _settings_digest(header, job, interpreted) for interpreted in (False, True)
    ):
        return "with other settings"
    return None


def _settings_digest(header: dict[str, Any], job: Job, interpreted: bool) -> bytes:
    settings = dict(job.settings)
    if job.program_id in _FORMER_SETTINGS:
        settings = _FORMER_SETTINGS[job.program_id] | {"in_place": False}
    elif job.program_id == _PAGERANK:
        settings = {name: settings[name] for name in settings.keys() - _PAGERANK_LACKED} | _PAGERANK_HAD
    for name, value in settings.items():
        if value is None or name in job.binding.program.may_change_on_resume:  # no master step changes these
            settings[name] = _number(header, f"self.{name}", float if value is None else type(value))
    values: list[Any] = [interpreted, job.start is None, *(job.start or ())]
    for name, value in sorted({**settings, **job.uniform_inputs, **job.inputs}.items()):
        values += [name, *(value if isinstance(value, tuple) else [value])]
    return digest(values)


def migrated(
    header: dict[str, Any], body: memoryview, job: Job, space: Workspace, identity: Identity
) -> Part:
    """The Part for a file in which `difference` has found none."""
    raw, at = {}, 0
    for name, size in header["arrays"].items():
        raw[name], at = body[at : at + size], at + size

    def array(name: str, dtype: Any) -> Array:
        return np.frombuffer(raw[name], dtype).copy()

    def value(key: str, kind: Any) -> Any:
        return array(key, kind).tolist() if key in raw else _number(header, key, kind)

    binding, indices, moved = space.binding, space.topology.indices, space.mail.dtype
    status = array("status", np.uint8)[: len(indices)]
    with_mail = np.flatnonzero(status & _MAIL).astype(np.uint32)
    if binding.message.combine:
        receivers, values = with_mail, array("inbox", moved)[with_mail]
    else:
        receivers = entry_receivers(with_mail, array("last_notes", int), array("previous_notes", int))
        values = array("note_values", moved)
    ring = np.arange(value("head", int), value("tail", int)) & value("queue_mask", int)
    outbox, nobody = header["run"]["outbox"], np.zeros(len(indices), bool)
    columns = space.mail.matrix.ghost_offsets[-1]
    part = Part(
        identity=identity,
        attempt=b"",
        phases=[],
        parts=header["identity"]["workers"],
        totals=Totals(
            superstep=value("superstep", int),
            active=value("all_active", int),
            idle=value("idle", bool),
            settings={},
            aggregators={name: value(f"{name}.value", how.type) for name, how in binding.aggregators.items()},
            buckets={},
        ),
        vertices=Vertices(
            indices=indices,
            fields={
                name: array(f"v.{name}", like.dtype).reshape(like.shape)
                for name, like in space.fields.items()
            },
            awake=status & _AWAKE > 0,
            retired=status & _RETIRED > 0,
            has_run=status & _TOUCHED > 0,
            due=nobody,
            waiting=nobody,
            keys=None,
        ),
        queue=indices[array("queue", np.uint32)[ring]],
        pushed=Messages(receivers=indices[receivers], values=values),
        pulled=Messages(receivers=indices[:0], values=values[:0]),  # only another layout needs them
        items=array("items", space.mail.lists.items().dtype) if binding.message.item else None,
        rows=None,
        steps=header["run"]["steps"],
        replay=Replay(
            direction=direction_of(header),
            layout=b"",
            pull_mode=value("audible", int),
            previous=[array(f"outbox{outbox}", moved)[:columns], array(f"sent{outbox}", np.uint8)[:columns]],
            best=array("inbox", moved)[: space.mail.matrix.send_offsets[-1]]
            if binding.message.improving
            else None,
            bounds=None,
            settled=0,
            bytes_to=header["run"]["bytes_to"],
        ),
    )
    vertices = part["vertices"]
    if job.program_id == "Cores":  # the level is now the key, and each survivor must ask for its own
        part["totals"]["buckets"] = {"reached": float(value("self.level", int))}
        vertices["awake"] = ~vertices["retired"]
    elif job.program_id in _FORMER_SETTINGS:  # a vertex that had yet to pass its distance on is awake
        vertices["due"] = array("v.untold", bool)
    elif job.program_id == _PAGERANK:
        part["totals"]["settings"] = _PAGERANK_RESUMES
    else:
        part["totals"]["settings"] = {
            **{name: value(f"self.{name}", dtype) for name, dtype, _ in binding.parameters},
            **{name: value(name, bool) for name in ("early", "in_place")},
            "direction": _DIRECTIONS[value("direction", int)],
        }
    return part


def direction_of(header: dict[str, Any]) -> str:
    """The direction of the broadcasts that the file holds."""
    return _DIRECTIONS[header["links"]]


def _number(header: dict[str, Any], key: str, kind: Any) -> Any:
    return np.frombuffer(header["scalars"][key], kind).item()
