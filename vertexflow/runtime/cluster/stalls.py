"""Notices a run that has stopped making progress, and names the worker that holds it up.

The caller's side reads the workers' beacons whenever it is polled: while it waits for worker processes, and
from inside a compiled program's long loops. So it needs nothing of a worker that is frozen.
"""

from __future__ import annotations

import ctypes
import logging
import threading
import time
from collections.abc import Callable
from numbers import Real
from typing import TYPE_CHECKING, Any, TypeVar

from vertexflow.errors import InputError, RunError
from vertexflow.runtime.cluster.cluster import Cluster
from vertexflow.runtime.cluster.ranks import RankCluster
from vertexflow.runtime.job import Report
from vertexflow.runtime.transport.beacon import Reading
from vertexflow.runtime.transport.mpi import ranks

if TYPE_CHECKING:
    from vertexflow.graph import Graph

WARNING_SECONDS = 60
_LOOK_SECONDS = 0.1
_T = TypeVar("_T")


class _Stalled(BaseException):
    """Ends a run. As with Ctrl-C, no handler of a program's errors may take it for one."""


class StallWatch:
    """For one call of an Engine's workers."""

    def __init__(self, name: str, cluster: Cluster, graph: Graph, limit: float | None) -> None:
        if limit is not None and not (isinstance(limit, Real) and limit > 0):
            raise InputError(f"stall_limit must be a number of seconds above 0, not {limit!r}")
        self._name, self._cluster, self._graph, self._limit = name, cluster, graph, limit
        self._looked_at = time.monotonic()
        self._readings: dict[int, Reading] = {}
        self._seconds = 0.0  # for which no beacon has changed
        self._complaint = ""
        self._is_in_callback = False
        self._is_rank = isinstance(cluster, RankCluster)

    def run(self, work: Callable[[], _T]) -> _T:
        """Do the work, which must poll `check`. With a limit, Python code that never polls is ended too."""
        if self._limit is None:
            return work()
        done, caller = threading.Event(), ctypes.c_ulong(threading.get_ident())

        def keep_watch() -> None:
            while not done.wait(_LOOK_SECONDS):
                if self._has_stalled():
                    if self._is_rank:  # the others wait inside MPI, where no exception reaches them
                        ranks().abort(self._complaint)
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(caller, ctypes.py_object(_Stalled))
                    return

        watcher = threading.Thread(target=keep_watch)
        try:
            try:
                watcher.start()
                return work()
            finally:
                done.set()
                watcher.join()
        except _Stalled:
            raise RunError(f"{self._complaint}, which is the limit") from None

    def excusing(self, callback: Report | None) -> Report | None:
        """The caller's callback, whose time counts against no worker."""

        def report(event: dict[str, Any]) -> None:
            assert callback
            self._is_in_callback = True
            try:
                callback(event)
            finally:
                self._is_in_callback = False

        return report if callback else None

    def check(self) -> None:
        if self._limit is None and time.monotonic() > self._looked_at + _LOOK_SECONDS and self._has_stalled():
            logging.getLogger("vertexflow").warning("%s. The run goes on.", self._complaint)

    def _has_stalled(self) -> bool:
        """True once for each stall."""
        then, self._looked_at = self._looked_at, time.monotonic()
        earlier, self._readings = self._readings, self._cluster.readings()
        is_idle = self._is_in_callback or all(reading.superstep < 0 for reading in earlier.values())
        if is_idle or earlier != self._readings:
            self._seconds = 0.0
            return False
        # A long gap between two looks is the caller's own: it was suspended.
        before, self._seconds = self._seconds, self._seconds + min(self._looked_at - then, 1)
        worker, (superstep, local, _) = min(earlier.items(), key=lambda item: item[1].beats)
        # A rank sees only itself. If it runs no vertex, it gives the one that does the time to speak first.
        may_be_waiting = self._is_rank and local < 0
        limit = (self._limit or WARNING_SECONDS) * (1 + may_be_waiting)
        if not before < limit <= self._seconds:
            return False
        place = f"in superstep {superstep}" if superstep >= 0 else "before its first superstep"
        if local >= 0:
            partition_map = self._cluster.partition_map
            index = partition_map.indices[partition_map.span(worker)][local]
            place += f", at vertex {self._graph.ids_at([index]).item()!r}"
        elif may_be_waiting:
            place += ", or waits there for another rank"
        self._complaint = f"{self._name} is stuck on worker {worker} {place}: no progress for {limit:g} s"
        return True
