"""The cluster of worker processes on this machine. It starts and watches them, and collects their replies.

It takes no part in a superstep. When a worker dies, it replaces all of them on the same shards and sends the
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

from vertexflow.edges.threads import ahead
from vertexflow.errors import RunError
from vertexflow.runtime.cluster import Report
from vertexflow.runtime.crew import Crew, WorkerDied, allow_open_files, explaining_limits
from vertexflow.runtime.job import Job
from vertexflow.runtime.process import Setup
from vertexflow.runtime.program_code import Packed
from vertexflow.runtime.routing import Routing
from vertexflow.runtime.shard import Array, Directory, build_directory, build_shard
from vertexflow.runtime.shared_file import ArrayFile, drop_pages

if TYPE_CHECKING:
    from vertexflow.graph import Graph

DEATHS_AT_ONE_PLACE = 4  # in a row
DEATHS_WITHOUT_PROGRESS = 20


_launched_early: dict[int, tuple[Crew, list[ArrayFile]]] = {}  # by their number of workers


@contextlib.contextmanager
def launching_early(workers: int) -> Iterator[None]:
    """Let workers start up during the block, for its first Engine of that many: they need no graph yet."""
    _launched_early[workers] = _launch(workers, None)
    try:
        yield
    finally:
        if unused := _launched_early.pop(workers, None):
            _free(*unused)


def _launch(workers: int, graph: Graph | None) -> tuple[Crew, list[ArrayFile]]:
    """Start processes on a store's files, or on empty ones: they import NumPy while those are filled."""
    crew, files, store, numbers = Crew(), list[ArrayFile](), graph.store if graph else None, range(workers)
    allow_open_files(workers)
    try:
        with explaining_limits(workers):
            files.append(store.open_directory() if store else ArrayFile())
            files += ahead(store.open_shard, numbers) if store else (ArrayFile() for _ in numbers)
            crew.launch(files[0], files[1:])
    except BaseException:
        _free(crew, files)
        raise
    return crew, files


class Supervisor:
    def __init__(self, graph: Graph, workers: int, routing: Routing) -> None:
        self._graph, self._workers, self._routing = graph, workers, routing
        self.recoveries = 0
        early = None if graph.store else _launched_early.pop(workers, None)
        self._crew, self._files = early or _launch(workers, graph)  # the directory, then the shards
        self._free = weakref.finalize(self, _free, self._crew, self._files)

    def load(self, owners: Array) -> None:
        graph, (shared, *shards) = self._graph, self._files
        with explaining_limits(self._workers):
            if graph.store:
                self.directory = Directory(**shared.map())
                return
            self.directory = directory = build_directory(graph, owners, self._workers, shared.allocate)
            graph.out_weight if graph.weighted else graph.out_degree  # noqa: B018 (cached before threads race)
            workers = range(self._workers)
            list(
                ahead(lambda worker: build_shard(graph, directory, worker, shards[worker].allocate), workers)
            )

    def call(self, method: str, jobs: Sequence[Any], report: Report | None = None) -> list[Any]:
        self._reported = self._repeated = -1  # the last superstep reported: so far, and before a recovery
        places: list[int] = []  # of the deaths since the run last got further than ever
        while True:
            try:
                return self._attempt(method, jobs, report)
            except WorkerDied as death:
                self._crew.stop()
                self._repeated = self._reported
                if death.superstep > max(places, default=-1):
                    places.clear()
                places.append(death.superstep)
                _give_up_if_stuck(death, places)
                self.recoveries += 1
                logging.getLogger("vertexflow").info("%s. Recovering.", str(death))
            except BaseException:
                self._crew.stop()
                raise

    def close(self) -> None:
        self._free()
        vars(self).pop("directory", None)

    def _attempt(self, method: str, jobs: Sequence[Any], report: Report | None) -> list[Any]:
        crew = self._crew
        if not crew.has_shards:
            self._send_shards()
        if self._graph.store:
            drop_pages(self._graph.in_degree)  # what the caller has read of a store's vertices
        first = jobs[0]
        if isinstance(first, Job):
            binding: Any = Packed(first.binding, first.modules)
            code = None if first.key in crew.known_code else first.code
            jobs = [replace(job, binding=binding, code=code) for job in jobs]
            if code:
                crew.known_code.add(first.key)
        for worker, job in enumerate(jobs):
            self._send(worker, (method, job))
        return self._collect(report)

    def _send_shards(self) -> None:
        crew, (directory, *shards) = self._crew, self._files
        if not crew.processes:
            with explaining_limits(self._workers):
                crew.launch(directory, shards)
        for worker, (shard, transport) in enumerate(zip(shards, crew.transports, strict=True)):
            self._send(worker, Setup(directory, shard, self._graph.directed, self._routing, transport))
        crew.has_shards = True

    def _send(self, worker: int, message: Any) -> None:
        try:
            self._crew.channels[worker].send(message)
        except ConnectionError:
            raise self._crew.death_of(worker) from None

    def _collect(self, report: Report | None) -> list[Any]:
        channels = self._crew.channels
        workers = {channel.connection.fileno(): worker for worker, channel in enumerate(channels)}
        ready = select.poll()
        for file in workers:
            ready.register(file, select.POLLIN)
        replies: dict[int, Any] = {}
        while len(replies) < len(channels):
            for file, _ in ready.poll():
                if not (message := channels[workers[file]].receive()):
                    death = self._crew.death_of(workers[file])
                    while message := channels[0].receive():  # a checkpoint may be ahead of what we have read
                        self._pass_on(message, report)
                    raise death
                if message[0] == "done":
                    replies[workers[file]] = message[1]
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


def _free(crew: Crew, files: list[ArrayFile]) -> None:
    crew.stop()
    while files:
        files.pop().close()
