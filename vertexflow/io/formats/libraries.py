"""The libraries of the extra `formats`, which load only when a file needs one."""

from __future__ import annotations

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from vertexflow.errors import VertexflowError
from vertexflow.io.text.source import Source


@contextmanager
def library(module: str, format: str, source: Source) -> Iterator[Any]:
    """A block in which to parse a file with this module. Whatever it raises becomes an InputError."""
    try:
        loaded = import_module(module)
    except ImportError:
        raise source.error(
            None, f"reading {format} needs the extra: pip install 'vertexflow[formats]'"
        ) from None
    try:
        with warnings.catch_warnings(action="ignore"):  # they are about attributes that are never used
            yield loaded
    except (VertexflowError, MemoryError):
        raise
    except Exception as error:
        raise source.error(
            None, f"cannot be read as {format} ({type(error).__name__}: {error!s:.300})"
        ) from None
