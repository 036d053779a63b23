"""`partition`: from a file of any size to a store.

Under MPI every rank takes these steps on its own part of the graph. A lone process is the case of one rank.
"""

from __future__ import annotations

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from vertexflow.edges.builder import EdgeBatch
from vertexflow.errors import InputError
from vertexflow.graph import Graph
from vertexflow.io.options import ReadOptions
from vertexflow.io.parts import Paths, as_paths
from vertexflow.io.shared_stream import NeedsOrder, SharedStream
from vertexflow.io.stream import EdgeStream
from vertexflow.io.summary import LoadFacts
from vertexflow.partitioning import Partitioner, assign_owners, works_in_parts
from vertexflow.peers import ALONE, Peers
from vertexflow.runtime.cluster.cluster import MAX_WORKERS, checked_workers
from vertexflow.store.budget import Budget
from vertexflow.store.folder import VERTICES, NewFolder, creating
from vertexflow.store.graph import StoredGraph, described, open_store
from vertexflow.store.shards import Move, write_shards
from vertexflow.store.spill import SpillingBuilder
from vertexflow.system import machine
from vertexflow.system.forks import require_polars
from vertexflow.system.shared_file import Array, drop_pages

Progress = Callable[[str], None]


def partition(
    graph: Graph | Paths,
    output: str | os.PathLike[str],
    workers: int | None = None,
    partitioner: Partitioner | None = None,
    *,
    memory: int | str | None = None,
    progress: Progress = lambda stage: None,
    together: bool = False,
    **reading: Any,
) -> Graph:
    """Write a graph as a store for this many workers, and return it as `read_graph(output)` would.

    Files are streamed, with the keywords of `read_graph`, so their edges need not fit in memory. `memory`
    limits what building may take, in bytes or as "4GB". `progress` is told of each stage.

    together: all MPI ranks make this call and share the work. `workers` is then their number by default.
    """
    require_polars("Writing a store")
    ranks = all_ranks() if together else ALONE
    with ranks.together():
        if workers is None and ranks.count == 1:
            raise InputError("give `workers=`, the number of workers or MPI ranks that will run the store")
        workers = checked_workers(ranks.count if workers is None else workers)
        reading |= {name: list(one) for name, one in reading.items() if isinstance(one, Iterator)}
        options = ReadOptions.of(**reading)  # which may now be used twice
        source = graph if isinstance(graph, Graph) else as_paths(graph)
        _check_same_call(ranks, source, output, workers, partitioner, options)
        source = source if isinstance(source, Graph) else open_store(source, options) or source
        is_shared = ranks.count > 1 and not isinstance(source, Graph) and works_in_parts(partitioner)
        peers = ranks if is_shared else ALONE
        if is_shared or ranks.rank == 0:
            budget = Budget(memory, peers)
            with creating(output, peers) as folder:
                _write(source, options, workers, partitioner, folder, budget, progress)
    return StoredGraph(Path(os.path.expanduser(output)), ReadOptions())


def all_ranks() -> Peers:
    """The ranks of the MPI job, or this process alone."""
    if (count := machine.mpi_ranks()) == 1:
        return ALONE
    if count > MAX_WORKERS:
        raise InputError(f"the job has {count} MPI ranks, and the limit is {MAX_WORKERS}")
    from vertexflow.runtime.transport.mpi import ranks

    return Peers(ranks())


def _check_same_call(
    ranks: Peers, source: Any, output: Any, workers: int, partitioner: Any, options: ReadOptions
) -> None:
    paths = None if isinstance(source, Graph) else list(map(os.fspath, source))
    name = str(partitioner) if isinstance(partitioner, str | os.PathLike) else type(partitioner).__name__
    call = paths, os.fspath(output), workers, name, described(options)
    if any(theirs != call for theirs in ranks.gather(call)):
        raise InputError(
            "The MPI ranks have different files or options to partition, and must make the same calls. "
            "To let each work alone, set VERTEXFLOW_MPI=0"
        )


def _write(
    source: Graph | Paths,
    options: ReadOptions,
    workers: int,
    partitioner: Partitioner | None,
    folder: NewFolder,
    budget: Budget,
    progress: Progress,
) -> None:
    peers = folder.peers
    graph = source if isinstance(source, Graph) else _spilled(source, options, folder, budget, progress)
    counts = _counts(graph, peers)
    progress(f"Partitioning {counts['num_vertices']:,} vertices")
    name, owners = assign_owners(graph, workers, partitioner, peers)
    facts = {
        "workers": workers,
        "partitioner": name,
        "graph": counts | {name: getattr(graph, name) for name in ("directed", "weighted", "has_text_ids")},
        "reading": graph.store.folder.facts["reading"] if graph.store else described(options),
        "summary": _changed(graph.summary.facts),
        **({"edge_data": _edge_columns(graph)} if graph.edge_types else {}),
    }
    progress(f"Writing {workers} shards")
    _write_vertices(folder, graph, owners)
    if peers.count == 1:
        write_shards(folder, graph, owners, workers)
    else:
        move = Move(folder, graph, owners, workers)
        del graph, owners
        move.write_shards()
    folder.finish(facts)


def _changed(facts: LoadFacts) -> dict[str, Any]:
    """Without the defaults, so that an earlier release meets no fact that it does not know."""
    defaults = dataclasses.asdict(LoadFacts())
    return {name: value for name, value in dataclasses.asdict(facts).items() if value != defaults[name]}


def _counts(graph: Graph, peers: Peers) -> dict[str, int]:
    held, loops = peers.total(len(graph.in_sources)), peers.total(graph.num_self_loops)
    edges = held if graph.directed else (held + loops) // 2
    return {"num_vertices": peers.total(graph.num_vertices), "num_edges": edges, "num_self_loops": loops}


def _edge_columns(graph: Graph) -> list[tuple[str, str, list[str] | None]]:
    return [(name, dtype.str, graph.edge_categories.get(name)) for name, dtype in graph.edge_types.items()]


def _spilled(
    paths: Paths, options: ReadOptions, folder: NewFolder, budget: Budget, progress: Progress
) -> Graph:
    """The vertices of this rank's home, with their in-edges on disk."""
    peers = folder.peers

    def read(stream: EdgeStream | None) -> tuple[SpillingBuilder, Any]:
        """The builder, and what the input says about how to finish it."""
        builder = SpillingBuilder(folder.scratch, budget, peers)
        if stream is None:
            return builder, None

        def batches() -> Iterator[EdgeBatch]:
            for edges in stream:
                yield edges
                budget.check()
                progress(f"Read {builder.num_edges:,} edges")

        stream.reading.pour(batches(), builder)
        return builder, (stream.directed, stream.reading.repeats(stream.weighted), stream.reading.facts)

    builder = None
    if peers.count > 1:
        with contextlib.suppress(NeedsOrder):
            builder, found = read(SharedStream(paths, options, peers))
    if builder is None:
        builder, found = read(None if peers.rank else EdgeStream(paths, options, in_memory=False))
    directed, repeats, facts = peers.gather(found)[0]
    progress(f"Grouping {facts.edges_given:,} edges")
    return builder.graph(directed, repeats, options.drop_self_loops, facts)


def _write_vertices(folder: NewFolder, graph: Graph, owners: Array) -> None:
    arrays = {"owners": owners, "in_degree": graph.in_degree, "out_degree": graph.out_degree}
    if graph.weighted:
        arrays["out_weight"] = graph.out_weight
        drop_pages(graph.in_weights)
    if graph.has_text_ids:
        folder.write_ids(graph.id_column)
    else:
        arrays["ids"] = graph.ids
    folder.fill(VERTICES, arrays)
