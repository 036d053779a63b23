"""Edges that carry data, keep state, drop messages or are removed. A program gets only what it uses.

`partition/edge_slots.py` numbers the edges, and `superstep/edges.py` owns the arrays. An array is indexed by
*slot*, which is fixed, or by *place*, which is the slot until a removal closes up a vertex's list.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from vertexflow.compile.view import Buffer, Part, Refused, Scalar, Sequence, View, Window
from vertexflow.errors import InputError
from vertexflow.program import Program, VertexIndex
from vertexflow.runtime.loops.edge_use import EdgeUse
from vertexflow.runtime.loops.messages import Weighted
from vertexflow.runtime.loops.vertex import Vertex

# What has become of an edge, by slot.
PRESENT, LEAVING, REMOVED = range(3)  # a LEAVING one is removed at the end of the superstep


# Broadcasts


class BySlot(Weighted):
    """The matrix holds each edge's slot in the place of its weight."""

    along_arguments: Any  # by slot

    def along(self, value: Any, weight: float) -> Any:
        return self.program.along(
            value, *self.along_arguments[int(weight)][:]
        )  # Numba spreads only plain tuples


class Filtering(Weighted):
    """A broadcast may not arrive: `along` drops it, or the edge is removed. So no pull is PULL_ALL."""

    arriving: Any  # one item: what the last broadcast that crossed an edge has become

    def crosses(self, value: Any, weight: float) -> bool:
        if weight < 0:
            self.arriving[0] = value
            return True
        if self.is_removed(weight):
            return False
        arriving = self.along(value, weight)
        if arriving is None:
            return False
        self.arriving[0] = arriving
        return True

    def is_removed(self, weight: float) -> bool:
        return False

    def arrives(self, edge: int) -> bool:
        column = self.row_columns[edge]
        return self.previous_sent[column] != 0 and self.crosses(self.previous[column], self.row_weights[edge])

    def carried(self, edge: int) -> Any:
        return self.arriving[0]

    def passes(self, value: Any, edge: int) -> bool:
        return self.crosses(value, self.column_weights[edge])

    def pushed(self, value: Any, edge: int) -> Any:
        return self.arriving[0]


class Removing(Filtering):
    """A removed edge stays in the matrix, and is passed over."""

    edge_fates = Buffer(np.uint8)
    leaving_count = Scalar(int)

    def is_removed(self, weight: float) -> bool:
        return bool(self.edge_fates[int(weight)] == REMOVED)


class Unchanged(Weighted):
    """For a program without `along`."""

    def along(self, value: Any, weight: float) -> Any:
        return value


def loop_parts(use: EdgeUse, has_along: bool, moved: Any) -> tuple[list[type], dict[str, Any]]:
    """The Loop's mixins and members for a program whose matrix `filters` or is `by_slot`."""
    kinds: list[type] = []
    members: dict[str, Any] = {}
    if not has_along:
        kinds.append(Unchanged)
    elif use.by_slot:
        kinds.append(BySlot)
        members["along_arguments"] = Buffer(use.record)
    if use.filters:
        kinds.append(Removing if use.removes else Filtering)
        members["arriving"] = Buffer(moved, guarded=True)
    return kinds, members


# What `compute` sees


class EdgeList(Sequence):
    """`v.out_edges` or `v.in_edges`: pairs of index and weight, with an array for each declared column."""

    _local = Scalar(int, "local")
    _offsets: Any
    _all_neighbors = Buffer(np.int32, "edges.neighbors")
    _all_weights = Buffer(float, "edges.weights")

    neighbors = Window(np.int32, "edges.neighbors", writable=False)
    weights = Window(float, "edges.weights", writable=False)

    @property
    def _bounds(self) -> Any:
        return np.int64(self._offsets[self._local]), np.int64(self._offsets[self._local + 1])

    @property
    def _length(self) -> Any:
        first, end = self._bounds
        return end - first

    def item(self, at: int) -> Any:
        place = self._offsets[self._local] + at
        return self._all_neighbors[place], self._all_weights[place]

    def __iter__(self) -> Iterator[Any]:
        return zip(self.neighbors, self.weights, strict=True)


class ShrinkingList(EdgeList):
    """The list closes up when it is next read, so a removal itself does not cost the vertex's degree."""

    _degrees: Any  # by local id: its edges that are not removed
    _listed: Any  # by local id: the places in use, which may still hold removed edges
    _columns: Any
    _slots = Buffer(np.uint32, "edges.slots")  # by place
    _fates = Buffer(np.uint8, "edge_fates")
    _leaving = Buffer(np.uint32, "leaving")
    _leaving_count = Scalar(int, "leaving_count")

    @property
    def _bounds(self) -> Any:
        first = np.int64(self._offsets[self._local])
        if self._listed[self._local] != self._degrees[self._local]:
            self._close_up(first)
        return first, first + np.int64(self._degrees[self._local])

    def _close_up(self, first: Any) -> None:
        """Removed edges move behind the others, where they keep their state for the result."""
        kept = first
        for place in range(first, first + self._listed[self._local]):
            if self._fates[self._slots[place]] != REMOVED:
                self._columns.swap(kept, place)
                kept += 1
        self._listed[self._local] = kept - first

    def _remove(self, at: int) -> None:
        first, end = self._bounds
        if not first - end <= at < end - first:
            raise IndexError("it removed an edge that it does not have")
        slot = self._slots[(end if at < 0 else first) + at]
        if self._fates[slot] == PRESENT:
            self._fates[slot] = LEAVING
            self._leaving[self._leaving_count] = slot
            self._leaving_count += 1


class _Columns(View):
    """A chain of arrays by place, which may differ in type."""

    values: Any
    rest: Any

    def swap(self, one: int, other: int) -> None:
        self.values[one], self.values[other] = self.values[other], self.values[one]
        self.rest.swap(one, other)


class _NoColumns(View):
    def swap(self, one: int, other: int) -> None:
        pass


def _weight_left(v: Any) -> float:
    total = 0.0
    for weight in v._out.weights:
        total += weight
    return total


def check_declarations(program: type[Program], use: EdgeUse) -> None:
    name = program.__name__
    if program.simple and use.inputs:
        raise InputError(f"{name} is simple, which merges repeated edges, so it cannot read edge data")
    in_results = use.states.keys() & {"source", "target", "removed"}
    for taken in in_results | {*use.inputs, *use.states} & {*dir(ShrinkingList)}:
        raise InputError(f"{name} cannot declare {taken!r}: the engine uses that name")


def place_columns(use: EdgeUse) -> dict[str, Any]:
    """The type of each array by place, by its key in the frame."""
    declared = {f"edge.{name}": field.type for name, field in (use.inputs | use.states).items()}
    kinds = {"edges.neighbors": np.int32, "edges.weights": float} | declared
    kinds |= {"edges.slots": np.uint32} if use.removes else {}
    return {key: int if kind is VertexIndex else kind for key, kind in kinds.items()}


def vertex_members(use: EdgeUse) -> dict[str, Any]:
    """What replaces the usual members of `v`, for a program that `has_slots`."""
    kinds, members = place_columns(use), dict[str, Any]()
    columns: type[View] = _NoColumns
    for key, kind in kinds.items():
        columns = _Columns.extended(values=Buffer(kind, key), rest=Part(columns))
    for side in "out", "in":
        own: dict[str, Any] = {"_offsets": Buffer(np.uint32, f"{side}.offsets")}
        for name in use.inputs | use.states:
            own[name] = Window(kinds[f"edge.{name}"], f"edge.{name}", writable=name in use.states)
            if name in use.states and side == "in":
                own[name] = Refused(f"{name!r} belongs to an edge's source: write v.out_edges.{name}")
            if not hasattr(Vertex, name):
                members[name] = Refused(f"{name!r} belongs to each edge: write v.out_edges.{name}")
        if use.removes:
            own |= {f"_{name}": Buffer(np.uint32, f"{side}.{name}") for name in ("degrees", "listed")}
            own["_columns"] = Part(columns)
        edges = (ShrinkingList if use.removes else EdgeList).extended(**own)
        members |= {f"_{side}": Part(edges), f"{side}_edges": Part(edges)}
    if use.removes:
        members["out_weight"] = property(_weight_left)
        members["neighbors"] = Refused(
            "v.neighbors does not follow removals: use v.out_neighbors and v.in_neighbors"
        )
    return members
