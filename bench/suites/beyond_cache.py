"""Generated graphs whose links lead anywhere, so that the values do not stay in the CPU's cache.

A superstep is a twentieth of a warm run of 20. Starting is what a new Engine and its first run take longer
than its next run, so it holds everything that is built on first use.
"""

from dataclasses import replace
from functools import partial

from bench.harness.measure import call, first_call
from bench.harness.rows import Case
from bench.suites.pagerank import STEPS, agreeing, superstep


def cases():
    for graph in "uniform-quarter", "uniform":
        yield Case("one synchronous superstep", graph, partial(superstep, graph, 6))
        yield Case("starting the Engine", graph, partial(start, graph))


def start(graph, steps=2):
    ours = replace(first_call("vertexflow", graph, "start_engine", steps=steps), first=None)
    iteration = call("SciPy", graph, "superstep", steps=STEPS).seconds
    theirs = replace(call("SciPy", graph, "superstep", steps=steps), name="one SciPy iteration", peak=None)
    row = agreeing(ours, replace(theirs, seconds=iteration), 1e-12, 1 / 3)
    return replace(row, check=f"{1 / row.ratio:.1f} iterations; {row.check}")
