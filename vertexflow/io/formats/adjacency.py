"""Formats with one line a vertex: adjacency lists and METIS."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.edges.builder import EdgeBatch
from vertexflow.ids import is_plain_integer, narrowed
from vertexflow.io.formats.declared import first_rows, header_numbers
from vertexflow.io.numbers import NumberReader
from vertexflow.io.reading import Reading
from vertexflow.io.rows import check_numbered
from vertexflow.io.text.source import Block, Source
from vertexflow.io.text.table import miscounted
from vertexflow.system.threads import ahead


def read_adjacency_list(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    """Each line is a vertex, then the targets of its links."""
    _refuse_columns(source, reading, "an adjacency list")
    reading.lists_both_ends = True
    [first] = first_rows(source, ("#", "%"), 1)
    # `#python` may be an id, though not among integers.
    is_numbered = bool(first.cells) and is_plain_integer(first.cells[0].removesuffix(":"))
    has_colons = bool(first.cells) and first.cells[0].endswith(":")  # as in `1: 2 3`
    if re.search(rb"(?m)^\S+ \{(?:'|\}\s*$)", source.head.data):
        raise source.error(None, "this is networkx's multiline adjacency list; write it with write_edgelist")
    comment, remark = (r"^\s*[#%]", r"\s#.*") if is_numbered else (r"^\s*[#%](?:[\s#%]|$)", r"\s#(?:\s.*|$)")
    for words, _, comments in ahead(
        lambda block: _words(source, block, comment, remark), source.blocks(first.line)
    ):
        reading.facts.lines_skipped += comments
        words = words.filter(words.list.len() > 0)
        firsts = words.list.first().str.strip_suffix(":") if has_colons else words.list.first()
        vertices, degrees = narrowed(firsts), words.list.len().to_numpy() - 1
        alone = vertices[np.flatnonzero(degrees == 0)]
        reading.declare_sides(alone, alone[:0])
        if degrees.any():
            yield EdgeBatch(
                vertices[np.repeat(np.arange(len(words)), degrees)], narrowed(_flat(words.list.slice(1)))
            )
    reading.facts.lines_skipped += first.line - source.head.first_line


def read_metis(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    """Line i lists the neighbours of vertex i, if it has any, so each edge comes twice."""
    _refuse_columns(source, reading, "METIS")
    [header] = first_rows(source, "%", 1)
    vertices, edges, *rest = header_numbers(source, header, "VERTICES EDGES [FORMAT [CONSTRAINTS]]", 2, 4)
    flags = f"{rest[0] if rest else 0:03}"
    if len(flags) > 3 or set(flags) - {"0", "1"}:
        raise source.error(header.line, f"the format code {flags} must be up to three digits of 0 and 1")
    has_sizes, has_vertex_weights, weighted = (flag == "1" for flag in flags)
    leading = has_sizes + has_vertex_weights * max([1, *rest[1:]])  # a count of 0 means the default, 1
    reading.declare_size(vertices, edges, lambda cause: source.error(header.line, cause))
    reading.undirected, reading.numbered_vertices = True, max(reading.numbered_vertices, vertices)
    listed = found = balance = 0
    for words, lines, _ in ahead(
        lambda block: _words(source, block, r"^\s*%"), source.blocks(header.line + 1)
    ):
        filled = np.flatnonzero(words.list.len().to_numpy())
        if len(filled) and listed + filled[-1] >= vertices:
            line = lines[filled[filled >= vertices - listed][0]]
            raise source.error(line, f"the header declares only {vertices:,} vertices, one a line")
        sources, targets, weights = _neighbours(source, words.list.slice(leading), lines, weighted, vertices)
        sources += listed + 1
        listed += len(words)
        balance += _balance(sources, targets)
        once = sources <= targets
        found += int(np.count_nonzero(once))
        if once.any():
            yield EdgeBatch(
                sources[once],
                targets[once],
                None if weights is None or reading.options.unweighted else weights[once],
            )
    if listed < vertices:
        raise miscounted(source, header.line, vertices, listed, "vertices")
    if found != edges:
        raise miscounted(source, header.line, edges, found, "edges")
    if balance % 2**64:
        raise source.error(None, "an edge is listed at only one of its ends; METIS lists each at both")


def _neighbours(
    source: Source, words: pl.Series, lines: NDArray[np.int64], weighted: bool, vertices: int
) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.float64] | None]:
    """The row, the neighbour and the weight of each entry."""
    lengths, flat, step = words.list.len().to_numpy(), _flat(words), 1 + weighted
    if (lengths % step).any():
        raise source.error(lines[np.argmax(lengths % step)], "a neighbour has no weight")
    rows = np.repeat(np.arange(len(words)), lengths // step)

    def fail(entry: int, cause: str) -> Exception:
        return source.error(lines[rows[entry]], cause)

    targets = narrowed(flat.gather_every(step))
    check_numbered(targets, vertices, fail)
    weights = NumberReader("weight").weights(flat.gather_every(2, 1), fail) if weighted else None
    return rows, np.asarray(targets), weights


def _balance(sources: NDArray[np.int64], targets: NDArray[np.int64]) -> int:
    """A checksum, modulo 2**64, in which the two listings of an edge cancel."""
    pairs = pl.Series(np.minimum(sources, targets) << 32 | np.maximum(sources, targets))
    return int((pairs.hash().to_numpy().view(np.int64) * np.sign(targets - sources)).sum())


def _words(
    source: Source, block: Block, comment: str, remark: str | None = None
) -> tuple[pl.Series, NDArray[np.int64], int]:
    """The words and the number of each line that is no comment, and how many comments there were.

    `comment` matches a line to skip, and `remark` the end of a line to cut off.
    """
    lines = pl.Series(source.decode(block.data, block.first_line).split("\n")[:-1], dtype=pl.String)
    keep = ~lines.str.contains(comment)
    kept = lines.filter(keep).str.replace(remark, "") if remark and b"#" in block.data else lines.filter(keep)
    words = kept.str.extract_all(r"[^ \t\r]+")
    return words, block.first_line + np.flatnonzero(keep.to_numpy()), len(lines) - len(words)


def _flat(words: pl.Series) -> pl.Series:
    return words.explode(empty_as_null=False)


def _refuse_columns(source: Source, reading: Reading, name: str) -> None:
    if reading.options.columns:
        raise source.error(
            None, f"{name} has no columns for `source=`, `target=`, `weight=`, `edge_data=` or `where=`"
        )
