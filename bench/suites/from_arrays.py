"""From two arrays of edge ends to the answer, with default options, against `scipy.sparse.csgraph`.

Our clock holds `Graph.from_edges` and the first call on it, and SciPy's holds building its matrix. SciPy's
breadth-first search gives only the tree, and its depths are found off the clock. Lengths are whole numbers
from 1 to 100. `web`, `rmat` and `grid` are generated.
"""

from functools import partial

from bench.harness import graphs
from bench.harness.measure import first_call
from bench.harness.rows import Case
from bench.suites.algorithms import all_agreeing


def cases():
    for task in "bfs", "sssp", "wcc":
        for graph in graphs.large():
            yield Case(task, graph, partial(against_scipy, task, graph), "all")


def against_scipy(task, graph):
    ours, theirs = (
        first_call(name, graph, "from_arrays", algorithm=task) for name in ("vertexflow", "SciPy")
    )
    return all_agreeing(task, ours, [theirs], 0.8)
