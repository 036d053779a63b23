"""A started Engine that has run before, against the kernels of the GAP benchmark suite (C++, 2 threads).

Neither clock holds building the graph. GAP's `pr_spmv` ranks in float32, where we use float64. Its shortest
paths get the best of several bucket widths, and its search gives parents, where ours gives depths. GAP prints
only counts, so those are what is compared. `web`, `rmat` and `grid` are generated.
"""

from functools import partial

import numpy as np

from bench.harness import graphs
from bench.harness.measure import call
from bench.harness.rows import Case, Row, require
from bench.libraries import gap
from bench.suites.pagerank import STEPS


def cases():
    if gap.folder:
        for task in "bfs", "sssp", "wcc":
            for graph in graphs.large():
                yield Case(task, graph, partial(counted, task, graph), "bfs, sssp and wcc")
        for graph in graphs.large():
            yield Case("a PageRank superstep", graph, partial(superstep, graph), "supersteps")


def counted(task, graph):
    ours, theirs = call("vertexflow", graph, task), getattr(gap, task)(graph)
    count = len(np.unique(ours.answer)) if task == "wcc" else np.isfinite(ours.answer).sum()
    require(count == theirs.answer, f"we count {count:,}, and GAP {theirs.answer:,}")
    return Row(ours, [theirs], f"both {'find' if task == 'wcc' else 'reach'} {count:,}", 1)


def superstep(graph):
    ours, theirs = call("vertexflow", graph, "superstep", steps=STEPS), gap.superstep(graph, STEPS)
    # GAP drops self-loops and the rank of dead ends, so its scores are not ours.
    with np.load(graphs.path(graph)) as arrays:
        links = np.count_nonzero(arrays["sources"] != arrays["targets"])
    require(theirs.answer == links, f"GAP has {theirs.answer:,} of {links:,} edges")
    return Row(ours, [theirs], "the same edges, but for self-loops", 1)
