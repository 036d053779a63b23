"""What the caller of an algorithm gets when a run ends early.

The error names the algorithm, and a run that hits `max_supersteps` gives a result of the usual form.
"""

import functools
import re
from collections.abc import Callable
from typing import ParamSpec, TypeVar

import vertexflow as vf

_Answer = TypeVar("_Answer")
_P = ParamSpec("_P")

# Where the engine's errors name the program that was running.
_PROGRAM = re.compile(
    r"^\w+(?= did not converge within | failed (at|in) | is stuck on |'s parameter )"
    r"|(?<=^Running )\w+|(?<=^A query of )\w+|(?<=^The Engine was closed while )\w+"
)


def algorithm(function: Callable[_P, _Answer]) -> Callable[_P, _Answer]:
    """`vf.in_one_turn`, with errors that name the function. Its caller has never heard of its programs."""

    @functools.wraps(function)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _Answer:
        try:
            return function(*args, **kwargs)
        except vf.VertexflowError as error:
            error.args = _PROGRAM.sub(function.__name__, str(error), count=1), *error.args[1:]
            raise

    return vf.in_one_turn(call)


def finishing(run: Callable[[], vf.Result], finish: Callable[[vf.Result, bool], _Answer]) -> _Answer:
    """`finish(run(), True)`. If the run raises NotConverged, its result becomes `finish(result, False)`."""
    try:
        result = run()
    except vf.NotConverged as stopped:
        stopped.result = finish(stopped.result, False)
        raise
    return finish(result, True)
