"""The graph a user holds: ids in id order, and edges grouped by target in flat arrays."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vertexflow.edges.builder import Edges, GraphBuilder, first_bad_weight
from vertexflow.edges.csr import CSR
from vertexflow.edges.grouping import count_self_loops, count_sources, sum_by_source
from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids, find
from vertexflow.io.summary import LoadFacts, Summary
from vertexflow.system.forks import polars_works, require_polars

if TYPE_CHECKING:
    import polars as pl

    from vertexflow.store.graph import Store


class Graph:
    """A graph that never changes. Make one with `read_graph` or a `from_` method.

    A vertex's *index* is its place in id order. The in-edges of index `v` lie at
    `in_offsets[v]:in_offsets[v + 1]` of `in_sources` and `in_weights`. An undirected edge is held
    both ways, a self-loop once.

    >>> Graph.from_edges(["a", "a", "b"], ["b", "c", "c"])
    <Graph: 3 vertices, 3 edges, directed, unweighted>
    """

    store: Store | None = None  # where its shards lie, if it was read from a store

    def __init__(self, ids: Ids | range, rows: CSR, directed: bool, weighted: bool, facts: LoadFacts) -> None:
        self._held_ids = ids
        self._rows = rows
        self._facts = facts
        self.in_offsets, self.in_sources = rows.offsets, rows.neighbors
        self.in_weights = rows.weights if weighted else None
        for array in rows:
            array.flags.writeable = False  # a running Engine may make its shards from them again
        self.directed = directed
        self.weighted = weighted
        self.num_vertices = len(ids)
        self.has_text_ids = not isinstance(ids, np.ndarray | range)
        self.read_seconds = 0.0

    @classmethod
    def from_edges(
        cls,
        sources: Any,
        targets: Any,
        weights: ArrayLike | None = None,
        directed: bool = True,
        *,
        vertices: Any = None,
        keep_duplicates: bool = False,
        drop_self_loops: bool = False,
    ) -> Graph:
        """From aligned lists, arrays or frame columns. `vertices` adds ids that may have no edge."""
        edges = Edges(as_ids(sources, "source"), as_ids(targets, "target"), _checked_weights(weights))
        lengths = {name: len(column) for name, column in edges._asdict().items() if column is not None}
        if len(set(lengths.values())) > 1:
            raise InputError("the lengths differ: " + ", ".join(f"{n:,} {of}" for of, n in lengths.items()))
        builder = GraphBuilder()
        builder.add_edges(edges)
        if vertices is not None:
            builder.add_vertices(as_ids(vertices))
        facts = LoadFacts()
        ids, rows = builder.finish(directed, keep_duplicates, drop_self_loops, facts)
        return cls(ids, rows, directed, weights is not None, facts)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        source: str | int | None = None,
        target: str | int | None = None,
        weight: str | int | None = None,
        directed: bool = True,
        *,
        unweighted: bool = False,
        **options: Any,
    ) -> Graph:
        """From a pandas, polars or Arrow table, or a 2-D array. Columns are chosen as they are in a file.

        Here and below, `options` are the keywords of `from_edges`.
        """
        from vertexflow.io.memory import frame_edges

        edges, columns = frame_edges(frame, source, target, weight, unweighted)
        graph = cls.from_edges(*edges, directed, **options)
        columns.describe(graph._facts)
        return graph

    @classmethod
    def from_scipy(
        cls, matrix: Any, directed: bool = True, *, ids: Any = None, unweighted: bool = False, **options: Any
    ) -> Graph:
        """From a square matrix, sparse or dense, whose entry (i, j) weighs the edge from i to j."""
        from vertexflow.io.memory import matrix_edges

        return cls.from_edges(**matrix_edges(matrix, directed, ids, unweighted), **options)

    @classmethod
    def from_networkx(cls, graph: Any, weight: str | None = "weight", **options: Any) -> Graph:
        """From any networkx graph. `weight` names the edge attribute to use, if edges have it."""
        from vertexflow.io.memory import networkx_edges

        return cls.from_edges(**networkx_edges(graph, weight) | options)

    @classmethod
    def from_igraph(cls, graph: Any, weight: str | None = "weight", **options: Any) -> Graph:
        """From an igraph graph. Ids are its `name` attribute, or else its vertex numbers."""
        from vertexflow.io.memory import igraph_edges

        return cls.from_edges(**igraph_edges(graph, weight) | options)

    @cached_property
    def _ids(self) -> Ids:
        held = self._held_ids
        return np.arange(held.start, held.stop) if isinstance(held, range) else held

    @cached_property
    def ids(self) -> NDArray[Any]:
        """Every id in id order: int64, or an object array of str."""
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

    def find(self, ids: Any) -> NDArray[np.int64]:
        """The index of each id, or -1. Ids match by text, so `7` finds `"7"`."""
        return find(self._ids, _sized(ids))

    def index_of(self, ids: Any, role: str = "vertex") -> NDArray[np.int64]:
        """The index of each id. An unknown one is an error, which calls it a `role`."""
        ids = _sized(ids)
        indices = find(self._ids, ids)
        if -1 in (indices.tolist() if len(indices) < 100 else indices):
            unknown = [repr(str(one)) for one, index in zip(ids, indices, strict=True) if index < 0]
            more = f" and {len(unknown) - 5:,} more" if len(unknown) > 5 else ""
            raise InputError(f"unknown {role} {', '.join(unknown[:5])}{more}: not in the graph")
        return indices

    @cached_property
    def num_self_loops(self) -> int:
        return count_self_loops(self._rows)

    @cached_property
    def num_edges(self) -> int:
        """An undirected edge counts once."""
        held = len(self.in_sources)
        return held if self.directed else (held + self.num_self_loops) // 2

    @cached_property
    def in_degree(self) -> NDArray[np.uint32]:
        degrees = np.empty(self.num_vertices, np.uint32)
        return np.subtract(self.in_offsets[1:], self.in_offsets[:-1], out=degrees, casting="unsafe")

    @cached_property
    def out_degree(self) -> NDArray[np.uint32]:
        return count_sources(self._rows) if self.directed else self.in_degree

    @cached_property
    def out_weight(self) -> NDArray[np.float64]:
        """The sum of each vertex's out-weights, to about 2 ulp. Without weights, an edge weighs 1."""
        if self.in_weights is None:
            return self.out_degree.astype(np.float64)
        return sum_by_source([(self.in_sources, self.in_weights)], self.num_vertices)

    @cached_property
    def weight_sample(self) -> NDArray[np.float64]:
        """Up to 1,000 of the weights, evenly spaced. A store gives them without loading its edges."""
        weights = np.empty(0) if self.in_weights is None else self.in_weights
        return weights[:: len(weights) // 1000 + 1].copy()

    @property
    def summary(self) -> Summary:
        return Summary(self, self._facts)

    def edges(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float64] | None]:
        """Source indices, target indices and weights, as held: an undirected edge comes both ways."""
        targets = np.repeat(np.arange(self.num_vertices, dtype=np.uint32), self.in_degree)
        return self.in_sources, targets, self.in_weights

    def to_scipy(self) -> Any:
        """A CSR array whose entry (i, j) is the summed weight of the edges from index i to index j."""
        from scipy.sparse import csc_array

        weights = np.ones(len(self.in_sources)) if self.in_weights is None else self.in_weights
        index = np.int32 if len(weights) < 2**31 else np.int64
        arrays = weights, self.in_sources.astype(index), self.in_offsets.astype(index)
        matrix = csc_array(arrays, shape=(self.num_vertices,) * 2).tocsr()
        matrix.sum_duplicates()
        return matrix

    def __contains__(self, vertex: object) -> bool:
        return bool(self.find([vertex])[0] >= 0)

    def __repr__(self) -> str:
        return f"<Graph: {self.summary.size()}>"


def _sized(ids: Any) -> Any:
    """One id as a list of one, and an iterator as a list."""
    if isinstance(ids, str) or not hasattr(ids, "__iter__"):
        return [ids]
    return ids if hasattr(ids, "__len__") else list(ids)


def _checked_weights(given: ArrayLike | None) -> NDArray[np.float64] | None:
    if given is None:
        return None
    try:
        weights = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"weights must be numbers: {error}") from None
    if weights.ndim != 1:
        raise InputError(f"weights must be one column, not an array of shape {weights.shape}")
    if (at := first_bad_weight(weights)) is not None:
        raise InputError(f"the weight at position {at} is {weights[at]}; it must be finite and not negative")
    return weights
