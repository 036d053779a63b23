"""A workspace: all the memory that one program needs on one worker. It is kept from run to run."""

import contextlib
import mmap
from collections.abc import Callable
from typing import Any

import numpy as np

from vertexflow.compile.view import Frame, dtype_of
from vertexflow.errors import InputError
from vertexflow.runtime.loops import registers
from vertexflow.runtime.loops.aggregators import Total
from vertexflow.runtime.loops.binding import Binding, storage_of
from vertexflow.runtime.partition.local_matrix import Links
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.topology import DIRECTIONS, Topology
from vertexflow.runtime.superstep.failure import program_failed
from vertexflow.system import machine
from vertexflow.system.shared_file import Array


class Workspace:
    def __init__(
        self, binding: Binding, code: Callable[[int], int] | None, topology: Topology, routing: Routing
    ) -> None:
        self.binding, self.topology, self._code = binding, topology, code
        self.routing: Routing = routing if binding.message.combine else "mirror"
        self.moved = dtype_of(binding.moved)
        views = binding.views()
        self.frame = frame = Frame(views)
        self.loop: Any = frame.view(views)
        self.program: Any = self.loop.program
        self.totals = [Total(name, declared, frame) for name, declared in binding.aggregators.items()]
        self.links: Links | None = None
        self.outboxes = [(np.empty(0, self.moved), np.empty(0, np.uint8))] * 2
        self.direction = -1  # that of `links`
        self._has_columns = False
        self._allocate()

    def call(self, operation: int) -> None:
        self.loop.operation = operation
        self.frame.computing = True
        try:
            if self._code:
                self._code(self.frame.address)
            else:
                self.loop.enter()
        except Exception as error:
            where = (
                self.topology.indices.item(self.loop.slot)
                if operation == registers.COMPUTE
                else "delivering messages"
            )
            raise program_failed(error, self.loop.superstep, where) from error
        finally:
            self.frame.computing = False

    def next_links(self) -> Links:
        """The Links in the program's present direction, with buffers to fit."""
        direction = self.program._direction
        if direction != self.direction:
            self.direction, self._has_columns = direction, False
            simple = self.binding.program.simple
            if (
                self.binding.steps_along_edges
                and self.binding.weighted
                and DIRECTIONS[direction] == "neighbors"
            ):
                raise InputError("Edges in the direction 'neighbors' have no weight for `along`: use 'both'")
            self.links = links = self.topology.links(DIRECTIONS[direction], simple, self.routing)
            rows, columns, arrays = links.exports[-1], links.imports[-1], self.frame.arrays
            self.outboxes = [
                (_grown(values, columns), _grown(flags, columns)) for values, flags in self.outboxes
            ]
            self.frame.bind(
                status=_grown(arrays["status"], rows),
                inbox=_grown(arrays["inbox"], rows),
                degrees=links.degrees,
                cut_degrees=links.cut_degrees,
                exports=links.exports,
                export_peers=links.export_peers,
                batch_slots=np.empty(len(links.export_peers), np.uint32),
                batch_values=np.empty(len(links.export_peers), self.moved),
            )
            if self.binding.message.improving:
                arrays["inbox"][self.topology.size :] = self.loop.nothing  # other exports lie here now
        assert self.links is not None
        return self.links

    def prepare_to_pull(self, outbox: int) -> None:
        assert self.links is not None
        (starts, columns, weights), (heard, was_sent) = self.links.rows, self.outboxes[outbox]
        self.loop.row_edges = len(columns)
        self.frame.bind(
            row_starts=starts, row_columns=columns, row_weights=weights, heard=heard, was_sent=was_sent
        )

    def prepare_to_push(self) -> None:
        if not self._has_columns:
            assert self.links is not None
            starts, rows, weights = self.links.columns
            self.frame.bind(column_starts=starts, column_rows=rows, column_weights=weights)
            self._has_columns = True

    def _allocate(self) -> None:
        binding, topology, frame = self.binding, self.topology, self.frame
        size, simple = topology.size, binding.program.simple
        self.loop.size, self.loop.workers = size, topology.transport.workers
        self.loop.queue_mask = (1 << size.bit_length()) - 1
        self.program.num_vertices = len(topology.directory.positions)
        frame.bind(
            status=_blank(size, np.uint8),
            inbox=_blank(size, self.moved),
            queue=_blank(self.loop.queue_mask + 1, np.uint32),
            batch_counts=np.zeros(topology.transport.workers, int),
            indices=topology.indices,
            out_degrees=topology.degrees("out", simple),
            out_weights=topology.out_weights,
            **{name: _blank(size + 1, np.uint32) for name in ("later", "touched", "senders")},
        )
        for name, field in binding.fields.items():
            frame.bind(
                **{f"v.{name}": _blank(size, (storage_of(field.type), (field.size,) if field.size else ()))}
            )
        for name, dtype, length in binding.parameters:
            if length >= 0:
                frame.bind(**{f"self.{name}": np.zeros(length, dtype)})
        if "in_degree" in binding.verbs:
            frame.bind(in_degrees=topology.degrees("in", simple))
        for direction in binding.edge_directions:
            edges = topology.named_edges(direction, simple)
            parts = zip(("starts", "ends", "weights"), edges, strict=True)
            frame.bind(**{f"{direction}.{part}": array for part, array in parts})
        if "capacity" in frame.scalars:
            self._reserve_for_messages()

    def _reserve_for_messages(self) -> None:
        """Compiled code cannot grow an array, so reserve addresses for as many messages as could ever fit."""
        binding = self.binding
        kinds: dict[str, Any] = {}
        if "send" in binding.verbs:
            self.frame.bind(positions=self.topology.directory.positions)
            kinds |= {"letter_positions": np.uint32, "letter_values": self.moved}
        if binding.message.combine is None:
            self.frame.bind(last_notes=_blank(self.topology.size, int))
            kinds |= {"previous_notes": int, "note_values": self.moved, "tray": self.moved}
        if binding.message.item:
            kinds |= dict.fromkeys(("items", "heard_items"), storage_of(binding.message.item))
        each = sum(np.dtype(kind).itemsize for kind in kinds.values())
        capacity = min(
            machine.available_memory() // (self.moved.itemsize + 8), machine.free_addresses() // 2 // each
        )
        self.loop.capacity = capacity = max(capacity, 1)
        self.frame.bind(**{name: _blank(capacity, kind) for name, kind in kinds.items()})

    @property
    def main_field(self) -> Array:
        return self.frame.arrays[f"v.{self.binding.main_field}"]

    def touched_slots(self) -> Array:
        return np.flatnonzero(self.frame.arrays["status"][: self.topology.size] & registers.TOUCHED)

    def final(self) -> dict[str, Any]:
        """The parameters and aggregators as they stand."""
        final = {name: getattr(self.program, name) for name, _, _ in self.binding.parameters}
        final |= {total.name: getattr(self.program, total.name).value for total in self.totals}
        return {
            name: value.tolist() if isinstance(value, np.ndarray) else value for name, value in final.items()
        }

    def clear_scratch(self) -> None:
        for name, space in self.binding.scratch.items():
            # A local query must not pay for clearing a huge page.
            zeros = _blank(space.size * self.program.num_vertices, storage_of(space.type), huge_pages=False)
            self.frame.bind(**{f"scratch.{name}": zeros})

    def release(self) -> None:
        """Let go of the arrays now. Views and their frame form a cycle, which waits for the collector."""
        for held in self.frame.arrays, self.frame.items, self.outboxes:
            held.clear()

    def wake_all(self) -> None:
        status = self.frame.arrays["status"][: self.topology.size]
        wakeable = status < registers.RETIRED  # the highest bit
        status |= wakeable.view(np.uint8) * np.uint8(registers.AWAKE | registers.TOUCHED)
        self.loop.awake = np.count_nonzero(wakeable)


def _blank(length: int, kind: Any, huge_pages: bool = True) -> Array:
    """Zeros that take no memory until they are written, so the arrays that a run never needs cost nothing."""
    memory = mmap.mmap(-1, max(1, length * np.dtype(kind).itemsize), mmap.MAP_PRIVATE)
    if huge_pages:
        with contextlib.suppress(AttributeError, OSError):  # only some Linux kernels have them
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, kind, length)


def _grown(array: Array, length: int) -> Array:
    if len(array) >= length:
        return array
    grown = _blank(length, array.dtype)
    if array.view(np.uint8).any():  # copying zeros would only make untouched pages take memory
        grown[: len(array)] = array
    return grown
