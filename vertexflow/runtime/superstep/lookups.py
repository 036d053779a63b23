"""Answers `v.ask(index)` at the end of a superstep, by request and response.

A worker asks a peer once for each distinct vertex, however many of its own want to know. So when a whole
component asks its root, the root's worker gets one request from each peer, and the root itself does not run.
"""

from collections.abc import Callable, Sequence

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import fetch_ahead
from vertexflow.runtime.superstep.frame import ProgramFrame, zeros
from vertexflow.system.shared_file import Array

# Sends each worker its arrays, and returns the bytes of those that each sent.
Swap = Callable[[list[list[Array]]], Sequence[Sequence[bytes]]]


class Lookups:
    def __init__(self, frame: ProgramFrame, fields: dict[str, Array]) -> None:
        self._topology = topology = frame.topology
        self._pairs = [(fields[lookup.of], fields[name]) for name, lookup in frame.binding.lookups.items()]
        self._count = frame.scalars["asking.count"]
        self._askers, self._asked = zeros(topology.size + 1, np.uint32), zeros(topology.size, np.uint32)
        frame.bind(**{"asking.askers": self._askers, "asking.asked": self._asked})
        self._places = zeros(topology.partition_map.firsts[-1], np.uint32)  # by packed id; zeros between uses

    @property
    def has_questions(self) -> bool:
        return bool(self._count.item())

    def answer(self, swap: Swap) -> tuple[int, int]:
        """All workers call it together. Return its questions across the cut, and the values it sent."""
        partition_map, span = self._topology.partition_map, self._topology.span
        askers = self._askers[: self._count.item()]
        self._count[0] = 0
        wanted, remote = np.empty(len(askers), np.uint32), np.empty(len(askers), np.uint32)
        own = span.start, span.stop
        count = _list_wanted(
            askers, self._asked, partition_map.packed_ids, *own, self._places, wanted, remote
        )
        remote = np.sort(remote[:count])  # which groups them by owner
        self._places[remote] = np.arange(1, count + 1)
        firsts, cuts = partition_map.firsts, remote.searchsorted(partition_map.firsts)
        requests = [
            remote[cuts[peer] : cuts[peer + 1]] - np.uint32(firsts[peer]) for peer in range(len(cuts) - 1)
        ]
        asked_of_us = swap([[local_ids] if len(local_ids) else [] for local_ids in requests])
        theirs = [np.frombuffer(raw[0] if raw else b"", np.uint32) for raw in asked_of_us]
        replies = swap(
            [[field[ids].ravel() for field, _ in self._pairs] if len(ids) else [] for ids in theirs]
        )
        crossing = 0
        for at, (field, answers) in enumerate(self._pairs):
            arrived = np.frombuffer(b"".join(raw[at] for raw in replies if raw), field.dtype)
            arrays = field.reshape(-1), arrived, answers.reshape(-1)
            crossing = _copy_answers(
                askers, wanted, *own, self._places, *arrays, int(np.prod(field.shape[1:]))
            )
        self._places[remote] = 0
        return crossing, count + sum(map(len, theirs))


@kernel
def _list_wanted(
    askers: Array,
    asked: Array,
    packed_ids: Array,
    first: int,
    end: int,
    seen: Array,
    wanted: Array,
    remote: Array,
) -> int:
    """Fill `wanted` with each asker's packed id, and `remote` with the distinct ones of other workers."""
    for at in range(len(askers)):
        wanted[at], asked[askers[at]] = asked[askers[at]] - 1, 0
    count = 0
    for at in range(len(askers)):
        wanted[at] = packed_id = packed_ids[fetch_ahead(packed_ids, wanted, at)]
        if not first <= packed_id < end and not seen[packed_id]:
            seen[packed_id], remote[count] = 1, packed_id
            count += 1
    return count


@kernel
def _copy_answers(
    askers: Array,
    wanted: Array,
    first: int,
    end: int,
    places: Array,
    field: Array,
    arrived: Array,
    answers: Array,
    width: int,
) -> int:
    """Return how many of the answers came from other workers."""
    crossing = 0
    for at in range(len(askers)):
        is_own = first <= wanted[at] < end
        crossing += not is_own
        source = (wanted[at] - first if is_own else places[wanted[at]] - 1) * width
        for item in range(width):
            answers[askers[at] * width + item] = field[source + item] if is_own else arrived[source + item]
    return crossing
