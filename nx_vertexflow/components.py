"""Connected components by `wcc` and `scc`, and communities by `louvain`.

networkx refuses the wrong kind of graph, directed or undirected, before it dispatches.
"""

from collections.abc import Iterator
from typing import Any

import networkx as nx
import numpy as np

from vertexflow import algorithms

from .conversion import Converted, Indices
from .orders import finishing_times
from .paths import reached
from .registry import implements


def _labels(G: Converted, strong: bool = False) -> Indices:
    """The first vertex of each vertex's component."""
    if not len(G):
        return np.empty(0, np.int64)
    return np.asarray((algorithms.scc if strong else algorithms.wcc)(G.engine()).values)


def _count(labels: Indices) -> int:
    return int(np.count_nonzero(labels == np.arange(len(labels))))


def _is_one(labels: Indices) -> bool:
    if not len(labels):
        raise nx.NetworkXPointlessConcept("Connectivity is undefined for the null graph.")
    return not labels.any()


@implements("converted")
def connected_components(G: Converted) -> Iterator[set[Any]]:
    return (group for group in G.groups(_labels(G)) if group)


@implements("converted")
def number_connected_components(G: Converted) -> int:
    return _count(_labels(G))


@implements("converted")
def is_connected(G: Converted) -> bool:
    return _is_one(_labels(G))


@implements("converted")
def node_connected_component(G: Converted, n: Any) -> set[Any]:
    return reached(G, n)


@implements("converted")
def weakly_connected_components(G: Converted) -> Iterator[set[Any]]:
    return connected_components(G)


@implements("converted")
def number_weakly_connected_components(G: Converted) -> int:
    return _count(_labels(G))


@implements("converted")
def is_weakly_connected(G: Converted) -> bool:
    return _is_one(_labels(G))


@implements("large")
def strongly_connected_components(G: Converted) -> Iterator[set[Any]]:
    """Tarjan's algorithm, which networkx uses, gives a component when it leaves the last of its vertices."""
    labels, last = _labels(G, strong=True), np.zeros(len(G), np.int64)
    np.maximum.at(last, labels, finishing_times(G))
    return (group for group in G.groups(last[labels]) if group)


@implements("large")
def number_strongly_connected_components(G: Converted) -> int:
    return _count(_labels(G, strong=True))


@implements("converted")
def is_strongly_connected(G: Converted) -> bool:
    return _is_one(_labels(G, strong=True))


def _other_louvain(G: Any, threshold: Any, max_level: Any, **_: Any) -> str | None:
    if G.is_directed():
        return "networkx uses directed modularity"
    return "it cannot stop at an earlier level" if threshold > 1e-7 or max_level is not None else None


@implements("large", _other_louvain)
def louvain_communities(
    G: Converted,
    weight: Any = "weight",
    resolution: float = 1,
    threshold: float = 1e-7,
    max_level: int | None = None,
    seed: Any = None,
) -> list[set[Any]]:
    """networkx has made `seed` a random generator."""
    if not len(G.arcs[0]):
        return [{node} for node in G.nodes]
    engine = G.engine(weight)
    if not engine.graph.out_weight.any():
        raise NotImplementedError("modularity is undefined if all the weights are 0")
    return G.groups(algorithms.louvain(engine, resolution, seed.randrange(0, 2**31 - 1)).values)
