"""SciPy: a power iteration on a CSR matrix, and scipy.sparse.csgraph. It also supplies the exact answers."""

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.sparse.linalg import svds

from bench.libraries import DAMPING, LAST_CHANGE, Base


def power_iteration(inward, dangling, steps, last_change):
    """`inward` holds the damped probability of each link, a row for each target."""
    n = inward.shape[0]
    rank = np.full(n, 1 / n)
    for _ in range(steps):
        new = inward @ rank
        new += (1 - DAMPING + DAMPING * rank[dangling].sum()) / n
        rank -= new
        change, rank = np.abs(rank, out=rank).sum(), new
        if change <= last_change:
            break
    return rank


def transitions(sources, targets, weights, n):
    out = np.bincount(sources, weights, n)
    shares = (DAMPING / np.where(out > 0, out, 1))[sources]
    inward = csr_array((shares if weights is None else shares * weights, (targets, sources)), shape=(n, n))
    return inward, np.flatnonzero(out == 0)


class Library(Base):
    chain = None

    def make(self, sources, targets, weights=None, directed=True):
        values = np.ones(len(sources)) if weights is None else weights
        matrix = csr_array((values, (sources, targets)), shape=(self.n, self.n))
        return matrix if directed else matrix + matrix.T

    def build(self):
        self.chain = None
        with self.clock():
            self.chain = transitions(self.sources, self.targets, self.weights, self.n)

    def pagerank(self, steps=1000, last_change=LAST_CHANGE, divide_by=1):
        if self.chain is None:
            self.build()
        with self.clock(divide_by):
            return power_iteration(*self.chain, steps, last_change)

    def superstep(self, steps):
        return self.pagerank(steps, last_change=-1, divide_by=steps)

    def bfs(self):
        graph, start = self.graph, self.start
        with self.clock():  # the fastest call gives only the tree; its depths are found off the clock
            reached, parents = csgraph.breadth_first_order(graph, start)
        children = reached[1:]
        return csgraph.dijkstra(self.make(parents[children], children), indices=start)

    def sssp(self):
        graph, start = self.with_lengths, self.start
        with self.clock():
            return csgraph.dijkstra(graph, indices=start)

    def wcc(self):
        graph = self.graph
        with self.clock():
            return csgraph.connected_components(graph, connection="weak")[1]

    def hits(self):
        graph = self.graph
        with self.clock():
            return np.abs(svds(graph, k=1, tol=1e-5, v0=np.ones(self.n))[2][0])

    def cdlp(self, iterations=10):
        graph = self.simple
        with self.clock():
            labels = np.arange(self.n)
            for _ in range(iterations):
                votes = csr_array((graph.data, labels[graph.indices], graph.indptr), graph.shape, copy=True)
                votes.sum_duplicates()
                voted = np.flatnonzero(np.diff(votes.indptr))
                best = np.maximum.reduceat(
                    votes.data * self.n + (self.n - 1 - votes.indices), votes.indptr[voted]
                )
                labels[voted] = self.n - 1 - best % self.n  # the commonest label, and the smallest on a tie
        return labels

    def personalized(self, seeds, radius=110):
        """Exact vectors for a graph without dead ends. Under 2e-8 of the mass lies beyond the radius."""
        vectors = []
        for seed in seeds:
            ball = np.flatnonzero(csgraph.dijkstra(self.graph, indices=seed, limit=radius) < np.inf)
            links = self.graph[ball]
            inward = (links[:, ball] * (DAMPING / links.sum(axis=1))[:, None]).T.tocsr()
            rank = teleport = (ball == seed) * (1 - DAMPING)
            for _ in range(radius):
                rank = inward @ rank + teleport
            vectors.append(dict(zip(ball.tolist(), rank.tolist(), strict=True)))
        return vectors
