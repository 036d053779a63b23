"""A run that hits `max_supersteps` must give its caller a result of the same form as a finished one."""

from collections.abc import Callable
from typing import TypeVar

import vertexflow as vf

_Answer = TypeVar("_Answer")


def finishing(run: Callable[[], vf.Result], finish: Callable[[vf.Result, bool], _Answer]) -> _Answer:
    """`finish(run(), True)`. If the run raises NotConverged, its result becomes `finish(result, False)`."""
    try:
        result = run()
    except vf.NotConverged as stopped:
        stopped.result = finish(stopped.result, False)
        raise
    return finish(result, True)
