"""A program's edges on one worker: their data and state, and which are removed.

Its loops are in `loops/edges.py`. A vertex marks the edges that it removes as LEAVING. The twins of those
slots travel in the superstep's batches, and after the exchange both ends mark them REMOVED and lower their
degrees. So a removal costs four bytes of traffic at most, and no time that grows with the graph.
"""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from vertexflow.compile.view import dtype_of
from vertexflow.errors import InputError
from vertexflow.program import Direction
from vertexflow.runtime.loops.edges import PRESENT, REMOVED, place_columns
from vertexflow.runtime.partition.edge_slots import EdgeSlots
from vertexflow.runtime.partition.local_matrix import LocalMatrix
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.topology import Topology
from vertexflow.runtime.superstep.frame import ProgramFrame, zeros
from vertexflow.system.shared_file import Array


class EdgeChanges(NamedTuple):
    """Columns for the vertices' out-edges in the order of their slots, the removed ones included."""

    simple: bool  # the edges are those that a `simple` program sees
    columns: dict[str, Array]  # each EdgeState, and `removed` if edges may have been

    def rows(
        self, names: Iterable[str], topology: Topology, local_ids: Array | None = None
    ) -> dict[str, Array]:
        """The named columns, after the indices of each edge's ends. `local_ids` says whose edges they are."""
        slots = EdgeSlots.of(topology, self.simple)
        offsets, own = slots.offsets["out"], slice(None) if local_ids is None else local_ids
        sources = np.repeat(topology.indices[own], offsets[1:][own] - offsets[:-1][own])
        ends = {"source": sources, "target": slots.neighbors[_out_slots(slots, local_ids)]}
        return ends | {name: self.columns[name] for name in names}


class ProgramEdges:
    """All workers make it together."""

    def __init__(self, frame: ProgramFrame) -> None:
        self._frame, self._use = frame, (use := frame.binding.edges)
        self.slots = slots = EdgeSlots.of(frame.topology, frame.binding.program.simple)
        weights = np.ones(slots.count) if slots.weights is None else slots.weights
        # What each array by place holds when a run begins: an array by slot, or one value for all.
        self._fixed = {"edges.neighbors": slots.neighbors, "edges.weights": weights}
        for name, field in use.inputs.items():
            self._fixed[f"edge.{name}"] = slots.column(field.column or name).astype(field.type, copy=False)
        if use.removes:
            self._fixed["edges.slots"] = np.arange(slots.count, dtype=np.uint32)
        self._arrays = {key: array.copy() if use.removes else array for key, array in self._fixed.items()}
        self._arrays |= {
            key: zeros(slots.count, kind)
            for key, kind in place_columns(use).items()
            if key not in self._fixed
        }
        frame.bind(**self._arrays, **{f"{side}.offsets": ends for side, ends in slots.offsets.items()})

        if use.by_slot and frame.binding.steps_along_edges:
            arguments = np.empty(slots.count, dtype_of(use.record))
            for part, argument in zip(use.record._fields, use.arguments, strict=True):
                arguments[part] = self._fixed[f"edge.{argument}"] if argument else weights
            frame.bind(along_arguments=arguments)
        if use.removes:
            self._prepare_to_remove()

    def _prepare_to_remove(self) -> None:
        frame, slots = self._frame, self.slots
        self._fates, self._leaving = zeros(slots.count, np.uint8), zeros(slots.count, np.uint32)
        self._removed: list[Array] = []  # the slots of this run's removals
        directions: tuple[Direction, ...] = ("out", "in", "both") if frame.topology.directed else ("out",)
        self._degrees = {way: (slots.degrees(way), slots.degrees(way, cut=True)) for way in directions}
        self._listed = {side: np.diff(slots.offsets[side]) for side in slots.sides("both")}
        frame.bind(edge_fates=self._fates, leaving=self._leaving)
        for side in "out", "in":
            degrees, listed = self._degrees_of(side)[0], self._listed.get(side, self._listed["out"])
            frame.bind(**{f"{side}.degrees": degrees, f"{side}_degrees": degrees, f"{side}.listed": listed})

    def _degrees_of(self, direction: Direction) -> tuple[Array, Array]:
        """By local id: the edges that it has left in a direction, and those of them that are cut."""
        return self._degrees.get(direction, self._degrees["out"])

    def reset(self, changed: Array | slice) -> None:
        """Begin a run. `changed` holds every vertex that ran in the last one."""
        if self._use.removes:
            self._put_back()
        places = (
            slice(self.slots.first_out, None)
            if isinstance(changed, slice)
            else self.slots.runs("out", changed)
        )
        for name, field in self._use.states.items():
            self._arrays[f"edge.{name}"][places] = field.initial

    def _put_back(self) -> None:
        """Undo the last run's removals. Only lists that lost an edge can be out of order."""
        removed = np.concatenate([self._leaving[:0], *self._removed])
        self._fates[removed] = self._fates[self._take_leaving()] = PRESENT
        self._removed.clear()
        self._count(removed, np.add)
        for side, slots in self._by_side(removed):
            local_ids = np.unique(self.slots.holders(side, slots))
            places = self.slots.runs(side, local_ids)
            for key, first in self._fixed.items():
                self._arrays[key][places] = first[places]
            self._listed[side][local_ids] = self._degrees_of(side)[0][local_ids]

    def matrix(self, direction: Direction, routing: Routing) -> LocalMatrix:
        if direction == "neighbors":
            raise InputError(
                "The direction 'neighbors' merges edges, so none can be removed, or give `along` its data or "
                "drop a message: use 'both'"
            )
        return self.slots.matrix(direction, routing)

    def bind_degrees(self, direction: Direction) -> None:
        """Replace the matrix's own degrees, which count the removed edges too."""
        if self._use.removes:
            degrees, cut_degrees = self._degrees_of(direction)
            self._frame.bind(degrees=degrees, cut_degrees=cut_degrees)

    # Removing

    def leaving(self) -> list[Array]:
        """For each worker, this one included, the slots that it must remove after this superstep."""
        own = self._leaving[: self._frame.loop.leaving_count]
        parts = [self.slots.twins[own[part]] for part in self.slots.by_owner(own)]
        worker = self._frame.topology.transport.worker
        parts[worker] = np.concatenate([parts[worker], own])
        return parts

    def remove(self, parts: Sequence[Array]) -> None:
        """Remove these slots, which every worker's `leaving` gave for this one."""
        self._take_leaving()
        slots = np.unique(np.concatenate(parts))  # both ends may have asked
        self._fates[slots] = REMOVED
        self._removed.append(slots)
        self._count(slots, np.subtract)

    def _take_leaving(self) -> Array:
        count, self._frame.loop.leaving_count = self._frame.loop.leaving_count, 0
        return self._leaving[:count]

    def _count(self, slots: Array, change: np.ufunc) -> None:
        for side, part in self._by_side(slots):
            local_ids, is_cut = self.slots.holders(side, part), self.slots.is_cut(part)
            for direction in self._degrees.keys() & {side, "both"}:
                degrees, cut_degrees = self._degrees[direction]
                change.at(degrees, local_ids, np.uint32(1))
                change.at(cut_degrees, local_ids[is_cut], np.uint32(1))

    def _by_side(self, slots: Array) -> list[tuple[Direction, Array]]:
        is_out = slots >= self.slots.first_out
        sides: list[tuple[Direction, Array]] = [("out", slots[is_out]), ("in", slots[~is_out])]
        return [(side, part) for side, part in sides if len(part)]

    # For results, checkpoints and later phases

    def changes(self, local_ids: Array | None = None) -> EdgeChanges:
        """What the program has made of the out-edges of these ascending vertices, or of all."""
        places = slots = _out_slots(self.slots, local_ids)
        if self._use.removes:
            places = slots[self._arrays["edges.slots"][slots].argsort(kind="stable")]
        columns = {name: self._arrays[f"edge.{name}"][places] for name in self._use.states}
        if self._use.removes:
            columns["removed"] = self._fates[slots] == REMOVED
        return EdgeChanges(self._frame.binding.program.simple, columns)

    def restore(self, changes: EdgeChanges) -> None:
        """Take over the changes to all edges, just after a `reset`. All workers call it together."""
        first = self.slots.first_out
        for name in self._use.states.keys() & changes.columns:
            self._arrays[f"edge.{name}"][first:] = changes.columns[name]
        if "removed" in changes.columns:
            removed, is_removed = (
                first + np.flatnonzero(changes.columns["removed"]),
                np.zeros(self.slots.count, bool),
            )
            is_removed[removed] = True
            self.slots.copy_to_twins(removed, is_removed[removed], is_removed)
            self.remove([np.flatnonzero(is_removed).astype(np.uint32)])


def _out_slots(slots: EdgeSlots, local_ids: Array | None) -> Array:
    return np.arange(slots.first_out, slots.count) if local_ids is None else slots.runs("out", local_ids)
