"""A networkx graph as arrays, and the Engines that hold it. This is the object that networkx caches.

A vertex's id is its node's place in the graph's own order, so nodes may be of any type and results need no
sorting. Each part is read when a function first needs it. One conversion therefore serves every edge
attribute, as networkx assumes when it hands a cached one to a call with another `weight`.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, compress
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

Indices = NDArray[np.int64]


class Converted:
    """The *arcs* are the entries of the adjacency, in its order.

    An undirected edge is an arc each way, and a self-loop is one arc. Parallel edges have an arc each.
    """

    def __init__(self, original: Any) -> None:
        self.original = original
        self.directed: bool = original.is_directed()
        self.multigraph: bool = original.is_multigraph()
        self._weights: dict[Any, NDArray[Any] | None] = {None: None}
        self._arc_lengths: dict[Any, NDArray[np.float64]] = {}
        self._engines: dict[Any, vf.Engine] = {}

    def current(self) -> Converted:
        """A view's cache is not cleared when the graph behind it changes, so a view is read for each call."""
        return Converted(self.original) if is_view(self.original) else self

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled or deep-copied graph takes its cache along. There this becomes None, which is a miss."""
        return type(None), ()

    def __len__(self) -> int:
        return len(self.nodes)

    @cached_property
    def nodes(self) -> list[Any]:
        return list(self.original)

    @cached_property
    def index(self) -> dict[Any, int]:
        return {node: at for at, node in enumerate(self.nodes)}

    @cached_property
    def reversed(self) -> Converted:
        """The graph with its edges turned round, in the order of its predecessors."""
        return Converted(self.original.reverse(copy=False)) if self.directed else self

    @cached_property
    def _rows(self) -> list[Any]:
        """Each node's neighbours. The public `adj` wraps each in a view, which is several times slower."""
        rows = map(self.original._adj.__getitem__, self.nodes)
        # A view filters a row each time that it is read, and may count neighbours that it does not list.
        return [row if type(row) is dict else dict(row.items()) for row in rows]

    @cached_property
    def arcs(self) -> tuple[Indices, Indices]:
        """Their sources, which ascend, and their targets."""
        sources = np.repeat(np.arange(len(self)), _lengths(self._rows))
        targets = self._indices(chain.from_iterable(self._rows), len(sources))
        if not self.multigraph:
            return sources, targets
        parallel = _lengths(_values(self._rows))
        return sources.repeat(parallel), targets.repeat(parallel)

    def _indices(self, nodes: Iterable[Any], count: int) -> Indices:
        """Small integers are looked up in an array, which is three times as fast as a dict."""
        own = self.nodes
        if set(map(type, own)) != {int} or min(own) < 0 or max(own) > 16 * len(own):
            return np.fromiter(map(self.index.__getitem__, nodes), np.int64, count)
        table = np.zeros(max(own) + 1, np.int64)
        table[own] = np.arange(len(own))
        return table[np.fromiter(nodes, np.int64, count)]

    @cached_property
    def offsets(self) -> Indices:
        """Where each vertex's arcs begin, and where the last one's end."""
        return self.arcs[0].searchsorted(np.arange(len(self) + 1))

    @cached_property
    def has_self_loops(self) -> bool:
        return bool(np.equal(*self.arcs).any())

    @cached_property
    def _is_edge(self) -> NDArray[np.bool_]:
        return np.asarray(np.less_equal(*self.arcs) | self.directed)

    def edge_arcs(self) -> Indices:
        """The arc that stands for each edge, in the order of `original.edges`."""
        return np.flatnonzero(self._is_edge)

    def edges_at(self, arcs: Indices) -> Iterator[tuple[Any, ...]]:
        """These arcs as `(u, v, data)`, or in a multigraph `(u, v, key, data)`, with the original's data."""
        ends, adjacency = [self.nodes_at(end[arcs]) for end in self.arcs], self.original._adj
        if not self.multigraph:
            return ((u, v, adjacency[u][v]) for u, v in zip(*ends, strict=True))
        keys = map(list(chain.from_iterable(_values(self._rows))).__getitem__, arcs.tolist())
        return ((u, v, key, adjacency[u][v][key]) for u, v, key in zip(*ends, keys, strict=True))

    def copy(self, nodes: Iterable[Any], edges: Iterable[tuple[Any, ...]]) -> Any:
        """A graph of the original's class with these nodes and edges, and copies of their attributes."""
        new, attributes = type(self.original)(), self.original.nodes
        new.graph.update(self.original.graph)
        new.add_nodes_from((node, attributes[node]) for node in nodes)
        new.add_edges_from(edges)
        return new

    def weights(self, weight: Any) -> NDArray[Any] | None:
        """Each edge's value of this attribute, 1 where it is missing. None means the int 1 on all."""
        if weight not in self._weights:
            attributes = _values(_values(self._rows)) if self.multigraph else _values(self._rows)
            once = attributes if self.directed else compress(attributes, self._is_edge.tobytes())
            values = numbers([data.get(weight, 1) for data in once], f"the attribute {weight!r}")
            is_plain = not len(values) or (values.dtype.kind != "f" and (values == 1).all())
            self._weights[weight] = None if is_plain else values
        return self._weights[weight]

    def arc_lengths(self, weight: Any) -> NDArray[np.float64]:
        """`weights` for each arc, as floats. It is empty if they are all 1."""
        if (weights := self.weights(weight)) is None:
            return np.empty(0)
        if weight not in self._arc_lengths:
            lengths = np.empty(len(self._is_edge))
            lengths[self._is_edge] = weights
            if not self.directed:
                lengths[self._mirrors[1]] = lengths[self._mirrors[0]]
            self._arc_lengths[weight] = lengths
        return self._arc_lengths[weight]

    @cached_property
    def _mirrors(self) -> tuple[Indices, Indices]:
        """The two arcs of each undirected edge that is no self-loop. Parallel ones pair up in their order."""
        sources, targets = self.arcs
        up, down = np.flatnonzero(sources < targets), np.flatnonzero(sources > targets)
        by_ends = (sources[up] * len(self) + targets[up]).argsort(kind="stable")
        return up[by_ends], down[targets[down].argsort(kind="stable")]

    def engine(self, weight: Any = None) -> vf.Engine:
        """An Engine of the graph with these weights. It starts no process, so it needs no closing."""
        weights = self.weights(weight)
        key = None if weights is None else weight
        if key not in self._engines:
            self._engines[key] = vf.Engine(self.graph(self.edge_arcs(), weights), workers=1)
        return self._engines[key]

    def graph(self, arcs: Indices, weights: NDArray[Any] | None) -> vf.Graph:
        """All the vertices, and an edge for each of these arcs."""
        sources, targets = (end[arcs] for end in self.arcs)
        return vf.Graph.from_edges(
            sources, targets, weights, self.directed, vertices=np.arange(len(self)), keep_duplicates=True
        )

    def nodes_at(self, indices: NDArray[Any]) -> list[Any]:
        return list(self._node_array[indices].tolist())

    @cached_property
    def _node_array(self) -> NDArray[Any]:
        return np.fromiter(self.nodes, object, len(self))

    def by_node(self, values: NDArray[Any]) -> dict[Any, Any]:
        """A value for each vertex, as Python numbers by node."""
        return dict(zip(self.nodes, values.tolist(), strict=True))

    def vector(self, by_node: Any, name: str) -> NDArray[np.float64]:
        """Numbers by node as an array. As in networkx, a missing node has 0 and other keys are ignored."""
        return numbers([by_node.get(node, 0) for node in self.nodes], name).astype(float)

    def groups(self, labels: NDArray[Any]) -> list[set[Any]]:
        """The nodes that share a label, in ascending order of the labels."""
        order = labels.argsort()
        nodes, cuts = self.nodes_at(order), (np.flatnonzero(np.diff(labels[order])) + 1).tolist()
        return [set(nodes[first:end]) for first, end in zip([0, *cuts], [*cuts, None], strict=True)]


def is_view(graph: Any) -> bool:
    return hasattr(graph, "_graph")


def numbers(values: list[Any], name: str) -> NDArray[Any]:
    """The values as integers or floats. Anything else, such as None or a Fraction, is left to networkx."""
    try:
        array = np.array(values)
    except ValueError:  # some are sequences
        array = np.array(None)
    if array.ndim != 1 or array.dtype.kind not in "biuf":
        raise NotImplementedError(f"{name} holds something other than ints and floats")
    return array


def _values(mappings: Iterable[Any]) -> Iterator[Any]:
    return chain.from_iterable(mapping.values() for mapping in mappings)


def _lengths(items: Iterable[Any]) -> Indices:
    return np.fromiter(map(len, items), np.int64)
