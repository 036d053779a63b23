"""NetworKit, with as many threads as there are CPUs."""

import networkit as nk
import numpy as np

from bench.libraries import DAMPING, Base
from vertexflow.system.machine import available_cpus

nk.setNumberOfThreads(available_cpus())


class Library(Base):
    def make(self, sources, targets, weights=None, directed=True):
        graph = nk.Graph(self.n, weighted=weights is not None, directed=directed)
        ends = sources.astype(np.uint64), targets.astype(np.uint64)
        graph.addEdges(ends if weights is None else (weights, ends))
        return graph

    def _timed(self, algorithm, *arguments, **keywords):
        with self.clock():
            return algorithm(*arguments, **keywords).run()

    def _distances(self, algorithm, graph):
        distances = np.array(self._timed(algorithm, graph, self.start, storePaths=False).getDistances())
        return np.where(distances > 1e300, np.inf, distances)

    def pagerank(self, last_change):
        sinks = nk.centrality.SinkHandling.DistributeSinks
        graph = self.graph
        with self.clock():
            ranking = nk.centrality.PageRank(graph, DAMPING, last_change, distributeSinks=sinks)
            ranking.norm = nk.centrality.Norm.L1_NORM
            ranking.run()
        return np.array(ranking.scores())

    def bfs(self):
        return self._distances(nk.distance.BFS, self.graph)

    def sssp(self):
        return self._distances(nk.distance.Dijkstra, self.with_lengths)

    def wcc(self):
        return np.array(
            self._timed(nk.components.WeaklyConnectedComponents, self.graph).getPartition().getVector()
        )

    def kcore(self):
        return np.array(self._timed(nk.centrality.CoreDecomposition, self.simple).scores())

    def lcc(self):
        return np.array(
            self._timed(nk.centrality.LocalClusteringCoefficient, self.simple, turbo=True).scores()
        )

    def louvain(self):
        """The modularity that PLM reaches."""
        communities = self._timed(nk.community.PLM, self.simple).getPartition()
        return nk.community.Modularity().getQuality(communities, self.simple)

    def push(self, seeds, epsilon, keep=True):
        """Its walk is lazy, so this teleport probability gives the same vector as ours."""
        alpha = (1 - DAMPING) / (1 + DAMPING)
        graph, vectors = self.simple, []
        with self.clock(divide_by=len(seeds)):
            for seed in seeds:
                vector = nk.scd.ApproximatePageRank(graph, alpha, epsilon).run(seed)
                vectors += [vector] if keep else []
        return [dict(vector) for vector in vectors]
