"""The message buffers whose length the graph does not bound.

They hold point-to-point messages, the inbox entries of a program without a combiner, and the items of list
messages. A program gets only the ones that it needs.
"""

from typing import Any

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.view import dtype_of
from vertexflow.runtime.loops import messages
from vertexflow.runtime.loops.binding import storage_of
from vertexflow.runtime.superstep.frame import ProgramFrame, zeros
from vertexflow.system import machine
from vertexflow.system.shared_file import Array


class MessageLists:
    def __init__(self, frame: ProgramFrame) -> None:
        self._frame, self._loop, binding = frame, frame.loop, frame.binding
        self._has_entries, self._has_items = binding.message.combine is None, bool(binding.message.item)
        moved = dtype_of(binding.moved)
        kinds: dict[str, Any] = {}
        if "send" in binding.verbs:
            frame.bind(positions=frame.topology.directory.positions)
            kinds |= {"direct_positions": np.uint32, "direct_values": moved}
        if self._has_entries:
            frame.bind(last_entries=zeros(frame.topology.size, int))
            kinds |= {"entry_links": int, "entry_values": moved, "gathered": moved}
        if self._has_items:
            kinds |= dict.fromkeys(("items", "previous_items"), storage_of(binding.message.item))
        if kinds:
            each = sum(np.dtype(kind).itemsize for kind in kinds.values())
            capacity = min(
                machine.available_memory() // (moved.itemsize + 8), machine.free_addresses() // 2 // each
            )
            self._loop.capacity = capacity = max(capacity, 1)
            frame.bind(**{name: zeros(capacity, kind) for name, kind in kinds.items()})

    def reset(self) -> None:
        self.after_compute()
        if self._has_items:
            self._loop.item_count = 0

    def before_compute(self) -> None:
        if self._has_items:
            arrays = self._frame.arrays
            self._frame.bind(items=arrays["previous_items"], previous_items=arrays["items"])
            self._loop.item_count = 0

    def after_compute(self) -> None:
        if self._has_entries:
            self._loop.entry_count = 0

    def direct(self) -> tuple[Array, Array]:
        """This superstep's point-to-point messages: their receivers' positions, and their values."""
        arrays, count = self._frame.arrays, self._loop.direct_count
        return arrays["direct_positions"][:count], arrays["direct_values"][:count]

    def entries(self, slots: Array) -> tuple[Array, Array]:
        """Every inbox entry's receiver and value, oldest first. `slots` are the vertices that have any."""
        arrays, count = self._frame.arrays, self._loop.entry_count
        return entry_receivers(slots, arrays["last_entries"], arrays["entry_links"][:count]), arrays[
            "entry_values"
        ][:count]

    def items(self) -> Array:
        """The items of the list messages that are on their way."""
        return self._frame.arrays["items"][: self._loop.item_count]

    def add_items(self, items: Array) -> int:
        """Add the items of lists that arrive, and return the place of the first."""
        first: int = self._loop.item_count
        if first + len(items) > self._loop.capacity:
            raise MemoryError(messages.FULL)
        self._frame.arrays["items"][first : first + len(items)] = items
        self._loop.item_count += len(items)
        return first


def entry_receivers(slots: Array, last_entries: Array, links: Array) -> Array:
    """The vertex whose linked list each entry is in."""
    receivers = np.empty(len(links), np.uint32)
    _follow_links(slots, last_entries, links, receivers)
    return receivers


@kernel
def _follow_links(slots: Array, last_entries: Array, links: Array, receivers: Array) -> None:
    for slot in slots:
        entry = last_entries[slot]
        while entry >= 0:
            receivers[entry] = slot
            entry = links[entry]
