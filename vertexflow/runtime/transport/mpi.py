"""The transport between the ranks of an MPI job.

All talk between ranks opens with an exchange of sizes. A rank that has failed or is exiting sends a negative
size instead, so wherever the others are waiting they learn of it, and all raise the same error.
"""

from __future__ import annotations

import atexit
import contextlib
import functools
import os
import re
import sys
import traceback
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow.errors import InputError, RunError
from vertexflow.runtime.failure import portable
from vertexflow.runtime.transport import wire
from vertexflow.runtime.transport.beacon import Beacon
from vertexflow.system import machine

if TYPE_CHECKING:
    pass

_TROUBLE = -1


class Ranks:
    """A Transport. It also gathers values, and makes every rank raise an error if one does."""

    def __init__(self) -> None:
        try:
            from mpi4py import MPI
            from mpi4py.util import pkl5
        except (ImportError, RuntimeError) as error:
            raise InputError(f"Running under mpiexec needs mpi4py ({error}): pip install mpi4py") from None
        self._world, self._wait = pkl5.Intracomm(MPI.COMM_WORLD.Dup()), MPI.Request.Waitall
        self.worker, self.workers = self._world.rank, self._world.size
        if self.workers != machine.mpi_ranks():
            raise InputError(
                f"The launcher started {machine.mpi_ranks()} ranks, but mpi4py sees {self.workers}: "
                "they belong to different MPI libraries"
            )
        self.shares_memory, self.beacon = False, Beacon()
        self.workers_here = self._world.Split_type(MPI.COMM_TYPE_SHARED).size
        self._world.Barrier()
        _unlink_shared_memory()
        self._gone: RunError | None = None
        atexit.register(self.leave)
        forked = RunError(
            "A fork of an MPI rank cannot use MPI. To let it work alone, set VERTEXFLOW_MPI=0 there"
        )
        os.register_at_fork(after_in_child=lambda: setattr(self, "_gone", forked))

    def exchange(self, batches: Sequence[wire.Batch]) -> Sequence[wire.Batch]:
        sizes = self._swap_sizes([len(batch) for batch in batches])
        with self.or_abort():
            received: list[Any] = list(batches)
            requests = []
            for peer, size in enumerate(sizes):
                if peer != self.worker and (size or batches[peer]):
                    received[peer] = np.empty(size, np.uint8).data
                    requests += [self._world.Irecv(piece, peer) for piece in _pieces(received[peer])]
                    requests += [self._world.Isend(piece, peer) for piece in _pieces(batches[peer])]
            self._wait(requests)
        return received

    def release(self) -> None:
        pass

    def gather(self, value: Any) -> list[Any]:
        """Every rank's value."""
        self._swap_sizes([0] * self.workers)
        with self.or_abort():
            return list(self._world.allgather(value))

    def swap(self, values: Sequence[Any]) -> list[Any]:
        """Give `values[r]` to each rank r, and return what each gave us."""
        self._swap_sizes([0] * self.workers)
        with self.or_abort():
            return list(self._world.alltoall(values))

    def free_memory(self) -> int:
        """The bytes that the ranks can take, if each takes the same."""
        with self.together():
            return int(min(self.gather(machine.available_memory() // self.workers_here)) * self.workers)

    @contextlib.contextmanager
    def together(self) -> Iterator[None]:
        """A block that ends alike on every rank: if one raises, all do."""
        try:
            try:
                yield
            except _Elsewhere:
                raise
            except Exception as error:
                if not self._gone:
                    with contextlib.suppress(_Elsewhere):
                        self._swap_sizes([_TROUBLE] * self.workers, portable(error, f"Rank {self.worker}"))
                raise
            self._swap_sizes([0] * self.workers)
        except _Elsewhere as elsewhere:
            raise elsewhere.args[0] from None

    def _swap_sizes(self, sizes: list[int], trouble: BaseException | None = None) -> list[int]:
        if self._gone:
            raise self._gone
        theirs = np.empty(self.workers, np.int64)
        with self.or_abort():
            self._world.Alltoall(np.array(sizes, np.int64), theirs)
            received: list[int] = theirs.tolist()
            if _TROUBLE not in received:
                return received
            troubles = [error for error in self._world.allgather(trouble) if error]
        self._gone = next((error for error in troubles if isinstance(error, _Left)), None)
        raise _Elsewhere(troubles[0])

    def leave(self) -> None:
        if not self._gone:
            with contextlib.suppress(_Elsewhere):
                left = _Left(f"Rank {self.worker} has exited. Every rank must make the same calls")
                self._swap_sizes([_TROUBLE] * self.workers, left)

    @contextlib.contextmanager
    def or_abort(self) -> Iterator[None]:
        """Nothing can bring the ranks back in step once one has left a transfer half done."""
        try:
            yield
        except BaseException as error:
            self.abort("".join(traceback.format_exception_only(error)))

    def abort(self, why: str) -> None:
        """End the whole job, from any thread."""
        print(f"Rank {self.worker}: {why}", file=sys.__stderr__, flush=True)
        self._world.Abort(1)


class _Elsewhere(BaseException):
    """Carries another rank's error to `together`."""


class _Left(RunError):
    pass


@functools.cache
def ranks() -> Ranks:
    return Ranks()


def _unlink_shared_memory() -> None:
    """MPICH removes its segment only on a clean exit. Once every rank has mapped it, it needs no name."""
    with contextlib.suppress(OSError):
        for name in set(re.findall(r"/dev/shm/mpich_shm_\w+$", Path("/proc/self/maps").read_text(), re.M)):
            Path(name).unlink(missing_ok=True)


def _pieces(batch: wire.Batch) -> Iterator[memoryview]:
    """A message counts its bytes in 32 bits."""
    return (memoryview(batch)[at : at + wire.PIECE_BYTES] for at in range(0, len(batch), wire.PIECE_BYTES))
