"""The files that make up an input: paths as they are given, and the part files in a folder."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias, cast
from urllib.parse import unquote

from vertexflow.errors import InputError
from vertexflow.io.text.source import expanded

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

# Such a table keeps files that its log has removed or replaced, so its files are not its rows.
_TABLE_LOGS = {"_delta_log": "a Delta", ".hoodie": "a Hudi", "metadata/version-hint.text": "an Iceberg"}
_VERTEX_TABLE = re.compile(r"(?i)(?<![a-z])(?:nodes?|vertices|vertex|nodelist)(?![a-z])")


class Part(NamedTuple):
    path: str | os.PathLike[str]
    keys: dict[str, str]  # from the `key=value` folders that it lies in, as Hive and Spark write them


def as_paths(paths: Paths) -> list[str | os.PathLike[str]]:
    """A frame or an open file also yields strings, but they are no paths."""
    holds_data = any(hasattr(paths, name) for name in ("columns", "read", "edges"))
    given = (
        list(paths) if isinstance(paths, Iterable) and not (isinstance(paths, str) or holds_data) else [paths]
    )
    if not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError("read_graph takes paths; for data in memory, use Graph.from_edges or from_frame")
    return cast("list[str | os.PathLike[str]]", given)


def find_parts(paths: Paths) -> list[Part]:
    """Each path, or for a folder its files in name order, without hidden ones and markers like `_SUCCESS`."""
    parts = []
    for path in as_paths(paths):
        if not (path and expanded(path).is_dir()):
            parts.append(Part(path, {}))
            continue
        files = list(_parts_in(expanded(path), {}))
        names = [Path(file.path).name for file in files]
        if len({Path(name).suffix for name in names}) != 1:
            raise InputError(f"{path} is a folder, and does not hold part files of one kind; name the files")
        if 0 < len(others := list(filter(_VERTEX_TABLE.search, names))) < len(names):
            cause = f"{path} holds {others[0]}, which seems to list vertices"
            raise InputError(f"{cause}; name the files of edges, and give that one to `vertices=`")
        parts += files
    if not parts:
        raise InputError("no file was given")
    return parts


def _parts_in(folder: Path, keys: dict[str, str]) -> Iterator[Part]:
    for log, kind in _TABLE_LOGS.items():
        if (folder / log).exists():
            cause = f"{folder} is {kind} table, whose folder also keeps rows that were deleted"
            raise InputError(f"{cause}; load it with its own library and use Graph.from_frame, or export it")
    for path in sorted(folder.iterdir()):
        if path.name.startswith(".") or (path.name.startswith("_") and "=" not in path.name):
            continue
        if not path.is_dir():
            yield Part(path, keys)
        elif "=" in path.name:
            key, value = map(unquote, path.name.split("=", 1))
            yield from _parts_in(path, keys | {key: value.replace("__HIVE_DEFAULT_PARTITION__", "")})
        else:
            raise InputError(
                f"{folder} holds the folder {path.name}, which is no part of a table; name the files"
            )
