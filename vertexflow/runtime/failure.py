"""An exception in a user's program, in a form that can leave a worker process."""

import traceback
from pathlib import Path

from vertexflow.errors import InputError, NotConverged, RunError, VertexflowError

_PACKAGE = f"{Path(__file__).parents[1]}/"


class ProgramFailed(Exception):
    """Its arguments are the superstep, the vertex's index or the name of the step, and the error as text."""


class OtherLayout(InputError):
    """A checkpoint of version 1 needs other owners or routing plans than the workers have."""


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
    # Code that was sent to a worker has lost its file name, but its globals still hold it.
    places = [
        f"raised in {frame.f_code.co_name}, "
        f"{frame.f_globals.get('__file__', frame.f_code.co_filename)}, line {line}"
        for frame, line in traceback.walk_tb(error.__traceback__)
    ]
    notes = [note for note in getattr(error, "__notes__", places) if _PACKAGE not in note][-1:]
    return ProgramFailed(superstep, where, "; ".join([f"{type(error).__name__}: {error}", *notes]))
