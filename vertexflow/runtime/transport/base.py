"""Transports move encoded batches between workers, and nothing else. Each exchange is also the barrier."""

from __future__ import annotations

import mmap
import os
import select
import struct
import time
from collections.abc import Sequence
from typing import Protocol

import numpy as np

from vertexflow.runtime.transport import wire
from vertexflow.runtime.transport.wire import Batch
from vertexflow.system.shared_file import Array, Window, write_at

MARK_BYTES = 64  # a cache line for each worker
_SPIN_SECONDS = 0.002  # waking from sleep costs more than a short superstep


class Transport(Protocol):
    worker: int
    workers: int
    workers_here: int  # those that share this machine's memory

    def exchange(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        """Give `batches[p]` to each worker p, and return what each gave us. Our own comes back as it is.

        What is returned may be overwritten by the next call.
        """

    def release(self) -> None:
        """Give back the memory that large exchanges took. Every worker calls it at the same point."""

    def mark(self, superstep: int) -> None:
        """Leave word of the superstep that begins, or -1 for none, for whoever finds this worker dead."""


def exchange_arrays(transport: Transport, outgoing: Sequence[Sequence[Array]]) -> list[Sequence[Array]]:
    """Swap a few flat arrays with every worker. Each has the dtypes of the ones we keep for ourselves."""
    own = outgoing[transport.worker]
    batches = [
        b"" if to == transport.worker else wire.encode(None, arrays) for to, arrays in enumerate(outgoing)
    ]
    received = [
        [np.frombuffer(raw, like.dtype) for raw, like in zip(wire.decode(batch)[1], own, strict=True)]
        if batch
        else own
        for batch in transport.exchange(batches)
    ]
    transport.release()
    return received


class Alone:
    """The transport of a single worker."""

    worker, workers, workers_here = 0, 1, 1

    def exchange(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        return batches

    def release(self) -> None:
        pass

    def mark(self, superstep: int) -> None:
        pass


class SharedMemory:
    """Workers on one machine. Each writes its batches to its own tray, then rings every other's bell.

    A tray is a file in memory, so no write waits for a reader. Two trays alternate: a worker passes one
    barrier only after all the others have finished reading what it wrote before the last.
    """

    def __init__(
        self, worker: int, trays: list[list[int]], bells: list[int], own_bell: int, marks: int, spin: bool
    ) -> None:
        self.worker, self.workers, self.workers_here = worker, len(bells), len(bells)
        self._trays = [[Window(tray) for tray in turn] for turn in trays]
        self._bells = bells[:worker] + bells[worker + 1 :]
        self._own_bell = own_bell
        self._rung = select.poll()
        self._rung.register(own_bell, select.POLLIN)
        self._spin_seconds = _SPIN_SECONDS if spin else 0
        self._table = struct.Struct(f"{self.workers + 1}q")
        self._turn = 0
        self._mark = memoryview(mmap.mmap(marks, 0))[MARK_BYTES * worker :].cast("q")

    def exchange(self, batches: Sequence[Batch]) -> Sequence[Batch]:
        trays = self._trays[self._turn]
        self._turn ^= 1
        offsets = [self._table.size]
        for batch in batches:
            write_at(trays[self.worker].file, batch, offsets[-1])
            offsets.append(offsets[-1] + len(batch))
        write_at(trays[self.worker].file, self._table.pack(*offsets), 0)
        self._barrier()
        received = list(batches)
        for peer, tray in enumerate(trays):
            if peer != self.worker:
                first, end = struct.unpack_from("2q", tray.up_to(self._table.size), 8 * self.worker)
                received[peer] = tray.up_to(end)[first:end]
        return received

    def release(self) -> None:
        self._barrier()
        for trays in self._trays:
            os.ftruncate(trays[self.worker].file, 0)

    def mark(self, superstep: int) -> None:
        self._mark[0] = superstep + 1

    def _barrier(self) -> None:
        # Rings need no names: one that belongs to the next barrier proves that everyone reached this one.
        for bell in self._bells:
            os.write(bell, b".")
        missing = len(self._bells)
        while missing:
            self.spin_until(self._rung)
            missing -= len(os.read(self._own_bell, missing))

    def spin_until(self, ready: select.poll) -> None:
        """Stay awake for a moment, if there is a CPU for it, in case the wait is short."""
        sleep_at = time.perf_counter() + self._spin_seconds
        while not ready.poll(0) and time.perf_counter() < sleep_at:
            os.sched_yield()


def marked_superstep(marks: int, worker: int) -> int:
    return int(struct.unpack("q", os.pread(marks, 8, MARK_BYTES * worker))[0]) - 1
