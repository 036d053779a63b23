"""Cores by `kcore`, trusses by `truss`, and triangles and clustering by `lcc`."""

from collections.abc import Callable
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

from vertexflow import algorithms

from .conversion import Converted, Indices
from .registry import Pays, implements


def _refuse_self_loops(G: Converted) -> None:
    if G.has_self_loops:
        raise nx.NetworkXNotImplemented(
            "Input graph has self loops which is not permitted; "
            "Consider using G.remove_edges_from(nx.selfloop_edges(G))."
        )


@implements("large")
def core_number(G: Converted) -> dict[Any, int]:
    _refuse_self_loops(G)
    return G.by_node(algorithms.kcore(G.engine()).values) if len(G) else {}


def _by_core(G: Converted, cores: Any, keeps: Callable[[int, int], bool], k: Any, below_top: int = 0) -> Any:
    """The subgraph of the nodes whose core number `keeps` accepts. By default `k` is near the highest."""
    cores = core_number(G) if cores is None else cores
    k = max(cores.values()) - below_top if k is None else k
    nodes = list(G.original.subgraph(node for node, core in cores.items() if keeps(core, k)))
    place = np.full(len(G), -1)  # networkx does not always list a subgraph's nodes in the graph's order
    place[[G.index[node] for node in nodes]] = np.arange(len(nodes))
    sources, targets = (place[end] for end in G.arcs)
    arcs = np.flatnonzero((sources >= 0) & (targets >= (0 if G.directed else sources)))
    return G.copy(nodes, G.edges_at(arcs[sources[arcs].argsort(kind="stable")]))


@implements("large")
def k_core(G: Converted, k: Any = None, core_number: Any = None) -> Any:
    return _by_core(G, core_number, lambda core, k: core >= k, k)


@implements("large")
def k_shell(G: Converted, k: Any = None, core_number: Any = None) -> Any:
    return _by_core(G, core_number, lambda core, k: core == k, k)


@implements("large")
def k_crust(G: Converted, k: Any = None, core_number: Any = None) -> Any:
    return _by_core(G, core_number, lambda core, k: core <= k, k, below_top=1)


@implements("large")
def k_truss(G: Converted, k: Any) -> Any:
    _refuse_self_loops(G)
    if not len(arcs := G.edge_arcs()):
        return G.copy([], [])
    sources, targets = (end[arcs] for end in G.arcs)
    found = algorithms.truss(G.engine())
    pairs = found.column("source") * len(G) + found.column("target")
    kept = np.isin(sources * len(G) + targets, pairs[found.column("truss") >= k], assume_unique=True)
    return G.copy(G.nodes_at(np.union1d(sources[kept], targets[kept])), G.edges_at(arcs[kept]))


def _closed_and_open(G: Converted) -> tuple[Indices, Indices]:
    """For each vertex, the ordered pairs of its neighbours that are linked, and all such pairs."""
    if not len(G):
        return np.empty(0, np.int64), np.empty(0, np.int64)
    sources, targets = G.arcs
    is_first = np.diff(sources * len(G) + targets, prepend=-1) != 0  # parallel arcs lie side by side
    degrees = np.bincount(sources[is_first & (sources != targets)], minlength=len(G))
    pairs = degrees * (degrees - 1)
    return np.rint(algorithms.lcc(G.engine()).values * pairs).astype(np.int64), pairs


def _at(G: Converted, values: NDArray[Any], nodes: Any) -> Any:
    """The values by node, for all nodes or for some. For a single node it is the value itself."""
    found = G.by_node(values)
    if nodes is None:
        return found
    return found[nodes] if nodes in G.original else {n: found[n] for n in G.original.nbunch_iter(nodes)}


def _refuse_multigraph(G: Converted) -> None:
    if G.multigraph:
        raise nx.NetworkXNotImplemented("not implemented for multigraph type")


def _other_clustering(G: Any, weight: Any = None, **_: Any) -> str | None:
    is_other = G.is_directed() or weight is not None
    return "networkx has other definitions for directed and for weighted graphs" if is_other else None


def _for_all_nodes(nodes: Any, **_: Any) -> Pays:
    return "large" if nodes is None else "never"


@implements(_for_all_nodes)
def triangles(G: Converted, nodes: Any = None) -> Any:
    if nodes is not None:
        _refuse_multigraph(G)
    return _at(G, _closed_and_open(G)[0] // 2, nodes)


@implements(_for_all_nodes, _other_clustering)
def clustering(G: Converted, nodes: Any = None, weight: Any = None) -> Any:
    _refuse_multigraph(G)
    closed, pairs = _closed_and_open(G)
    shares = (closed / np.maximum(pairs, 1)).astype(object)
    shares[closed == 0] = 0  # which is an int in networkx
    return _at(G, shares, nodes)


@implements(_for_all_nodes, _other_clustering)
def average_clustering(
    G: Converted, nodes: Any = None, weight: Any = None, count_zeros: bool = True
) -> float:
    shares: list[float] = [share for share in clustering(G, nodes).values() if share or count_zeros]
    return sum(shares) / len(shares)


@implements("large", _other_clustering)
def transitivity(G: Converted) -> float:
    _refuse_multigraph(G)
    closed, pairs = (int(counts.sum()) for counts in _closed_and_open(G))
    return closed / pairs if closed else 0
