"""What can go wrong, sorted by who can fix it. Every message is written for the user to read."""

from typing import Any


class VertexflowError(Exception):
    """The base of every error that vertexflow raises on purpose."""


class InputError(VertexflowError, ValueError):
    """A file, an id or an option is wrong. The command line exits with status 2."""


class CompileError(InputError):
    """A vertex program uses Python that cannot be compiled."""


class NotApplicable(InputError):
    """A partitioner does not fit this graph or is not installed. `compare` skips it unless it is named."""


class RunError(VertexflowError, RuntimeError):
    """A run started and failed. The command line exits with status 1."""


class NotConverged(RunError):
    """The user's cap on supersteps was hit. `result` is the Result of what had been computed by then."""

    # Unpickling passes the message alone, and then restores the attributes.
    def __init__(self, message: str, result: Any = None) -> None:
        super().__init__(message)
        self.result = result


class CheckFailed(RunError):
    """`vf.check` found that an answer depends on how it is run, first at `vertex` and `superstep`."""

    def __init__(self, message: str, vertex: Any = None, superstep: int | None = None) -> None:
        super().__init__(message)
        self.vertex, self.superstep = vertex, superstep
