"""Broadcasts that fill a large send buffer, and so cross the cut outside the batches."""

import numpy as np
import pytest

import vertexflow as vf
from vertexflow.runtime.superstep import bulk

SIZE, WIDTH = 9000, 128


class Spread(vf.Program):
    """Vertices from `quiet` on do not broadcast, and every thousandth also sends to vertex 1."""

    quiet: int

    x = vf.State(float, size=WIDTH)
    message = vf.Message(float, combine="sum", size=WIDTH)

    def compute(self, v):
        if self.superstep:
            v.x = v.message
        if self.superstep == 2:
            v.vote_to_halt()
            return
        if v.index < self.quiet:
            v.broadcast(v.x)
        if v.index % 1000 == 0:
            v.send(1, v.x)


@pytest.mark.parametrize("routing", ["mirror", "combine"])
def test_every_value_arrives_and_is_counted(routing):
    random = np.random.default_rng(0)
    graph = vf.Graph.from_edges(*random.integers(SIZE, size=(2, 8 * SIZE)), vertices=range(SIZE))
    inward, x = graph.to_scipy().T, random.integers(9, size=(SIZE, WIDTH)).astype(float)
    with vf.Engine(graph, 3, np.arange(SIZE) * 3 // SIZE, routing) as engine:
        # Of the last worker's vertices, all broadcast, or enough to pull, or so few that it pushes.
        for quiet in SIZE, SIZE - 1000, SIZE * 2 // 3 + 10:
            expected = x
            for _ in range(2):
                direct = expected[::1000].sum(axis=0)
                expected = inward @ (expected * (np.arange(SIZE) < quiet)[:, None])
                expected[1] += direct
            result = engine.run(Spread(x=x, quiet=quiet))
            assert np.array_equal(result.values, expected)
            step = result.stats["traffic"]["by_superstep"][0]
            assert 1 < step["bytes"] / (step["values"] * WIDTH * 8) < 1.01
            assert step["bytes"] > 2 * bulk.LEAST_BYTES
