"""Whether two runs of one program gave the same answer."""

from typing import Any

import numpy as np

from vertexflow.errors import InputError
from vertexflow.graph import Graph
from vertexflow.result import Result
from vertexflow.tables import Table


def agree(first: Any, second: Any, exact_steps: bool) -> bool:
    """Within their error bounds where they have them; else up to rounding, and integers exactly."""
    ours, theirs = _columns(first), _columns(second)
    if isinstance(first, Result) and not exact_steps and None not in (first.error_bound, second.error_bound):
        return bool(np.abs(ours[0] - theirs[0]).sum() <= first.error_bound + second.error_bound)
    return all(map(_are_close, ours, theirs))


def _columns(answer: Any) -> list[Any]:
    if isinstance(answer, Result):
        return [answer.dense().values]
    if isinstance(answer, Table):
        return list(answer.columns.values())
    if isinstance(answer, Graph):
        return [column for column in answer.edges() if column is not None]
    raise InputError(f"compare needs a vf.Result, a vf.Table or a vf.Graph, but got {type(answer).__name__}")


def _are_close(ours: Any, theirs: Any) -> bool:
    if ours.dtype.kind != "f" or ours.shape != theirs.shape:
        return np.array_equal(ours, theirs)
    rounding = np.finfo(ours.dtype).eps ** 0.5
    largest = np.abs(ours[np.isfinite(ours)]).max(initial=0)
    return np.allclose(ours, theirs, rtol=rounding, atol=rounding * largest / 1000, equal_nan=True)
