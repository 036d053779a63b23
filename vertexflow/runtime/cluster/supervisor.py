"""The cluster of worker processes on this machine. It starts and watches them, and collects their replies.

It takes no part in a superstep. When a worker dies, it replaces all of them on equal shards and sends the
same jobs again, which resume from their checkpoint if they have one.
"""

from __future__ import annotations

import contextlib
import logging
import select
import signal
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from vertexflow.compile import interrupts
from vertexflow.errors import RunError
from vertexflow.runtime.cluster.pickling import PickledBinding
from vertexflow.runtime.cluster.pool import WorkerDied, WorkerPool, explaining_limits
from vertexflow.runtime.cluster.process import Setup
from vertexflow.runtime.job import Job, Report
from vertexflow.runtime.partition.partition_map import PartitionMap, build_partition_map
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.shard import write_shard
from vertexflow.runtime.transport.beacon import Reading
from vertexflow.system import machine
from vertexflow.system.shared_file import Array, ArrayFile, drop_pages
from vertexflow.system.threads import ahead

if TYPE_CHECKING:
    from vertexflow.graph import Graph

DEATHS_AT_ONE_PLACE = 4  # in a row
DEATHS_WITHOUT_PROGRESS = 20
_POLL_MILLISECONDS = 50  # between looks at whether another thread has closed the Engine


_launched_early: dict[int, WorkerPool] = {}  # by their number of workers
_PARTITION_MAP = -1  # beside the shards' files, which go by their workers' numbers


@contextlib.contextmanager
def launching_early(workers: int) -> Iterator[None]:
    """Let workers start up during the block, for its first Engine of that many."""
    _launched_early[workers] = pool = WorkerPool()
    try:
        pool.launch(workers)
        yield
    finally:
        if _launched_early.pop(workers, None):
            pool.stop()


class Supervisor:
    def __init__(self, workers: int, routing: Routing) -> None:
        self._workers, self.routing = workers, routing
        self.recoveries = 0
        self._pool = _launched_early.pop(workers) if workers in _launched_early else WorkerPool()
        self._files: dict[int, ArrayFile] = {}
        self._free = weakref.finalize(self, _free, self._pool, self._files)
        if not self._pool.processes:
            self._pool.launch(workers)  # they import NumPy while the shards are made

    def load(self, graph: Graph, owners: Array) -> None:
        self._graph, self._pool.is_set_up = graph, False
        _close(self._files, list(self._files))
        with explaining_limits(self._workers):
            self._files[_PARTITION_MAP] = file = (
                graph.store.open_partition_map() if graph.store else ArrayFile()
            )
            if not graph.store:
                file.fill(build_partition_map(graph, owners, self._workers).arrays())
            self.partition_map = PartitionMap.from_arrays(file.map())
        self._make_shards()

    def call(self, method: str, jobs: Sequence[Any], report: Report | None = None) -> list[Any]:
        self._reported = self._repeated = -1  # the last superstep reported: so far, and before a recovery
        places: list[int] = []  # of the deaths since the run last got further than ever
        if not self._pool.is_usable:
            self._pool.stop()
        while True:
            try:
                self._pool.is_busy = True
                replies = self._attempt(method, jobs, report)
                self._pool.is_busy = False
                return replies
            except WorkerDied as death:
                self._pool.stop()
                self._repeated = self._reported
                if death.superstep > max(places, default=-1):
                    places.clear()
                places.append(death.superstep)
                _give_up_if_stuck(death, places)
                self.recoveries += 1
                logging.getLogger("vertexflow").info("%s. Recovering.", str(death))
            except BaseException:
                self._pool.stop()
                raise

    def tell(self, method: str, job: Any) -> None:
        if self._pool.is_usable and self._pool.is_set_up:
            self.call(method, [job] * self._workers)

    def readings(self) -> dict[int, Reading]:
        return dict(enumerate(beacon.read() for beacon in self._pool.beacons))

    def close(self) -> None:
        self._free()
        vars(self).pop("partition_map", None)

    def _attempt(self, method: str, jobs: Sequence[Any], report: Report | None) -> list[Any]:
        pool = self._pool
        if not pool.is_set_up:
            self._set_up()
            if method not in (
                "measure",
                "prepare",
            ):  # these workers replace others, and must be as ready as they were
                self._attempt("prepare", [None] * self._workers, None)
        if self._graph.store:
            drop_pages(self._graph.in_degree)  # what the caller has read of a store's vertices
        first = jobs[0]
        if isinstance(first, Job):
            binding: Any = PickledBinding(first.binding, first.modules)
            code = None if first.key in pool.known_code else first.code
            jobs = [replace(job, binding=binding, code=code) for job in jobs]
            if code:
                pool.known_code.add(first.key)
        for worker, job in enumerate(jobs):
            self._send(worker, (method, job))
        return self._collect(report)

    def _set_up(self) -> None:
        pool = self._pool
        if not pool.processes:
            pool.launch(self._workers)
        for worker, transport in enumerate(pool.transports):
            self._send(worker, Setup(self._graph.directed, self.routing, transport))
            self._send(worker, self._files[_PARTITION_MAP])
        self._collect(None)
        pool.known_code.clear()
        pool.is_set_up = True

    def _make_shards(self) -> None:
        def make(worker: int) -> None:
            store = self._graph.store
            self._files[worker] = file = store.open_shard(worker) if store else ArrayFile()
            if not store:
                write_shard(self._graph, self.partition_map, worker, file.allocate)

        if self._graph.weighted:
            _ = self._graph.out_weight  # worked out once, before the threads all want it
        missing = [worker for worker in range(self._workers) if worker not in self._files]
        try:
            with explaining_limits(self._workers):
                list(ahead(make, missing))
        except BaseException:
            _close(self._files, missing)  # they may be half written
            raise
        machine.trim_memory()

    def _hand_over_shard(self, worker: int) -> None:
        """Send a worker its shard, and free our copy. If it asks again, we rebuild that from the Graph."""
        if worker not in self._files:
            self._make_shards()  # the other workers are about to ask too
        self._send(worker, self._files[worker])
        if not self._graph.store:
            _close(self._files, [worker])

    def _send(self, worker: int, message: Any) -> None:
        channel = self._pool.channels[worker]
        try:
            if isinstance(message, ArrayFile):
                channel.send_file(message, self._pool.processes[worker].pid)
            else:
                channel.send(message)
        except ConnectionError:
            raise self._pool.death_of(worker) from None

    def _collect(self, report: Report | None) -> list[Any]:
        channels = self._pool.channels
        workers = {channel.connection.fileno(): worker for worker, channel in enumerate(channels)}
        ready = select.poll()
        for file in workers:
            ready.register(file, select.POLLIN)
        replies: dict[int, Any] = {}
        while len(replies) < len(channels):
            interrupts.thread.check()
            for file, _ in ready.poll(_POLL_MILLISECONDS):
                if not (message := channels[workers[file]].receive()):
                    death = self._pool.death_of(workers[file])
                    while message := channels[0].receive():  # a checkpoint may be ahead of what we have read
                        self._pass_on(message, report)
                    raise death
                if message[0] == "done":
                    replies[workers[file]] = message[1]
                elif message[0] == "shard":
                    self._hand_over_shard(workers[file])
                else:
                    self._pass_on(message, report)
        return [replies[worker] for worker in range(len(channels))]

    def _pass_on(self, message: tuple[str, Any], report: Report | None) -> None:
        kind, content = message
        if kind == "failed":
            raise content
        if kind == "event" and report and content["superstep"] > self._repeated:
            self._reported = content["superstep"]
            report(content)


def _give_up_if_stuck(death: WorkerDied, places: list[int]) -> None:
    if places[-DEATHS_AT_ONE_PLACE:] == [death.superstep] * DEATHS_AT_ONE_PLACE:
        count = f"{DEATHS_AT_ONE_PLACE} deaths at the same place"
    elif len(places) >= DEATHS_WITHOUT_PROGRESS:
        count = f"{len(places)} deaths without progress"
    else:
        return
    hint = " The system sends SIGKILL when memory runs out." if death.status == -signal.SIGKILL else ""
    raise RunError(f"{death}. Giving up after {count}.{hint}") from None


def _free(pool: WorkerPool, files: dict[int, ArrayFile]) -> None:
    pool.stop()
    _close(files, list(files))


def _close(files: dict[int, ArrayFile], keys: list[int]) -> None:
    for key in files.keys() & keys:
        files.pop(key).close()
