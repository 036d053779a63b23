"""The files of the LDBC Graphalytics benchmark."""

from __future__ import annotations

import re
from collections.abc import Iterator
from pathlib import Path

from vertexflow.edges.builder import EdgeBatch
from vertexflow.io.formats.declared import Counts, declared_edges, first_rows
from vertexflow.io.formats.id_table import read_id_list
from vertexflow.io.reading import Reading
from vertexflow.io.text.source import Source, open_source
from vertexflow.system.inputs import admit_input


def read_graphalytics(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    """A `.e` file of edges, with the `.v` file of ids and the `.properties` file beside it, if any."""
    if source.plain_path.suffix == ".v":
        if not (edge_file := _beside(source, ".e")):
            raise source.error(None, "a .v file holds only ids, and there is no .e file of edges beside it")
        with open_source(edge_file, reading.options) as edge_source:
            yield from read_graphalytics(edge_source, reading)
        return
    counts = None
    if properties := _beside(source, ".properties"):
        admit_input(properties)
        text = properties.read_text("latin-1")
        reading.undirected = re.search(r"(?mi)^[^#\n]*\.directed\s*=\s*false", text) is not None
        if edges := re.search(r"(?m)^[^#\n]*\.meta\.edges\s*=\s*(\d{1,30})", text):
            counts = Counts(0, None, int(edges[1]))
    [first] = first_rows(source, "#", 1)
    yield from declared_edges(source, reading, first, max(2, len(first.cells)), len(first.cells) > 2, counts)
    if reading.stretch.has_head and (vertex_file := _beside(source, ".v")):
        reading.vertices.append(read_id_list(vertex_file, header=False, encoding=reading.options.encoding))


def _beside(source: Source, suffix: str) -> Path | None:
    if source.path is None:
        return None
    plain = source.plain_path.with_suffix(suffix)
    packed = plain.with_name(plain.name + source.path.name.removeprefix(source.plain_path.name))
    return next((path for path in (plain, packed) if path.is_file()), None)
