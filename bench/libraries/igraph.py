"""igraph. Its PageRank (PRPACK) has a fixed tolerance, tighter than the others'."""

import warnings

import igraph
import numpy as np

from bench.libraries import DAMPING, Base

warnings.filterwarnings("ignore", "More than 30% of hub or authority scores")


class Library(Base):
    def make(self, sources, targets, weights=None, directed=True):
        pairs = zip(sources.tolist(), targets.tolist(), strict=True)  # igraph reads this faster than an array
        return igraph.Graph(self.n, pairs, directed=directed)

    def _timed(self, method, *arguments, **keywords):
        with self.clock():
            answer = method(*arguments, **keywords)
        return np.array(answer, float).ravel()

    def pagerank(self, last_change=None):
        weights = None if self.weights is None else self.weights.tolist()
        return self._timed(self.graph.pagerank, damping=DAMPING, weights=weights)

    def bfs(self):
        return self._timed(self.graph.distances, self.start)

    def sssp(self):
        return self._timed(
            self.graph.distances, self.start, weights=self.lengths().tolist(), algorithm="dijkstra"
        )

    def wcc(self):
        unused = self.graph.copy()  # a graph remembers that it is connected, and answers again at no cost
        return self._timed(igraph.GraphBase.connected_components, unused, "weak")

    def kcore(self):
        return self._timed(self.simple.coreness)

    def lcc(self):
        return self._timed(self.simple.transitivity_local_undirected, mode="zero")

    def betweenness(self, sources):
        return self._timed(self.graph.betweenness, sources=list(sources))

    def hits(self):
        return self._timed(self.graph.authority_score)
