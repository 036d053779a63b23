"""The message buffers whose length the graph does not bound.

They hold point-to-point messages, the inbox entries of a program without a combiner, and the items of list
messages. The loops enlarge them as they fill, up to limits that are set here from the free memory, so that a
program whose messages explode gets an error before the system runs out.
"""

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.view import dtype_of
from vertexflow.runtime.loops.base import Operation
from vertexflow.runtime.loops.binding import storage_of
from vertexflow.runtime.superstep.frame import ProgramFrame, zeros
from vertexflow.system import machine
from vertexflow.system.shared_file import Array


class MessageLists:
    def __init__(self, frame: ProgramFrame) -> None:
        self._frame, self._loop, binding = frame, frame.loop, frame.binding
        self._has_entries, self._has_items = binding.message.combine is None, bool(binding.message.item)
        transport, size = frame.topology.transport, dtype_of(binding.moved).itemsize
        crossings = (
            3 if transport.workers > 1 else 0
        )  # the copies in a batch, in the transport and on arrival
        costs = {}  # in bytes for each, by the name of its limit
        if "send" in binding.verbs:
            frame.bind(packed_ids=frame.topology.partition_map.packed_ids)
            costs["most_direct"] = (4 + size) * (2 + crossings) + 16  # sorting takes a copy and two indices
        if self._has_entries:
            self._last_entries = zeros(frame.topology.size, int)
            frame.bind(last_entries=self._last_entries)
            costs["most_entries"] = 8 + 2 * size
        if self._has_items:
            item = dtype_of(storage_of(binding.message.item)).itemsize
            costs["most_items"] = 2 * item + (crossings and (1 + crossings) * item + 16)
        share = machine.available_memory() // transport.workers_here // len(costs) if costs else 0
        for name, cost in costs.items():
            setattr(self._loop, name, share // cost)

    def reset(self) -> None:
        self.after_compute()
        if self._has_items:
            self._loop.item_count = 0

    def before_compute(self) -> None:
        if self._has_items:
            self._frame.swap("items", "previous_items")
            self._loop.item_count = 0

    def after_compute(self) -> None:
        if self._has_entries:
            self._loop.entry_count = 0

    def direct(self) -> tuple[Array, Array]:
        """This superstep's point-to-point messages: their receivers' packed ids, and their values."""
        frame, count = self._frame, self._loop.direct_count
        return frame.grown("direct_receivers")[:count], frame.grown("direct_values")[:count]

    def entries(self, local_ids: Array) -> tuple[Array, Array]:
        """Every inbox entry's receiver and value, oldest first. It takes the vertices that have any."""
        links, values = (
            self._frame.grown(key)[: self._loop.entry_count] for key in ("entry_links", "entry_values")
        )
        return entry_receivers(local_ids, self._last_entries, links), values

    def items(self) -> Array:
        """The items of the list messages that are on their way."""
        return self._frame.grown("items")[: self._loop.item_count]

    def add_items(self, items: Array) -> int:
        """Add the items of lists that arrive, and return the place of the first."""
        first: int = self._loop.item_count
        self._loop.arrived_count = len(items)
        self._frame.call(Operation.MAKE_ROOM)
        self._loop.item_count += len(items)
        self.items()[first:] = items
        return first


def entry_receivers(local_ids: Array, last_entries: Array, links: Array) -> Array:
    """The vertex whose linked list each entry is in."""
    receivers = np.empty(len(links), np.uint32)
    _follow_links(local_ids, last_entries, links, receivers)
    return receivers


@kernel
def _follow_links(local_ids: Array, last_entries: Array, links: Array, receivers: Array) -> None:
    for local in local_ids:
        entry = last_entries[local]
        while entry >= 0:
            receivers[entry] = local
            entry = links[entry]
