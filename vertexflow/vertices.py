"""A graph's vertices: from ids to indices and back."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vertexflow.errors import InputError
from vertexflow.ids import Ids, find
from vertexflow.system.forks import polars_works, require_polars

if TYPE_CHECKING:
    import polars as pl


class Vertices:
    """The part of a Graph that knows no edges. A vertex's *index* is its place in id order."""

    _nodes: dict[Any, int] | None = None  # the index of each node, where those are not their own ids

    def __init__(self, ids: Ids | range) -> None:
        self._held_ids = ids
        self.num_vertices = len(ids)
        self.has_text_ids = not isinstance(ids, np.ndarray | range)

    @cached_property
    def _ids(self) -> Ids:
        held = self._held_ids
        return np.arange(held.start, held.stop) if isinstance(held, range) else held

    @cached_property
    def ids(self) -> NDArray[Any]:
        """Every id in id order: int64, or an object array of str or of another library's nodes."""
        if isinstance(self._ids, np.ndarray):
            return self._ids
        return self._ids.to_numpy() if polars_works() else np.array(self._ids.to_list(), object)

    @property
    def id_column(self) -> pl.Series:
        """`ids` as a polars Series, which handles text far faster."""
        import polars as pl

        require_polars("A polars column of ids")
        return pl.Series("vertex", self._ids)

    def id_column_at(self, indices: NDArray[Any]) -> pl.Series:
        import polars as pl

        require_polars("Making a polars table or saving one")
        return (
            self.id_column.gather(indices) if self.has_text_ids else pl.Series("vertex", self.ids_at(indices))
        )

    def ids_at(self, indices: ArrayLike) -> NDArray[Any]:
        indices = np.asarray(indices, np.int64)
        if isinstance(held := self._held_ids, range) and ((indices >= 0) & (indices < len(held))).all():
            return np.asarray(indices + held.start)
        if isinstance(self._ids, np.ndarray) or "ids" in vars(self) or not polars_works():
            return np.asarray(self.ids[indices])
        return self._ids.gather(indices.ravel()).to_numpy().reshape(indices.shape)

    def plain_ids(self, ids: NDArray[Any]) -> list[Any]:
        """Ids as a table can hold them: another library's nodes become their text. None stays."""
        if self._nodes is None:
            return list(ids.tolist())
        return [one if one is None else self._ids[self._nodes[one]] for one in ids]

    def find(self, ids: Any) -> NDArray[np.int64]:
        """The index of each id, or -1. Ids match by text, so `7` finds `"7"`."""
        ids = self._sized(ids)
        if self._nodes is None:
            return find(self._ids, ids)
        nodes = ids.tolist() if isinstance(ids, np.ndarray) else ids
        found = (self._nodes[node] if self._is_node(node) else find(self._ids, [node])[0] for node in nodes)
        return np.fromiter(found, np.int64, len(ids))

    def index_of(self, ids: Any, role: str = "vertex") -> NDArray[np.int64]:
        """The index of each id. An unknown one is an error, which calls it a `role`."""
        ids = self._sized(ids)
        indices = self.find(ids)
        if -1 in (indices.tolist() if len(indices) < 100 else indices):
            unknown = [repr(str(one)) for one, index in zip(ids, indices, strict=True) if index < 0]
            more = f" and {len(unknown) - 5:,} more" if len(unknown) > 5 else ""
            first = next(one for one, index in zip(ids, indices, strict=True) if index < 0)
            sided = [repr(one) for one in (f"left:{first}", f"right:{first}") if one in self]
            hint = f". An id of a bipartite graph names its side: {' or '.join(sided)}" if sided else ""
            raise InputError(f"unknown {role} {', '.join(unknown[:5])}{more}: not in the graph{hint}")
        return indices

    def __contains__(self, vertex: object) -> bool:
        return bool(self.find([vertex])[0] >= 0)

    def _adopt(self, nodes: NDArray[Any], indices: dict[Any, int] | None = None) -> None:
        """Show another library's nodes, given in id order, in place of the ids."""
        self.ids, self._nodes = nodes, indices or {node: index for index, node in enumerate(nodes)}

    def _sized(self, ids: Any) -> Any:
        """One id as a list of one, and an iterator as a list."""
        if isinstance(ids, str | bytes) or not hasattr(ids, "__iter__") or self._is_node(ids):
            return [ids]
        return ids if hasattr(ids, "__len__") else list(ids)

    def _is_node(self, value: Any) -> bool:
        try:
            return self._nodes is not None and value in self._nodes
        except TypeError:  # it cannot be hashed
            return False
