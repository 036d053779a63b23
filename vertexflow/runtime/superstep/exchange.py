"""Turns a superstep's broadcasts and letters into batches, and arriving batches into messages.

After its header a batch has up to two sections, broadcasts and letters. Each is `slots, values`, followed by
`items` for list messages, whose values are then their lengths. Broadcasts leave their slots empty when they
fill every export.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from vertexflow.runtime.loops import messages
from vertexflow.runtime.loops import registers as step
from vertexflow.runtime.partition.local_matrix import Links
from vertexflow.runtime.superstep.workspace import Workspace
from vertexflow.system.shared_file import Array

_NO_SLOTS = np.empty(0, np.uint32)


class Post:
    def __init__(self, space: Workspace) -> None:
        self._space, self._loop, self._arrays = space, space.loop, space.frame.arrays
        self._worker, self._workers = space.topology.transport.worker, space.topology.transport.workers
        self._has_lists = bool(space.binding.message.item)
        self._section = 3 if self._has_lists else 2
        self._own_letters: tuple[Array, Array] | None = None

    def collect(self, links: Links) -> tuple[list[list[Array]], int]:
        """The arrays for each worker, and how many values they carry."""
        loop, arrays = self._loop, self._arrays
        outgoing: list[list[Array]] = []
        values = 0
        for peer, count in enumerate(arrays["batch_counts"].tolist()):
            outgoing.append([])
            if count:
                first, end = links.exports.item(peer) - loop.size, links.exports.item(peer + 1) - loop.size
                in_order = count == end - first and loop.audible != step.NOBODY
                slots = _NO_SLOTS if in_order else arrays["batch_slots"][first : first + count]
                values += self._add_section(
                    outgoing[peer], slots, arrays["batch_values"][first : first + count]
                )
        self._own_letters = None
        return outgoing, values + (self._collect_letters(outgoing) if loop.letter_count else 0)

    def distribute(self, links: Links, batches: Sequence[list[bytes]]) -> None:
        """Deliver each worker's fields, in worker order."""
        pulling = self._loop.audible != step.NOBODY
        for peer, fields in enumerate(batches):
            if pulling or fields:
                self._take_broadcasts(links, peer, fields[: self._section], pulling)
            if len(fields) > self._section:
                self.deliver(*self._read_section(fields[self._section :]))
            elif peer == self._worker and self._own_letters:
                self.deliver(*self._own_letters)

    def deliver(self, slots: Array, values: Array) -> None:
        self._call(step.DELIVER_LETTERS, slots, values)

    def _take_broadcasts(self, links: Links, peer: int, fields: list[bytes], pulling: bool) -> None:
        first, end = links.imports.item(peer), links.imports.item(peer + 1)
        if first == end:
            return
        slots, values = self._read_section(fields or [b""] * self._section)
        if pulling:
            in_order = len(values) > len(slots)
            self._arrays["was_sent"][first:end] = in_order
            if in_order:
                self._arrays["heard"][first:end] = values
                return
            if len(values) < end - first:
                self._loop.audible = step.SOME
        self._loop.arrived_first = first
        self._call(step.IMPORT, slots if len(slots) else np.arange(len(values), dtype=np.uint32), values)

    def _call(self, operation: int, slots: Array, values: Array) -> None:
        self._space.frame.bind(arrived_slots=slots, arrived_values=values)
        self._loop.arrived_count = len(values)
        self._space.call(operation)

    def _collect_letters(self, outgoing: list[list[Array]]) -> int:
        loop, firsts = self._loop, self._space.topology.directory.firsts
        positions, values = (
            self._arrays[name][: loop.letter_count] for name in ("letter_positions", "letter_values")
        )
        order = np.argsort(positions, kind="stable")
        positions[:], values[:] = positions[order], values[order]
        bounds = np.searchsorted(positions, firsts)
        loop.crossing += len(positions) - int(bounds[self._worker + 1] - bounds[self._worker])
        if self._space.binding.message.combine:
            self._space.call(step.MERGE_LETTERS)
            bounds = np.searchsorted(positions[: loop.letter_count], firsts)
        sent = 0
        for peer in np.flatnonzero(np.diff(bounds)):
            part = slice(bounds[peer], bounds[peer + 1])
            letters = positions[part] - np.uint32(firsts[peer]), values[part]
            if peer == self._worker:
                self._own_letters = letters
                continue
            if not outgoing[peer]:
                self._add_section(outgoing[peer], _NO_SLOTS, values[:0])
            sent += self._add_section(outgoing[peer], *letters)
        return sent

    def _add_section(self, arrays: list[Array], slots: Array, values: Array) -> int:
        if not self._has_lists:
            arrays += slots, values
            return len(values)
        lengths = values["end"] - values["first"]
        at = np.repeat(values["end"] - np.cumsum(lengths), lengths)
        at += np.arange(len(at))
        arrays += slots, lengths.astype(np.uint32), self._arrays["items"][at]
        return len(values)

    def _read_section(self, fields: list[bytes]) -> tuple[Array, Any]:
        slots = np.frombuffer(fields[0], np.uint32)
        if not self._has_lists:
            return slots, np.frombuffer(fields[1], self._space.moved)
        lengths, items = (
            np.frombuffer(fields[1], np.uint32),
            np.frombuffer(fields[2], self._arrays["items"].dtype),
        )
        first = self._loop.item_count
        if first + len(items) > self._loop.capacity:
            raise MemoryError(messages.FULL)
        self._arrays["items"][first : first + len(items)] = items
        self._loop.item_count += len(items)
        spans = np.empty(len(lengths), self._space.moved)
        spans["end"] = first + np.cumsum(lengths, dtype=np.int64)
        spans["first"] = spans["end"] - lengths
        return slots, spans
