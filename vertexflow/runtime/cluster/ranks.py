"""Workers as the ranks of an MPI job. Each runs the same script, with its own shard and part of a result."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from vertexflow.errors import InputError
from vertexflow.runtime.checkpoint.identity import digest
from vertexflow.runtime.cluster.in_process import InProcess
from vertexflow.runtime.job import Job, Outcome, Report
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.transport.mpi import ranks
from vertexflow.runtime.transport.shelf import shelf
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.graph import Graph


class RankCluster(InProcess):
    """This rank's worker, and the replies of all."""

    def __init__(self, routing: Routing) -> None:
        self._ranks = ranks()
        super().__init__(routing, self._ranks)

    def load(self, graph: Graph, owners: Array) -> None:
        with self._ranks.together():
            held = (
                [graph.store.folder.facts["files"]]
                if graph.store
                else [owners, graph.in_degree, graph.in_sources, graph.in_weights]
            )
            self._agree("graphs or owners", *held)
            super().load(graph, owners)

    def call(self, method: str, jobs: Sequence[Any], report: Report | None = None) -> list[Any]:
        with self._ranks.together():
            if isinstance(job := jobs[0], Job):
                watch = job.watch != "progress" and job.watch  # progress takes no exchange
                settings = watch or None, job.max_supersteps, bool(job.checkpoint), job.checkpoint_every
                self._agree("programs or settings", job.key, job.sparse, *settings, *job.settings.values())
            (own,) = super().call(method, jobs, report)
            has_every_vertex = method == "collect_fields" or (method == "run" and not job.sparse)
            if not (has_every_vertex and isinstance(own, Outcome) and own.fields and shelf()):
                return self._ranks.gather(own)
            outcomes = self._ranks.gather(replace(own, local_ids=None, fields={}, is_kept=True))
            outcomes[self._ranks.worker] = own
            return outcomes

    def _agree(self, subject: str, *values: Any) -> None:
        if len(set(self._ranks.gather(digest(values)))) > 1:
            raise InputError(
                f"The MPI ranks have different {subject}, and must make the same calls. "
                "To let each work alone, set VERTEXFLOW_MPI=0"
            )
