"""The least that a superstep can cost: one load for each edge, on every core, and nothing else."""

import numpy as np

import vertexflow as vf
from bench.harness import graphs
from bench.harness.measure import call, here
from bench.harness.rows import Row, require
from vertexflow.compile.prefetching import prefetch
from vertexflow.system.threads import in_threads, spans

AHEAD = 256


@vf.kernel
def _gather(sources, values, first, end, total):
    a = b = c = d = 0.0
    for edge in range(np.uint64(first), np.uint64(end), np.uint64(4)):
        near, far = sources[edge:], sources[edge + np.uint64(AHEAD) :]
        prefetch(near, 1024)
        for lane in range(4):
            prefetch(values, far[lane])
        a, b, c, d = a + values[near[0]], b + values[near[1]], c + values[near[2]], d + values[near[3]]
    total[0] = a + b + c + d


def against_a_bare_gather(graph, steps):
    with np.load(graphs.path(graph)) as arrays:
        held = vf.Graph.from_edges(arrays["sources"], arrays["targets"])
    hubs_first = np.argsort(np.argsort(-held.out_degree.astype(int))).astype(
        np.uint32
    )  # kindest to the cache
    fours = len(held.in_sources) // 4
    sources = np.pad(hubs_first[held.in_sources[: 4 * fours]], (0, AHEAD))
    values = np.random.default_rng(0).random(held.num_vertices)

    def part(span):
        total = np.zeros(1)
        _gather(sources, values, 4 * span.start, 4 * span.stop, total)
        return total[0]

    bare = here("a bare gather", lambda: sum(in_threads(part, spans(fours))), warm_up=True)
    require(np.isclose(bare.answer, values[sources[:-AHEAD]].sum()), "the gather's sum is wrong")
    return Row(call("vertexflow", graph, "superstep", steps=steps), [bare], "its sum is right")
