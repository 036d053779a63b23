"""A superstep in which every vertex sends 64 float32 features, against SciPy's product of the same matrices.

Our time is the difference between a long run and a short one, so it leaves out handing over the features.
"""

from dataclasses import replace
from functools import partial

import numpy as np
from vertexflow.algorithms import pagerank

import vertexflow as vf
from bench.harness import graphs
from bench.harness.measure import here, read
from bench.harness.rows import Case, Row, require

WIDTH, STEPS = 64, 20


class Average(vf.Program):
    hops: int

    features = vf.State(np.float32, size=WIDTH)
    message = vf.Message(np.float32, combine="sum", size=WIDTH)

    def compute(self, v):
        heard = v.message if self.superstep else v.features
        if self.superstep:
            share = 1 / max(v.in_degree, 1)
            for item in range(WIDTH):
                heard[item] *= share
        if self.superstep < self.hops:
            v.broadcast(heard)
        else:
            v.features = heard
            v.vote_to_halt()


def cases():
    for graph in graphs.REAL:
        yield Case("a superstep of 64 features", graph, partial(superstep, graph))


def superstep(name):
    graph = read(name).answer
    features = np.random.default_rng(0).random((graph.num_vertices, WIDTH), np.float32)
    means = (
        graph.to_scipy().T.multiply(1 / np.maximum(graph.in_degree, 1)[:, None]).tocsr().astype(np.float32)
    )
    theirs = here("SciPy", lambda: means @ features)
    with vf.Engine(graph, 2) as engine:
        short, long = (
            here("vertexflow", partial(engine.run, Average(hops=hops, features=features)), warm_up=True)
            for hops in (1, 1 + STEPS)
        )
    require(np.allclose(short.answer.values, theirs.answer, rtol=1e-3), "differs from SciPy")
    with vf.Engine(graph, 8) as engine:
        runs = engine.run(Average(hops=1)), pagerank(engine, iterations=1)
    ours, scalars = (run.stats["traffic"]["by_superstep"][0]["values"] for run in runs)
    require(ours == scalars, f"sends {ours:,} values on 8 workers, and PageRank {scalars:,}")
    step = replace(long, seconds=(long.seconds - short.seconds) / STEPS)
    return Row(step, [theirs], f"agree; {ours:,} values on 8 workers, as PageRank", 3)
