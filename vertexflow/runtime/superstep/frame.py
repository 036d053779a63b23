"""A program's frame on one worker: the memory that the loops work on, and the way to call them."""

import contextlib
import mmap
from collections.abc import Sequence
from typing import Any

import numpy as np

from vertexflow.compile import interrupts
from vertexflow.compile.machine_code import Function
from vertexflow.compile.view import Frame
from vertexflow.runtime.failure import program_failed
from vertexflow.runtime.loops.base import Operation
from vertexflow.runtime.loops.binding import Binding
from vertexflow.runtime.partition.topology import Topology
from vertexflow.system.shared_file import Array

_SMALL_BYTES = 2**17  # clearing this many is quicker than mapping them


class ProgramFrame(Frame):
    """`loop` and `program` read and write the frame's numbers as attributes. `bind` gives it arrays."""

    def __init__(self, binding: Binding, code: Sequence[Function] | None, topology: Topology) -> None:
        views = binding.views
        super().__init__(views)
        self.binding, self.topology, self._code = binding, topology, code
        self.loop: Any = self.view(views)
        self.program: Any = self.loop.program
        self.loop.size, self.loop.workers = topology.size, topology.transport.workers
        self.bind(running=topology.transport.beacon.running)
        self.program.num_vertices = len(topology.partition_map.packed_ids)

    def call(self, operation: Operation) -> None:
        self.computing = True
        try:
            if self._code:
                self._code[operation](self.address)
            else:
                getattr(self.loop, self.loop.OPERATIONS[operation])()
        except Exception as error:
            if interrupts.came_from_outside(error):
                raise
            in_compute = operation == Operation.COMPUTE
            where = self.topology.indices.item(self.loop.local) if in_compute else "delivering messages"
            raise program_failed(error, self.loop.superstep, where) from error
        finally:
            self.computing = False


def zeros(length: int, kind: Any, huge_pages: bool = True) -> Array:
    """Zeros that take no memory until they are written, so the arrays that a run never needs cost nothing."""
    if length * np.dtype(kind).itemsize <= _SMALL_BYTES:
        return np.zeros(length, kind)
    memory = mmap.mmap(-1, max(1, length * np.dtype(kind).itemsize), mmap.MAP_PRIVATE)
    if huge_pages:
        with contextlib.suppress(AttributeError, OSError):  # only some Linux kernels have them
            memory.madvise(mmap.MADV_HUGEPAGE)
    return np.frombuffer(memory, kind, length)


def grown(array: Array, length: int) -> Array:
    """The array, or if it is shorter than `length`, a copy that ends in zeros."""
    if len(array) >= length:
        return array
    longer = zeros(length, array.dtype)
    if array.view(np.uint8).any():  # copying zeros would only make untouched pages take memory
        longer[: len(array)] = array
    return longer
