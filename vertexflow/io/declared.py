"""Edge lists whose header declares their size, direction and weights."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from vertexflow.edges.builder import Edges
from vertexflow.ids import as_text
from vertexflow.io.cells import SPACES, Row
from vertexflow.io.id_table import read_id_list
from vertexflow.io.layout import Layout
from vertexflow.io.options import Reading
from vertexflow.io.source import Block, Source, open_source
from vertexflow.io.table import columns_of, miscounted, table_edges
from vertexflow.system.inputs import admit_input


class Counts(NamedTuple):
    line: int
    vertices: int | None  # set if ids run from 1 to this
    edges: int


def read_matrix_market(source: Source, reading: Reading) -> Iterator[Edges]:
    banner = next(source.head_lines(), "").lower().split()
    if len(banner) != 5 or banner[0].lstrip("%") != "matrixmarket" or banner[1:3] != ["matrix", "coordinate"]:
        raise source.error(1, "expected `%%MatrixMarket matrix coordinate FIELD SYMMETRY`")
    field, symmetry = banner[3:]
    if symmetry not in ("general", "symmetric", "skew-symmetric", "hermitian"):
        raise source.error(1, f"unknown symmetry {symmetry!r}")
    if (field == "complex" or symmetry == "skew-symmetric") and not reading.options.unweighted:
        raise source.error(1, f"the entries of a {field} {symmetry} matrix are no weights; give --unweighted")
    size, first = first_rows(source, "%", 2)
    rows, columns, entries = header_numbers(source, size, "ROWS COLUMNS ENTRIES", 3, 3)
    if rows != columns:
        raise source.error(size.line, f"the matrix is {rows:,} by {columns:,}; a graph needs a square one")
    reading.undirected = symmetry != "general"
    width = {"pattern": 2, "complex": 4}.get(field, 3)
    yield from _edges(source, reading, first, width, field != "pattern", Counts(size.line, rows, entries))


def read_konect(source: Source, reading: Reading) -> Iterator[Edges]:
    lines = source.head_lines()
    words, sizes = (next(lines, "").lower().replace("%", "% ", 1).split() for _ in range(2))
    if len(words) < 3 or words[0] != "%" or words[1] not in ("sym", "asym", "bip"):
        raise source.error(1, "expected a KONECT header, such as `% asym unweighted`")
    if words[2] == "dynamic":
        raise source.error(1, "a dynamic network lists removals too; give --format table and --where 3!=-1")
    counts, two_sided = None, words[1] == "bip"
    if sizes[:1] == ["%"] and sizes[1:] and all(map(str.isdecimal, sizes[1:])):
        edges, *sides = header_numbers(source, Row(2, sizes[1:], False), "% EDGES VERTICES VERTICES", 1, 3)
        counts = Counts(2, max(sides) if sides and not two_sided else None, edges)
        if two_sided and len(sides) == 2:
            reading.check_claim(source, 2, sum(sides), edges)
            reading.vertices += [
                f"{side}:" + as_text(np.arange(1, n + 1))
                for side, n in zip(("left", "right"), sides, strict=True)
            ]
    reading.undirected = words[1] != "asym"
    [first] = first_rows(source, "%", 1)
    width = max(2, len(first.cells))
    for batch in _edges(source, reading, first, width, words[2] != "unweighted" and width > 2, counts):
        if two_sided:  # each side is numbered from 1
            batch = Edges("left:" + as_text(batch.sources), "right:" + as_text(batch.targets), batch.weights)
        yield batch


def read_dimacs(source: Source, reading: Reading) -> Iterator[Edges]:
    problem, first = first_rows(source, "c", 2)
    if problem.cells[:1] != ["p"]:
        raise source.error(problem.line, "expected `p sp VERTICES ARCS`")
    vertices, edges = header_numbers(
        source, problem._replace(cells=problem.cells[2:]), "p sp VERTICES ARCS", 2, 2
    )
    reading.undirected = problem.cells[1] in ("edge", "col")
    letter = b"e" if reading.undirected else b"a"

    def without_letters(block: Block) -> Block:
        data = b"\n" + block.data
        if data.count(b"\n" + letter + b" ") == block.num_lines:
            return block._replace(data=data.replace(b"\n" + letter + b" ", b"\n")[1:])
        if other := re.search(rb"\n[ \t]*+(?![c\r\n]|\Z|%b\s)" % letter, data):
            line = block.first_line + data.count(b"\n", 0, other.start())
            raise source.error(line, f"expected a line that starts with `{letter.decode()}` or `c`")
        return block._replace(data=re.sub(rb"(?m)^[ \t]*(?:c.*|%b)" % letter, b"", block.data))

    blocks = map(without_letters, source.blocks(first.line))
    first, width = first._replace(cells=first.cells[1:]), 2 if reading.undirected else 3
    yield from _edges(source, reading, first, width, width > 2, Counts(problem.line, vertices, edges), blocks)


def read_graphalytics(source: Source, reading: Reading) -> Iterator[Edges]:
    """A `.e` file of edges, with the `.v` file of ids and the `.properties` file beside it, if any."""
    if source.plain_path.suffix == ".v":
        if not (edge_file := _beside(source, ".e")):
            raise source.error(None, "a .v file holds only ids, and there is no .e file of edges beside it")
        with open_source(edge_file, reading.options.encoding) as edge_source:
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
    yield from _edges(source, reading, first, max(2, len(first.cells)), len(first.cells) > 2, counts)
    if vertex_file := _beside(source, ".v"):
        reading.vertices.append(read_id_list(vertex_file, header=False, encoding=reading.options.encoding))


def first_rows(source: Source, comment: str | tuple[str, ...], count: int) -> list[Row]:
    """The first lines that are neither blank nor comments, as words. Past the end, rows are empty."""
    rows = []
    for line, text in enumerate(source.head_lines(), 1):
        if (words := text.split()) and not words[0].startswith(comment):
            rows.append(Row(line, words, False))
            if len(rows) == count:
                break
    return rows + [Row(source.head.num_lines + 1, [], False)] * (count - len(rows))


def header_numbers(source: Source, row: Row, form: str, least: int, most: int) -> list[int]:
    if not (least <= len(row.cells) <= most and all(re.fullmatch("[0-9]{1,30}", cell) for cell in row.cells)):
        raise source.error(row.line, f"expected the header `{form}`")
    return list(map(int, row.cells))


def _edges(
    source: Source,
    reading: Reading,
    first: Row,
    width: int,
    weighted: bool,
    counts: Counts | None,
    blocks: Iterable[Block] | None = None,
) -> Iterator[Edges]:
    """Rows of `source target [weight] ...` from `first` on, checked against the header's counts."""
    if counts:
        reading.check_claim(source, counts.line, counts.vertices or 0, counts.edges)
        reading.numbered_vertices = max(reading.numbered_vertices, counts.vertices or 0)
    layout, options = Layout(SPACES, width, None, [first], []), reading.options
    ends = {} if options.source or options.target else {"source": 1, "target": 2}
    columns = columns_of(source, layout, replace(options, **ends))  # type: ignore[arg-type]
    if columns.weight is None and weighted and not options.unweighted:
        columns = columns._replace(weight=2)
    blocks = map(_without_comments, source.blocks(first.line)) if blocks is None else blocks
    rows = -reading.facts.rows_filtered
    for edges in table_edges(
        source, layout, columns._replace(spare=[]), reading, blocks, counts and counts.vertices
    ):
        rows += len(edges.sources)
        yield edges
    rows += reading.facts.rows_filtered
    if options.weight is None:
        reading.facts.weight_column = None
    if counts and rows != counts.edges:
        raise miscounted(source, counts.line, counts.edges, rows, "edges")


def _without_comments(block: Block) -> Block:
    """Ids are numbers in these formats, so a `%` line is a comment whatever its number of words."""
    return block._replace(data=re.sub(rb"(?m)^%.*", b"", block.data)) if b"%" in block.data else block


def _beside(source: Source, suffix: str) -> Path | None:
    if source.path is None:
        return None
    plain = source.plain_path.with_suffix(suffix)
    packed = plain.with_name(plain.name + source.path.name.removeprefix(source.plain_path.name))
    return next((path for path in (plain, packed) if path.is_file()), None)
