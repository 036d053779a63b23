"""The algorithm library against networkx, compiled and interpreted, under random partitions."""

import math
from collections import Counter

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from scipy.sparse import csgraph
from strategies import cases
from vertexflow.algorithms import bfs, cdlp, hits, kcore, lcc, sssp, wcc

import vertexflow as vf
from vertexflow import generate


def distances(found, size):
    return {vertex: found.get(vertex, math.inf) for vertex in range(size)}


def expected_bfs(case):
    return distances(nx.single_source_shortest_path_length(case.networkx(), 0), case.size)


def expected_sssp(case):
    return distances(nx.single_source_dijkstra_path_length(case.networkx(), 0), case.size)


def expected_wcc(case):
    return {v: min(group) for group in nx.weakly_connected_components(case.networkx()) for v in group}


def expected_kcore(case):
    return nx.core_number(case.simple_networkx())


def expected_cdlp(case):
    graph = case.simple_networkx()
    labels = {vertex: vertex for vertex in graph}
    for _ in range(3):
        votes = {v: Counter(labels[u] for u in nx.all_neighbors(graph, v)) for v in graph}
        labels = {
            v: min(n, key=lambda label, n=n: (-n[label], label), default=labels[v]) for v, n in votes.items()
        }
    return labels


def expected_lcc(case):
    graph = case.simple_networkx()
    if not case.directed:
        return nx.clustering(graph)
    return {vertex: nx.density(graph.subgraph(nx.all_neighbors(graph, vertex))) for vertex in graph}


CHECKS = [
    (lambda engine, **how: bfs(engine, start=0, **how), expected_bfs),
    (lambda engine, **how: sssp(engine, start=0, **how), expected_sssp),
    (lambda engine, **how: cdlp(engine, iterations=3, **how), expected_cdlp),
    (wcc, expected_wcc),
    (kcore, expected_kcore),
    (lcc, expected_lcc),
]


@given(cases())
@settings(max_examples=40)
def test_agrees_with_networkx(case):
    with case.engine() as engine:
        for run, expected in CHECKS:
            for interpreted in (False, True):
                found = run(engine, interpreted=interpreted).to_dict()
                assert found == pytest.approx(expected(case), abs=1e-14), (expected.__name__, interpreted)


@given(cases())
def test_hits_agrees_with_networkx(case):
    graph = case.networkx()
    matrix = nx.to_numpy_array(graph)
    first, second = [*np.linalg.svd(matrix, compute_uv=False), 0][:2]
    with case.engine() as engine:
        if second >= 0.95 * first:  # without a gap the answer depends on the start, but it is still a ranking
            assert hits(engine, tol=1e-3).values.sum() == pytest.approx(float(first > 0))
            return
        hubs, authorities = nx.hits(graph, 5000, 1e-13) if case.size > 1 else ({0: 1}, {0: 1})
        for interpreted in (False, True):
            found = hits(engine, tol=1e-11, interpreted=interpreted)
            assert found.to_dict() == pytest.approx(authorities, abs=1e-8)
            assert dict(enumerate(found.fields["hub"])) == pytest.approx(hubs, abs=1e-8)


def test_labels_are_ids():
    graph = vf.Graph.from_edges(["b", "z", "007"], ["c", "b", "7"])
    assert wcc(graph).to_dict() == {"007": "007", "7": "007", "b": "b", "c": "b", "z": "b"}


def test_early_delivery_crosses_a_long_path_in_few_supersteps():
    path = vf.Graph.from_edges(np.arange(9_999), np.arange(1, 10_000))
    with vf.Engine(path, workers=2) as engine:
        components, lengths = wcc(engine), sssp(engine, start=0)
    assert not components.values.any()
    assert np.array_equal(lengths.values, np.arange(10_000))
    assert components.stats["supersteps"] < 30
    assert lengths.stats["supersteps"] < 60


def test_sssp_refuses_to_guess_at_an_unnamed_column(tmp_path):
    (tmp_path / "edges.txt").write_text("1 2 5\n2 3 7\n")
    with pytest.raises(vf.InputError, match=r"weight=.*unweighted=True"):
        sssp(vf.read_graph(tmp_path / "edges.txt"), start=1)
    assert sssp(vf.read_graph(tmp_path / "edges.txt", weight=3), start=1)[3] == 12
    assert sssp(vf.read_graph(tmp_path / "edges.txt", unweighted=True), start=1)[3] == 2


@pytest.mark.parametrize("partitioner", ["range", "hash"])
def test_a_deep_graph_on_which_workers_run_ahead(partitioner):
    sources, targets, _ = generate.grid(6400).edges()
    graph = vf.Graph.from_edges(sources, targets, np.random.default_rng(0).random(len(sources)))
    matrix = graph.to_scipy()
    with vf.Engine(graph, workers=2, partitioner=partitioner) as engine:
        assert np.array_equal(bfs(engine, 70).values, csgraph.dijkstra(matrix, indices=70, unweighted=True))
        assert sssp(engine, 70).values == pytest.approx(csgraph.dijkstra(matrix, indices=70), rel=1e-13)
        _, components = csgraph.connected_components(matrix)
        assert np.array_equal(wcc(engine).values, np.unique(components, return_index=True)[1][components])


@pytest.mark.parametrize(
    "name",
    [
        "betweenness",
        "cdlp",
        "eigenvector",
        "hits",
        "katz",
        "kcore",
        "largest_component",
        "lcc",
        "louvain",
        "scc",
        "spanning_forest",
        "truss",
    ],
)
def test_an_error_names_the_algorithm_and_not_its_program(name):
    graph = vf.Graph.from_networkx(nx.karate_club_graph())
    with pytest.raises(vf.NotConverged, match=f"^{name} did not converge within 1 superstep"):
        getattr(vf.algorithms, name)(graph, max_supersteps=1, interpreted=True)
