import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph

import vertexflow as vf
from vertexflow import generate

SHAPES = ["web", "rmat", "grid"]


@pytest.mark.parametrize("shape", SHAPES)
@given(vertices=st.integers(2, 300), seed=st.integers(0, 99), shuffled=st.booleans())
def test_every_vertex_appears_and_no_link_repeats(shape, vertices, seed, shuffled):
    edges = generate.edges(shape, vertices, seed, shuffled=shuffled)
    graph = edges.to_graph()
    assert (graph.num_vertices, graph.num_edges, graph.num_self_loops) == (vertices, len(edges.sources), 0)


@pytest.mark.parametrize("shape", SHAPES)
def test_the_seed_decides_the_graph(shape):
    first, again, other = (generate.edges(shape, 500, seed, weighted=True).to_polars() for seed in (1, 1, 2))
    assert first.columns == ["source", "target", "weight"]
    assert first.equals(again)
    assert not first.equals(other)


def test_a_web_graph_looks_like_a_crawl():
    graph = generate.web(20_000)
    sources, targets, _ = graph.edges()
    _, host, sizes = np.unique(
        [url.split("/")[2] for url in graph.ids], return_inverse=True, return_counts=True
    )
    assert 10 < graph.num_edges / graph.num_vertices < 14
    assert 0.9 < np.mean(host[sources] == host[targets]) < 0.94
    assert sizes.max() > 20 * np.median(sizes)
    assert 0.05 < np.mean(graph.out_degree == 0) < 0.2

    _, group = csgraph.connected_components(graph.to_scipy(), connection="strong")
    open_groups = group[sources][group[sources] != group[targets]]
    assert len(np.setdiff1d(group[graph.out_degree > 0], open_groups)) >= 2


def test_rmat_has_hubs():
    graph = generate.rmat(30_000)
    assert 22 < graph.in_degree.mean() < 28
    assert graph.in_degree.max() > 100 * graph.in_degree.mean()


def test_a_grid_is_a_two_way_lattice():
    graph = generate.grid(10_000)
    sources, targets, _ = graph.edges()
    assert set(np.abs(sources.astype(int) - targets)) == {1, 100}
    assert (graph.to_scipy() != graph.to_scipy().T).nnz == 0
    assert 2.9 < graph.in_degree.mean() < 3.1


@pytest.mark.parametrize(("vertices", "complaint"), [(1, "from 2"), (2**31, "from 2"), (2**31 - 1, "memory")])
def test_impossible_sizes_are_refused(vertices, complaint):
    with pytest.raises(vf.InputError, match=complaint):
        generate.rmat(vertices)
