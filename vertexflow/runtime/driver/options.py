"""The options that every run accepts."""

import inspect
import os
import re
from collections.abc import Callable
from typing import Any, TypedDict, TypeVar

from vertexflow.partitioning import Partitioner
from vertexflow.runtime.partition.routing import Routing

Callback = Callable[[dict[str, Any]], None]
_Function = TypeVar("_Function", bound=Callable[..., Any])


class PerRun(TypedDict, total=False):
    """The options of `Engine.run`.

    interpreted: run as plain Python, for `print` and breakpoints.
    max_supersteps: raise NotConverged, with the partial result, after this many.
    on_superstep: called after each superstep with its counts and aggregators.
    snapshots: give `on_superstep` the main field of every vertex too, as "state".
    progress: like `on_superstep`, but at most ten times a second, without traffic, and at no cost.
    checkpoint: a folder in which to save the run, and from which the same call resumes it.
    checkpoint_every: supersteps between checkpoints. By default they take under 5% of the time.
    stall_limit: raise RunError, naming the worker and vertex, after this many seconds without progress.
    """

    interpreted: bool
    max_supersteps: int | None
    on_superstep: Callback | None
    snapshots: bool
    progress: Callback | None
    checkpoint: str | os.PathLike[str] | None
    checkpoint_every: int | None
    stall_limit: float | None


class RunOptions(PerRun, total=False):
    """What every algorithm accepts: the options of a run, and those of the Engine to start for it.

    workers: the number of processes, where 1 starts none. By default it follows the graph's size.
    partitioner: which worker owns which vertex, as a name, an array of owners or a function.
    routing: how messages cross workers: "auto", "greedy", "least", "raw", "combine" or "mirror".
    """

    workers: int | None
    partitioner: Partitioner | None
    routing: Routing | None


def showing_options(function: _Function) -> _Function:
    """List each of a function's `**options: Unpack[RunOptions]` in its signature and its docstring.

    Type checkers understand the annotation, but `help` and a notebook's tab completion read only these two.
    """
    signature = inspect.signature(function)
    *own, last = signature.parameters.values()
    if last.kind is not last.VAR_KEYWORD or "RunOptions" not in str(last.annotation):
        return function
    described = {
        name: f"{name}: {text}"
        for options in (RunOptions, PerRun)
        for name, text in re.findall(r"(?m)^ *(\w+): (.*)", options.__doc__ or "")
        if name not in signature.parameters
    }
    defaults = {name: False if RunOptions.__annotations__[name] is bool else None for name in described}
    added = [inspect.Parameter(n, inspect.Parameter.KEYWORD_ONLY, default=d) for n, d in defaults.items()]
    vars(function)["__signature__"] = signature.replace(parameters=[*own, *added])
    heading = "\n\nThe options of any run:\n\n"
    function.__doc__ = (inspect.getdoc(function) or "") + heading + "\n".join(described.values())
    return function
