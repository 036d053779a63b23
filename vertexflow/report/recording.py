"""A run, with what a report needs beyond its answer: the owners, and a small graph's values at each step."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Unpack

from numpy.typing import NDArray

from vertexflow.calls import engine_for
from vertexflow.graph import Graph
from vertexflow.plugins import answers_each_seed
from vertexflow.runtime.driver.options import RunOptions
from vertexflow.system import machine

MOST_VERTICES_DRAWN = 200
MOST_FRAMES = 200


@dataclass(frozen=True)
class Recording:
    stats: dict[str, Any]
    answer: Any = None
    owners: NDArray[Any] | None = None
    frames: list[NDArray[Any]] = field(default_factory=list)  # the main field after each superstep


def record(graph: Graph, algorithm: Callable[..., Any], **options: Unpack[RunOptions]) -> Recording:
    frames: list[NDArray[Any]] = []

    def keep(step: dict[str, Any]) -> None:
        if len(frames) < MOST_FRAMES:
            frames.append(step["state"])

    is_batch = answers_each_seed(algorithm)  # so it has no single run to replay
    with engine_for(graph, options) as (engine, rest):
        if graph.num_vertices <= MOST_VERTICES_DRAWN and not (is_batch or rest.get("on_superstep")):
            rest.update({"on_superstep": keep, "snapshots": True})
        answer = algorithm(engine, **rest)
    oversubscribed = machine.mpi_ranks() <= 1 and engine.workers > machine.available_cpus()
    facts = {"program": name_of(algorithm), "oversubscribed": oversubscribed}
    return Recording(answer.stats | facts, answer, engine.owners, frames)


def function_of(algorithm: Callable[..., Any]) -> tuple[Callable[..., Any], dict[str, Any]]:
    """The function under any wrappers and partials, and the keywords that those give it."""
    keywords: dict[str, Any] = {}
    function = inspect.unwrap(algorithm)
    while isinstance(function, functools.partial):
        function, keywords = inspect.unwrap(function.func), function.keywords | keywords
    return function, keywords


def name_of(algorithm: Callable[..., Any]) -> str:
    """A Program's class, or a function with those of its arguments that are short enough to show."""
    function, keywords = function_of(algorithm)
    if "program" in keywords:
        return type(keywords["program"]).__name__
    shown = [f"{name}={value!r}" for name, value in keywords.items() if isinstance(value, int | float | str)]
    name = getattr(function, "__name__", type(function).__name__)
    return f"{name}({', '.join(shown)})" if shown else name
