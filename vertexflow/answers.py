"""What many queries give back: the best few vertices for each."""

from __future__ import annotations

import os
from collections.abc import ItemsView, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import polars as pl

    from vertexflow.graph import Graph

_ROWS_SHOWN = 20


@dataclass(frozen=True, eq=False, repr=False)
class Answers:
    """One row for each vertex found, grouped by query and best first."""

    graph: Graph
    seeds: NDArray[Any]  # by query: the index of its start vertex
    queries: NDArray[Any]  # by row: its query's number
    indices: NDArray[Any]  # by row
    values: NDArray[Any]  # by row
    name: str  # of the values
    stats: dict[str, Any]
    final: dict[str, NDArray[Any]] = field(default_factory=dict)  # by query: parameters and aggregators
    error_bounds: NDArray[Any] | None = None  # by query
    notes: tuple[str, ...] = ()

    @property
    def error_bound(self) -> float | None:
        """The largest of any query."""
        return None if self.error_bounds is None else float(self.error_bounds.max(initial=0))

    def __getitem__(self, seed: object) -> list[tuple[Any, Any]]:
        """A seed's pairs of id and value."""
        for query in np.flatnonzero(self.seeds == self.graph.find([seed])[0]):
            rows = slice(*self.queries.searchsorted([query, query + 1]))
            return list(
                zip(self.graph.ids_at(self.indices[rows]).tolist(), self.values[rows].tolist(), strict=True)
            )
        raise KeyError(seed)

    def get(self, seed: object, default: Any = None) -> Any:
        return self[seed] if seed in self else default  # noqa: SIM401

    def __len__(self) -> int:
        return len(self.seeds)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.keys())

    def __contains__(self, seed: object) -> bool:
        return self.graph.find([seed])[0] in self.seeds

    def keys(self) -> list[Any]:
        """The seeds' ids."""
        return list(self.graph.ids_at(self.seeds).tolist())

    def items(self) -> ItemsView[Any, list[tuple[Any, Any]]]:
        return self.to_dict().items()

    def to_dict(self) -> dict[Any, list[tuple[Any, Any]]]:
        pairs = list(zip(self.graph.ids_at(self.indices).tolist(), self.values.tolist(), strict=True))
        bounds = self.queries.searchsorted(np.arange(len(self) + 1)).tolist()
        return {seed: pairs[bounds[query] : bounds[query + 1]] for query, seed in enumerate(self)}

    def to_polars(self) -> pl.DataFrame:
        """The columns `seed`, `vertex` and the values."""
        import polars as pl

        ids = self.graph.id_column_at
        columns = ids(self.seeds[self.queries]), ids(self.indices), self.values
        return pl.DataFrame(dict(zip(("seed", "vertex", self.name), columns, strict=True)))

    def to_pandas(self) -> Any:
        import pandas as pd

        return pd.DataFrame(self._table(None))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the table as .csv, .tsv, .parquet or .xlsx. The file appears whole or not at all."""
        from vertexflow.io.write import write_table

        write_table(self.to_polars(), path)

    def __repr__(self) -> str:
        from vertexflow.io.display import text_table

        return f"{self._caption()}\n{text_table(self._table(_ROWS_SHOWN))}"

    def _repr_html_(self) -> str:
        from vertexflow.io.display import html_table

        return html_table(self._table(_ROWS_SHOWN), self._caption())

    def _caption(self) -> str:
        from vertexflow.io.summary import counted

        bound = "" if self.error_bound is None else f", error at most {self.error_bound:.2g}"
        shown = f", the first {_ROWS_SHOWN} shown" * (len(self.values) > _ROWS_SHOWN)
        return f"Answers for {counted(len(self), 'seed')} in {counted(len(self.values), 'row')}{bound}{shown}"

    def _table(self, top: int | None) -> dict[str, NDArray[Any]]:
        seeds, found = self.seeds[self.queries[:top]], self.indices[:top]
        return {
            "seed": self.graph.ids_at(seeds),
            "vertex": self.graph.ids_at(found),
            self.name: self.values[:top],
        }
