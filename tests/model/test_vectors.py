"""Vector messages and matrix parameters, and the examples that use them."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.csgraph import shortest_path

import vertexflow as vf
from vertexflow import generate

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def graph():
    return generate.web(1500, urls=False)


def test_feature_propagation_is_a_matrix_product_routed_as_numbers_are(graph):
    class Scalar(vf.Program):
        x = vf.State(float)
        message = vf.Message(float, combine="sum")

        def compute(self, v):
            v.broadcast(1.0) if self.superstep < 2 else v.vote_to_halt()

    random, adjacency = np.random.default_rng(0), graph.to_scipy()
    features, mixing = random.random((graph.num_vertices, 64)), random.random((64, 64))
    means = adjacency.T.multiply(1 / np.maximum(graph.in_degree, 1)[:, None])
    with vf.Engine(graph, 3, "hash") as engine:
        result = runpy.run_path(EXAMPLES / "features.py")["propagate"](engine, features, mixing)
        scalars = engine.run(Scalar(), interpreted=True)
    np.testing.assert_allclose(result.values, means @ (means @ features) @ mixing, rtol=1e-5)
    assert result.stats["traffic"]["values"] == scalars.stats["traffic"]["values"] > 0


def test_hyperanf_estimates_the_pairs_within_each_distance(graph):
    estimates = runpy.run_path(EXAMPLES / "hyperanf.py")["neighbourhood_function"](graph, workers=2)
    distances = shortest_path(graph.to_scipy(), unweighted=True)
    exact = [(distances <= hops).sum() for hops in range(len(estimates))]
    np.testing.assert_allclose(estimates, exact, rtol=0.2)


class Bits(vf.Program):
    """A combiner of the user's own, and a size that is no power of two."""

    length: int = 3

    seen = vf.State(np.int16, size=3)
    message = vf.Message(np.int16, combine=lambda a, b: a | b, size=3)

    def compute(self, v):
        v.seen = v.message
        v.broadcast(v.seen[: self.length])
        v.vote_to_halt()

    def along(self, message, weight):
        return message * 2 + 1


@pytest.mark.parametrize("interpreted", [False, True])
def test_vectors_have_operators(interpreted):
    graph = vf.Graph.from_edges([0, 1], [2, 2])
    result = vf.run(graph, Bits(), start={0: [1, 0, -1], 1: [2, 4, 0]}, interpreted=interpreted)
    assert result[2] == [7, 9, -1]
    with pytest.raises(vf.RunError, match="another length than the message"):
        vf.run(graph, Bits(length=2), interpreted=interpreted)


@pytest.mark.parametrize("how", [{}, {"combine": "min", "improving": True}, {"combine": "sum", "size": 5000}])
def test_a_vector_that_cannot_be_moved_is_refused(how):
    with pytest.raises(vf.InputError, match="needs a combiner, and cannot be improving"):
        vf.Message(float, **{"size": 4} | how)
