"""The command line under mpiexec: every rank computes, and the first speaks for all."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from vertexflow.errors import InputError
from vertexflow.system import machine
from vertexflow.system.files import is_stream

_ONE_PROCESS = ("generate", "compare", "demo")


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


def writes_parts(values: Mapping[str, Any], answer: object) -> bool:
    """Whether each rank writes its own rows: those of a whole result that lies on the ranks, as Parquet."""
    if machine.mpi_ranks() == 1 or values["top"] or values["labels"] or values["total_by"]:
        return False
    from vertexflow.spread.result import SpreadResult

    output = values["output"] or ""
    is_parquet = Path(output).suffix.lower() == ".parquet" and not is_stream(output)
    return is_parquet and isinstance(answer, SpreadResult)


def is_first_rank() -> bool:
    if machine.mpi_ranks() == 1:
        return True
    from vertexflow.runtime.transport.mpi import ranks

    return ranks().worker == 0
