"""The transport between worker processes on one machine."""

from __future__ import annotations

import mmap
import os
import select
import struct
import time
from collections.abc import Sequence

from vertexflow.runtime.transport.wire import Batch
from vertexflow.system.shared_file import Window, write_at

MARK_BYTES = 64  # a cache line for each worker
_SPIN_SECONDS = 0.002  # waking from sleep costs more than a short superstep


class SharedMemory:
    """A worker writes its batches to its own buffer, and then a byte to every other worker's wake-up pipe.

    A buffer is a file in memory, so no write waits for a reader. Each worker has two, and uses them in turn:
    once it has passed a barrier, everyone has finished reading what it wrote before the previous one.
    """

    shares_memory = False

    def __init__(
        self, worker: int, buffers: list[list[int]], pipes: list[int], own_pipe: int, marks: int, spin: bool
    ) -> None:
        self.worker, self.workers, self.workers_here = worker, len(pipes), len(pipes)
        self._buffers = [[Window(buffer) for buffer in turn] for turn in buffers]
        self._pipes = pipes[:worker] + pipes[worker + 1 :]
        self._own_pipe = own_pipe
        self._woken = select.poll()
        self._woken.register(own_pipe, select.POLLIN)
        self._spin_seconds = _SPIN_SECONDS if spin else 0
        self._table = struct.Struct(f"{self.workers + 1}q")
        self._turn = 0
        self._mark = memoryview(mmap.mmap(marks, 0))[MARK_BYTES * worker :].cast("q")

    def exchange(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        buffers = self._buffers[self._turn]
        self._turn ^= 1
        offsets = [self._table.size]
        for batch in batches:
            write_at(buffers[self.worker].file, batch, offsets[-1])
            offsets.append(offsets[-1] + len(batch))
        write_at(buffers[self.worker].file, self._table.pack(*offsets), 0)
        self._barrier()
        received = list(batches)
        for peer, buffer in enumerate(buffers):
            if peer != self.worker:
                first, end = struct.unpack_from("2q", buffer.up_to(self._table.size), 8 * self.worker)
                received[peer] = buffer.up_to(end)[first:end]
        return received

    def release(self) -> None:
        self._barrier()
        for buffers in self._buffers:
            os.ftruncate(buffers[self.worker].file, 0)

    def mark(self, superstep: int) -> None:
        self._mark[0] = superstep + 1

    def _barrier(self) -> None:
        # It is enough to count bytes, whoever wrote them. One may come early, for the next barrier, but only
        # from a worker that has passed this one, and then every worker has reached this one.
        for pipe in self._pipes:
            os.write(pipe, b".")
        missing = len(self._pipes)
        while missing:
            self.spin_until(self._woken)
            missing -= len(os.read(self._own_pipe, missing))

    def spin_until(self, ready: select.poll) -> None:
        """Stay awake for a moment, if there is a CPU for it, in case the wait is short."""
        sleep_at = time.perf_counter() + self._spin_seconds
        while not ready.poll(0) and time.perf_counter() < sleep_at:
            os.sched_yield()


def marked_superstep(marks: int, worker: int) -> int:
    return int(struct.unpack("q", os.pread(marks, 8, MARK_BYTES * worker))[0]) - 1
