"""Shortest path lengths and reachability, by `bfs` and `sssp`."""

import math
from collections.abc import Iterable, Iterator
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from vertexflow import algorithms

from .conversion import Converted
from .orders import settling_order
from .registry import Pays, implements

Lengths = dict[Any, Any]


def distances(G: Converted, starts: list[int], weight: Any = None, cutoff: Any = None) -> NDArray[Any]:
    """From the nearest start to each vertex, and `inf` where it is not reached."""
    engine = G.engine(weight)
    search = algorithms.sssp if engine.graph.weighted else algorithms.bfs
    if cutoff is not None and cutoff < 0:
        return np.where(np.isin(np.arange(len(G)), starts), 0, math.inf)
    return np.asarray(search(engine, starts, None if cutoff is None else float(cutoff)).values)


def reached(G: Converted, node: Any) -> set[Any]:
    """The node itself, and those that it leads to."""
    return set(G.nodes_at(np.flatnonzero(distances(G, [G.index[node]]) < math.inf)))


def require_exact_sums(G: Converted, weight: Any) -> None:
    """Python adds integers exactly, and a run adds them as floats."""
    lengths = G.weights(weight)
    if lengths is not None and lengths.dtype.kind != "f" and int(lengths.max()) * len(G) > 2**53:
        raise NotImplementedError("the integer weights may add up to more than a float holds exactly")


def _lengths(G: Converted, sources: Iterable[Any], weight: Any = None, cutoff: Any = None) -> Lengths:
    """The distances by node, in networkx's order. They are integers if all the weights are."""
    require_exact_sums(G, weight)
    starts, lengths = list(dict.fromkeys(G.index[node] for node in sources)), G.weights(weight)
    found = distances(G, starts, weight, cutoff)
    order = settling_order(G, starts, found, weight)
    values = found[order].astype(float if lengths is not None and lengths.dtype.kind == "f" else int).tolist()
    values[: len(starts)] = [0] * len(starts)
    return dict(zip(G.nodes_at(order), values, strict=True))


def _from_each(G: Converted, weight: Any, cutoff: Any) -> Iterator[tuple[Any, Lengths]]:
    """The weights are checked at once, because networkx cannot fall back from inside a generator."""
    if len(G):
        require_exact_sums(G, weight)
        if G.engine(weight).graph.out_weight.max() > 1e308 / len(G):
            raise NotImplementedError("the weights may add up to more than a float holds")
    return ((node, _lengths(G, [node], weight, cutoff)) for node in G.nodes)


def _whole_hops(cutoff: Any) -> Any:
    """networkx's breadth-first search takes another step while it is short of the cutoff."""
    return None if cutoff is None else np.ceil(float(cutoff))


def _require(G: Converted, node: Any, message: str) -> None:
    if node not in G.original:
        raise nx.NodeNotFound(message.format(node))


def _odd_cutoff(cutoff: Any, **_: Any) -> str | None:
    is_usual = cutoff is None or (isinstance(cutoff, Real) and not math.isnan(cutoff))
    return None if is_usual else "the cutoff is no number"


def _without_cutoff(pays: Pays) -> Any:
    return lambda cutoff, **_: pays if cutoff is None else "never"


@implements(_without_cutoff("converted"), _odd_cutoff)
def single_source_shortest_path_length(G: Converted, source: Any, cutoff: Any = None) -> Lengths:
    _require(G, source, "Source {} is not in G")
    return _lengths(G, [source], None, _whole_hops(cutoff))


@implements(_without_cutoff("converted"), _odd_cutoff)
def single_target_shortest_path_length(G: Converted, target: Any, cutoff: Any = None) -> Lengths:
    _require(G, target, "Target {} is not in G")
    return _lengths(G.reversed, [target], None, _whole_hops(cutoff))


@implements(_without_cutoff("large"), _odd_cutoff)
def all_pairs_shortest_path_length(G: Converted, cutoff: Any = None) -> Iterator[tuple[Any, Lengths]]:
    return _from_each(G, None, _whole_hops(cutoff))


@implements(_without_cutoff("converted"), _odd_cutoff)
def single_source_dijkstra_path_length(
    G: Converted, source: Any, cutoff: Any = None, weight: Any = "weight"
) -> Lengths:
    return multi_source_dijkstra_path_length(G, {source}, cutoff, weight)


@implements(_without_cutoff("converted"), _odd_cutoff)
def multi_source_dijkstra_path_length(
    G: Converted, sources: Any, cutoff: Any = None, weight: Any = "weight"
) -> Lengths:
    if not sources:
        raise ValueError("sources must not be empty")
    if isinstance(sources, Iterator):
        raise NotImplementedError("the sources are an iterator, which a fallback could not read again")
    for source in sources:
        _require(G, source, "Node {} not found in graph")
    return _lengths(G, sources, weight, cutoff)


@implements(_without_cutoff("large"), _odd_cutoff)
def all_pairs_dijkstra_path_length(
    G: Converted, cutoff: Any = None, weight: Any = "weight"
) -> Iterator[tuple[Any, Lengths]]:
    return _from_each(G, weight, cutoff)


@implements("never")
def dijkstra_path_length(G: Converted, source: Any, target: Any, weight: Any = "weight") -> Any:
    _require(G, source, "Node {} not found in graph")
    if source == target:
        return 0
    require_exact_sums(G, weight)
    found, lengths = distances(G, [G.index[source]], weight), G.weights(weight)
    if target not in G.index or (distance := found[G.index[target]]) == math.inf:
        raise nx.NetworkXNoPath(f"Node {target} not reachable from {source}")
    return float(distance) if lengths is not None and lengths.dtype.kind == "f" else int(distance)


def _bellman_ford(weight: Any, method: Any, **_: Any) -> str | None:
    return (
        "only Dijkstra's method is implemented" if weight is not None and method == "bellman-ford" else None
    )


# networkx's own version only chooses among the functions above, and each of those is dispatched in turn.
@implements("never", _bellman_ford)
def shortest_path_length(
    G: Converted, source: Any = None, target: Any = None, weight: Any = None, method: Any = "dijkstra"
) -> Any:
    if method not in ("dijkstra", "bellman-ford"):
        raise ValueError(f"method not supported: {method}")
    if source is None and target is None:
        return _from_each(G, weight, None)
    if source is None:
        G, source, target = G.reversed, target, None
    if target is None:
        if weight is None:
            return single_source_shortest_path_length(G, source)
        return single_source_dijkstra_path_length(G, source, weight=weight)
    if weight is not None:
        return dijkstra_path_length(G, source, target, weight)
    if (hops := _hops(G, source, target)) == math.inf:
        raise nx.NetworkXNoPath(f"No path between {source} and {target}.")
    return int(hops)


def _open_end(source: Any, target: Any, **_: Any) -> str | None:
    return "an end is None" if source is None or target is None else None


@implements("never", _open_end)
def has_path(G: Converted, source: Any, target: Any) -> bool:
    return _hops(G, source, target) < math.inf


def _hops(G: Converted, source: Any, target: Any) -> float:
    _require(G, source, "Source {} is not in G")
    _require(G, target, "Target {} is not in G")
    return float(distances(G, [G.index[source]])[G.index[target]])


@implements("converted")
def descendants(G: Converted, source: Any) -> set[Any]:
    if source not in G.index:
        raise nx.NetworkXError(f"The node {source} is not in the {'digraph' if G.directed else 'graph'}.")
    found = reached(G, source)
    found.remove(source)
    return found


@implements("converted")
def ancestors(G: Converted, source: Any) -> set[Any]:
    return descendants(G.reversed, source)
