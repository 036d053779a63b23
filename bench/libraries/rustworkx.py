"""rustworkx."""

import numpy as np
import rustworkx as rx

from bench.libraries import DAMPING, Base


class Library(Base):
    def make(self, sources, targets, weights=None, directed=True):
        graph = rx.PyDiGraph() if directed else rx.PyGraph()
        graph.add_nodes_from(range(self.n))
        values = [1.0] * len(sources) if weights is None else weights.tolist()
        graph.add_edges_from(list(zip(sources.tolist(), targets.tolist(), values, strict=True)))
        return graph

    def _array(self, mapping, missing):
        values = np.full(self.n, missing, float)
        values[list(mapping.keys())] = list(mapping.values())
        return values

    def _numbered(self, groups):
        return self._array(
            {vertex: number for number, group in enumerate(groups) for vertex in group}, np.inf
        )

    def pagerank(self, last_change):
        graph, weight = self.graph, None if self.weights is None else float
        with self.clock():  # it scales the tolerance by the number of vertices
            ranks = rx.pagerank(graph, DAMPING, weight, tol=last_change / self.n, max_iter=1000)
        return self._array(ranks, 0)

    def bfs(self):
        graph, start = self.graph, self.start
        with self.clock():
            layers = rx.bfs_layers(graph, [start])
        return self._numbered(layers)

    def sssp(self):
        graph, start = self.with_lengths, self.start
        with self.clock():
            lengths = rx.dijkstra_shortest_path_lengths(graph, start, float)
        return self._array({**lengths, start: 0}, np.inf)

    def wcc(self):
        graph = self.graph
        with self.clock():
            components = rx.weakly_connected_components(graph)
        return self._numbered(components)

    def kcore(self):
        graph = self.simple
        with self.clock():
            cores = rx.core_number(graph)
        return self._array(cores, 0)
