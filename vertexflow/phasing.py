"""Phases: several programs, run in turn by ordinary Python over fields that stay in the workers."""

from __future__ import annotations

import contextlib
import functools
import itertools
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

from vertexflow.calls import MANY_PASSES, engine_for
from vertexflow.engine import Engine
from vertexflow.errors import InputError, NotConverged
from vertexflow.graph import Graph
from vertexflow.io.summary import counted
from vertexflow.program import Program, State
from vertexflow.result import Result
from vertexflow.runtime.cluster.cluster import Cluster
from vertexflow.runtime.driver.edges import EdgesOfPhases
from vertexflow.runtime.driver.options import RunOptions
from vertexflow.runtime.driver.settings import with_ids
from vertexflow.runtime.driver.stats import add_stats, run_stats
from vertexflow.runtime.job import Job, Place
from vertexflow.tables import Table

_numbers = itertools.count()


@dataclass(frozen=True)
class Phase:
    """What a finished phase gives back. The fields stay in the workers."""

    final: dict[str, Any]  # its parameters and aggregators at the end
    stats: dict[str, Any]
    rows: Table | None


class Phases:
    """Programs that declare a field of the same name share it. `vf.phases` makes one of these.

    It keeps the jobs of the finished phases. If the workers lose the fields, because one died or a phase was
    interrupted, it runs those jobs again.
    """

    def __init__(self, engine: Engine, options: Any) -> None:
        self.engine, self.graph, self._options = engine, engine.graph, options
        self.stats: dict[str, Any] = {}  # of all the phases so far
        self._id = next(_numbers)
        self._finished: list[list[Job]] = []
        self._fields: dict[str, State] = {}
        self._edges = EdgesOfPhases()

    def run(self, program: Program, *, start: Iterable[Any] | None = None) -> Phase:
        """Run the next phase, as `Engine.run` would.

        A field that an earlier phase declared keeps its values, unless the constructor gives others.
        So does an EdgeState, and removed edges stay removed. Messages, halting and aggregators start afresh.
        """
        phase, finished = self.engine._in_turn(
            type(program).__name__,
            functools.partial(self._run, program, start),
            self._options.get("stall_limit"),
        )
        if not finished:
            steps = counted(self.stats["supersteps"], "superstep")
            raise NotConverged(f"{type(program).__name__} did not converge within {steps}", self.result())
        return phase

    def result(self, *names: str, order: Literal["descending", "ascending", "id"] = "descending") -> Result:
        """The named fields as they stand, or all with `output`, and the statistics so far."""
        names = names or tuple(name for name, field in self._fields.items() if field.output)
        for name in {*names} - self._fields.keys():
            raise InputError(f"No phase has declared the field {name!r}")

        def collect(cluster: Cluster) -> Result:
            asked = [(self._id, len(self._finished), names, [*self._edges.outputs])] * self.engine.workers
            outcomes = self._with_fields(
                cluster, lambda: cluster.call("collect_fields", asked), may_skip=False
            )
            placed = self.engine._placed(cluster, outcomes, self._fields)
            edges = self.engine._edges(self._edges.outputs, outcomes, self.stats)
            return placed(stats=self.stats, order=order, edges=edges)

        if not (names or self._edges.outputs):
            raise InputError("No phase has declared a vf.State to return")
        return self.engine._in_turn("A phase", collect)

    def _run(self, program: Program, start: Any, cluster: Cluster) -> tuple[Phase, bool]:
        engine, options, done = self.engine, self._options, self.stats.get("supersteps", 0)
        jobs = engine._jobs(cluster, program, start, options, is_phase=True, verbs=self._edges.verbs)
        began, binding = time.perf_counter(), jobs[0].binding
        for name, field in binding.fields.items():
            if (known := self._fields.get(name, field)).type != field.type or known.size != field.size:
                raise InputError(
                    f"{type(program).__name__} gives {name!r} another type or size than an earlier phase"
                )
        self._edges.check(binding)
        for job in jobs:
            job.place = Place(self._id, len(self._finished), done)
            job.max_supersteps = job.max_supersteps and job.max_supersteps - done
        watch: Any = engine._stalls.excusing(options.get("on_superstep") or options.get("progress"))

        def report(event: dict[str, Any]) -> None:
            watch(event | {"superstep": done + event["superstep"]})

        outcomes = self._with_fields(cluster, lambda: cluster.call("run_phase", jobs, report), may_skip=True)
        stats = engine._summary(run_stats(outcomes, list(binding.aggregators)), began)
        resumed_from = max(stats["resumed_from"], self.stats.get("resumed_from", 0))
        self.stats = add_stats(self.stats or None, stats) | {"resumed_from": resumed_from}
        self._fields |= {name: field for name, field in binding.fields.items() if name not in self._fields}
        self._edges.add(binding)
        self._finished.append(jobs)
        final = with_ids(outcomes[0].final, program, self.graph)
        return Phase(final, stats, engine._rows(binding, outcomes, stats)), outcomes[0].finished

    def _with_fields(self, cluster: Cluster, call: Callable[[], list[Any]], may_skip: bool) -> list[Any]:
        """Make a call that needs the fields of the finished phases. Workers that lack them reply None.

        may_skip: the call can do without the fields of phases that a checkpoint has gone beyond.
        """
        if self.engine.graph is not self.graph:
            raise InputError("The Engine has loaded another graph since these phases began")
        while (outcomes := call())[0] is None:
            for jobs in self._finished:
                again = [replace(job, watch="", place=job.place._replace(resumes=may_skip)) for job in jobs]
                cluster.call("run_phase", again)
        return outcomes

    def _end(self) -> None:
        with contextlib.suppress(InputError):  # a closed Engine has freed them
            self.engine._in_turn("A phase", lambda cluster: cluster.tell("end_phases", self._id))


@contextlib.contextmanager
def phases(
    source: Graph | Engine, *, passes: float = MANY_PASSES, **options: Unpack[RunOptions]
) -> Iterator[Phases]:
    """A block in which to run programs in turn over shared fields. The options cover them all.

    passes: about how many times they will go over the edges, as for `vf.engine_for`.
    """
    with engine_for(source, options, passes) as (engine, rest):
        running = Phases(engine, rest)
        try:
            yield running
        finally:
            running._end()
