"""Edge lists whose header declares their size, direction and weights."""

from __future__ import annotations

import functools
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np

from vertexflow.edges.builder import EdgeBatch
from vertexflow.io.guess.layout import SPACES, Layout, Row, are_integers
from vertexflow.io.reading import Reading
from vertexflow.io.rows import RowChecker
from vertexflow.io.text.source import Block, Source
from vertexflow.io.text.splitter import Splitter
from vertexflow.io.text.table import columns_of, miscounted


class Counts(NamedTuple):
    line: int
    vertices: tuple[int, int] | None  # set if the sources and the targets run from 1 to these
    edges: int
    may_be_doubled: bool = False  # either the header or the rows may count an edge at both of its ends


def read_konect(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    lines = source.head_lines()
    words, sizes = (next(lines, "").lower().replace("%", "% ", 1).split() for _ in range(2))
    if len(words) < 3 or words[0] != "%" or words[1] not in ("sym", "asym", "bip"):
        raise source.error(1, "expected a KONECT header, such as `% asym unweighted`")
    options, kind = reading.options, words[2]
    if kind == "dynamic" and not (options.where or options.unweighted):
        cause = (
            "a dynamic network lists removals too; for every edge that was ever added, give `where='3!=-1'`"
        )
        raise source.error(1, cause)
    reading.undirected, reading.two_sided = words[1] != "asym", words[1] == "bip"
    reading.multigraph = kind == "positive" or kind.startswith("multi")
    counts = None
    if sizes[:1] == ["%"] and sizes[1:] and all(map(str.isdecimal, sizes[1:])):
        edges, *sides = header_numbers(source, Row(2, sizes[1:]), "% EDGES VERTICES VERTICES", 1, 3)
        if not reading.two_sided:
            sides = [max(sides)] * 2 if sides else []
        counts = Counts(2, (sides[0], sides[1]) if len(sides) == 2 else None, edges)
    [first] = first_rows(source, "%", 1)
    width = max(2, len(first.cells))
    weighted = kind not in ("unweighted", "dynamic") and width > 2
    yield from declared_edges(source, reading, first, width, weighted, counts)


def read_dimacs(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    problem, first = first_rows(source, ("c", "n"), 2)
    if problem.cells[:1] != ["p"]:
        raise source.error(problem.line, "expected `p sp VERTICES ARCS`")
    vertices, edges = header_numbers(
        source, problem._replace(cells=problem.cells[2:]), "p sp VERTICES ARCS", 2, 2
    )
    reading.undirected = problem.cells[1] in ("edge", "edges", "col")
    letter = b"e" if reading.undirected else b"a"

    def without_letters(block: Block) -> Block:
        data = b"\n" + block.data
        if data.count(b"\n" + letter + b" ") == block.num_lines:
            return block._replace(data=data.replace(b"\n" + letter + b" ", b"\n")[1:])
        if other := re.search(rb"\n[ \t]*+(?![cn\r\n]|\Z|%b\s)" % letter, data):
            line = block.first_line + data.count(b"\n", 0, other.start())
            raise source.error(line, f"expected a line that starts with `{letter.decode()}` or `c`")
        return block._replace(data=re.sub(rb"(?m)^[ \t]*+(?:[cn].*|%b)" % letter, b"", block.data))

    blocks = map(without_letters, source.blocks(first.line))
    first, width = (
        first._replace(cells=first.cells[1:]),
        2 if reading.undirected and len(first.cells) < 4 else 3,
    )
    counts = Counts(problem.line, (vertices, vertices), edges, may_be_doubled=reading.undirected)
    yield from declared_edges(source, reading, first, width, width > 2, counts, blocks)


def first_rows(source: Source, comment: str | tuple[str, ...], count: int) -> list[Row]:
    """The first lines that are neither blank nor comments, as words. Past the end, rows are empty."""
    rows = []
    for line, text in enumerate(source.head_lines(), source.head.first_line):
        if (words := text.split()) and not words[0].startswith(comment):
            rows.append(Row(line, words))
            if len(rows) == count:
                break
    return rows + [Row(source.head.first_line + source.head.num_lines, [])] * (count - len(rows))


def header_numbers(source: Source, row: Row, form: str, least: int, most: int) -> list[int]:
    if not (least <= len(row.cells) <= most and all(re.fullmatch("[0-9]{1,30}", cell) for cell in row.cells)):
        raise source.error(row.line, f"expected the header `{form}`")
    return list(map(int, row.cells))


def declared_edges(
    source: Source,
    reading: Reading,
    first: Row,
    width: int,
    weighted: bool,
    counts: Counts | None,
    blocks: Iterable[Block] | None = None,
) -> Iterator[EdgeBatch]:
    """Rows of `source target [weight] ...` from `first` on, checked against the header's counts."""
    sides = counts.vertices if counts else None
    if counts:
        total = (sum if reading.bipartite else max)(sides or [0])
        reading.declare_size(total, counts.edges, lambda cause: source.error(counts.line, cause))
    if sides and reading.bipartite:
        reading.declare_sides(np.arange(sides[0]) + 1, np.arange(sides[1]) + 1)
    elif sides:
        reading.numbered_vertices = max(reading.numbered_vertices, *sides)
    options = reading.options
    columns = columns_of(source, Layout(SPACES, width, None, [first], []), reading, options.with_ends_first())
    if columns.weight is not None:
        columns.describe(reading.facts)
    elif weighted and not options.unweighted:
        columns = columns._replace(weight=2)
    splitter = Splitter(
        source, SPACES, width, columns.used, has_integer_ids=sides is not None or are_integers([first])
    )
    checker = RowChecker(columns, source.error, reading, highest_ids=sides)
    yield from checker.edges(source.blocks(first.line) if blocks is None else blocks, splitter.split)
    if counts:
        checker.once_counted(functools.partial(_check_count, source, reading, counts))


def _check_count(source: Source, reading: Reading, counts: Counts, rows: int) -> None:
    if rows != counts.edges:
        if not (counts.may_be_doubled and (2 * rows == counts.edges or rows == 2 * counts.edges)):
            raise miscounted(source, counts.line, counts.edges, rows, "edges")
        reading.facts.note(
            f"the header declares {counts.edges:,} edges for {rows:,} rows: one counts both ends"
        )
