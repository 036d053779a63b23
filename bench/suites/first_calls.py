"""The first plain call on a Graph, with default options, so starting an Engine is inside the clock."""

from functools import partial

import numpy as np

from bench.harness import graphs
from bench.harness.measure import call
from bench.harness.rows import Case, Row, require
from bench.suites.algorithms import agree

FLOORS = {"scc": 0.33, "spanning_forest": 1}  # against SciPy


def cases():
    for graph in graphs.COPIED:
        for task in FLOORS:
            yield Case(task, graph, partial(against_scipy, task, graph))


def against_scipy(task, graph):
    ours, theirs = (call(library, graph, task) for library in ("vertexflow", "SciPy"))
    if task == "scc":
        require(agree("wcc", ours.answer, theirs.answer), "the components differ")
        check = f"the same {len(np.unique(ours.answer)):,} components"
    else:  # all minimum spanning forests have the same weights
        require(np.array_equal(np.sort(ours.answer), np.sort(theirs.answer)), "the weights differ")
        check = f"the same {len(ours.answer):,} weights"
    return Row(ours, [theirs], check, FLOORS[task])
