"""The graph a user holds: ids in id order, and in-edges in CSR form.

Every way to make one has the same three steps: a reader in `io` gives batches of edges, `Reading` applies the
options to them, and a GraphBuilder groups them.
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vertexflow.derive import export
from vertexflow.derive.contents import Contents
from vertexflow.derive.contraction import contracted
from vertexflow.edges.builder import EdgeBatch, GraphBuilder, checked_batch
from vertexflow.edges.csr import CSR
from vertexflow.edges.data import EdgeData
from vertexflow.edges.grouping import count_self_loops, count_sources, group_by_target, sum_by_source
from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids, ids_for_nodes
from vertexflow.io.summary import LoadFacts, Summary
from vertexflow.vertex_values import by_id, chosen_indices
from vertexflow.vertices import Vertices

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


class Graph(Vertices):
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

    def __init__(
        self,
        ids: Ids | range,
        rows: CSR,
        directed: bool,
        weighted: bool,
        facts: LoadFacts,
        data: EdgeData | None = None,
    ) -> None:
        super().__init__(ids)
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
            in_order, indices = graph.ids.astype(object), graph.find(ids)  # a merged node is not found
            in_order[indices[indices >= 0]] = np.fromiter(nodes, object, len(nodes))[indices >= 0]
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

    def spans(self) -> Iterator[slice]:
        """The indices in consecutive runs, for a pass over arrays such as `in_degree` in little memory.

        A store keeps only the run in hand in memory. Any other graph is one run.

        >>> graph = Graph.from_edges(["a", "b"], ["c", "c"])
        >>> max(int(graph.in_degree[span].max()) for span in graph.spans())
        2
        """
        yield slice(0, self.num_vertices)

    @property
    def summary(self) -> Summary:
        return Summary(self, self._facts)

    def edges(self) -> tuple[NDArray[np.uint32], NDArray[np.uint32], NDArray[np.float64] | None]:
        """Source indices, target indices and weights, as held: an undirected edge comes both ways.

        These are not ids: `ids_at` gives those, and `to_polars` gives the edges by id.
        """
        targets = np.repeat(np.arange(self.num_vertices, dtype=np.uint32), self.in_degree)
        return self.in_sources, targets, self.in_weights

    def neighbors(self, vertex: Any, direction: Literal["out", "in", "both"] = "out") -> list[Any]:
        """The ids that this one links to, that link to it, or both. Each comes once, in id order.

        >>> Graph.from_edges(["a", "a", "b"], ["c", "b", "c"]).neighbors("a")
        ['b', 'c']
        """
        return list(self.ids_at(self.neighbor_indices(self.index_of([vertex])[0], direction)).tolist())

    def neighbor_indices(self, index: int, direction: str = "out") -> NDArray[np.uint32]:
        """`neighbors` by index. The first call for out-edges groups them, and keeps 4 bytes for each."""
        if direction not in ("out", "in", "both"):
            raise InputError(f"direction must be 'out', 'in' or 'both', not {direction!r}")
        ways = [self._rows] if direction != "out" or not self.directed else []
        ways += [self._out_rows] if direction != "in" and self.directed else []
        return np.unique(np.concatenate([of[offsets[index] : offsets[index + 1]] for offsets, of, _ in ways]))

    def to_polars(self) -> pl.DataFrame:
        """The edges by id: `source`, `target`, any `weight` and any edge data. Each comes once."""
        import polars as pl

        return pl.DataFrame(export.edge_columns(self._contents(), self.id_column_at, export.polars_texts))

    def to_pandas(self) -> Any:
        """The same table as `to_polars`."""
        import pandas as pd

        ids = pd.Series(self.ids)  # pandas then converts each text once, and not once for each of its edges
        return pd.DataFrame(export.edge_columns(self._contents(), ids.values.take))

    def to_networkx(self) -> Any:
        """Every vertex and edge, with weights and edge data. Parallel edges make it a multigraph."""
        return export.as_networkx(self._contents(), self.ids)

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

    def to_undirected(self) -> Graph:
        """The graph in which every edge runs both ways, as if it had been read with `undirected=True`.

        So `a b` and `b a` become one edge, unless there are weights or edge data.
        """
        return self._derived(self._contents().undirected())

    def subgraph(self, ids: Any) -> Graph:
        """These vertices and the edges between them. A boolean array in id order also picks them."""
        return self._derived(self._contents().induced(chosen_indices(self, ids)))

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

    def __repr__(self) -> str:
        return f"<Graph: {self.summary.size()}>"

    @cached_property
    def _out_rows(self) -> CSR:
        return group_by_target(self.num_vertices, self.edges()[1], self.in_sources, None, False, True)

    def _contents(self) -> Contents:
        nodes, data = (
            None if self._nodes is None else self.ids,
            EdgeData(self.edge_data, self.edge_categories),
        )
        return Contents(self._ids, nodes, self._rows, self.directed, self.weighted, data)

    def _derived(self, new: Contents) -> Graph:
        """A column that may hold weights stays in doubt, so that `sssp` still asks about it."""
        unused_column = None if new.weighted else self._facts.unused_column
        facts = LoadFacts(unused_column=unused_column, sides=self._facts.sides)
        graph = Graph(new.ids, new.rows, new.directed, new.weighted, facts, new.data)
        if new.nodes is not None:
            graph._adopt(new.nodes, self._nodes if new.nodes is self.ids else None)
        return graph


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
    if reading.options.merge is not None:
        from vertexflow.io.merging import add_merges

        add_merges(reading)
    return reading
