"""`vf.check`: does a program's answer depend on its hints, on compiling, or on the partition?

The reference is a compiled run on one worker with every hint off. Each other run changes one thing. If one
ends differently, both are repeated under watch, to find where they part.
"""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any, NamedTuple, Unpack

import numpy as np

from vertexflow.calls import run
from vertexflow.engine import Engine, graph_of
from vertexflow.errors import CheckFailed, InputError, NotConverged, RunError
from vertexflow.graph import Graph
from vertexflow.program import Message, Program
from vertexflow.result import Result
from vertexflow.runtime.driver.options import RunOptions
from vertexflow.runtime.loops.attributes import attributes_used
from vertexflow.system import machine
from vertexflow.system.shared_file import Array
from vertexflow.tables import EdgeTable

_KEEP_THE_PACE = {"improving"}  # the other hints change the values on the way, even in a right program
Fields = dict[str, Array]


class Way(NamedTuple):
    """One way to run the program."""

    change: str  # from the reference, as a message names it
    hints: frozenset[str] = frozenset()
    interpreted: bool = False
    engine: dict[str, Any] = {"workers": 1}  # noqa: RUF012 (nothing changes it)


def check(
    source: Graph | Engine,
    program: Program,
    *,
    start: Iterable[Any] | None = None,
    tol: float = 1e-6,
    **options: Unpack[RunOptions],
) -> Result:
    """Run a program in several ways that must agree, and return the result of its ordinary run.

    It runs with each hint off and on, interpreted, and on two partitions. One run is plain Python, so use a
    small graph. A difference raises `CheckFailed`, which names its cause, the first vertex and the superstep.

    start: as for `vf.run`.
    tol: floats agree within this share of their size, or of their field's median size if that is larger.
    options: for the ordinary run. Its workers and partitioner are tried too.
    """
    graph = graph_of(source)
    if graph.store or machine.mpi_ranks() > 1:
        raise InputError(
            "A check tries several partitions: give it a small graph, not a store, and no mpiexec"
        )
    start = list(start) if isinstance(start, Iterator) else start
    result = run(source, program, start=start, **options)
    # Without its hints, a program may need a few supersteps for each vertex, but it must end.
    cap = 10 * result.stats["supersteps"] + 4 * graph.num_vertices + 100
    hints = _hints_of(program)
    trial = _Trial(graph, program, start, cap, hints, tol)
    for way in _ways(graph, hints):
        trial.compare(way)
    if trial.differing(result.fields, trial.expected).any():
        own = {name: options.get(name) for name in ("workers", "partitioner", "routing")}
        if isinstance(source, Engine):
            own = {"workers": source.workers, "partitioner": source.owners, "routing": source.routing}
        trial.compare(Way("the partition that was given", hints, engine=own))
    note = "The fields are the same interpreted, on other partitions and without hints."
    return replace(result, notes=(*result.notes, note, *trial.notes))


def _hints_of(program: Program) -> frozenset[str]:
    set_by_master = attributes_used(type(program), "master")
    hints = {name for name in ("early", "in_place") if getattr(program, name) or name in set_by_master}
    hints |= {"relaxed_order"} if program.relaxed_order else set()
    return frozenset(hints | {"improving" for kind in program.declared(Message).values() if kind.improving})


def _ways(graph: Graph, hints: frozenset[str]) -> Iterator[Way]:
    yield Way("running interpreted", interpreted=True)
    for hint in sorted(hints):
        yield Way(f"the hint {hint}", frozenset({hint}))
    if len(hints) > 1:
        yield Way(f"the hints {' and '.join(sorted(hints))}", hints)
    scattered = np.random.default_rng(0).permutation(graph.num_vertices) % 3
    for name, engine in (
        ("2 workers (range)", {"workers": 2, "partitioner": "range", "routing": "mirror"}),
        ("3 workers (random owners)", {"workers": 3, "partitioner": scattered, "routing": "combine"}),
    ):
        yield Way(f"the partition over {name}", engine=engine)
        if hints:
            yield Way(f"the hint {' and '.join(sorted(hints))} on {name}", hints, engine=engine)


class _Trial:
    def __init__(
        self, graph: Graph, program: Program, start: Any, cap: int, hints: frozenset[str], tol: float
    ) -> None:
        self._graph, self._program, self._start, self._cap = graph, program, start, cap
        self._hints, self._tol, self._name = hints, tol, type(program).__name__
        self._reference = Way("turning its hints off")
        reference = self._run(self._reference)
        self.expected, self._final, self._edges = reference.fields, reference.final, reference.edges
        self.notes: list[str] = []

    def compare(self, way: Way) -> None:
        result = self._run(way)
        if not (wrong := self.differing(result.fields, self.expected)).any():
            self._compare_edges(way, result.edges)
            self._compare_finals(way, result.final)
            return
        histories = self._history(way), self._history(self._reference)
        suspects = np.ones_like(wrong) if way.hints <= _KEEP_THE_PACE else wrong
        for superstep in range(max(map(len, histories))):
            now, expected = (history[min(superstep, len(history) - 1)] for history in histories)
            for index in np.flatnonzero(self.differing(now, expected) & suspects)[:1]:
                name = next(name for name in now if self.differing({name: now[name]}, expected)[index])
                [vertex] = self._graph.ids_at([index]).tolist()
                raise CheckFailed(
                    f"{self._name}'s answer changes with {way.change}, at {wrong.sum():,} of {len(wrong):,} "
                    f"vertices. The first difference is at vertex {vertex!r} in superstep {superstep}: "
                    f"{name} is {now[name][index]}, and {expected[name][index]} compiled, on one worker and "
                    "without hints",
                    vertex,
                    superstep,
                )
        raise CheckFailed(f"{self._name} gives different answers in equal runs, so it is not deterministic")

    def _compare_edges(self, way: Way, found: EdgeTable | None) -> None:
        if found is None or self._edges is None:
            return
        for name, values in found.columns.items():
            for row in np.flatnonzero(~self._same(values, self._edges.columns[name]))[:1]:
                source, target = (found.column(end).tolist()[row] for end in ("source", "target"))
                raise CheckFailed(
                    f"{self._name}'s answer changes with {way.change}, first at the edge from {source!r} to "
                    f"{target!r}: {name} is {values[row]}, and {self._edges.columns[name][row]} compiled, on "
                    "one worker and without hints",
                    source,
                )

    def _compare_finals(self, way: Way, final: dict[str, Any]) -> None:
        """A hint may change what an aggregator counts, such as calls of `compute`, so that is only noted."""
        for name, value in final.items():
            found, expected = np.atleast_1d(value), np.atleast_1d(self._final[name])
            if not self._same(found, expected, self._tol).all():
                text = f"final[{name!r}] changes with {way.change}, from {self._final[name]} to {value}"
                if not way.hints:
                    raise CheckFailed(f"{self._name}'s {text}")
                if not any(note.startswith(f"But final[{name!r}]") for note in self.notes):
                    self.notes.append(f"But {text}.")

    def _same(self, found: Array, expected: Array, least: float = 0) -> Array:
        """By item. Floats need only be close, unless all are whole numbers, which no rounding has touched."""
        if found.dtype.kind != "f" or all((np.round(values) == values).all() for values in (found, expected)):
            return np.asarray(found == expected)
        sizes = np.abs(expected[np.isfinite(expected) & (expected != 0)])
        tol = max(self._tol, 1000 * float(np.finfo(found.dtype).eps))
        least = max(least, tol * np.median(sizes) if sizes.size else 0)
        return np.asarray(np.isclose(found, expected, tol, least, equal_nan=True))

    def differing(self, found: Fields, expected: Fields) -> Array:
        """By vertex: whether any of the fields that were found differs."""
        wrong = np.zeros(self._graph.num_vertices, bool)
        for name, values in found.items():
            same = self._same(values, expected[name])
            wrong |= ~same.all(axis=tuple(range(1, same.ndim)))
        return wrong

    def _history(self, way: Way) -> list[Fields]:
        history: list[Fields] = []
        self._run(way, lambda step: history.append(step["fields"]))
        return history

    def _run(self, way: Way, watch: Any = None) -> Result:
        with Engine(self._graph, **way.engine) as engine:
            engine._job_changes = {
                "ignored_hints": self._hints - way.hints,
                "watch": "fields" if watch else "",
            }
            options: Any = {
                "interpreted": way.interpreted,
                "max_supersteps": self._cap,
                "on_superstep": watch,
            }
            try:
                return engine.run(self._program, start=self._start, **options)
            except NotConverged as error:
                if way is not self._reference and self.differing(error.result.fields, self.expected).any():
                    return error.result  # type: ignore[no-any-return]
                raise CheckFailed(
                    f"With {way.change}, {self._name} does not end in {self._cap:,} supersteps"
                ) from None
            except RunError as error:
                raise CheckFailed(f"With {way.change}, {error}") from error
