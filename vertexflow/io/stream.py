"""Any input, in any format and any number of parts, as one stream of bounded batches of edges."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeAlias, cast

import numpy as np

from vertexflow.edges.builder import Edges, GraphBuilder
from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids
from vertexflow.io.adjacency import read_adjacency_list, read_metis
from vertexflow.io.declared import read_dimacs, read_graphalytics, read_konect, read_matrix_market
from vertexflow.io.display import listed
from vertexflow.io.id_table import read_id_list
from vertexflow.io.options import Reading, ReadOptions
from vertexflow.io.parquet import is_parquet, read_parquet
from vertexflow.io.source import Source, open_source
from vertexflow.io.table import read_table
from vertexflow.system.machine import reuse_memory, trim_memory

Paths: TypeAlias = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

FORMATS: dict[str, Callable[[Source, Reading], Iterator[Edges]]] = {
    "table": read_table,
    "parquet": read_parquet,
    "mtx": read_matrix_market,
    "konect": read_konect,
    "metis": read_metis,
    "dimacs": read_dimacs,
    "adjlist": read_adjacency_list,
    "graphalytics": read_graphalytics,
}
_BY_SUFFIX = {
    ".mtx": "mtx",
    ".graph": "metis",
    ".metis": "metis",
    ".gr": "dimacs",
    ".adjlist": "adjlist",
    ".adj": "adjlist",
    ".e": "graphalytics",
    ".v": "graphalytics",
}
_BY_OPENING = {
    rb"(?i)%+MatrixMarket": "mtx",
    rb"% *(?:sym|asym|bip)[ \t]+[a-z]": "konect",
    rb"(?:c\b.*\n|\s*\n)*+p (?:sp|edge|col) +\d+ +\d+\s": "dimacs",
}
_MARKUP = (
    rb'(?i)\s*(?:<\?xml|<!doctype|<html|<graphml|<gexf|(?:\[\s*)?\{\s*"|\[\s*\[|graph\s*\[|\*vertices\s)'
)


class EdgeStream:
    """Iterate once for the edges, a few megabytes at a time. Repeats and self-loops are still among them.

    A batch's ids are int64 where they are all plain integers, else text; the graph's ids are text if
    any batch's are. `directed`, `vertices` and `reading` are known once the iteration has ended.
    A consumer that does not keep the edges says `in_memory=False`, so that no header is refused for them.
    """

    def __init__(self, paths: Paths, options: ReadOptions, in_memory: bool = True) -> None:
        if options.format not in (None, *FORMATS):
            raise InputError(f"unknown --format {options.format!r}; choose from {', '.join(FORMATS)}")
        self._paths = _parts(paths)
        self.reading = Reading(options, in_memory, has_parts=len(self._paths) > 1)

    @property
    def directed(self) -> bool:
        return not (self.reading.options.undirected or self.reading.undirected)

    @property
    def repeats_are_edges(self) -> bool:
        """False where the format itself lists an edge twice, so that no option keeps both."""
        return self.directed or not self.reading.lists_both_ends

    def pour_into(self, builder: GraphBuilder, progress: Callable[[], None] = lambda: None) -> None:
        """Add every edge, and then the other vertices. `progress` is called after each batch."""
        reuse_memory()
        for edges in self:
            builder.add_edges(edges)
            progress()
        for ids in self.vertices():
            builder.add_vertices(ids)
        trim_memory()

    def __iter__(self) -> Iterator[Edges]:
        reading = self.reading
        if isinstance(given := reading.options.vertices, str | os.PathLike):
            reading.vertices.append(read_id_list(given, encoding=reading.options.encoding))
        elif given is not None:
            reading.vertices.append(as_ids(given))
        first: tuple[str, bool, bool] | None = None
        for path in self._paths:
            with open_source(path, reading.options.encoding) as source:
                reading.undirected, weighted = False, None
                for edges in FORMATS[reading.options.format or _format_of(source)](source, reading):
                    weighted = edges.weights is not None
                    if first and weighted != first[1]:
                        raise source.error(
                            None, f"either this or {first[0]} lacks weights; give --unweighted"
                        )
                    if reading.doubt:
                        reading.doubt.watch(edges)
                    yield edges
            if weighted is not None:
                first = first or (source.name, weighted, self.directed)
                if self.directed != first[2]:
                    raise source.error(None, f"either this or {first[0]} is undirected; give --undirected")
        if reading.doubt:
            yield from reading.doubt.settle()
        if first is None:
            raise self._no_edges(source.name)
        reading.undirected = not first[2]

    def vertices(self) -> Iterator[Ids]:
        """Ids that are vertices whether or not they have an edge."""
        yield from filter(len, self.reading.vertices)
        for start in range(0, self.reading.numbered_vertices, 1 << 20):
            yield np.arange(start, min(start + (1 << 20), self.reading.numbered_vertices)) + 1

    def _no_edges(self, name: str) -> InputError:
        reading = self.reading
        name = f"{name} and the other parts" if reading.has_parts else name
        if not reading.facts.rows_filtered:
            skipped = reading.facts.lines_skipped
            return InputError(f"{name}: there are no edges" + ", only comments or titles" * bool(skipped))
        asked = " ".join(f"--where {str(condition)!r}" for condition in reading.options.where)
        present = (
            f"{label} holds {listed(sorted(values))}" for label, values in reading.values_filtered.items()
        )
        return InputError(f"{name}: no row matches {asked}; {'; '.join(present)}")


def as_paths(paths: Paths) -> list[str | os.PathLike[str]]:
    """A frame or an open file also yields strings, but they are no paths."""
    holds_data = any(hasattr(paths, name) for name in ("columns", "read", "edges"))
    given = (
        list(paths) if isinstance(paths, Iterable) and not (isinstance(paths, str) or holds_data) else [paths]
    )
    if not all(isinstance(path, str | os.PathLike) for path in given):
        raise InputError("read_graph takes paths; for data in memory, use Graph.from_edges or from_frame")
    return cast("list[str | os.PathLike[str]]", given)


def _parts(paths: Paths) -> list[str | os.PathLike[str]]:
    """Each path, or for a folder its files in name order, without hidden ones and markers like `_SUCCESS`."""
    parts: list[str | os.PathLike[str]] = []
    for path in as_paths(paths):
        if not (path and (folder := Path(path).expanduser()).is_dir()):
            parts.append(path)
            continue
        files = sorted(file for file in folder.iterdir() if not file.name.startswith((".", "_")))
        if len({file.suffix for file in files}) != 1:
            raise InputError(f"{path} is a folder, and does not hold part files of one kind; name the files")
        parts += files
    if not parts:
        raise InputError("no file was given")
    return parts


def _format_of(source: Source) -> str:
    if is_parquet(source):
        return "parquet"
    opening = source.head.data[:65536]
    if re.match(_MARKUP, opening):
        cause = "this is XML, JSON, GML or Pajek; load it with networkx or igraph, or save it as CSV"
        raise source.error(1, cause)
    declared = (name for pattern, name in _BY_OPENING.items() if re.match(pattern, opening))
    return next(declared, _BY_SUFFIX.get(source.plain_path.suffix.lower(), "table"))
