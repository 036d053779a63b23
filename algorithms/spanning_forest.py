"""A minimum spanning forest: the edges by which the trees of Borůvka's method hook onto each other."""

from typing import Any, Unpack

from numpy.typing import NDArray

import vertexflow as vf

from .boruvka import Boruvka, is_root
from .partial import algorithm, finishing
from .sssp import require_lengths


@algorithm
def spanning_forest(graph: vf.Graph | vf.Engine, **options: Unpack[vf.RunOptions]) -> vf.Graph:
    """Find the edges of least total weight that connect each component, whatever their direction.

    >>> roads = vf.Graph.from_edges(["a", "a", "b"], ["b", "c", "c"], weights=[1, 5, 2])
    >>> spanning_forest(roads)
    <Graph: 3 vertices, 2 edges, undirected, weighted>
    """
    require_lengths(vf.graph_of(graph))
    return finishing(lambda: vf.run(graph, Boruvka(), passes=3, **options), _forest)


def _forest(result: vf.Result, _: bool) -> vf.Graph:
    """The edges of a run that was cut short are all in the finished forest."""
    graph, hooked = result.graph, ~is_root(vf.Part(result.fields))
    near, far, weights = (result.fields[name][hooked] for name in ("near", "far", "weight"))
    forest = _undirected(graph, graph.ids[near], graph.ids[far], weights if graph.weighted else None)
    forest.stats = result.stats
    return forest


def _undirected(graph: vf.Graph, near: NDArray[Any], far: NDArray[Any], weights: Any) -> vf.Graph:
    """A graph of these edges, with all the vertices of `graph`."""
    if not graph.has_text_ids or graph.plain_ids(graph.ids) == graph.ids.tolist():
        return vf.Graph.from_edges(near, far, weights, directed=False, vertices=graph.ids)
    # Nodes that are no ids, such as tuples, can enter a Graph only through their library.
    import networkx as nx

    theirs = nx.empty_graph(graph.ids.tolist())
    if weights is None:
        theirs.add_edges_from(zip(near, far, strict=True))
    else:
        theirs.add_weighted_edges_from(zip(near, far, weights.tolist(), strict=True))
    return vf.Graph.from_networkx(theirs)
