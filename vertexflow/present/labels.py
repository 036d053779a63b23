"""Labels: columns to show beside ids, such as names. They never change what is computed."""

from __future__ import annotations

import os
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.errors import InputError
from vertexflow.graph import Graph
from vertexflow.io.display import listed
from vertexflow.io.formats.side_table import read_side_table
from vertexflow.io.frames import Frame, as_frame, as_series, id_texts
from vertexflow.io.guess.layout import ID_NAME
from vertexflow.io.options import ReadOptions

_SIDES = ("left", "right")
_NO_OPTIONS = ReadOptions()


class Labels:
    """Columns by vertex, from one or more tables. A vertex that a table lacks has nulls.

    given: a path, a frame whose first column is the ids, a dict or pandas Series by id, or a list of those.
    options: the graph's, of which a file shares the encoding and any unusual separator.
    """

    def __init__(self, graph: Graph, given: Any, options: ReadOptions = _NO_OPTIONS) -> None:
        self._graph = graph
        self._is_two_sided = all(str(one).startswith(("left:", "right:")) for one in graph.ids_at([0, -1]))
        self._tables: list[tuple[pl.DataFrame, NDArray[np.int64]]] = []  # each with its row for every vertex
        self.notes: list[str] = []
        for one in given if isinstance(given, list | tuple) else [] if given is None else [given]:
            self._add(one, options)

    def beside(self, columns: Mapping[str, Any], id_columns: Collection[str]) -> dict[str, Any]:
        """The columns of a table, with labels after each of the `id_columns`, which hold indices.

        A label `name` is called that after the column `vertex`, and `seed_name` after the column `seed`.
        """
        labelled: dict[str, Any] = {}
        for name, values in columns.items():
            labelled[name] = values
            for label, cells in self._at(values).items() if name in id_columns else ():
                is_of_other_side = self._is_two_sided and name != "vertex" and not cells.count()
                if not is_of_other_side:
                    heading = label if name == "vertex" else f"{name}_{label}"
                    labelled[_unused(heading, columns.keys() | labelled)] = cells
        return labelled

    def _at(self, indices: NDArray[Any]) -> dict[str, pl.Series]:
        """The labels at these indices, which need not be vertices. Of two of one name, the first wins."""
        is_vertex = (indices >= 0) & (indices < self._graph.num_vertices)
        columns: dict[str, pl.Series] = {}
        for table, row_of in self._tables:
            rows = pl.Series(np.where(is_vertex, row_of.take(indices, mode="clip"), -1))
            for column in table.select(pl.all().gather(rows.set(rows < 0, None))):
                columns[column.name] = columns.get(column.name, column).fill_null(column)
        return columns

    def _add(self, given: Any, options: ReadOptions) -> None:
        name, side = "`labels=`", None
        if isinstance(given, str | os.PathLike):
            name = os.fspath(given)
            if name.startswith(("left=", "right=")) and not os.path.exists(name):
                side, _, name = name.partition("=")
            table = read_side_table(name, options, lambda ids: int(self._are_known(ids).sum()))
        else:
            table = _frame_of(given)
        names, columns = _named(table, name)
        indices = self._indices(columns[0], side, names[0], name)
        rows = np.flatnonzero(indices >= 0)
        if not len(rows):
            theirs, ours = id_texts(columns[0]).head(3).to_list(), str(self._graph.ids_at([0])[0])
            cause = (
                f"its first column has {listed(theirs) or 'no ids'}, and the graph has ids such as {ours!r}"
            )
            raise InputError(f"{name} names no vertex: {cause}")

        cells = pl.DataFrame(dict(zip(names[1:], map(_as_labels, columns[1:]), strict=True)))
        row_of = np.full(self._graph.num_vertices, -1)
        row_of[indices[rows]] = rows
        repeats = rows[row_of[indices[rows]] != rows]
        for row in repeats[~_are_equal(cells[repeats], cells[row_of[indices[repeats]]])][:1]:
            twice = str(self._graph.ids_at([indices[row]])[0])
            raise InputError(f"{name}: the id {twice!r} is listed twice, with different labels")
        self._tables.append((cells, row_of))
        count = len(rows) - len(repeats)
        self.notes.append(f"{name} labels {count:,} of the {self._graph.num_vertices:,} vertices")

    def _are_known(self, texts: list[str]) -> NDArray[np.bool_]:
        prefixes = ["", "left:", "right:"] if self._is_two_sided else [""]
        found = [self._graph.find([prefix + (text or " ") for text in texts]) >= 0 for prefix in prefixes]
        return np.asarray(np.any(found, axis=0))

    def _indices(self, ids: Any, side: str | None, heading: str, name: str) -> NDArray[np.int64]:
        """The vertex of each row, or -1. In a bipartite graph, a table of one side may leave out `left:`."""
        texts = id_texts(ids)
        rows = np.flatnonzero((texts != "").to_numpy())

        def found(prefix: str) -> NDArray[np.int64]:
            indices = np.full(len(texts), -1)
            indices[rows] = self._graph.find(prefix + texts.gather(rows))
            return indices

        if side is None and ((indices := found("")).max(initial=-1) >= 0 or not self._is_two_sided):
            return indices
        side = side or dict(zip(self._graph.summary.facts.sides, _SIDES, strict=False)).get(
            heading.casefold()
        )
        by_side = [found(f"{one}:") for one in ([side] if side else _SIDES)]
        if sum(indices.max(initial=-1) >= 0 for indices in by_side) > 1:
            raise InputError(
                f"{name} may label either side of the graph: head its first column as the graph's file does, "
                f"or give its path as left={name} or right={name}"
            )
        return np.asarray(np.max(by_side, axis=0))


def _frame_of(given: Any) -> Frame:
    if hasattr(given, "iloc") and given.ndim == 1:
        return Frame([str(given.index.name), str(given.name or "label")], [given.index, given])
    if isinstance(given, Mapping):
        return Frame(None, [list(given), list(given.values())])
    if not any(hasattr(given, sign) for sign in ("collect_schema", "columns", "__arrow_c_stream__")):
        raise InputError("`labels=` takes a path, a frame whose first column is the ids, or a dict by id")
    if hasattr(given, "iloc") and (given.index.name is not None or given.index.dtype.kind not in "iu"):
        given = given.reset_index(allow_duplicates=True)
    return as_frame(given, _NO_OPTIONS)


def _named(table: Frame, name: str) -> tuple[list[str], list[Any]]:
    """Distinct names, and the columns from the ids on."""
    given, columns = table.names or [""] * len(table.columns), table.columns
    if len(given) > 2 and given[0] in ("", "Unnamed: 0") and ID_NAME.fullmatch(given[1].rpartition("_")[2]):
        is_row_number = (id_texts(columns[0]).cast(pl.Int64, strict=False).diff() == 1).all()
        if is_row_number and given[1].casefold() not in ("name", "label"):  # as pandas and R save them
            given, columns = given[1:], columns[1:]
    if len(columns) < 2:
        raise InputError(f"{name}: expected an id and at least one more column")
    names: list[str] = []
    for heading, column in zip(given[1:], columns[1:], strict=True):
        if heading or not names or _as_labels(column).count():
            names.append(_unused(heading or "label", names))
        else:  # a trailing separator
            columns = [other for other in columns if other is not column]
    return [given[0], *names], columns


def _as_labels(column: Any) -> pl.Series:
    """Numbers and dates keep their types. All else is text, so that every writer guards it."""
    cells = as_series(column)
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
        return pl.Series([None if cell is None else str(cell) for cell in cells.to_list()], dtype=pl.String)
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Date):
        return cells
    return cells.cast(pl.String).replace("", None)


def _are_equal(some: pl.DataFrame, others: pl.DataFrame) -> NDArray[np.bool_]:
    same = [column.eq_missing(others[column.name]).to_numpy() for column in some]
    return np.asarray(np.all(same, axis=0))


def _unused(name: str, taken: Collection[str]) -> str:
    """The name, or else `name_2`, `name_3` and so on."""
    return next(one for one in (name, *(f"{name}_{n}" for n in range(2, len(taken) + 3))) if one not in taken)
