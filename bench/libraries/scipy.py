"""SciPy: a power iteration on a CSR matrix, and scipy.sparse.csgraph. It also supplies the exact answers."""

import itertools

import numpy as np
from scipy.sparse import csgraph, csr_array
from scipy.sparse.linalg import svds

from bench.libraries import DAMPING, TOL, Base


def power_iteration(inward, dangling):
    """Each step's ranks and L1 change. `inward` holds the damped chance of each link, a row a target."""
    n = inward.shape[0]
    rank = np.full(n, 1 / n)
    while True:
        new = inward @ rank
        new += (1 - DAMPING + DAMPING * rank[dangling].sum()) / n
        rank -= new
        change, rank = np.abs(rank, out=rank).sum(), new
        yield rank, change


def transitions(sources, targets, weights, n):
    out = np.bincount(sources, weights, n)
    shares = (DAMPING / np.where(out > 0, out, 1))[sources]
    inward = csr_array((shares if weights is None else shares * weights, (targets, sources)), shape=(n, n))
    return inward, np.flatnonzero(out == 0)


class Library(Base):
    def make(self, sources, targets, weights=None, directed=True):
        values = np.ones(len(sources)) if weights is None else weights
        matrix = csr_array((values, (sources, targets)), shape=(self.n, self.n))
        return matrix if directed else matrix + matrix.T

    def steps(self):
        return power_iteration(
            *self.hold("chain", lambda: transitions(self.sources, self.targets, self.weights, self.n))
        )

    def build(self):
        self.forget()
        with self.clock():
            self.steps()

    def pagerank(self, last_change):
        steps = self.steps()
        with self.clock():
            return next(rank for rank, change in steps if change <= last_change)

    def superstep(self, steps):
        every = self.steps()
        with self.clock(divide_by=steps):
            return next(itertools.islice(every, steps - 1, None))[0]

    def exact_pagerank(self):
        return next(rank for step, (rank, change) in enumerate(self.steps()) if change < 1e-15 or step > 220)

    def last_change(self, error, truth_file):
        """Where a power iteration may stop: once within `error` of the truth, or certain of TOL."""
        truth = np.load(truth_file)
        for rank, change in self.steps():
            if change * DAMPING / (1 - DAMPING) <= TOL or np.abs(rank - truth).sum() <= error:
                return max(1.001 * change, 1e-15)  # room for another library's rounding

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

    def from_arrays(self, algorithm):
        self.forget()
        lengths = self.lengths() if algorithm == "sssp" else self.weights
        with self.clock():
            matrix = self.make(self.sources, self.targets, lengths)
        building, self._held = self.seconds, {"with lengths" if algorithm == "sssp" else "graph": matrix}
        answer = getattr(self, algorithm)()
        self.seconds += building
        return answer

    def scc(self):
        graph = self.graph
        with self.clock():
            return csgraph.connected_components(graph, connection="strong")[1]

    def spanning_forest(self):
        graph = self.with_lengths
        with self.clock():
            return csgraph.minimum_spanning_tree(graph).data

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
