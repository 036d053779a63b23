"""Binds a program to the engine's loops: the views through which both run, compiled or interpreted."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from vertexflow.compile.dependencies import names_in
from vertexflow.compile.prefetching import CACHE_LINE
from vertexflow.compile.view import (
    Buffer,
    Constant,
    Element,
    Growing,
    Part,
    Refused,
    Scalar,
    Streams,
    Vector,
    View,
    dtype_of,
    vector_of,
)
from vertexflow.errors import InputError
from vertexflow.program import (
    Aggregator,
    Direction,
    Input,
    Lookup,
    Message,
    Output,
    Program,
    Scratch,
    State,
    VertexIndex,
)
from vertexflow.runtime.loops import edges, messages, vectors
from vertexflow.runtime.loops.aggregators import aggregator_view
from vertexflow.runtime.loops.attributes import attributes_used
from vertexflow.runtime.loops.edge_use import REMOVING_VERBS, EdgeUse
from vertexflow.runtime.loops.loop import Loop
from vertexflow.runtime.loops.output import Asking, Rows
from vertexflow.runtime.loops.priorities import Priorities
from vertexflow.runtime.loops.randomness import Randomness
from vertexflow.runtime.loops.settling import Settling
from vertexflow.runtime.loops.tiled import Tiled
from vertexflow.runtime.loops.vertex import Edges, Vertex
from vertexflow.runtime.partition.topology import DIRECTIONS, check_direction

EDGE_USES: dict[Direction, set[str]] = {
    "out": {"out_neighbors", "out_edges"},
    "in": {"in_neighbors", "in_edges"},
    "neighbors": {"neighbors"},
}
_PRIORITY_VERBS = {"schedule", "is_due"}
# Programs that are older than these verbs may have fields of the same names, which then hide them.
_HIDEABLE_VERBS = {"ask", "random", "randrange", "gauss", *_PRIORITY_VERBS}
OPTIONAL_VERBS = frozenset(
    {"send", "in_degree", "out_weight", "settle"}.union(_PRIORITY_VERBS, REMOVING_VERBS, *EDGE_USES.values())
)


class _Closed(View):
    """Assigning to an undeclared name is an error when interpreted, as it is when compiled."""

    def __setattr__(self, name: str, value: Any) -> None:
        if not hasattr(getattr(type(self), name, None), "__set__"):
            raise AttributeError(f"{type(self).__name__} declares no field or parameter {name!r}")
        object.__setattr__(self, name, value)


class _ForMaster(Refused):
    """A method that `compute` may not call."""

    def __init__(self, method: Callable[..., Any]) -> None:
        super().__init__("only master may stop a run, wake all or settle: tell it through an aggregator")
        self._method = method

    def __get__(self, view: Any, owner: type | None = None) -> Any:
        if view is None or view._frame.computing:
            return super().__get__(view, owner)
        return functools.partial(self._method, view)


class _Self(_Closed):
    """What the engine adds to `self` during a run."""

    _checked = True
    superstep = Scalar(int, writable=False)
    num_vertices = Scalar(int, writable=False)
    active = Scalar(int, "all_active", writable=False)
    idle = Scalar(bool, writable=False)
    current_key = Scalar(float, "reached", writable=False)
    early = Scalar(bool, writable=False)
    in_place = Scalar(bool, writable=False)
    _direction = Scalar(int, "direction", writable=False)
    _stopping = Scalar(bool, "stopping", writable=False)
    _waking = Scalar(bool, "waking", writable=False)
    _tolerance = Scalar(float, "settling.tolerance", writable=False)  # 0 unless the next superstep settles
    _has_settled = Scalar(bool, "settling.has_settled", writable=False)

    @property
    def direction(self) -> Direction:
        return DIRECTIONS[self._direction]  # type: ignore[no-any-return]

    @direction.setter
    def direction(self, direction: Direction) -> None:
        check_direction(direction)
        self._direction = DIRECTIONS.index(direction)

    stop = _ForMaster(lambda self: setattr(self, "_stopping", True))
    wake_all = _ForMaster(lambda self: setattr(self, "_waking", True))


def _settle(view: Any, tolerance: float) -> bool:
    if not 0 < tolerance < 1:
        raise ValueError(f"settle takes a tolerance between 0 and 1, not {tolerance}")
    view._tolerance = 0.0 if view._has_settled else float(tolerance)
    return bool(view._has_settled)


_CANNOT_SETTLE = (
    'self.settle needs a vf.Message(float, combine="sum"), and a program that does not send, schedule, ask, '
    "or drop or remove edges"
)


@dataclass(frozen=True)
class Binding:
    """All that decides the compiled code, apart from the functions themselves."""

    program: type[Program]
    parameters: tuple[tuple[str, str, tuple[int, ...]], ...]  # each one's name, dtype and shape
    verbs: frozenset[str]  # the OPTIONAL_VERBS that its code mentions: each needs arrays of its own
    weighted: bool
    uniform: frozenset[str]  # the Inputs that are one number for all vertices, and so need no array

    def __reduce__(self) -> Any:
        return Binding, (self.program, self.parameters, self.verbs, self.weighted, self.uniform)

    @functools.cached_property
    def fields(self) -> dict[str, State]:
        """The fields that have an array."""
        return {
            name: field for name, field in self.program.declared(State).items() if name not in self.uniform
        }

    @functools.cached_property
    def aggregators(self) -> dict[str, Aggregator]:
        return self.program.declared(Aggregator)

    @functools.cached_property
    def scratch(self) -> dict[str, Scratch]:
        return self.program.declared(Scratch)

    @functools.cached_property
    def lookups(self) -> dict[str, Lookup]:
        return self.program.declared(Lookup)

    @functools.cached_property
    def output(self) -> Output | None:
        return next(iter(self.program.declared(Output).values()), None)

    @functools.cached_property
    def message(self) -> Message:
        return next(iter(self.program.declared(Message).values()), Message())

    @functools.cached_property
    def edges(self) -> EdgeUse:
        return EdgeUse(self.program, self.verbs, self.weighted)

    @functools.cached_property
    def main_field(self) -> str:
        return min(self.fields, key=lambda name: not self.fields[name].output, default="")

    @property
    def has_output(self) -> bool:
        """Whether it has results by vertex."""
        return any(field.output for field in self.fields.values())

    @property
    def moved(self) -> Any:
        """The type of what the engine moves for one message."""
        if self.message.size:
            return vector_of(storage_of(self.message.type), self.message.size)
        return messages.Span if self.message.item else storage_of(self.message.type)

    @property
    def edge_directions(self) -> list[Direction]:
        """The plain lists of edges that it reads. A program with slots has lists of its own."""
        used = [direction for direction, verbs in EDGE_USES.items() if verbs & self.verbs]
        return [direction for direction in used if direction == "neighbors" or not self.edges.has_slots]

    @property
    def steps_along_edges(self) -> bool:
        return self.program.along is not Program.along

    @property
    def has_priorities(self) -> bool:
        return bool(_PRIORITY_VERBS & self.verbs - {*self.program.declared(State)})

    @functools.cached_property
    def settles(self) -> bool:
        """Whether it mentions `self.settle`, and is a program that can."""
        message = self.message
        return (
            "settle" in self.verbs
            and not hasattr(self.program, "settle")
            # Extrapolating may overshoot, and a minimum or a maximum would never come back from that.
            and bool(message.type is float and message.combine == "sum" and not message.size)
            and not ("send" in self.verbs or self.has_priorities or self.lookups or self.edges.filters)
        )

    @functools.cached_property
    def is_bounded(self) -> bool:
        """Whether every message is a broadcast as it was sent, so that the best broadcast bounds them all."""
        return self.message.improving and not (
            self.steps_along_edges and (self.weighted or self.edges.by_slot)
        )

    @functools.cached_property
    def can_tile(self) -> bool:
        """Whether tiles could speed its pulls up.

        Wide messages fill most of a cache line by themselves. Improving ones are pulled too seldom to repay
        cutting tiles, and edges that are told apart are known by their places in the local matrix.
        """
        is_narrow = dtype_of(self.moved).itemsize <= CACHE_LINE // 4
        tells_edges_apart = self.edges.filters or self.edges.by_slot
        return bool(self.message.combine and is_narrow and not (self.message.improving or tells_edges_apart))

    @functools.cached_property
    def used_by_master(self) -> frozenset[str]:
        return attributes_used(self.program, "master")

    @functools.cached_property
    def used_by_along(self) -> frozenset[str]:
        return attributes_used(self.program, "along") if self.steps_along_edges else frozenset()

    def check(self) -> None:
        name = self.program.__name__
        if self.program.compute is Program.compute:
            raise InputError(f"{name} has no compute(self, v) method")
        if not (self.fields or self.edges.changes):
            raise InputError(f"{name} declares no vf.State to return")
        if len(self.program.declared(Output)) > 1:
            raise InputError(
                f"{name} declares several outputs: declare one, with a field for the kind of row"
            )
        if len(self.program.declared(Message)) > 1:
            raise InputError(
                f"{name} declares several messages: declare one, of a NamedTuple with several fields"
            )
        if self.message.item and self.steps_along_edges:
            raise InputError(f"{name} sends lists, which `along` cannot change")
        changing = {"superstep", "active", "idle", "current_key", *self.aggregators, *self.scratch}
        for read in sorted(changing & self.used_by_along):
            raise InputError(
                f"{name}.along reads self.{read}, which changes during a run. A broadcast may meet its edges "
                "in the sender's superstep or the receiver's, so put the value in the message"
            )
        edges.check_declarations(self.program, self.edges)
        on_self = {
            *self.program.declared(Output),
            *self.aggregators,
            *self.scratch,
            *(parameter[0] for parameter in self.parameters),
        }
        on_v = {*self.fields, *self.uniform} - _HIDEABLE_VERBS
        for taken in on_v & {*dir(Vertex)} | on_self & {*dir(_Self), *dir(Program)}:
            raise InputError(f"{name} cannot declare {taken!r}: the engine uses that name")

    @functools.cached_property
    def views(self) -> type[Loop]:
        """The Loop for this program. Its parts are the views behind `self` and `v`."""
        loop = self._loop_view()
        loop.program = Part(self._program_view())
        loop.vertex = Part(self._vertex_view(loop))
        return loop

    def _loop_view(self) -> type[Loop]:
        message, moved = self.message, self.moved
        kinds: list[type] = [Priorities] if self.has_priorities else []
        kinds += [Settling] if self.settles else []
        buffers = ["outbox", "previous", "inbox", "send_values", "arrived_values"]
        growing = ["direct_values"]
        members: dict[str, Any] = {"main_field": Loop.status}  # it is only prefetched
        if self.fields:
            members["main_field"] = Buffer(
                storage_of(self.fields[self.main_field].type), f"v.{self.main_field}"
            )
        members["streams"] = self._streams()
        members["reads_in_place"] = "in_place" in names_in(self.program.compute.__code__)
        members["sums"] = message.combine == "sum"
        if self.edges.filters or self.edges.by_slot:
            mixins, more = edges.loop_parts(self.edges, self.steps_along_edges, moved)
            kinds, members = kinds + mixins, members | more
        elif self.steps_along_edges:
            kinds.append(messages.Weighted if self.weighted else messages.UnitWeights)
        if self.is_bounded:
            kinds.append(messages.Bounded)
            members |= {
                name: Scalar(moved) for name in ("best_sent", "best_previous", "worst_sent", "worst_previous")
            }
        elif message.improving:
            kinds.append(messages.Improving)
        if message.improving:
            buffers.append("pending_values")
        if self.can_tile:
            kinds.append(Tiled)
            buffers.append("partials")
        if "send" in self.verbs:
            kinds.append(messages.Direct)
        if message.combine is None:
            kinds.append(messages.Lists if message.item else messages.Uncombined)
            growing += ["entry_values", "gathered"]
        if message.item:
            item = storage_of(message.item)
            lists = messages.ReceivedLists.extended(previous_items=Growing(item, writable=False))
            members |= {"items": Growing(item, guarded=True), "lists": Part(lists)}
        combine = message.combine if callable(message.combine) else messages.REDUCTIONS[message.combine]
        members |= {name: Buffer(moved, guarded=True) for name in buffers}
        members |= {name: Growing(moved, guarded=True) for name in growing}
        widened = float if dtype_of(moved).kind == "f" else moved
        members["nothing"] = Constant(widened, messages.identity(message.combine, moved))
        if message.size:
            kinds.append(vectors.Vectors)
            item, combine = storage_of(message.type), vectors.REDUCTIONS.get(str(message.combine), combine)
            members |= {
                "staged": Buffer(moved),
                "received": Vector(item, "received", message.size),
                "sending": Buffer(item, guarded=True),
                "previous_bytes": Streams({"previous": moved.itemsize}),
            }
        else:
            members["message"] = Scalar(moved)
        return type("Loop", (*kinds, Loop), {**members, "combine": staticmethod(combine)})

    def _streams(self) -> Streams:
        sizes = {"row_offsets": 4, "degrees": 4, "outbox": dtype_of(self.moved).itemsize}
        sizes |= {"out_weights": 8} if self.weighted and "out_weight" in self.verbs else {}
        # The CPU keeps ahead of wider fields by itself.
        fields = {f"v.{name}": bytes_of(field) for name, field in self.fields.items()}
        return Streams(sizes | {key: size for key, size in fields.items() if size <= CACHE_LINE})

    def _program_view(self) -> type[View]:
        members: dict[str, Any] = {}
        if not hasattr(self.program, "settle"):  # programs that are older than it may use the name
            members["settle"] = _ForMaster(_settle) if self.settles else Refused(_CANNOT_SETTLE)
        for name, dtype, shape in self.parameters:
            key, kind = f"self.{name}", np.dtype(dtype).type
            members[name] = (
                Vector(kind, key, shape[0], writable=False, columns=sum(shape[1:]))
                if shape
                else Scalar(kind, key, writable=False)
            )
        members |= {
            name: Refused(f"{name!r} belongs to each vertex: write v.{name}")
            for name in (*self.fields, *self.uniform)
            if name not in dir(_Self)
        }
        members |= {
            name: Refused(f"{name!r} belongs to each edge: write v.out_edges.{name}")
            for name in self.edges.inputs | self.edges.states
            if name not in dir(_Self)
        }
        members |= {
            name: Part(aggregator_view(name, declared)) for name, declared in self.aggregators.items()
        }
        members |= {
            name: Vector(storage_of(space.type), f"scratch.{name}", space.size, times="num_vertices")
            for name, space in self.scratch.items()
        }
        for name, output in self.program.declared(Output).items():
            members[name] = Part(Rows.extended(values=Growing(output.type, "rows.values", guarded=True)))
        return _Self.extended(self.program, **members)

    def _vertex_view(self, loop: type[Loop]) -> type[View]:
        members: dict[str, Any] = {"_loop": Part(loop), "_weighted": self.weighted}
        members["_random"] = Part(Randomness)
        members["_asking"] = (
            Part(Asking) if self.lookups else Refused("v.ask needs a vf.Lookup field to fill")
        )
        for name, field in self.fields.items():
            members[name] = Element(
                storage_of(field.type), f"v.{name}", field.size, writable=not isinstance(field, Input)
            )
        for name in self.uniform:
            members[name] = Scalar(getattr(self.program, name).type, f"v.{name}", writable=False)
        for direction, name in zip(EDGE_USES, ("_out", "_in", "_around"), strict=True):
            lists = Edges.extended(
                weighted=self.weighted,
                offsets=Buffer(np.uint32, f"{direction}.offsets"),
                all_neighbors=Buffer(np.int32, f"{direction}.neighbors", writable=False),
                all_weights=Buffer(float, f"{direction}.weights", writable=False),
            )
            members[name] = Part(lists)
        if self.edges.has_slots:
            members |= edges.vertex_members(self.edges)
        members |= {
            verb: Refused(f"write v.{verb} out, so that the engine sees it")
            for verb in OPTIONAL_VERBS - self.verbs - {"settle", *members}
        }
        if self.message.combine is None:
            members["message"] = Refused("v.message needs a vf.Message(combine=...): read v.messages instead")
        else:
            members["messages"] = Refused("this program combines its messages: read v.message instead")
        return _Closed.extended(Vertex, **members)


def bytes_of(field: State | Scratch) -> int:
    return dtype_of(storage_of(field.type)).itemsize * (field.size or 1)


def storage_of(kind: Any) -> Any:
    return int if kind is VertexIndex else kind
