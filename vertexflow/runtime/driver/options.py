"""The options that every run accepts."""

import os
from collections.abc import Callable
from typing import Any, TypedDict

from vertexflow.partitioning import Partitioner
from vertexflow.runtime.partition.routing import Routing

Callback = Callable[[dict[str, Any]], None]


class PerRun(TypedDict, total=False):
    """The options of `Engine.run`.

    interpreted: run as plain Python, for `print` and breakpoints.
    max_supersteps: raise NotConverged, with the partial result, after this many.
    on_superstep: called after each superstep with its counts and aggregators.
    snapshots: give `on_superstep` the main field of every vertex too, as "state".
    progress: like `on_superstep`, but at most ten times a second, without traffic, and at no cost.
    checkpoint: a folder in which to save the run, and from which the same call resumes it.
    checkpoint_every: supersteps between checkpoints. By default they take under 5% of the time.
    """

    interpreted: bool
    max_supersteps: int | None
    on_superstep: Callback | None
    snapshots: bool
    progress: Callback | None
    checkpoint: str | os.PathLike[str] | None
    checkpoint_every: int | None


class RunOptions(PerRun, total=False):
    """What every algorithm accepts: the options of a run, and those of the Engine to start for it."""

    workers: int | None
    partitioner: Partitioner | None
    routing: Routing | None
