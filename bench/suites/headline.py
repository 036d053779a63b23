"""`pagerank(graph)` with default options, against igraph's `Graph.pagerank()`. Both graphs are in memory.

Every timing is on a new Graph that no call has seen, so all that the call builds and starts is inside the
clock. The times are the best of up to 7 such calls in one process. "In a new process" is the very first of
them, against igraph's very first, with compiled code already on disk. The errors are L1 distances from a
power iteration run to its end. A name such as `slashdot-x22` is that many copies of a real graph, with 2% of
the links crossing between copies.
"""

from functools import partial

from bench.harness import graphs
from bench.harness.measure import first_call
from bench.harness.rows import Case
from bench.suites.pagerank import checked

SMALL = 300_000  # edges: a smaller graph is shown, but is neither copied nor in a mean


def cases():
    sized = [graph for graph in graphs.real() if graphs.size(graph)[1] >= SMALL]
    for graph in graphs.real():
        if graph in sized:
            yield Case("real", graph, partial(against_igraph, graph, 1.3), "real")
        else:
            yield Case("real, small", graph, partial(against_igraph, graph, None))
    for graph in map(graphs.copies, sized):
        yield Case("copies", graph, partial(against_igraph, graph, 3), "copies")


def against_igraph(graph, at_least):
    ours = first_call("vertexflow", graph, "first_pagerank")
    return checked(graph, ours, [first_call("igraph", graph, "pagerank")], at_least)
