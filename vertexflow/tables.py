"""Rows that are not one for each vertex: what a program emits, or values by edge."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from vertexflow.errors import InputError
from vertexflow.vertex_values import ids_or_none

if TYPE_CHECKING:
    import polars as pl

    from vertexflow.graph import Graph

_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """Named columns of equal length. Those named in `id_columns` hold vertex indices, and are shown as ids.

    An index that is no vertex's, such as -1, is shown as None. A column of vectors is shown as several.
    A column that may have gaps, such as one of labels, is a polars Series.
    """

    graph: Graph
    columns: dict[str, Any]
    id_columns: tuple[str, ...] = ()
    stats: dict[str, Any] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    def column(self, name: str) -> NDArray[Any]:
        """A column as it is shown."""
        return self._shown(name, slice(None))

    def to_list(self) -> list[tuple[Any, ...]]:
        """The rows, with a list for each vector."""
        return list(zip(*(self.column(name).tolist() for name in self.columns), strict=True))

    def to_polars(self, top: int | None = None) -> pl.DataFrame:
        """The first `top` rows, or all."""
        import polars as pl

        def ids(indices: NDArray[Any]) -> pl.Series:
            missing = (indices < 0) | (indices >= self.graph.num_vertices)
            found = self.graph.id_column_at(np.where(missing, 0, indices))
            return found.scatter(np.flatnonzero(missing), None) if missing.any() else found

        def plain(values: NDArray[Any]) -> Any:
            # polars cannot save an array of objects that is empty or starts with None.
            return values.tolist() if isinstance(values, np.ndarray) and values.dtype == object else values

        parts = self._parts(top)
        return pl.DataFrame({label: ids(part) if is_ids else plain(part) for label, part, is_ids in parts})

    def to_pandas(self, top: int | None = None) -> Any:
        """The same table as `to_polars`."""
        import pandas as pd

        return pd.DataFrame(self._flat(top))

    def save(self, path: str | os.PathLike[str], top: int | None = None) -> None:
        """Write the table as .csv, .tsv, .parquet or .xlsx. The file appears whole or not at all."""
        from vertexflow.io.write import write_table

        write_table(self.to_polars(top), path)

    def __getitem__(self, name: Any) -> Any:
        return self.column(name)

    def __iter__(self) -> Iterator[Any]:
        """The names of the columns, as in a pandas frame."""
        return iter(self.columns)

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def __repr__(self) -> str:
        from vertexflow.io.display import text_table

        return f"{self._caption()}\n{text_table(self._flat(_ROWS_SHOWN))}"

    def _repr_html_(self) -> str:
        from vertexflow.io.display import html_table

        return html_table(self._flat(_ROWS_SHOWN), self._caption())

    def _caption(self) -> str:
        return f"Table of {len(self):,} rows" + f", the first {_ROWS_SHOWN} shown" * (len(self) > _ROWS_SHOWN)

    def _shown(self, name: str, rows: slice) -> NDArray[Any]:
        values = self.columns[name][rows]
        return ids_or_none(self.graph, values) if name in self.id_columns else _as_array(values)

    def _flat(self, top: int | None) -> dict[str, NDArray[Any]]:
        return {
            label: ids_or_none(self.graph, part) if is_ids else _as_array(part)
            for label, part, is_ids in self._parts(top)
        }

    def _parts(self, top: int | None) -> list[tuple[str, NDArray[Any], bool]]:
        """Each flat column's label and values, and whether those are indices."""
        if top is not None and top < 0:
            raise InputError(f"top must not be negative, but is {top}")
        return [
            (name if len(values.shape) == 1 else f"{name}_{i}", part, name in self.id_columns)
            for name, values in self.columns.items()
            for i, part in enumerate([values[:top]] if len(values.shape) == 1 else values[:top].T)
        ]


def _as_array(column: Any) -> NDArray[Any]:
    """A gap among floats becomes NaN, and any other None, so that integers stay exact."""
    if isinstance(column, np.ndarray):
        return column
    is_plain = column.dtype.is_float() or not column.has_nulls()
    return np.asarray(column.to_numpy()) if is_plain else np.fromiter(column.to_list(), object, len(column))


@dataclass(frozen=True, eq=False, repr=False)
class EdgeTable(Table):
    """Values by edge: the columns `source` and `target`, sorted by both, and then the fields.

    `table[source, target]` is the first field's value.
    """

    symmetric: bool = False  # each row stands for its pair in either order

    def at(self, source: Any, target: Any) -> list[dict[str, Any]]:
        """The fields of each edge between two ids, of which there may be several or none."""
        rows = self._rows(source, target)
        fields = {name: self._shown(name, rows).tolist() for name in list(self.columns)[2:]}
        return [dict(zip(fields, values, strict=True)) for values in zip(*fields.values(), strict=True)]

    def to_dict(self) -> dict[tuple[Any, Any], Any]:
        """The first field by pair of ids."""
        sources, targets, values = (self.column(name).tolist() for name in list(self.columns)[:3])
        found = dict(zip(zip(sources, targets, strict=True), values, strict=True))
        if len(found) < len(values):
            raise InputError("Some edges are repeated, so a dict by pair cannot hold them: use to_list()")
        return found

    def __iter__(self) -> Iterator[tuple[Any, Any]]:
        return zip(self.column("source").tolist(), self.column("target").tolist(), strict=True)

    def __contains__(self, pair: tuple[Any, Any]) -> bool:
        return bool(self.at(*pair))

    def __getitem__(self, pair: tuple[Any, Any]) -> Any:
        if not (isinstance(pair, tuple) and len(pair) == 2 and (found := self.at(*pair))):
            raise KeyError(pair)
        if len(found) > 1:
            raise InputError(f"{pair!r} has {len(found)} edges: at(source, target) gives them all")
        return next(iter(found[0].values()))

    def _rows(self, source: Any, target: Any) -> slice:
        ends = [self.graph.find([end])[0] for end in (source, target)]
        for pair in [ends, ends[::-1]] if self.symmetric else [ends]:
            first, end = 0, len(self)
            for name, index in zip(("source", "target"), pair, strict=True):
                indices = self.columns[name][first:end]
                key = indices.dtype.type(index)  # or NumPy would convert the whole column
                first, end = first + indices.searchsorted(key), first + indices.searchsorted(key, "right")
            if first < end:
                break
        return slice(first, end)
