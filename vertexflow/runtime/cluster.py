"""A cluster is the Engine's hold on its workers, wherever they run. This one has a single, local worker."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Protocol

from vertexflow.runtime.routing import Routing
from vertexflow.runtime.shard import Array, Directory, build_directory, build_shard
from vertexflow.runtime.topology import Topology
from vertexflow.runtime.transport import Alone
from vertexflow.runtime.worker import Worker

if TYPE_CHECKING:
    from vertexflow.graph import Graph


class Cluster(Protocol):
    directory: Directory

    def load(self, graph: Graph, owners: Array) -> None:
        """Give each worker its shard."""

    def call(
        self, method: str, jobs: Sequence[Any], report: Callable[[Any], None] | None = None
    ) -> list[Any]:
        """Call a Worker method on every worker, each with its own job. The replies last until the next call."""

    def close(self) -> None: ...


class InProcess:
    def __init__(self, routing: Routing) -> None:
        self._routing = routing

    def load(self, graph: Graph, owners: Array) -> None:
        self.directory = build_directory(graph.in_degree, owners, 1)
        shard = build_shard(graph, self.directory, 0)
        self._worker = Worker(Topology(shard, self.directory, graph.directed, Alone()), self._routing)

    def call(
        self, method: str, jobs: Sequence[Any], report: Callable[[Any], None] | None = None
    ) -> list[Any]:
        return [getattr(self._worker, method)(report, jobs[0])]

    def close(self) -> None:
        vars(self).clear()
