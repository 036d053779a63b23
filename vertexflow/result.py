"""What a run gives back: values by vertex, to rank, look up, convert or save."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from vertexflow.errors import InputError
from vertexflow.ranking import least_rows, ranking_keys

if TYPE_CHECKING:
    import polars as pl

    from vertexflow.graph import Graph

_ROWS_SHOWN = 10


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Named arrays of values, the first of which is the main one.

    They align with `indices`, the ascending vertex indices of a sparse result, or else with every
    vertex. `order` says how the main values rank; ties are in id order.
    """

    graph: Graph
    fields: dict[str, NDArray[Any]]
    stats: dict[str, Any]
    indices: NDArray[Any] | None = None
    order: Literal["descending", "ascending", "id"] = "descending"
    error_bound: float | None = None
    notes: tuple[str, ...] = ()
    final: dict[str, Any] = field(default_factory=dict)  # the program's parameters and aggregators at the end

    @property
    def ids(self) -> NDArray[Any]:
        return self.graph.ids if self.indices is None else self.graph.ids_at(self.indices)

    @property
    def values(self) -> NDArray[Any]:
        """The main values, aligned with `ids`."""
        return next(iter(self.fields.values()))

    def top(self, k: int = 10) -> list[tuple[Any, Any]]:
        """The first `k` pairs of id and main value."""
        rows = self._ranked_rows(k)
        ids = self.graph.ids_at(self._vertices(rows))
        return list(zip(ids.tolist(), self.values[rows].tolist(), strict=True))

    def to_dict(self) -> dict[Any, Any]:
        return dict(zip(self.ids.tolist(), self.values.tolist(), strict=True))

    def to_polars(self, top: int | None = None) -> pl.DataFrame:
        """The column `vertex`, then the fields, in ranked order. A vector gives several columns."""
        import polars as pl

        rows = self._ranked_rows(top)
        ids = self.graph.id_column_at(self._vertices(rows))
        columns = [
            pl.Series(name, values.tolist(), pl.String) if values.dtype == object else pl.Series(name, values)
            for name, values in self._columns(rows).items()
        ]
        return pl.DataFrame([ids, *columns])

    def to_pandas(self, top: int | None = None) -> Any:
        """The same table as `to_polars`."""
        import pandas as pd

        return pd.DataFrame(self._table(top))

    def save(self, path: str | os.PathLike[str], top: int | None = None) -> None:
        """Write the table as .csv, .tsv or .parquet. The file appears whole or not at all."""
        from vertexflow.io.write import write_table

        write_table(self.to_polars(top), path)

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[Any]:
        yield from self.ids.tolist()

    def __contains__(self, vertex: object) -> bool:
        return vertex in self.graph

    def __getitem__(self, vertex: object) -> Any:
        """The main value of an id. It is 0 for a vertex that a sparse result omits."""
        row = self.graph.find([vertex])[0]
        if row < 0:
            raise KeyError(vertex)
        if self.indices is not None:
            index, row = row, self.indices.searchsorted(self.indices.dtype.type(row))
            if row == len(self.indices) or self.indices[row] != index:
                return np.zeros_like(self.values, shape=self.values.shape[1:]).tolist()
        return self.values[row : row + 1].tolist()[0]

    def __repr__(self) -> str:
        from vertexflow.io.display import text_table

        return f"{self._caption()}\n{text_table(self._table(_ROWS_SHOWN))}"

    def _repr_html_(self) -> str:
        from vertexflow.io.display import html_table

        return html_table(self._table(_ROWS_SHOWN), self._caption())

    def _caption(self) -> str:
        shown = f", the first {_ROWS_SHOWN} shown" if len(self) > _ROWS_SHOWN else ""
        bound = "" if self.error_bound is None else f", error at most {self.error_bound:.2g}"
        return f"Result for {len(self):,} vertices{bound}{shown}"

    def _table(self, top: int | None) -> dict[str, NDArray[Any]]:
        rows = self._ranked_rows(top)
        return {"vertex": self.graph.ids_at(self._vertices(rows)), **self._columns(rows)}

    def _columns(self, rows: NDArray[np.intp]) -> dict[str, NDArray[Any]]:
        columns = {}
        for name, values in self.fields.items():
            if values.ndim == 1:
                columns[name] = values[rows]
            else:
                columns |= {f"{name}_{i}": part for i, part in enumerate(values[rows].T)}
        return columns

    def _vertices(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        return rows if self.indices is None else self.indices[rows]

    def _ranked_rows(self, top: int | None) -> NDArray[np.intp]:
        if top is not None and top < 0:
            raise InputError(f"top must not be negative, but is {top}")
        values, count = self.values, len(self) if top is None else min(top, len(self))
        if self.order == "id" or values.ndim > 1 or values.dtype.kind not in "biuf" or count == 0:
            return np.arange(count)
        return least_rows(ranking_keys(values, self.order), count)
