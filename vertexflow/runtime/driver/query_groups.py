"""The Engine's side of many small runs: it checks what is asked, and merges what the workers found."""

from __future__ import annotations

import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from vertexflow.errors import InputError, RunError
from vertexflow.program import Program, State, VertexIndex
from vertexflow.ranking import ranking_keys
from vertexflow.runtime.driver.placement import as_messages
from vertexflow.runtime.job import Job, Outcome
from vertexflow.runtime.loops.binding import Binding
from vertexflow.runtime.loops.messages import identity
from vertexflow.runtime.worker.queries import COLUMNS
from vertexflow.system.shared_file import Array


def lanes_of(program: Program) -> int:
    """How many queries one run answers."""
    fields = program.declared(State).values() if isinstance(program, Program) else ()
    return next((field.size for field in fields if field.output), 0) or 1


def first_messages(job: Job, message: Any, top: int, count: int) -> Array | None:
    """Check what is asked of a batch of queries, and return the message that begins each lane's."""
    if job.checkpoint or job.watch not in ("", "progress"):
        raise InputError("Many queries at once take no checkpoint and no on_superstep: each is a short run")
    if job.binding.output or job.binding.lookups:
        raise InputError("Many queries at once take no vf.Output and no vf.Lookup: run them one by one")
    main = job.binding.fields.get(job.binding.main_field)
    if not main or main.type is VertexIndex:
        raise InputError("Queries rank vertices by the program's first field, which must hold numbers")
    if top < 1 or not count:
        raise InputError(f"top must be at least 1, not {top}" if count else "there must be at least one seed")
    if not main.size:
        return None if message is None else as_messages([message], job.binding)
    if job.binding.message.size != main.size or not isinstance(message, numbers.Real):
        raise InputError(
            "The program's first field is a vector, with a lane for each query. Its message must be a vector "
            "of the same size, and `message` the number that starts a lane"
        )
    others = identity(job.binding.message.combine, job.binding.moved)
    return as_messages([*np.where(np.eye(main.size, dtype=bool), np.array(message), others)], job.binding)


class Groups:
    """Merges the workers' candidates into each query's best, group by group."""

    def __init__(self, binding: Binding, top: int) -> None:
        self._program, self._top = binding.program, top
        self._rows: list[tuple[Array, Array, Array]] = []
        self._finals: list[dict[str, Array]] = []

    def add(self, outcomes: Sequence[Outcome], first_query: int) -> None:
        if not all(done.finished for done in outcomes):
            raise RunError(f"A query of {self._program.__name__} did not converge within max_supersteps")
        parts = [done.fields for done in outcomes if done.fields]
        queries, indices, values = (np.concatenate([part[name] for part in parts]) for name in COLUMNS)
        ranked = np.lexsort((indices, ranking_keys(values, self._program.order), queries))
        kept = ranked[np.arange(len(ranked)) - np.searchsorted(queries[ranked], queries[ranked]) < self._top]
        self._rows.append((first_query + queries[kept], indices[kept], values[kept]))
        finals = {query: final for done in outcomes for query, final in done.final.items()}
        self._finals.append(
            {name: np.array([finals[query][name] for query in sorted(finals)]) for name in finals[0]}
        )

    def rows(self) -> tuple[Array, Array, Array]:
        """Each row's query, index and value."""
        queries, indices, values = map(np.concatenate, zip(*self._rows, strict=True))
        return queries, indices, values

    def finals(self) -> dict[str, Array]:
        return {name: np.concatenate([group[name] for group in self._finals]) for name in self._finals[0]}
