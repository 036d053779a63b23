"""Warm rows use a started Engine that has run before. Only cnr-2000 and slashdot are real.

A peer's power iteration stops at our measured L1 error, or sooner if it is sure of 1e-9.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from bench.harness import graphs
from bench.harness.measure import call
from bench.harness.rows import Case, Row, require
from bench.libraries import TOL, scipy
from bench.suites.floor import against_a_bare_gather

STEPS = 20
SHAPES = ["web-shuffled", "web-weighted", "star", "path", "small", *graphs.REAL]


def cases():
    for graph in graphs.LARGE:
        social = graph == "rmat"
        yield Case("one synchronous superstep", graph, partial(superstep, graph))
        yield Case("to 1e-9, started Engine", graph, partial(solve, graph, 4 if social else 5))
        yield Case(
            "2 workers against 1",
            graph,
            partial(variant, graph, "1 worker", 1.5 if social else 1.7, workers=1),
        )
        yield Case("from edge arrays, no Engine", graph, partial(from_edges, graph, 2))
    yield Case("a superstep, against the floor", "rmat", partial(against_a_bare_gather, "rmat", STEPS))
    for graph in SHAPES:
        yield Case("to 1e-9, started Engine", graph, partial(solve, graph, None))
    yield Case("from edge arrays, no Engine", "small", partial(from_edges, "small", None))
    yield Case("a user's copy of the program", "web", partial(copy, "web"))
    for graph in "web", "rmat":
        yield Case("default routing", graph, partial(variant, graph, "combine", 0.95, routing="combine"))
    for graph in "rmat", "path", "path-reversed":
        yield Case("default solver", graph, partial(variant, graph, "power", 0.8, solver="power"))
    yield Case("default solver, damping 0.99", "web-tenth", partial(high_damping, "web-tenth"))


def peers(graph):
    """The libraries worth running: rustworkx, far behind on the smaller graphs, skips the large ones."""
    return ["SciPy", "igraph", "NetworKit", "GraphBLAS", *([] if graph in graphs.LARGE else ["rustworkx"])]


def truth_file(graph):
    def write(file):
        with np.load(graphs.path(graph)) as arrays:
            np.save(file, scipy.Library(arrays).exact_pagerank())

    return graphs.cached(graph, "-pagerank.npy", write)


def error_of(timing, graph):
    return float(np.abs(timing.answer - np.load(truth_file(graph))).sum())


def peer_runs(graph):
    """Each peer's build and solve. A power iteration stops as soon as it is as accurate as we were."""
    ours = error_of(call("vertexflow", graph, "pagerank"), graph)
    last_change = call("SciPy", graph, "last_change", error=ours, truth_file=truth_file(graph)).answer
    return [
        (call(peer, graph, "build"), call(peer, graph, "pagerank", last_change=last_change))
        for peer in peers(graph)
    ]


def checked(graph, ours, others, at_least):
    errors = {timing.name: error_of(timing, graph) for timing in (ours, *others)}
    for name, error in errors.items():
        require(error <= (TOL if name == ours.name else 10 * TOL), f"{name} has an error of {error:.1e}")
    row = Row(ours, others, "", at_least)
    return replace(row, check=f"error {errors[ours.name]:.0e} vs {errors[row.best.name]:.0e}")


def agreeing(ours, other, within, at_least):
    difference = np.abs(ours.answer - other.answer).sum()
    require(difference <= within, f"the ranks differ by {difference:.1e}")
    return Row(ours, [other], f"differ by {difference:.0e}", at_least)


def superstep(graph, at_least=4):
    ours, theirs = (call(library, graph, "superstep", steps=STEPS) for library in ("vertexflow", "SciPy"))
    return agreeing(ours, theirs, 1e-12, at_least)


def solve(graph, at_least):
    others = [solved for _, solved in peer_runs(graph)]
    return checked(graph, call("vertexflow", graph, "pagerank"), others, at_least)


def from_edges(graph, at_least):
    others = [
        replace(solved, seconds=built.seconds + solved.seconds, peak=max(built.peak, solved.peak))
        for built, solved in peer_runs(graph)
    ]
    return checked(graph, call("vertexflow", graph, "pagerank_from_edges"), others, at_least)


def variant(graph, name, at_least, **settings):
    ours = call("vertexflow", graph, "pagerank")
    return checked(
        graph, ours, [replace(call("vertexflow", graph, "pagerank", **settings), name=name)], at_least
    )


def copy(graph):
    built_in = replace(call("vertexflow", graph, "pagerank"), name="built-in")
    return checked(graph, call("vertexflow", graph, "copied_pagerank"), [built_in], 0.95)


def high_damping(graph):
    power = replace(call("vertexflow", graph, "pagerank", damping=0.99, solver="power"), name="power")
    return agreeing(call("vertexflow", graph, "pagerank", damping=0.99), power, 2 * TOL, 0.8)
