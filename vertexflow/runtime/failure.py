"""An exception in a user's program, in a form that can leave a worker process."""

import traceback
from pathlib import Path

from vertexflow.errors import NotConverged, RunError, VertexflowError

_PACKAGE = str(Path(__file__).parents[1])


class ProgramFailed(Exception):
    """Its arguments are the superstep, the vertex's index or the name of the step, and the error as text."""


def portable(error: BaseException, who: str) -> BaseException:
    """The error itself if it is one that we raise on purpose, or else its traceback as text."""
    if isinstance(error, NotConverged):
        return RunError(str(error))
    if isinstance(error, VertexflowError | ProgramFailed | MemoryError):
        return error
    if isinstance(error, OSError):
        return RunError(f"{who} failed: {error}")
    return RunError(f"{who} failed:\n{''.join(traceback.format_exception(error))}")


def program_failed(error: Exception, superstep: int, where: int | str) -> ProgramFailed:
    theirs = [frame for frame in traceback.extract_tb(error.__traceback__) if _PACKAGE not in frame.filename]
    places = [f"raised in {frame.name}, {frame.filename}, line {frame.lineno}" for frame in theirs[-1:]]
    notes = [note for note in getattr(error, "__notes__", places) if _PACKAGE not in note]
    return ProgramFailed(superstep, where, "; ".join([f"{type(error).__name__}: {error}", *notes]))
