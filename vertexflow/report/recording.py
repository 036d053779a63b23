"""A run, with what a report needs beyond its answer: the owners, and a small graph's values at each step."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Unpack

from numpy.typing import NDArray

from vertexflow.engine import engine_for
from vertexflow.graph import Graph
from vertexflow.plugins import answers_each_seed
from vertexflow.runtime.driver.options import RunOptions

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
        return Recording(answer.stats, answer, engine.owners, frames)
