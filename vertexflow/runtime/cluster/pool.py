"""One generation of worker processes on this machine, and everything that ends when they do."""

from __future__ import annotations

import contextlib
import errno
import os
import resource
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

from vertexflow.errors import RunError
from vertexflow.runtime.cluster.channel import Channel
from vertexflow.runtime.transport.beacon import Beacon
from vertexflow.runtime.transport.shared_memory import Board
from vertexflow.system import machine, shared_file, streams

_FILES_A_WORKER = (
    9  # in the parent: three buffers, a wake-up pipe's two ends, a socket, a shard and two mappings
)
_FILES_BESIDES = 32
_START = "import gc; gc.disable(); from vertexflow.runtime.cluster.process import main; main()"


class WorkerPool:
    def __init__(self) -> None:
        self.processes: list[subprocess.Popen[bytes]] = []
        self.channels: list[Channel] = []
        self.transports: list[dict[str, Any]] = []  # the arguments of each worker's SharedMemory
        self.beacons: list[Beacon] = []
        self.known_code: set[str] = set()
        self.is_set_up = False
        self.is_busy = False  # a call has been sent, and not all its replies have been read
        self._files: list[int] = []
        self._parent = os.getpid()

    @property
    def is_usable(self) -> bool:
        """False if a call was cut short, or in a fork, whose parent is still talking to these workers."""
        return not self.is_busy and self._parent == os.getpid()

    def launch(self, workers: int) -> None:
        """Start the processes. They need no graph yet."""
        allow_open_files(workers)
        with explaining_limits(workers):
            streams.fill_closed_streams()  # a worker would take a shared file there for its own stream
            try:
                self._launch(workers)
            except BaseException:
                self.stop()
                raise

    def _launch(self, workers: int) -> None:
        buffers = [[self._kept(shared_file.create()) for _ in range(workers)] for _ in range(2)]
        board = self._kept(shared_file.create())
        self.beacons = Board(board, workers).beacons
        own_pipes, pipes = zip(*(map(self._kept, os.pipe()) for _ in range(workers)), strict=True)
        spin = workers <= machine.available_cpus()
        # A fresh interpreter imports no `__main__`. Forking would hang after a library has used threads.
        command = [sys.executable, "-P", "-c", _START]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "OPENBLAS_NUM_THREADS": "1",
        }
        for worker, own_pipe in enumerate(own_pipes):
            buffer = self._kept(shared_file.create())
            ours, theirs = socket.socketpair()
            with ours, theirs:
                ours.setblocking(True)  # whatever default timeout the user has set
                theirs.setblocking(True)
                self.channels.append(Channel(ours.detach(), buffer))
                own = [theirs.fileno(), buffer, own_pipe]
                process = subprocess.Popen(
                    [*command, *map(str, [os.getpid(), theirs.fileno(), buffer])],
                    pass_fds=[*own, board, *pipes, *buffers[0], *buffers[1]],
                    stdin=subprocess.DEVNULL,
                    stdout=None if os.get_inheritable(1) else subprocess.DEVNULL,
                    stderr=None if os.get_inheritable(2) else subprocess.DEVNULL,
                    env=environment,
                    process_group=0,  # Ctrl-C reaches the parent alone, which then stops them
                )
                self.processes.append(process)
            common = {"buffers": buffers, "pipes": list(pipes), "board": board, "spin": spin}
            self.transports.append({"worker": worker, "own_pipe": own_pipe, **common})

    def death_of(self, worker: int) -> WorkerDied:
        """End the others too, and say what became of a worker whose channel has closed."""
        self._kill()
        process = self.processes[worker]
        status = process.returncode
        cause = f"exited with status {status}"
        if status < 0:
            cause = f"was killed by {signal.Signals(-status).name}"
        superstep = self.beacons[worker].read().superstep
        place = "outside a superstep" if superstep < 0 else f"in superstep {superstep}"
        return WorkerDied(f"Worker {worker} (process {process.pid}) {cause} {place}", superstep, status)

    def stop(self) -> None:
        """End the workers, and leave a pool that can be launched again. A fork only lets go of them."""
        self.is_busy = True  # so that a stop that Ctrl-C cuts short is made again
        if self._parent == os.getpid():
            self._kill()
        for channel in self.channels:
            channel.connection.close()
        while self._files:
            os.close(self._files.pop())
        vars(self).update(vars(WorkerPool()))

    def _kill(self) -> None:
        for process in self.processes:
            process.kill()  # workers hold nothing that needs saving
        for process in self.processes:
            process.wait()

    def _kept(self, file: int) -> int:
        self._files.append(file)
        return file


class WorkerDied(Exception):
    def __init__(self, message: str, superstep: int, status: int) -> None:
        super().__init__(message)
        self.superstep, self.status = superstep, status


def allow_open_files(workers: int) -> None:
    """Raise the soft limit on open files, as far as the workers need and the hard limit allows."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with explaining_limits(workers):
        wanted = len(os.listdir("/dev/fd")) + _FILES_A_WORKER * workers + _FILES_BESIDES
    if soft != resource.RLIM_INFINITY and soft < wanted:
        allowed = wanted if hard == resource.RLIM_INFINITY else min(wanted, hard)
        resource.setrlimit(resource.RLIMIT_NOFILE, (allowed, hard))


@contextlib.contextmanager
def explaining_limits(workers: int) -> Iterator[None]:
    """Turn the system's refusals into errors that name the limit."""
    try:
        yield
    except OSError as error:
        files, allowed = _FILES_A_WORKER * workers + _FILES_BESIDES, resource.RLIMIT_NOFILE
        causes: dict[int | None, str] = {
            errno.EMFILE: f"they need about {files:,} open files, and the limit is "
            f"{resource.getrlimit(allowed)[0]:,}. Raise it (ulimit -n)",
            errno.EAGAIN: "the system allows no more processes. Raise the limit (ulimit -u)",
            errno.EFBIG: "their shared memory passes the limit on the size of a file. Raise it (ulimit -f)",
            errno.ENOMEM: "the system is out of memory. Free some",
        }
        if error.errno not in causes:
            raise
        raise RunError(f"Cannot run {workers} workers: {causes[error.errno]}, or use fewer workers") from None
