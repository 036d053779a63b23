"""The message exchange: from a superstep's messages to a batch for each peer, and from batches to messages.

After its header a batch has up to two sections: broadcasts, and then point-to-point messages. Each is two
arrays, receivers and values. For list messages the values are the lists' lengths, and a third array has their
items. Broadcasts leave out their receivers when they fill all the peer's ghosts in order. One last array
holds the slots of the edges that the peer must remove, if there are any.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vertexflow.runtime.loops.base import PULL_NONE, Operation
from vertexflow.runtime.superstep.edges import ProgramEdges
from vertexflow.runtime.superstep.frame import ProgramFrame
from vertexflow.runtime.superstep.mail import Mail
from vertexflow.system.shared_file import Array

_NO_RECEIVERS = np.empty(0, np.uint32)


class Exchange:
    def __init__(self, frame: ProgramFrame, mail: Mail, edges: ProgramEdges | None) -> None:
        self._frame, self._loop, self._mail = frame, frame.loop, mail
        self._worker = frame.topology.transport.worker
        self._has_lists = bool(frame.binding.message.item)
        self._section = 3 if self._has_lists else 2  # arrays
        self._to_itself: tuple[Array, Array] | None = None  # point-to-point messages that stay on this worker
        self._edges = edges if frame.binding.edges.removes else None
        self._leaving: list[Array] = []  # the slots that this worker must remove after this exchange

    def collect(self) -> tuple[list[list[Array]], int]:
        """The arrays for each worker, and how many values they carry."""
        loop, mail = self._loop, self._mail
        outgoing: list[list[Array]] = []
        values = 0
        for peer, count in enumerate(mail.send_counts.tolist()):
            outgoing.append([])
            if count:
                first, end = mail.matrix.send_offsets[peer : peer + 2].tolist()
                part = slice(first - loop.size, first - loop.size + count)
                in_order = count == end - first and loop.pull_mode != PULL_NONE
                rows = _NO_RECEIVERS if in_order else mail.send_rows[part]
                values += self._add_section(outgoing[peer], rows, mail.send_values[part])
        self._to_itself = None
        values += self._collect_direct(outgoing) if loop.direct_count else 0
        if self._edges:
            self._leaving = []
            for peer, slots in enumerate(self._edges.leaving() if loop.leaving_count else ()):
                if len(slots):
                    (self._leaving if peer == self._worker else outgoing[peer]).append(slots)
        return outgoing, values

    def distribute(self, batches: Sequence[list[bytes]]) -> None:
        """Deliver each worker's arrays, in worker order."""
        pulling = self._loop.pull_mode != PULL_NONE  # then a silent peer's ghosts must be marked as such
        for peer, fields in enumerate(batches):
            if len(fields) % self._section:
                self._leaving.append(np.frombuffer(fields.pop(), np.uint32))
            if fields or (pulling and peer != self._worker):
                self._mail.take_ghosts(peer, *self._read_section(fields or [b""] * self._section))
            if len(fields) > self._section:
                self._mail.deliver(*self._read_section(fields[self._section :]))
            elif peer == self._worker and self._to_itself:
                self._mail.deliver(*self._to_itself)
        if self._edges and self._leaving:
            self._mail.pull_now()
            self._edges.remove(self._leaving)

    def _collect_direct(self, outgoing: list[list[Array]]) -> int:
        loop, firsts = self._loop, self._frame.topology.partition_map.firsts
        packed_ids, values = self._mail.lists.direct()
        order = np.argsort(packed_ids, kind="stable")
        packed_ids[:], values[:] = packed_ids[order], values[order]
        bounds = np.searchsorted(packed_ids, firsts)
        loop.crossing += len(packed_ids) - int(bounds[self._worker + 1] - bounds[self._worker])
        if self._frame.binding.message.combine:
            self._frame.call(Operation.COMBINE_DIRECT)
            bounds = np.searchsorted(packed_ids[: loop.direct_count], firsts)
        sent = 0
        for peer in np.flatnonzero(np.diff(bounds)):
            part = slice(bounds[peer], bounds[peer + 1])
            section = packed_ids[part] - np.uint32(firsts[peer]), values[part]
            if peer == self._worker:
                self._to_itself = section
                continue
            if not outgoing[peer]:
                self._add_section(outgoing[peer], _NO_RECEIVERS, values[:0])
            sent += self._add_section(outgoing[peer], *section)
        return sent

    def _add_section(self, arrays: list[Array], receivers: Array, values: Array) -> int:
        if not self._has_lists:
            arrays += receivers, values
            return len(values)
        lengths = values["end"] - values["first"]
        at = np.repeat(values["end"] - np.cumsum(lengths), lengths)
        at += np.arange(len(at))
        arrays += receivers, lengths.astype(np.uint32), self._mail.lists.items()[at]
        return len(values)

    def _read_section(self, fields: list[bytes]) -> tuple[Array, Any]:
        receivers, mail = np.frombuffer(fields[0], np.uint32), self._mail
        if not self._has_lists:
            return receivers, np.frombuffer(fields[1], mail.dtype)
        lengths = np.frombuffer(fields[1], np.uint32)
        first = mail.lists.add_items(np.frombuffer(fields[2], mail.lists.items().dtype))
        spans = np.empty(len(lengths), mail.dtype)
        spans["end"] = first + np.cumsum(lengths, dtype=np.int64)
        spans["first"] = spans["end"] - lengths
        return receivers, spans
