"""Small random graphs with random partitions, and engines on them."""

from dataclasses import dataclass

import networkx as nx
import numpy as np
from hypothesis import strategies as st

import vertexflow as vf
from vertexflow.system.machine import mpi_ranks


@dataclass
class Case:
    size: int
    edges: list
    weights: list | None
    directed: bool
    owners: list
    workers: int
    routing: str
    times: list | None = None  # the edge data "time"

    def graph(self):
        sources, targets = np.array(self.edges, int).reshape(-1, 2).T
        data = None if self.times is None else {"time": np.array(self.times, int)}
        return vf.Graph.from_edges(
            sources, targets, self.weights, self.directed, vertices=range(self.size), edge_data=data
        )

    def engine(self):
        return vf.Engine(self.graph(), self.workers, np.array(self.owners), self.routing)

    def arcs(self):
        """Each (source, target, weight) that the rules for repeats and direction leave, worked out afresh."""
        return [arc[:3] for arc in self.timed_arcs()]

    def timed_arcs(self):
        count = len(self.edges)
        rows = zip(self.edges, self.weights or [1.0] * count, self.times or [0] * count, strict=True)
        arcs = [(a, b, weight, time) for (a, b), weight, time in rows]
        if not self.directed:
            arcs += [(b, a, weight, time) for a, b, weight, time in arcs if a != b]
        return sorted(set(arcs)) if self.weights is None and self.times is None else arcs

    def networkx(self, kind=nx.MultiDiGraph):
        graph = kind()
        graph.add_nodes_from(range(self.size))
        graph.add_weighted_edges_from(self.arcs())
        return graph

    def simple_networkx(self):
        graph = self.networkx(nx.DiGraph if self.directed else nx.Graph)
        graph.remove_edges_from(list(nx.selfloop_edges(graph)))
        return graph


@st.composite
def cases(draw, workers=(1, 2, 3)):
    """Self-loops, repeats, zero weights, isolated vertices and workers without vertices all occur."""
    if (ranks := mpi_ranks()) > 1:
        workers = (ranks,)
    random = np.random.default_rng(draw(st.integers(0, 2**32)))
    size, count = draw(st.sampled_from([17, 40, 5, 1])), draw(st.sampled_from(workers[::-1]))
    length = int(size * draw(st.sampled_from([2, 1.1, 8, 0.3])))
    # Squaring the draws makes hubs, so that mirroring and combining both come up.
    edges = (random.random((length, 2)) ** draw(st.sampled_from([2, 1])) * size).astype(int)
    weights = random.choice([0, 0.25, 1, 2.5, 7], length).tolist() if draw(st.booleans()) and length else None
    owners = random.integers(0, draw(st.sampled_from([count, count, max(1, count - 1)])), size).tolist()
    routing = draw(st.sampled_from(["auto", "combine", "mirror", "raw", "least"]))
    return Case(
        size, list(map(tuple, edges.tolist())), weights, not draw(st.booleans()), owners, count, routing
    )
