"""networkx's functions with `backend="vertexflow"`, against the same call without it.

The graph has 400,000 weighted edges among 40,000 nodes. A first call converts it, and a later call finds it
in networkx's cache. In a new process, each side's imports are inside the clock too.
"""

import functools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from bench.harness import graphs
from bench.harness.measure import command, here
from bench.harness.rows import Case, Row, Timing, require

SCRIPT = Path(__file__).parents[1] / "scripts" / "nx_first_call.py"
TARGETS = {"first call": 2, "later call": 20}  # for PageRank
CALLS = {  # by the class of the graph
    "DiGraph": {
        "pagerank": {},
        "hits": {},
        "katz_centrality": {"alpha": 0.01},
        "eigenvector_centrality": {},
        "betweenness_centrality": {"k": 4, "seed": 1},
        "weakly_connected_components": {},
        "strongly_connected_components": {},
        "single_source_shortest_path_length": {"source": 0},
        "single_source_dijkstra_path_length": {"source": 0},
        "ancestors": {"source": 0},
    },
    "Graph": {
        "pagerank": {},
        "connected_components": {},
        "core_number": {},
        "k_core": {},
        "k_truss": {"k": 3},
        "clustering": {},
        "minimum_spanning_tree": {},
    },
}


def cases():
    for kind, calls in CALLS.items():
        yield Case("pagerank, new process", f"nx.{kind}", functools.partial(in_a_new_process, kind))
        for name in calls:
            for when in TARGETS:
                yield Case(f"{name}, {when}", f"nx.{kind}", functools.partial(both, kind, name, when))


def edge_file():
    """Distinct pairs without self-loops, whose targets favour the low numbers."""

    def write(path):
        random, nodes = np.random.default_rng(graphs.settings.seed), 40_000 // graphs.settings.shrink
        ends = np.array([random.random(12 * nodes), random.random(12 * nodes) ** 2]) * nodes
        ends = ends.astype(np.int64)
        _, once = np.unique(ends.min(0) * nodes + ends.max(0), return_index=True)
        sources, targets = ends[:, np.sort(once[ends[0, once] != ends[1, once]])[: 10 * nodes]]
        np.savez(path, sources=sources, targets=targets, weights=1 + random.random(len(sources)))

    return graphs.cached("networkx", ".npz", write)


@functools.lru_cache(1)
def built(kind):
    import networkx as nx

    nx.config.warnings_to_ignore.add("cache")
    graph = getattr(nx, kind)()
    with np.load(edge_file()) as arrays:
        graph.add_weighted_edges_from(zip(*(column.tolist() for column in arrays.values()), strict=True))
    return graph


def called(kind, name, backend, is_first=False, **more):
    import networkx as nx

    if is_first:
        built(kind).__networkx_cache__.clear()
    answer = getattr(nx, name)(built(kind), backend=backend, **CALLS[kind][name], **more)
    return list(answer) if isinstance(answer, Iterator) else answer


@functools.lru_cache(1)
def by_networkx(kind, name):
    """Its timing, and the answer to check against. Its default `tol` stops far from the limit."""
    built(kind)
    timing = here("networkx", lambda: called(kind, name, "networkx"))
    is_iterated = name in ("pagerank", "katz_centrality", "eigenvector_centrality")
    return timing, called(kind, name, "networkx", tol=1e-13) if is_iterated else timing.answer


def both(kind, name, when):
    theirs, expected = by_networkx(kind, name)
    ours = here("vertexflow", lambda: called(kind, name, "vertexflow", when == "first call"), warm_up=True)
    found, check = ours.answer, "the same"
    if name == "hits":
        found, expected = found[1], expected[1]
    if name in ("pagerank", "hits") or name.endswith("centrality"):
        error = max(abs(found[node] - score) for node, score in expected.items())
        require(error < 1e-8, f"a score differs by {error:.2g}")
        check = "the same to 1e-8"
    else:
        require(getattr(found, "adj", found) == getattr(expected, "adj", expected), "the answers differ")
    return Row(ours, [theirs], check, TARGETS[when] if name == "pagerank" else None)


def in_a_new_process(kind):
    def timed(backend):
        arguments = [sys.executable, SCRIPT, edge_file(), kind, backend]
        return Timing(backend, min(float(command(backend, arguments, once=True).answer[0]) for _ in range(2)))

    return Row(timed("vertexflow"), [timed("networkx")], "as in the next row", TARGETS["first call"])
