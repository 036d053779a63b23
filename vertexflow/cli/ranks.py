"""The command line under mpiexec: every rank computes, and the first speaks and writes for all."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Sequence

from vertexflow.errors import InputError
from vertexflow.system import machine

_ONE_PROCESS = ("partition", "generate", "compare", "demo")


def on_every_rank(words: Sequence[str]) -> contextlib.AbstractContextManager[None]:
    """The block in which to run a command, so that an error on any rank reaches the first."""
    if machine.mpi_ranks() == 1:
        return contextlib.nullcontext()
    from vertexflow.runtime.transport.mpi import ranks

    if not is_first_rank():
        sys.stderr = open(os.devnull, "w")  # noqa: SIM115 (for the rest of the process)
    if words and words[0] in _ONE_PROCESS:
        raise InputError(f"`vertexflow {words[0]}` works on one machine: run it without mpiexec")
    return ranks().together()


def is_first_rank() -> bool:
    if machine.mpi_ranks() == 1:
        return True
    from vertexflow.runtime.transport.mpi import ranks

    return ranks().worker == 0
