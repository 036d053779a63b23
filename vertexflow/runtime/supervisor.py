"""The cluster of worker processes on this machine. It starts, watches and stops them, and collects replies.

It takes no part in a superstep. After any failure it stops every worker, and the next call starts new ones
on the same shards.
"""

from __future__ import annotations

import contextlib
import os
import select
import signal
import socket
import subprocess
import sys
import weakref
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import cloudpickle

from vertexflow import machine
from vertexflow.errors import InputError, RunError
from vertexflow.runtime import shared_file
from vertexflow.runtime.channel import Channel
from vertexflow.runtime.job import Job
from vertexflow.runtime.process import Setup
from vertexflow.runtime.routing import Routing
from vertexflow.runtime.shard import Array, build_directory, build_shard
from vertexflow.runtime.shared_file import SharedArrays

if TYPE_CHECKING:
    from vertexflow.graph import Graph


class WorkerDied(RunError):
    pass


@dataclass
class _Crew:
    """One generation of worker processes, with everything that ends when they do."""

    processes: list[subprocess.Popen[bytes]] = field(default_factory=list)
    channels: list[Channel] = field(default_factory=list)
    transports: list[dict[str, Any]] = field(default_factory=list)
    files: list[int] = field(default_factory=list)
    known_code: set[str] = field(default_factory=set)
    has_shards: bool = False
    parent: int = field(default_factory=os.getpid)

    def stop(self) -> None:
        if self.parent != os.getpid():  # a fork of the user's process does not own them
            return
        for process in self.processes:
            process.kill()  # workers hold nothing that needs saving
        for process in self.processes:
            process.wait()
        for channel in self.channels:
            channel.connection.close()
        _close(self.files)
        vars(self).update(vars(_Crew()))


class Supervisor:
    def __init__(self, workers: int, routing: Routing) -> None:
        self._workers, self._routing = workers, routing
        self._crew = _Crew()
        self._directory, *self._shards = shared = [SharedArrays() for _ in range(workers + 1)]
        self._finalizers = [
            weakref.finalize(self, self._crew.stop),
            weakref.finalize(self, _close, [arrays.file for arrays in shared]),
        ]
        with self._stopping_on_failure():
            self._launch()  # they import NumPy while the shards are built

    def load(self, graph: Graph, owners: Array) -> None:
        self._directed = graph.directed
        self.directory = build_directory(graph.in_degree, owners, self._workers, self._directory.allocate)
        graph.out_weight if graph.weighted else graph.out_degree  # noqa: B018 (cached before the threads race for it)

        def build(worker: int) -> None:
            build_shard(graph, self.directory, worker, self._shards[worker].allocate)

        with ThreadPoolExecutor(machine.available_cpus()) as threads:
            list(threads.map(build, range(self._workers)))

    def call(
        self, method: str, jobs: Sequence[Any], report: Callable[[Any], None] | None = None
    ) -> list[Any]:
        with self._stopping_on_failure():
            if not self._crew.processes:
                self._launch()
            if not self._crew.has_shards:
                self._send_shards()
            self._send_jobs(method, jobs)
            return self._collect(report)

    def close(self) -> None:
        for finalize in self._finalizers:
            finalize()
        vars(self).pop("directory", None)

    @contextlib.contextmanager
    def _stopping_on_failure(self) -> Iterator[None]:
        try:
            yield
        except BaseException:
            self._crew.stop()
            raise

    def _launch(self) -> None:
        crew, workers = self._crew, self._workers

        def kept(file: int) -> int:
            crew.files.append(file)
            return file

        trays = [[kept(shared_file.create()) for _ in range(workers)] for _ in range(2)]
        own_bells, bells = zip(*(map(kept, os.pipe()) for _ in range(workers)), strict=True)
        spin = workers <= machine.available_cpus()
        # A fresh interpreter that imports no `__main__`: forking would hang after a library has used threads.
        command = [
            sys.executable,
            "-P",
            "-c",
            "from vertexflow.runtime.process import main; main()",
            str(os.getpid()),
        ]
        environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path)),
            "OPENBLAS_NUM_THREADS": "1",
        }
        for worker, own_bell in enumerate(own_bells):
            tray = kept(shared_file.create())
            ours, theirs = socket.socketpair()
            with ours, theirs:
                ours.setblocking(True)  # whatever default timeout the user has set
                theirs.setblocking(True)
                crew.channels.append(Channel(ours.detach(), tray))
                files = [theirs.fileno(), tray, own_bell, self._directory.file, self._shards[worker].file]
                process = subprocess.Popen(
                    [*command, *map(str, files[:2])],
                    pass_fds=[*files, *bells, *trays[0], *trays[1]],
                    stdin=subprocess.DEVNULL,
                    env=environment,
                    process_group=0,  # Ctrl-C reaches the parent alone, which then stops them
                )
                crew.processes.append(process)
            crew.transports.append(
                {"worker": worker, "trays": trays, "bells": list(bells), "own_bell": own_bell, "spin": spin}
            )

    def _send_shards(self) -> None:
        directory = self._directory.file, self._directory.places
        for worker, (shard, transport) in enumerate(zip(self._shards, self._crew.transports, strict=True)):
            self._send(
                worker, Setup(directory, (shard.file, shard.places), self._directed, self._routing, transport)
            )
        self._crew.has_shards = True

    def _send_jobs(self, method: str, jobs: Sequence[Any]) -> None:
        first = jobs[0]
        if isinstance(first, Job) and first.code:
            if first.key in self._crew.known_code:
                jobs = [replace(job, code=None) for job in jobs]
            self._crew.known_code.add(first.key)
        with _by_value(first.modules if isinstance(first, Job) else []):
            for worker, job in enumerate(jobs):
                self._send(worker, (method, job))

    def _send(self, worker: int, message: Any) -> None:
        try:
            self._crew.channels[worker].send(message, cloudpickle.dumps)
        except ConnectionError:
            raise self._death(worker) from None
        except (cloudpickle.pickle.PicklingError, TypeError) as error:
            raise InputError(
                f"The program refers to something that cannot be sent to a worker process: {error}"
            ) from error

    def _collect(self, report: Callable[[Any], None] | None) -> list[Any]:
        channels = self._crew.channels
        workers = {channel.connection.fileno(): worker for worker, channel in enumerate(channels)}
        ready = select.poll()
        for file in workers:
            ready.register(file, select.POLLIN)
        replies: dict[int, Any] = {}
        while len(replies) < len(channels):
            for file, _ in ready.poll():
                try:
                    kind, content = channels[workers[file]].receive()
                except (EOFError, OSError):
                    raise self._death(workers[file]) from None
                if kind == "failed":
                    raise content
                if kind == "done":
                    replies[workers[file]] = content
                elif report:
                    report(content)
        return [replies[worker] for worker in range(len(channels))]

    def _death(self, worker: int) -> WorkerDied:
        process = self._crew.processes[worker]
        process.kill()
        status = process.wait()
        cause = (
            f"was killed by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        )
        hint = ", perhaps for lack of memory" if status == -signal.SIGKILL else ""
        return WorkerDied(f"Worker {worker} (process {process.pid}) {cause}{hint}")


@contextlib.contextmanager
def _by_value(modules: list[str]) -> Iterator[None]:
    added = [sys.modules[name] for name in set(modules) - cloudpickle.list_registry_pickle_by_value()]
    for module in added:
        cloudpickle.register_pickle_by_value(module)
    try:
        yield
    finally:
        for module in added:
            cloudpickle.unregister_pickle_by_value(module)


def _close(files: list[int]) -> None:
    while files:
        os.close(files.pop())
