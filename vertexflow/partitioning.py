"""From whatever a user passes as `partitioner` to a checked owner for every vertex."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import os
from collections.abc import Callable, Sequence
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vertexflow import plugins
from vertexflow.errors import InputError, NotApplicable, VertexflowError
from vertexflow.peers import ALONE, Peers
from vertexflow.system.forks import in_new_process, polars_works
from vertexflow.system.shared_file import drop_pages

if TYPE_CHECKING:
    from vertexflow.graph import Graph

Owners: TypeAlias = NDArray[np.int32]
PartitionFunction: TypeAlias = Callable[["Graph", int], ArrayLike]
Partitioner: TypeAlias = str | os.PathLike[str] | PartitionFunction | ArrayLike

_EDGES_IN_MEMORY = 2**22  # at a time, while sampling a graph that is mapped from disk


def assign_owners(
    graph: Graph, workers: int, partitioner: Partitioner | None = None, peers: Peers = ALONE
) -> tuple[str, Owners]:
    """The partitioner's name, and the worker that owns each vertex, aligned with `graph.ids`.

    `partitioner` is an installed name, `path.py:function`, a table of ids and workers, an array of owners or
    a function `(graph, workers) -> owners`. None means `host` where the ids are URLs, else `range`.
    With `peers`, `graph` is this rank's run of the vertices, and the partitioner must work in parts.
    """
    if partitioner is not None:
        return _assign(graph, workers, *_resolve(partitioner), peers)
    if graph.has_text_ids and (workers > 1 or polars_works()):
        with contextlib.suppress(NotApplicable):
            return _assign(graph, workers, "host", plugins.default_partitioner("by_host"), peers)
    if workers == 1:
        return "range", np.zeros(graph.num_vertices, np.int32)
    return _assign(graph, workers, "range", plugins.default_partitioner("by_range"), peers)


def works_in_parts(partitioner: Partitioner | None) -> bool:
    """Whether MPI ranks can each run it on their own vertices. Such a function takes the keyword `peers`."""
    try:
        return partitioner is None or "peers" in inspect.signature(_resolve(partitioner)[1]).parameters
    except InputError:
        raise
    except ValueError:  # a compiled function may have no signature
        return False


def _assign(
    graph: Graph, workers: int, name: str, function: PartitionFunction, peers: Peers = ALONE
) -> tuple[str, Owners]:
    if name in ("host", "domain") and graph.has_text_ids and not polars_works():
        function = functools.partial(_outside_fork, function)
    try:
        owners = function(graph, workers, **{"peers": peers} if peers.count > 1 else {})
    except (VertexflowError, MemoryError):
        raise
    except Exception as error:
        file = getattr(getattr(function, "__code__", None), "co_filename", None)
        raise InputError(f"partitioner {name} failed: {plugins.describe_failure(error, file)}") from error
    return name, _checked(owners, graph, workers, name)


def owners_by_load(graph: Graph, workers: int, name: str) -> Owners | None:
    """What the built-in of that name gives without regard to work. None if there is no such thing."""
    if (name := name.removeprefix("by_")) not in ("range", "host", "domain"):
        return None
    function = functools.partial(plugins.default_partitioner(f"by_{name}"), by_work=False)
    with contextlib.suppress(NotApplicable):
        return _assign(graph, workers, name, function)[1]
    return None


def sample_edges(
    graph: Graph, count: int, peers: Peers = ALONE
) -> tuple[NDArray[np.uint32], NDArray[np.intp]]:
    """The source and target indices of `count` edges of `graph.edges()`, or of all if there are fewer.

    There is one from each equal stretch of the edges, and always the same one. Edges on disk stay there.
    """
    if not (isinstance(count, Integral) and count >= 1):
        raise InputError(f"`count` must be a whole number, at least 1, not {count!r}")
    own = int(graph.in_offsets[-1])
    edges, earlier = peers.total(own), peers.before(own)
    steps = np.arange(min(count, edges))
    # Multiples of the golden ratio keep the places from falling in step with a pattern in the edges.
    places = (
        ((steps + steps * 0.6180339887 % 1) * (edges / count)).astype(np.int64) if count < edges else steps
    )
    places = places[(places >= earlier) & (places < earlier + own)] - earlier
    sources = np.empty(len(places), np.uint32)
    at_a_time = max(1, count * _EDGES_IN_MEMORY // max(1, edges))
    for first in range(0, len(places), at_a_time):
        sources[first : first + at_a_time] = graph.in_sources[places[first : first + at_a_time]]
        drop_pages(graph.in_sources)
    targets = graph.in_offsets.searchsorted(places, "right") - 1 + peers.before(graph.num_vertices)
    return np.concatenate(peers.gather(sources)), np.concatenate(peers.gather(targets))


def suits_any_graph(partitioner: Partitioner | None) -> bool:
    """Whether a partitioner is a rule, rather than the owners of one graph's vertices."""
    if isinstance(partitioner, str):
        return partitioner in plugins.names("partitioners") or ".py:" in partitioner
    return callable(partitioner) and not isinstance(partitioner, np.ndarray)


def imbalance(graph: Graph, owners: Owners, workers: int) -> float:
    """The heaviest worker's load (its vertices plus their in-edges) over the mean."""
    return over_the_mean(np.bincount(owners, weights=graph.in_degree + 1.0, minlength=workers).tolist())


def over_the_mean(loads: Sequence[float]) -> float:
    return max(loads) * len(loads) / sum(loads) if any(loads) else 1.0


def _resolve(partitioner: Partitioner) -> tuple[str, PartitionFunction]:
    if callable(partitioner):
        return getattr(partitioner, "__name__", type(partitioner).__name__), partitioner
    if not isinstance(partitioner, str | os.PathLike):
        return "array", lambda graph, workers: copy.copy(partitioner)
    name, installed = str(partitioner), plugins.names("partitioners")
    if name in installed:
        return name, plugins.load("partitioners", name)
    if ".py:" in name or name.endswith(".py"):
        return name, plugins.load_from_file(name)
    if Path(name).exists():
        return name, functools.partial(_read_owners, name)
    raise InputError(
        f"unknown partitioner {name!r}: choose from {', '.join(installed)}, "
        "or give path.py:function or a file of ids and workers"
    )


def _outside_fork(function: PartitionFunction, graph: Graph, workers: int) -> Any:
    """Run a partitioner that needs polars in a new process. It sees the ids, edges and degrees only."""
    arrays = {name: getattr(graph, name) for name in ("in_offsets", "in_sources", "in_degree", "out_degree")}
    return in_new_process(_on_vertices, function, list(map(str, graph.ids)), arrays, workers)


def _on_vertices(function: PartitionFunction, ids: list[str], arrays: dict[str, Any], workers: int) -> Any:
    from vertexflow.graph import Graph

    graph = Graph.from_edges([], [], vertices=ids)
    vars(graph).update(arrays)
    return function(graph, workers)


def _read_owners(path: str, graph: Graph, workers: int) -> NDArray[np.float64]:
    from vertexflow.io.formats.id_table import read_id_table

    ids, numbers = read_id_table(path)
    indices = graph.find(ids)
    owners = np.full(graph.num_vertices, np.nan)
    # Ids that the graph lacks do no harm: the file may predate a filter.
    owners[indices[indices >= 0]] = numbers[indices >= 0]
    if len(missing := np.flatnonzero(np.isnan(owners))):
        raise InputError(f"{path} has no owner for {len(missing):,} vertices, such as {_id(graph, missing)}")
    return owners


def _checked(given: Any, graph: Graph, workers: int, name: str) -> Owners:
    expected = (
        f"partitioner {name} must give one whole number from 0 to {workers - 1} "
        f"for each of the {graph.num_vertices:,} vertices, in the order of graph.ids"
    )
    try:
        owners = np.asarray(given)
    except ValueError:
        raise InputError(f"{expected}, but gave rows of uneven length") from None
    if owners.ndim == 0:
        raise InputError(f"{expected}, but gave {'None' if given is None else 'a ' + type(given).__name__}")
    if owners.shape != (graph.num_vertices,):
        raise InputError(f"{expected}, but gave {' x '.join(f'{size:,}' for size in owners.shape)} values")
    if owners.dtype.kind not in "biuf":
        raise InputError(f"{expected}, but gave values such as {owners[:1].tolist()[0]!r}")
    has_fractions = owners.dtype.kind == "f" and (owners != np.floor(owners)).any()
    if has_fractions or owners.min(initial=0) < 0 or owners.max(initial=0) >= workers:
        at = np.flatnonzero(~np.isin(owners, range(workers)))
        raise InputError(f"{expected}, but gave {owners[at[0]]:g} for vertex {_id(graph, at)}")
    return owners.astype(np.int32, copy=False)


def _id(graph: Graph, indices: NDArray[np.intp]) -> str:
    return repr(graph.ids_at(indices[:1]).tolist()[0])
