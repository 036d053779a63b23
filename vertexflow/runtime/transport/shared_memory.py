"""The transport between worker processes on one machine."""

from __future__ import annotations

import mmap
import os
import select
import time
from collections.abc import Sequence

from vertexflow.runtime.transport.base import FEW
from vertexflow.runtime.transport.beacon import BEACON_BYTES, Beacon
from vertexflow.runtime.transport.wire import Batch
from vertexflow.system.shared_file import Window, write_at

_SPIN_SECONDS = 0.002  # waking from sleep costs more than a short superstep


class Board:
    """A small file that all workers and their parent map: the beacons, and where each batch lies."""

    def __init__(self, file: int, workers: int) -> None:
        size = workers * (BEACON_BYTES + 2 * 2 * 8 * workers)
        os.ftruncate(file, size)
        memory = memoryview(mmap.mmap(file, size))
        self.beacons = [Beacon(memory[BEACON_BYTES * worker :][:BEACON_BYTES]) for worker in range(workers)]
        places = memory[BEACON_BYTES * workers :].cast("q")
        rows = [places[first : first + workers] for first in range(0, len(places), workers)]
        # By turn, then by receiver, then by sender. An end of 0 means no batch.
        self.firsts, self.ends = (
            [rows[first : first + workers], rows[first + workers : first + 2 * workers]]
            for first in (0, 2 * workers)
        )


class SharedMemory:
    """A worker writes its batches to its own buffer and their places to the board, and then waits for all.

    A buffer is a file in memory, so no write waits for a reader. Each worker has two, and uses them in turn:
    once it has passed a barrier, everyone has finished reading what it wrote before the previous one.
    """

    shares_memory = False

    def __init__(
        self, worker: int, buffers: list[list[int]], pipes: list[int], own_pipe: int, board: int, spin: bool
    ) -> None:
        self.worker, self.workers, self.workers_here = worker, len(pipes), len(pipes)
        self._buffers = [[Window(buffer) for buffer in turn] for turn in buffers]
        self._board = Board(board, self.workers)
        self.beacon = self._board.beacons[worker]
        self._peers = pipes[:worker] + pipes[worker + 1 :]
        self._parent = [pipes[(worker - 1) // FEW]] if worker else []
        self._children = pipes[FEW * worker + 1 :][:FEW]
        self._own_pipe = own_pipe
        self._woken = select.poll()
        self._woken.register(own_pipe, select.POLLIN)
        self._spin_seconds = _SPIN_SECONDS if spin else 0
        self._turn = 0

    def exchange(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        own, turn = self.worker, self._turn
        buffers, firsts, ends = self._buffers[turn], self._board.firsts[turn], self._board.ends[turn]
        self._turn ^= 1
        first, end, last = 0, 0, None
        for peer, batch in enumerate(batches):
            if batch and peer != own:
                if batch is not last:  # one that goes to many is written once
                    write_at(buffers[own].file, batch, end)
                    first, end, last = end, end + len(batch), batch
                firsts[peer][own], ends[peer][own] = first, end
        self._barrier()
        received: list[Batch] = [b""] * self.workers
        received[own] = batches[own]
        for peer, end in enumerate(ends[own].tolist()):
            if end:
                received[peer], ends[own][peer] = buffers[peer].up_to(end)[firsts[own][peer] : end], 0
        return received

    def release(self) -> None:
        self._barrier()
        for buffers in self._buffers:
            os.ftruncate(buffers[self.worker].file, 0)

    def _barrier(self) -> None:
        """A few workers all wake each other. Many form a tree: they report up it, and wake down it."""
        self.beacon.beat()
        if self.workers <= FEW:
            # It is enough to count bytes, whoever wrote them. One may come early, for the next barrier, but
            # only from a worker that has passed this one, and then every worker has reached this one.
            self._wake(self._peers)
            self._wait(len(self._peers))
        else:
            self._wait(len(self._children))
            self._wake(self._parent)
            self._wait(len(self._parent))
            self._wake(self._children)

    def _wake(self, pipes: list[int]) -> None:
        for pipe in pipes:
            os.write(pipe, b".")

    def _wait(self, missing: int) -> None:
        while missing:
            self.spin_until(self._woken)
            missing -= len(os.read(self._own_pipe, missing))

    def spin_until(self, ready: select.poll) -> None:
        """Stay awake for a moment, if there is a CPU for it, in case the wait is short."""
        sleep_at = time.perf_counter() + self._spin_seconds
        while self._spin_seconds and not ready.poll(0) and time.perf_counter() < sleep_at:
            os.sched_yield()
