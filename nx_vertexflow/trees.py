"""Spanning forests by `spanning_forest`, with the very edges that Kruskal's algorithm takes, in its order.

Each edge weighs its place in Kruskal's stable sort. Those weights all differ, so the forest is unique and
ties fall as in networkx. Negative weights and the maximum need nothing more.
"""

from collections.abc import Iterable, Iterator
from typing import Any

import networkx as nx
import numpy as np

from vertexflow import algorithms

from .conversion import Converted
from .registry import implements

Edge = tuple[Any, ...]


def _forest(G: Converted, weight: Any, ignore_nan: bool, is_maximum: bool) -> Iterable[Edge]:
    if G.directed:
        raise nx.NetworkXNotImplemented("not implemented for directed type")
    arcs = G.edge_arcs()
    if (weights := G.weights(weight)) is not None:
        is_nan, step = np.isnan(weights), -1 if is_maximum else 1
        if is_nan.any() and not ignore_nan:
            return map(_refuse_nan, G.edges_at(arcs[is_nan][:1]))  # networkx raises on the first `next`
        kept = np.flatnonzero(~is_nan)[
            ::step
        ]  # reversed twice for the maximum, so that ties keep their order
        arcs = arcs[kept[weights[kept].argsort(kind="stable")][::step]]
    if not len(arcs):
        return []
    places = algorithms.spanning_forest(G.graph(arcs, np.arange(len(arcs), dtype=float)), workers=1).edges()[
        2
    ]
    assert places is not None
    return list(
        G.edges_at(arcs[np.unique(places).astype(np.int64)])
    )  # the caller may go on to edit the graph


def _refuse_nan(edge: Edge) -> Edge:
    raise ValueError(f"NaN found as an edge weight. Edge {edge}")


def _listed(G: Converted, edges: Iterable[Edge], keys: bool, data: bool) -> Iterator[Edge]:
    named = 3 if keys and G.multigraph else 2
    return (edge[:named] + edge[-1:] if data else edge[:named] for edge in edges)


def _not_kruskal(algorithm: Any, **_: Any) -> str | None:
    return None if algorithm == "kruskal" else "ties are broken only as Kruskal's algorithm does"


@implements("large", _not_kruskal)
def minimum_spanning_edges(
    G: Converted,
    algorithm: str = "kruskal",
    weight: Any = "weight",
    keys: bool = True,
    data: bool = True,
    ignore_nan: bool = False,
) -> Iterator[Edge]:
    return _listed(G, _forest(G, weight, ignore_nan, is_maximum=False), keys, data)


@implements("large", _not_kruskal)
def maximum_spanning_edges(
    G: Converted,
    algorithm: str = "kruskal",
    weight: Any = "weight",
    keys: bool = True,
    data: bool = True,
    ignore_nan: bool = False,
) -> Iterator[Edge]:
    return _listed(G, _forest(G, weight, ignore_nan, is_maximum=True), keys, data)


@implements("large", _not_kruskal)
def minimum_spanning_tree(
    G: Converted, weight: Any = "weight", algorithm: str = "kruskal", ignore_nan: bool = False
) -> Any:
    return G.copy(G.nodes, _forest(G, weight, ignore_nan, is_maximum=False))


@implements("large", _not_kruskal)
def maximum_spanning_tree(
    G: Converted, weight: Any = "weight", algorithm: str = "kruskal", ignore_nan: bool = False
) -> Any:
    return G.copy(G.nodes, _forest(G, weight, ignore_nan, is_maximum=True))
