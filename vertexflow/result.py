"""What a run gives back: values by vertex, to rank, look up, convert or save."""

from __future__ import annotations

import os
from collections.abc import ItemsView, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from numpy.typing import NDArray

from vertexflow.errors import InputError
from vertexflow.ranking import least_rows, ranking_keys
from vertexflow.vertex_values import FirstValues, chosen_indices

if TYPE_CHECKING:
    import polars as pl

    from vertexflow.graph import Graph
    from vertexflow.tables import EdgeTable, Table

_ROWS_SHOWN = 10


class _Values(np.ndarray[Any, Any]):
    """`result.values` is an array, and a Mapping needs `result.values()`. This view of the array is both."""

    def __call__(self, *_: object) -> NDArray[Any]:
        return np.asarray(self)  # pandas passes a frame to whatever it is given that can be called

    # Whatever is made from it is a plain array or number.
    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else np.asarray(array)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return np.asarray(self).__reduce_ex__(protocol)

    def __repr__(self) -> str:
        return repr(np.asarray(self))


@dataclass(frozen=True, eq=False, repr=False)
class Result(Mapping[Any, Any]):
    """Named arrays of values, the first of which is the main one. It is also a read-only dict of that by id.

    The arrays align with `indices`, the ascending vertex indices of a sparse result, or else with every
    vertex. `order` says how the main values rank; ties are in id order. `omitted` gives each field's value
    at the vertices that a sparse result leaves out, which is 0 for a field that it does not name.
    """

    graph: Graph
    fields: dict[str, NDArray[Any]]
    stats: dict[str, Any]
    indices: NDArray[Any] | None = None
    order: Literal["descending", "ascending", "id"] = "descending"
    error_bound: float | None = None
    notes: tuple[str, ...] = ()
    final: dict[str, Any] = field(default_factory=dict)  # the program's parameters and aggregators at the end
    omitted: dict[str, FirstValues] = field(default_factory=dict)
    rows: Table | None = None  # what the program added to its `vf.Output`
    edges: EdgeTable | None = None  # its `vf.EdgeState` fields, and which edges it removed

    @property
    def ids(self) -> NDArray[Any]:
        return self.graph.ids if self.indices is None else self.graph.ids_at(self.indices)

    @property
    def values(self) -> NDArray[Any]:  # type: ignore[override]
        """The main values, aligned with `ids`."""
        return self._main.view(_Values)

    def items(self) -> ItemsView[Any, Any]:
        return self.to_dict().items()

    def get(self, vertex: object, default: Any = None) -> Any:
        row = self._row(self.graph.find([vertex])[0])
        return default if row is None else self._main[row : row + 1].tolist()[0]

    def dense(self) -> Result:
        """The same result with a row for every vertex, those that a sparse one omits included."""
        if self.indices is None:
            return self
        fields = {}
        for name, values in self.fields.items():
            default, given = self.omitted.get(name, FirstValues(0))
            parts = default, given.values if given else default
            has_none = any(np.asarray(part).dtype == object for part in parts)  # in a field of vertices
            kind = object if has_none else values.dtype
            fields[name] = np.full((self.graph.num_vertices, *values.shape[1:]), default, kind)
            if given:
                fields[name][given.indices] = given.values
            fields[name][self.indices] = values
        return replace(self, fields=fields, indices=None, omitted={})

    def top(self, k: int = 10, among: Any = None) -> list[tuple[Any, Any]]:
        """The first `k` pairs of id and main value.

        among: consider only these vertices: ids, a boolean array in id order, or "left" or "right" for a side
            of a bipartite graph.
        """
        rows = self._ranked_rows(k, None if among is None else self._rows_among(among))
        ids = self.graph.ids_at(self._vertices(rows))
        return list(zip(ids.tolist(), self._main[rows].tolist(), strict=True))

    def path(self, vertex: object) -> list[Any]:
        """The ids from a start to this vertex, by the field `parent`. Empty if its distance is `inf`."""
        if "parent" not in self.fields:
            raise InputError("this result has no paths: give `paths=True` to bfs or sssp")
        index = self.graph.index_of([vertex])[0]
        if (row := self._row(index)) is None or self._main[row] == np.inf:
            return []
        indices = [index]
        while row is not None and (parent := self.fields["parent"][row]) is not None:
            indices.append(self.graph.find([parent])[0])
            row = self._row(indices[-1])
            if len(indices) > len(self) + 1:
                raise InputError(f"the parents of {str(vertex)!r} lead round a cycle")
        return list(self.graph.ids_at(indices[::-1]).tolist())

    def to_dict(self) -> dict[Any, Any]:
        return dict(zip(self.ids.tolist(), self.values.tolist(), strict=True))

    def to_polars(self, top: int | None = None) -> pl.DataFrame:
        """The column `vertex`, then the fields, in ranked order. A vector gives several columns."""
        import polars as pl

        if self.edges is not None and not self.fields:
            return self.edges.to_polars(top)
        rows = self._ranked_rows(top)
        return pl.DataFrame([self.graph.id_column_at(self._vertices(rows)), *self._polars_columns(rows)])

    def to_pandas(self, top: int | None = None) -> Any:
        """The same table as `to_polars`."""
        import pandas as pd

        if self.edges is not None and not self.fields:
            return self.edges.to_pandas(top)
        return pd.DataFrame(self._table(top))

    def save(self, path: str | os.PathLike[str], top: int | None = None) -> None:
        """Write the table as .csv, .tsv, .parquet or .xlsx. The file appears whole or not at all."""
        from vertexflow.io.write import write_table

        write_table(self.to_polars(top), path)

    def __len__(self) -> int:
        return len(self._main)

    def __iter__(self) -> Iterator[Any]:
        yield from self.ids.tolist()

    def __contains__(self, vertex: object) -> bool:
        return self._row(self.graph.find([vertex])[0]) is not None

    def __getitem__(self, vertex: object) -> Any:
        """The main value of an id. A vertex that a sparse result omits has the value that it began with."""
        index = self.graph.find([vertex])[0]
        if index < 0:
            raise KeyError(vertex)
        if (row := self._row(index)) is not None:
            return self._main[row : row + 1].tolist()[0]
        first = self.omitted.get(next(iter(self.fields)), FirstValues(np.zeros((), self._main.dtype)))
        return np.broadcast_to(first.of(index), self._main.shape[1:]).tolist()

    def __repr__(self) -> str:
        from vertexflow.io.display import text_table

        if not self.fields:
            return repr(self.edges)
        return f"{self._caption()}\n{text_table(self._table(_ROWS_SHOWN))}"

    def _repr_html_(self) -> str:
        from vertexflow.io.display import html_table

        if self.edges is not None and not self.fields:
            return self.edges._repr_html_()
        return html_table(self._table(_ROWS_SHOWN), self._caption())

    @property
    def _main(self) -> NDArray[Any]:
        if not self.fields:
            raise InputError("This result has no values by vertex: see its `edges`")
        return np.asarray(next(iter(self.fields.values())))

    def _row(self, index: int) -> int | None:
        """The row of a vertex, or None if the result omits it or the index is -1."""
        if index < 0:
            return None
        if self.indices is None:
            return index
        row = int(self.indices.searchsorted(self.indices.dtype.type(index)))
        return row if row < len(self.indices) and self.indices[row] == index else None

    def _caption(self) -> str:
        shown = f", the first {_ROWS_SHOWN} shown" if len(self) > _ROWS_SHOWN else ""
        bound = "" if self.error_bound is None else f", error at most {self.error_bound:.2g}"
        return f"Result for {len(self):,} vertices{bound}{shown}"

    def _table(self, top: int | None) -> dict[str, NDArray[Any]]:
        rows = self._ranked_rows(top)
        return {"vertex": self.graph.ids_at(self._vertices(rows)), **self._columns(rows)}

    def _polars_columns(self, rows: NDArray[np.intp] | slice) -> list[pl.Series]:
        import polars as pl

        id_type = pl.String if self.graph.has_text_ids else None  # objects are ids, and None for no vertex
        return [
            pl.Series(name, self.graph.plain_ids(values), id_type)
            if values.dtype == object
            else pl.Series(name, values)
            for name, values in self._columns(rows).items()
        ]

    def _columns(self, rows: NDArray[np.intp] | slice) -> dict[str, NDArray[Any]]:
        columns = {}
        for name, values in self.fields.items():
            if values.ndim == 1:
                columns[name] = values[rows]
            else:
                columns |= {f"{name}_{i}": part for i, part in enumerate(values[rows].T)}
        return columns

    def _vertices(self, rows: NDArray[np.intp]) -> NDArray[Any]:
        return rows if self.indices is None else self.indices[rows]

    def _rows_among(self, among: Any) -> NDArray[np.intp]:
        indices = chosen_indices(self.graph, among)
        return indices if self.indices is None else np.flatnonzero(np.isin(self.indices, indices))

    def _ranked_rows(self, top: int | None, among: NDArray[np.intp] | None = None) -> NDArray[np.intp]:
        if top is not None and top < 0:
            raise InputError(f"top must not be negative, but is {top}")
        values = self._main if among is None else self._main[among]
        count = len(values) if top is None else min(top, len(values))
        if self.order == "id" or values.ndim > 1 or values.dtype.kind not in "biuf" or count == 0:
            rows = np.arange(count)
        else:
            rows = least_rows(ranking_keys(values, self.order), count)
        return rows if among is None else among[rows]
