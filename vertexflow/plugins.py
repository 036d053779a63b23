"""Find algorithms, partitioners and users' own code: by entry point, or in a file."""

from __future__ import annotations

import functools
import importlib
import linecache
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from vertexflow.errors import InputError

if TYPE_CHECKING:
    from importlib.metadata import EntryPoints

Group = Literal["algorithms", "partitioners"]

outside_code: set[str] = set()  # what has been loaded that is not ours


def names(group: Group) -> list[str]:
    """The names that installed packages offer under the entry point group `vertexflow.<group>`."""
    return sorted(_installed(group).names)


def load(group: Group, name: str) -> Any:
    """The object that an installed package offers under this name."""
    if name not in names(group):
        raise InputError(f"unknown {group.removesuffix('s')} {name!r}: choose from {', '.join(names(group))}")
    # Another package keeps a name that a later release of ours has taken too.
    entry = min(_installed(group).select(name=name), key=lambda one: one.module.startswith("vertexflow."))
    if not entry.module.startswith("vertexflow."):
        outside_code.add(entry.module)
    try:
        return entry.load()
    except (ImportError, AttributeError) as error:
        raise InputError(f"cannot load {name!r} from {entry.value}: {error}") from error


def default_partitioner(function: str) -> Any:
    """One of our own, without a search of the entry points, which takes longer than ranking a small graph."""
    return getattr(importlib.import_module("vertexflow.partitioners"), function)


def load_from_file(reference: str) -> Any:
    """The object that `path.py:Name` names, from the file's present source."""
    import runpy

    file, _, name = reference.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"expected path.py:Name, not {reference!r}")
    path = Path(file).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"{file}: no such file")
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # so that the file can import its neighbours, as a script can
    outside_code.add(str(path))
    linecache.checkcache(str(path))
    try:
        # The module does not stay in sys.modules, so its classes travel to the workers by value.
        namespace = runpy.run_path(str(path), run_name=f"<{path.stem}>")
    except Exception as error:
        raise InputError(f"cannot load {file}: {describe_failure(error, str(path))}") from error
    if name not in namespace:
        raise InputError(f"{file} defines no {name!r}")
    return namespace[name]


def answers_each_seed(algorithm: Callable[..., Any]) -> bool:
    """Whether an algorithm is annotated to return `Answers`, and so runs a query of its own for each seed."""
    import inspect

    return "Answers" in str(inspect.signature(algorithm).return_annotation)


def describe_failure(error: Exception, file: str | None) -> str:
    """An exception from a user's code in one line, with the last line of `file` that it passed through."""
    import traceback

    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
    return f"{type(error).__name__}: {error}" + (f" ({file}, line {lines[-1]})" if lines else "")


@functools.cache
def _installed(group: Group) -> EntryPoints:
    return _scan()(group=f"vertexflow.{group}")


@functools.cache
def _scan() -> Callable[..., EntryPoints]:
    """Reads every installed package's entry points, so it serves both groups."""
    from importlib.metadata import entry_points

    return entry_points().select
