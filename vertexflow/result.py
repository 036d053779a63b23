"""What a run gives back: values by vertex, to rank, look up, convert or save."""

from __future__ import annotations

import os
from collections.abc import Callable, ItemsView, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Literal, TypeVar

import numpy as np
from numpy.typing import NDArray

from vertexflow.errors import InputError
from vertexflow.part import Fields, Part
from vertexflow.ranking import ranked_rows
from vertexflow.system import machine
from vertexflow.vertex_values import FirstValues, chosen_indices

if TYPE_CHECKING:
    import polars as pl

    from vertexflow.graph import Graph
    from vertexflow.tables import EdgeTable, Table

_ROWS_SHOWN = 10
_T = TypeVar("_T")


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
        return self._value(self.graph.find([vertex])[0], default)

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
        indices = None if among is None else chosen_indices(self.graph, among)
        leading = self._leading(k, indices)
        rows = leading._ranked_rows(k, None if indices is None else leading._rows_among(indices))
        ids = self.graph.ids_at(leading._vertices(rows))
        return list(zip(ids.tolist(), leading._main[rows].tolist(), strict=True))

    def path(self, vertex: object) -> list[Any]:
        """The ids from a start to this vertex, by the field `parent`. Empty if its distance is `inf`."""
        if "parent" not in self._leading(0).fields:
            raise InputError("this result has no paths: give `paths=True` to bfs or sssp")
        indices = [self.graph.index_of([vertex])[0]]
        if self._value(indices[0], np.inf) == np.inf:
            return []
        while (parent := self._value(indices[-1], None, "parent")) is not None:
            indices.append(self.graph.find([parent])[0])
            if len(indices) > len(self) + 1:
                raise InputError(f"the parents of {str(vertex)!r} lead round a cycle")
        return list(self.graph.ids_at(indices[::-1]).tolist())

    def to_dict(self) -> dict[Any, Any]:
        return dict(zip(self.ids.tolist(), self.values.tolist(), strict=True))

    def to_polars(self, top: int | None = None) -> pl.DataFrame:
        """The column `vertex`, then the fields, in ranked order. A vector gives several columns."""
        import polars as pl

        if self.edges is not None and not self._has_fields:
            return self.edges.to_polars(top)
        leading = self._leading(top)
        rows = leading._ranked_rows(top)
        return pl.DataFrame(
            [self.graph.id_column_at(leading._vertices(rows)), *leading._polars_columns(rows)]
        )

    def to_pandas(self, top: int | None = None) -> Any:
        """The same table as `to_polars`."""
        import pandas as pd

        if self.edges is not None and not self._has_fields:
            return self.edges.to_pandas(top)
        return pd.DataFrame(self._table(top))

    def save(self, path: str | os.PathLike[str], top: int | None = None) -> None:
        """Write the table as .csv, .tsv, .parquet or .xlsx. The file appears whole or not at all."""
        from vertexflow.io.write import write_table

        write_table(self.to_polars(top), path)

    def save_parts(self, path: str | os.PathLike[str]) -> None:
        """Write the table as a folder of Parquet files, which appears whole or not at all.

        Under MPI every rank must call this, and writes one file. In name order, they hold the ranked rows.
        """
        from vertexflow.io.write import folder_of_parts, write_part

        def write() -> None:
            with folder_of_parts(path) as folder:
                write_part(self.to_polars(), folder, 0, path)

        if machine.mpi_ranks() == 1:
            return write()
        from vertexflow.runtime.transport.mpi import ranks

        with ranks().together():  # every rank holds all the rows
            return write() if ranks().worker == 0 else None

    def each_part(self, function: Callable[[Part], _T]) -> list[_T]:
        """What a function gives for each `vf.Part` of the rows. Under MPI every rank must call this."""
        return [function(Part(self.fields, self.indices))]

    def map_parts(self, function: Callable[[Part], Fields], **changes: Any) -> Result:
        """A result with the fields that a function gives for each `vf.Part`. Every MPI rank must call this.

        The function should only compute: it may be given a row twice, first in a part and then with all rows.

        changes: other members to replace, such as `order`.

        >>> hops = vf.algorithms.bfs(vf.Graph.from_edges(["a", "b"], ["b", "c"]), "a")
        >>> hops.map_parts(lambda part: {"closeness": 2**-part.values}, order="descending").top(2)
        [('a', 1.0), ('b', 0.5)]
        """
        return replace(self, fields=function(Part(self.fields, self.indices)), **changes)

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
        if self._row(index) is not None:
            return self._value(index)
        first = self.omitted.get(next(iter(self.fields)), FirstValues(np.zeros((), self._main.dtype)))
        return np.broadcast_to(first.of(index), self._main.shape[1:]).tolist()

    def __repr__(self) -> str:
        from vertexflow.io.display import text_table

        if not self._has_fields:
            return repr(self.edges)
        return f"{self._caption()}\n{text_table(self._table(_ROWS_SHOWN))}"

    def _repr_html_(self) -> str:
        from vertexflow.io.display import html_table

        if self.edges is not None and not self._has_fields:
            return self.edges._repr_html_()
        return html_table(self._table(_ROWS_SHOWN), self._caption())

    @property
    def _main(self) -> NDArray[Any]:
        if not self.fields:
            raise InputError("This result has no values by vertex: see its `edges`")
        return np.asarray(next(iter(self.fields.values())))

    @property
    def _has_fields(self) -> bool:
        return bool(self.fields)

    def _leading(self, top: int | None, among: NDArray[Any] | None = None) -> Result:
        """A result with at least the `top` first rows, or those among some indices. See `SpreadResult`."""
        return self

    def _around(self, index: int) -> Result:
        """A result with at least this vertex's row."""
        return self

    def _value(self, index: int, default: Any = None, name: str | None = None) -> Any:
        """One vertex's value in a field, by default the main one, or `default` if it has no row."""
        if index < 0 or (row := (around := self._around(index))._row(index)) is None:
            return default
        return (around.fields[name] if name else around._main)[row : row + 1].tolist()[0]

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
        leading = self._leading(top)
        rows = leading._ranked_rows(top)
        return {"vertex": self.graph.ids_at(leading._vertices(rows)), **leading._columns(rows)}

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

    def _rows_among(self, indices: NDArray[Any]) -> NDArray[np.intp]:
        return indices if self.indices is None else np.flatnonzero(np.isin(self.indices, indices))

    def _ranked_rows(self, top: int | None, among: NDArray[np.intp] | None = None) -> NDArray[np.intp]:
        rows = ranked_rows(self._main if among is None else self._main[among], self.order, top)
        return rows if among is None else among[rows]
