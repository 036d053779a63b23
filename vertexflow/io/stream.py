"""Any file, in any format and any number of parts, as one stream of bounded batches of edges."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator

from vertexflow.edges.builder import EdgeBatch
from vertexflow.errors import InputError
from vertexflow.ids import Ids
from vertexflow.io.formats import (
    adjacency,
    attributes,
    declared,
    excel,
    exchange,
    graphalytics,
    matrix,
    parquet,
)
from vertexflow.io.formats.id_table import add_vertices_file
from vertexflow.io.merging import add_merges
from vertexflow.io.options import ReadOptions
from vertexflow.io.parts import Part, Paths, find_parts
from vertexflow.io.reading import Reading
from vertexflow.io.text.source import Source, name_of, open_source
from vertexflow.io.text.table import read_table
from vertexflow.system.machine import reuse_memory, trim_memory

FORMATS: dict[str, Callable[[Source, Reading], Iterator[EdgeBatch]]] = {
    "table": read_table,
    "parquet": parquet.read_parquet,
    "excel": excel.read_excel,
    "matrix": matrix.read_dense_table,
    "mtx": matrix.read_matrix_market,
    "konect": declared.read_konect,
    "metis": adjacency.read_metis,
    "dimacs": declared.read_dimacs,
    "adjlist": adjacency.read_adjacency_list,
    "edgelist": attributes.read_edge_list,
    "graphalytics": graphalytics.read_graphalytics,
    "graphml": exchange.read_graphml,
    "gexf": exchange.read_gexf,
    "gml": exchange.read_gml,
    "pajek": exchange.read_pajek,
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
    ".gml": "gml",
}
_BY_OPENING = {
    rb"(?i)%+MatrixMarket": "mtx",
    rb"% *(?:sym|asym|bip)[ \t]+[a-z]": "konect",
    rb"(?:\s*+c.*+)*+\s*+p[ \t]+(?:sp|edges?|col)[ \t]+\d+[ \t]+\d+\s": "dimacs",
    rb"(?:\s*+#.*+)*+\s*+[^{\n]+[\s,;|]\{(?:'.*)?\}[ \t\r]*\n": "edgelist",
    rb"(?:\s*+(?:#|Creator\b|Version\b).*+)*+\s*+graph\s*+\[": "gml",
    rb"(?i)(?:\s*+(?:%|\*(?:network|partition|vector)\b).*+)*+\s*+\*vertices\s": "pajek",
}
_OTHER_MARKUP = (
    rb'(?i)\s*+(?:<\?xml|<!doctype|<html|(?:\[\s*+)?\{\s*+"|\[\s*+\[|(?:strict )?(?:di)?graph\b.*\{)'
)


class EdgeStream:
    """Iterate once for the edges, a few megabytes at a time. Repeats and self-loops are still among them.

    A batch's ids are int64 where they are all plain integers, else text; the graph's ids are text if
    any batch's are. `directed`, `weighted`, `vertices` and `reading` are known once the iteration has ended.
    A consumer that does not keep the edges says `in_memory=False`, so that no header is refused for them.
    """

    def __init__(self, paths: Paths, options: ReadOptions, in_memory: bool = True) -> None:
        if options.format not in (None, *FORMATS):
            raise InputError(f"`format={options.format!r}` is unknown; choose from {', '.join(FORMATS)}")
        self._parts = find_parts(paths)
        self.reading = Reading(options, in_memory, has_parts=len(self._parts) > 1)
        self._first: tuple[str, bool, bool] | None = (
            None  # the first part with edges: name, weighted, directed
        )

    @property
    def directed(self) -> bool:
        return self.reading.directed

    @property
    def weighted(self) -> bool:
        return bool(self._first and self._first[1])

    def vertices(self) -> Iterator[Ids]:
        """Ids that are vertices whether or not they have an edge."""
        return self.reading.other_vertices()

    def __iter__(self) -> Iterator[EdgeBatch]:
        reuse_memory()
        add_vertices_file(self.reading)
        add_merges(self.reading)
        yield from self.reading.finished(self._all_batches())
        trim_memory()

    def _all_batches(self) -> Iterator[EdgeBatch]:
        yield from self._batches()
        if self._first is None:
            others = " and the other parts" * self.reading.has_parts
            raise self.reading.no_edges(name_of(self._parts[-1].path) + others)
        self.reading.undirected = not self._first[2]

    def _batches(self) -> Iterator[EdgeBatch]:
        for part in self._parts:
            yield from self._edges_of(part)

    def _edges_of(self, part: Part) -> Iterator[EdgeBatch]:
        reading, weighted = self.reading, None
        reading.keys, reading.undirected = part.keys, False
        with open_source(part.path, reading.options) as source:
            format = _format_of(source, reading.options)
            for edges in FORMATS[format](source, reading) if self._reads(source, format) else ():
                weighted = edges.weights is not None
                self._check_alike(source.name, weighted, None)
                if len(edges.sources):
                    yield edges
        if weighted is not None:
            self._check_alike(source.name, weighted, self.directed)
            self._first = self._first or (source.name, weighted, self.directed)

    def _reads(self, source: Source, format: str) -> bool:
        """Whether any of this file is this process's to read."""
        return True

    def _check_alike(self, name: str, weighted: bool, directed: bool | None) -> None:
        if first := self._first:
            if weighted != first[1]:
                raise InputError(f"{name}: either this or {first[0]} lacks weights; give `unweighted=True`")
            if directed not in (None, first[2]):
                raise InputError(f"{name}: either this or {first[0]} is undirected; give `undirected=True`")


def _format_of(source: Source, options: ReadOptions) -> str:
    if excel.is_workbook(source) and options.format in (None, "table", "matrix"):
        return "excel"
    if options.format:
        return options.format
    if parquet.is_parquet(source):
        return "parquet"
    if xml := re.match(rb"(?s)(?:\xef\xbb\xbf)?\s*+(?=<).*?<(graphml|gexf)[\s>]", source.peek()):
        return xml[1].decode()  # XML names its own encoding, so it must not be read as lines
    if (suffix := source.plain_path.suffix.lower()) in (".graphml", ".gexf"):
        return suffix[1:]
    opening = source.head.data[:65536]
    opened = next((name for pattern, name in _BY_OPENING.items() if re.match(pattern, opening)), None)
    found = opened or _BY_SUFFIX.get(suffix, "table")
    if found == "table" and re.match(_OTHER_MARKUP, opening):
        cause = (
            "this is JSON, DOT, or XML other than GraphML and GEXF; load it with networkx, or save it as CSV"
        )
        raise source.error(1, cause)
    return found
