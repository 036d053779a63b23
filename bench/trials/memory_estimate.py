"""python -m bench.trials.memory_estimate [GRAPH]

The memory that an Engine and one algorithm are estimated to need, beside the peak that they then take.
"""

import contextlib
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
import psutil

import vertexflow as vf
from bench.harness import graphs
from bench.harness.measure import family, memory_of, watching
from bench.harness.rows import markdown
from vertexflow import algorithms
from vertexflow.runtime.driver.memory import Memory
from vertexflow.system import machine

CALLS = {
    "pagerank": {},
    "bfs": {"start": 0},
    "wcc": {},
    "hits": {"max_supersteps": 6},
    "kcore": {"max_supersteps": 30},
}


def load(graph, workers, name):
    global held
    run(vf.Graph.from_edges([0, 1, 2], [1, 2, 0]), workers, name)  # which loads the compiled code
    with np.load(graphs.path(graph)) as arrays:
        held = vf.Graph.from_edges(arrays["sources"], arrays["targets"])
    machine.trim_memory()
    return psutil.Process().pid


def run(graph, workers, name):
    """The sum of what the Engine asked for."""
    asked = []
    Memory._check = lambda _, needed, *why: asked.append(needed)
    with vf.Engine(graph or held, workers) as engine, contextlib.suppress(vf.NotConverged):
        getattr(algorithms, name)(engine, **CALLS[name])
    return sum(asked)


def estimated_and_taken(graph, workers, name):
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        root = psutil.Process(fresh.submit(load, graph, workers, name).result())
        before = memory_of([root])
        with watching(lambda: family(root)) as samples:
            estimated = fresh.submit(run, None, workers, name).result()
    return estimated, max(samples) - before


def main(graph="slashdot-x22"):
    lines = []
    for name in CALLS:
        lines.append({"Algorithm": name})
        for workers in 1, 2:
            estimated, taken = estimated_and_taken(graph, workers, name)
            lines[-1][f"MB on {workers}: estimated, taken"] = f"{estimated / 1e6:,.0f}, {taken / 1e6:,.0f}"
    print(markdown(lines, list(lines[0])))


if __name__ == "__main__":
    main(*sys.argv[1:])
