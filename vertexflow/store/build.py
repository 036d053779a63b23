"""`partition`: from a file of any size to a store."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from vertexflow.edges.builder import EdgeBatch
from vertexflow.graph import Graph
from vertexflow.io.options import ReadOptions
from vertexflow.io.parts import Paths, as_paths
from vertexflow.io.stream import EdgeStream
from vertexflow.partitioning import Partitioner, assign_owners
from vertexflow.runtime.cluster.cluster import checked_workers
from vertexflow.runtime.partition.partition_map import build_partition_map
from vertexflow.runtime.partition.shard import write_shard
from vertexflow.store.budget import Budget
from vertexflow.store.folder import DIRECTORY, TEXT_IDS, VERTICES, NewFolder, creating, shard_name
from vertexflow.store.graph import StoredGraph, described, open_store
from vertexflow.store.spill import SpillingBuilder
from vertexflow.system.forks import require_polars
from vertexflow.system.shared_file import Array, drop_pages
from vertexflow.system.threads import ahead

_COUNTS = ("num_vertices", "num_edges", "num_self_loops", "directed", "weighted", "has_text_ids")


def partition(
    graph: Graph | Paths,
    output: str | os.PathLike[str],
    workers: int,
    partitioner: Partitioner | None = None,
    *,
    memory: int | str | None = None,
    progress: Callable[[str], None] = lambda stage: None,
    **reading: Any,
) -> Graph:
    """Write a graph as a store for this many workers, and return it as `read_graph(output)` would.

    Files are streamed, with the keywords of `read_graph`, so their edges need not fit in memory. `memory`
    limits what building may take, in bytes or as "4GB". `progress` is told of each stage.
    """
    require_polars("Writing a store")
    options, workers, budget = ReadOptions.of(**reading), checked_workers(workers), Budget(memory)
    with creating(output) as folder:
        if not isinstance(graph, Graph):
            paths = as_paths(graph)
            graph = open_store(paths, options) or _spilled(paths, options, folder.path, budget, progress)
        progress(f"Partitioning {graph.num_vertices:,} vertices")
        name, owners = assign_owners(graph, workers, partitioner)
        progress(f"Writing {workers} shards")
        _write_vertices(folder, graph, owners)
        _write_shards(folder, graph, owners, workers)
        folder.finish(
            {
                "workers": workers,
                "partitioner": name,
                "graph": {name: getattr(graph, name) for name in _COUNTS},
                "reading": graph.store.folder.facts["reading"] if graph.store else described(options),
                "summary": dataclasses.asdict(graph.summary.facts),
                **({"edge_data": _edge_columns(graph)} if graph.edge_types else {}),
            }
        )
    del graph, owners
    return StoredGraph(Path(os.path.expanduser(output)), ReadOptions())


def _edge_columns(graph: Graph) -> list[tuple[str, str, list[str] | None]]:
    return [(name, dtype.str, graph.edge_categories.get(name)) for name, dtype in graph.edge_types.items()]


def _spilled(
    paths: Paths, options: ReadOptions, folder: Path, budget: Budget, progress: Callable[[str], None]
) -> Graph:
    stream, builder = EdgeStream(paths, options, in_memory=False), SpillingBuilder(folder, budget)

    def batches() -> Iterator[EdgeBatch]:
        for edges in stream:
            yield edges
            budget.check()
            progress(f"Read {builder.num_edges:,} edges")

    stream.reading.pour(batches(), builder)
    progress(f"Grouping {builder.num_edges:,} edges")
    repeats = stream.reading.repeats(builder.weighted)
    return builder.graph(stream.directed, repeats, options.drop_self_loops, stream.reading.facts)


def _write_vertices(folder: NewFolder, graph: Graph, owners: Array) -> None:
    arrays = {"owners": owners, "in_degree": graph.in_degree, "out_degree": graph.out_degree}
    if graph.weighted:
        arrays["out_weight"] = graph.out_weight
        drop_pages(graph.in_weights)
    if graph.has_text_ids:
        graph.id_column.to_frame().write_parquet(folder.path / TEXT_IDS)
        folder.add(TEXT_IDS)
    else:
        arrays["ids"] = graph.ids
    with folder.arrays(VERTICES) as file:
        file.fill(arrays)


def _write_shards(folder: NewFolder, graph: Graph, owners: Array, workers: int) -> None:
    partition_map = build_partition_map(graph, owners, workers)
    with folder.arrays(DIRECTORY) as file:
        file.fill(partition_map.arrays())

    def write(worker: int) -> None:
        with folder.arrays(shard_name(worker)) as file:
            write_shard(graph, partition_map, worker, file.allocate)

    list(ahead(write, range(workers)))
