"""Matrices in files: Matrix Market, and dense tables with or without labels."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.edges.builder import EdgeBatch
from vertexflow.errors import InputError
from vertexflow.ids import narrowed
from vertexflow.io.formats.declared import Counts, declared_edges, first_rows, header_numbers
from vertexflow.io.guess.layout import SEPARATORS, SPACES, Row, matrix_labels
from vertexflow.io.matrices import matrix_edges, upper_triangle
from vertexflow.io.numbers import NumberReader
from vertexflow.io.reading import Reading
from vertexflow.io.text.source import Source
from vertexflow.io.text.table import miscounted


def read_matrix_market(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    banner, line = next(source.head_lines(), "").lower().lstrip("%").split(), source.head.first_line
    if (
        len(banner) != 5
        or banner[:2] != ["matrixmarket", "matrix"]
        or banner[2] not in ("coordinate", "array")
    ):
        raise source.error(line, "expected `%%MatrixMarket matrix coordinate FIELD SYMMETRY`, or `array`")
    form, field, symmetry = banner[2:]
    if symmetry not in ("general", "symmetric", "skew-symmetric", "hermitian"):
        raise source.error(line, f"unknown symmetry {symmetry!r}")
    if (field == "complex" or symmetry == "skew-symmetric") and not reading.options.unweighted:
        raise source.error(
            line, f"the entries of a {field} {symmetry} matrix are no weights; give `unweighted=True`"
        )
    size, first = first_rows(source, "%", 2)
    words = ["ROWS", "COLUMNS", "ENTRIES"][: 2 if form == "array" else 3]
    rows, columns, *entries = header_numbers(source, size, " ".join(words), len(words), len(words))
    reading.undirected, reading.two_sided, reading.is_matrix = symmetry != "general", rows != columns, True
    if reading.undirected and (reading.bipartite or rows != columns):
        raise source.error(line, f"a {symmetry} matrix has the same vertices as its rows and its columns")
    if form == "array":
        yield from _edges(
            source, _array(source, size, (rows, columns), field, symmetry, reading), None, reading
        )
        return
    counts, width = Counts(size.line, (rows, columns), entries[0]), {"pattern": 2, "complex": 4}.get(field, 3)
    batches = declared_edges(source, reading, first, width, field != "pattern", counts)
    if field != "pattern" and not (reading.directed or reading.undirected or reading.bipartite):
        if reading.options.edge_data:
            raise source.error(None, "`undirected=True` merges a matrix's pairs, which `edge_data=` forbids")
        batches = _one_edge_a_pair(list(batches), rows)
    yield from batches


def read_dense_table(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    """A cell for every pair, where 0 or nothing is no edge. The first row and column may hold labels."""
    separator = source.separator or _separator_of(source)
    rows = [row for block in source.blocks(source.head.first_line) for row in source.rows(block, separator)]
    rows = [row for row in rows if row.cells and (row.is_tag or not row.marked)]
    if len(rows) < 2:
        raise source.error(None, "a matrix needs at least two rows")
    has_header, has_row_labels = matrix_labels(rows, reading.options.header)
    if has_header or has_row_labels:  # then an empty row or last column is no vertex
        rows = [row for row in rows if row.filled]
        is_padded = not any(row.cells[-1] for row in rows) and (
            has_header or len(rows[0].cells) > len(rows) + 1
        )
        rows = [row._replace(cells=row.cells[:-1]) for row in rows] if is_padded else rows
    names, rows = (rows[0].cells, rows[1:]) if has_header and rows else (None, rows)
    width = len(rows[-1].cells) if rows else 0
    for row in rows:
        if len(row.cells) != width:
            raise source.error(row.line, f"{len(row.cells):,} cells where the matrix has {width:,}")
    if (count := width - has_row_labels) < 1:
        return
    if not (has_header or has_row_labels or reading.bipartite) and len(rows) == count + 1:
        raise source.error(None, "the matrix has one row too many; give `header=True`, or `bipartite=True`")

    def fail(at: int, cause: str) -> InputError:
        return source.error(
            rows[at // count].line, cause + "; for a title, give `skip_rows=`" * (at < 3 * count)
        )

    cells = pl.Series([cell or "0" for row in rows for cell in row.cells[has_row_labels:]], dtype=pl.String)
    values, labels = _entries(cells, separator == ";", reading, fail).reshape(len(rows), count), None
    if has_header or has_row_labels:
        down, across = [row.cells[0] for row in rows] * has_row_labels, (names or [])[-count:]
        if reading.bipartite:  # the side without labels is numbered
            down, across = (
                side or list(map(str, range(1, n + 1))) for side, n in ((down, len(rows)), (across, count))
            )
        labels = narrowed(pl.Series(down or across)), narrowed(pl.Series(across or down))
    yield from _edges(source, values, labels, reading)


def _edges(source: Source, matrix: Any, labels: Any, reading: Reading) -> Iterator[EdgeBatch]:
    try:
        yield from matrix_edges(matrix, labels, reading, first=1)
    except InputError as error:
        raise source.error(None, str(error)) from None


def _entries(cells: pl.Series, comma_is_decimal: bool, reading: Reading, fail: Any) -> NDArray[np.float64]:
    """Without weights only zero and nonzero matter, so an entry may be negative."""
    if reading.options.unweighted:
        cells = cells.str.strip_prefix("-")
    return NumberReader("entry", comma_is_decimal).weights(cells, fail)


def _array(
    source: Source, size: Row, shape: tuple[int, int], field: str, symmetry: str, reading: Reading
) -> Any:
    """The entries come column by column. A symmetric matrix lists only its lower triangle."""
    reading.declare_size(sum(shape), shape[0] * shape[1], lambda cause: source.error(size.line, cause))
    text = "".join(source.decode(block.data, block.first_line) for block in source.blocks(size.line + 1))
    words = pl.Series([text]).str.replace_all("%.*", "").str.extract_all(r"\S+").item()
    values = _entries(
        words, False, reading, lambda at, cause: source.error(None, f"at entry {at + 1:,}, {cause}")
    )
    listed = np.ones(shape[::-1], np.bool_)
    listed = listed if symmetry == "general" else np.triu(listed, symmetry == "skew-symmetric")
    parts = 1 + (field == "complex")
    if len(values) != parts * listed.sum():
        raise miscounted(source, size.line, int(listed.sum()), len(values) // parts, "entries")
    transposed = np.zeros(listed.shape)
    transposed[listed] = values.reshape(-1, parts).sum(axis=1)
    return transposed.T


def _one_edge_a_pair(batches: list[EdgeBatch], size: int) -> Iterator[EdgeBatch]:
    from scipy.sparse import csr_array

    if not batches or batches[0].weights is None:
        yield from batches
        return
    sources, targets, weights = map(np.concatenate, zip(*(edges[:3] for edges in batches), strict=True))
    entries = upper_triangle(csr_array((weights, (sources, targets)), (size + 1, size + 1))).tocoo()
    yield EdgeBatch(entries.row.astype(np.int64), entries.col.astype(np.int64), entries.data)


def _separator_of(source: Source) -> str:
    """The first of the usual separators that both of the first two rows hold."""
    lines = [line for line in source.head_lines() if line.strip() and line[0] not in "#%"][:2]
    return next((one for one in SEPARATORS if all(one in line for line in lines)), SPACES)
