"""The graph a user holds: ids in id order, and in-edges in CSR form.

Every way to make one has the same three steps: a reader in `io` gives batches of edges, `Reading` applies the
options to them, and a GraphBuilder groups them.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vertexflow.derive.contents import Contents
from vertexflow.derive.contraction import contracted
from vertexflow.edges.builder import EdgeBatch, GraphBuilder, checked_batch
from vertexflow.edges.csr import CSR
from vertexflow.edges.data import EdgeData
from vertexflow.edges.grouping import count_self_loops, count_sources, sum_by_source
from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids, find, ids_for_nodes
from vertexflow.io.summary import LoadFacts, Summary
from vertexflow.system.forks import polars_works, require_polars
from vertexflow.vertex_values import by_id

if TYPE_CHECKING:
    import polars as pl

    from vertexflow.io.reading import Reading
    from vertexflow.system.shared_file import ArrayFile


class Store(Protocol):
    """What an Engine needs of the store that a graph was read from."""

    workers: int
    partitioner: str
    owners: NDArray[Any]
    folder: Any

    def open_partition_map(self) -> ArrayFile: ...

    def open_shard(self, worker: int) -> ArrayFile: ...

    def check_running(self, workers: int | None, partitioner: Any) -> None:
        """Refuse a number of workers or a partitioner other than the store's."""


class Graph:
    """A graph that never changes. Make one with `read_graph` or a `from_` method.

    A vertex's *index* is its place in id order. The in-edges of index `v` lie at
    `in_offsets[v]:in_offsets[v + 1]` of `in_sources`, `in_weights` and each array of `edge_data`. An
    undirected edge is held both ways, a self-loop once. `edge_types` has the dtypes of those arrays. A column
    of text holds int32 places in its sorted labels, which are in `edge_categories`.

    >>> Graph.from_edges(["a", "a", "b"], ["b", "c", "c"])
    <Graph: 3 vertices, 3 edges, directed, unweighted>
    """

    store: Store | None = None  # where its shards lie, if it was read from a store
    stats: dict[str, Any] | None = None  # of the run that made it, if an algorithm did
    _nodes: dict[Any, int] | None = None  # the index of each node, where those are not their own ids

    def __init__(
        self,
        ids: Ids | range,
        rows: CSR,
        directed: bool,
        weighted: bool,
        facts: LoadFacts,
        data: EdgeData | None = None,
    ) -> None:
        self._held_ids = ids
        self._rows = rows
        self._facts = facts
        self.in_offsets, self.in_sources = rows.offsets, rows.neighbors
        self.in_weights = rows.weights if weighted else None
        self.edge_data, self.edge_categories = data or EdgeData({}, {})
        self.edge_types = {name: array.dtype for name, array in self.edge_data.items()}
        for array in *rows, *self.edge_data.values():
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
        edge_data: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Graph:
        """From aligned lists, arrays or frame columns. `edge_data` holds more of them, by name.

        Here and below, `options` are the keywords of `read_graph`, such as `vertices`, `keep_duplicates`,
        `drop_self_loops`, `reverse`, `bipartite` and `where`.
        """
        data = {} if edge_data is None else edge_data
        if not (hasattr(data, "items") and all(isinstance(name, str) for name in data)):
            raise InputError("here, `edge_data=` takes a dict of columns by name")
        if options.keys() & {"source", "target", "weight", "where", "skip_rows"}:
            columns = {"source": sources, "target": targets} | (
                {} if weights is None else {"weight": weights}
            )
            for name in columns.keys() & set(data):
                raise InputError(f"the column {name!r} is given twice; rename it in `edge_data=`")
            options.setdefault("unweighted", weights is None and options.get("weight") is None)
            return cls.from_frame({**columns, **data}, directed=directed, edge_data=list(data), **options)
        reading = _in_memory(directed=directed, edge_data=list(data), **options)
        edges = checked_batch(sources, targets, None if reading.options.unweighted else weights, data)
        return cls.from_batches(reading.finished([edges]), reading)

    @classmethod
    def from_frame(
        cls,
        frame: Any,
        source: str | int | None = None,
        target: str | int | None = None,
        weight: str | int | None = None,
        directed: bool = True,
        **options: Any,
    ) -> Graph:
        """From a pandas or polars frame, Arrow data or a 2-D array. Columns are chosen as in a file."""
        from vertexflow.io import frames, matrices

        reading = _in_memory(source=source, target=target, weight=weight, directed=directed, **options)
        if reading.options.format == "matrix":
            batches = matrices.matrix_edges(*frames.as_matrix(frame), reading)
        else:
            batches = frames.frame_edges(frames.as_frame(frame, reading.options), reading)
        return cls.from_batches(reading.finished(batches), reading)

    @classmethod
    def from_scipy(cls, matrix: Any, directed: bool = True, *, ids: Any = None, **options: Any) -> Graph:
        """From a matrix, sparse or dense, whose entry (i, j) weighs the edge from i to j."""
        from vertexflow.io.matrices import matrix_edges

        reading, labels = (
            _in_memory(directed=directed, **options),
            None if ids is None else (as_ids(ids),) * 2,
        )
        return cls.from_batches(reading.finished(matrix_edges(matrix, labels, reading)), reading)

    @classmethod
    def from_networkx(cls, graph: Any, weight: str | None = "weight", **options: Any) -> Graph:
        """From any networkx graph, whose nodes are the ids. `weight` names the edge attribute to use."""
        from vertexflow.io.frames import networkx_edges

        return cls._from_library(networkx_edges, graph, list(graph), weight, options)

    @classmethod
    def from_igraph(cls, graph: Any, weight: str | None = "weight", **options: Any) -> Graph:
        """From an igraph graph. Ids are its `name` attribute, or else its vertex numbers."""
        from vertexflow.io.frames import igraph_edges

        nodes = graph.vs["name"] if "name" in graph.vs.attributes() else list(range(graph.vcount()))
        if (distinct := len(set(nodes))) < len(nodes):
            raise InputError(f"{len(nodes):,} vertices need as many names that differ, but have {distinct:,}")
        return cls._from_library(igraph_edges, graph, nodes, weight, options)

    @classmethod
    def _from_library(
        cls, edges_of: Any, theirs: Any, nodes: list[Any], weight: str | None, options: Any
    ) -> Graph:
        defaults = {"keep_duplicates": True, "unweighted": weight is None}
        reading = _in_memory(weight=None if weight == "weight" else weight, **defaults | options)
        ids, are_own_ids = ids_for_nodes(nodes)
        graph = cls.from_batches(reading.finished(edges_of(theirs, ids, reading)), reading)
        if not (are_own_ids or reading.bipartite):
            in_order = graph.ids.astype(object)
            in_order[graph.find(ids)] = np.fromiter(nodes, object, len(nodes))
            graph._adopt(in_order)
        return graph

    @classmethod
    def from_batches(cls, batches: Iterable[EdgeBatch], reading: Reading) -> Graph:
        """From the finished edges of a reader in `vertexflow.io`."""
        builder = GraphBuilder()
        reading.pour(batches, builder)
        repeats = reading.repeats(builder.weighted)
        ids, rows = builder.finish(reading.directed, repeats, reading.options.drop_self_loops)
        reading.facts.self_loops_dropped = builder.self_loops_dropped
        return cls(ids, rows, reading.directed, builder.weighted, reading.facts, builder.data)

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

    def reverse(self) -> Graph:
        """The graph with every edge turned round."""
        return self._derived(self._contents().reversed())

    def subgraph(self, ids: Any) -> Graph:
        """These vertices and the edges between them. A boolean array in id order also picks them."""
        if isinstance(ids, np.ndarray) and ids.dtype == np.bool_:
            indices = by_id(self, ids, expect="values").indices[ids]
        else:
            indices = np.sort(by_id(self, ids, expect="ids").indices)
        return self._derived(self._contents().induced(indices))

    def contract(self, labels: Any) -> Graph:
        """One vertex for each label, which is its id. `labels` are by id, a Result, or an array in id order.

        The edges between two labels become one, whose weight is their sum, and those within a label become a
        self-loop. An edge without a weight counts 1. Edge data is left out.

        >>> square = Graph.from_edges([1, 2, 3, 4], [2, 3, 4, 1], directed=False)
        >>> square.contract(["a", "a", "b", "b"]).to_scipy().toarray().tolist()
        [[1.0, 2.0], [2.0, 1.0]]
        """
        return self._derived(contracted(self._contents(), *by_id(self, labels, expect="values")))

    def with_edges(self, add: Any = None, remove: Any = None, *, keep_duplicates: bool = False) -> Graph:
        """The graph without the edges in `remove`, and then with those in `add`.

        Each is a frame, or rows such as `[("a", "b")]`. A row to add may go on with a weight, and must end
        with a value for each column of edge data. New ids become vertices. Without weights, edge data or
        `keep_duplicates`, an edge that is there already is not added again. Removing a pair removes its
        parallel edges too, and is an error if it has no edge.
        """
        from vertexflow.derive.editing import with_more_edges, without_edges

        remaining = without_edges(self._contents(), remove, self.index_of)
        return self._derived(with_more_edges(remaining, add, self.find, keep_duplicates))

    def __contains__(self, vertex: object) -> bool:
        return bool(self.find([vertex])[0] >= 0)

    def __repr__(self) -> str:
        return f"<Graph: {self.summary.size()}>"

    def _contents(self) -> Contents:
        nodes, data = (
            None if self._nodes is None else self.ids,
            EdgeData(self.edge_data, self.edge_categories),
        )
        return Contents(self._ids, nodes, self._rows, self.directed, self.weighted, data)

    def _derived(self, new: Contents) -> Graph:
        """A column that may hold weights stays in doubt, so that `sssp` still asks about it."""
        facts = LoadFacts(unused_column=None if new.weighted else self._facts.unused_column)
        graph = Graph(new.ids, new.rows, new.directed, new.weighted, facts, new.data)
        if new.nodes is not None:
            graph._adopt(new.nodes, self._nodes if new.nodes is self.ids else None)
        return graph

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


def _in_memory(**keywords: Any) -> Reading:
    """The state for reading data that is no file."""
    from vertexflow.io.options import ReadOptions
    from vertexflow.io.reading import Reading

    reading = Reading(ReadOptions.of(**keywords))
    for keyword in "header", "separator", "sheet":
        if getattr(reading.options, keyword) is not None:
            raise InputError(f"`{keyword}=` applies to files, and this data is in memory")
    if reading.options.format not in (None, "table", "matrix"):
        raise InputError("for data in memory, `format=` is 'table' or 'matrix'")
    if isinstance(reading.options.vertices, str | os.PathLike):
        from vertexflow.io.formats.id_table import add_vertices_file

        add_vertices_file(reading)
    return reading
