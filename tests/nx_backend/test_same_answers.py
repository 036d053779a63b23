"""Each function against networkx itself: the same values, types, order and exceptions."""

import math
import random
from collections.abc import Iterator

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

pytestmark = pytest.mark.filterwarnings("ignore:Note. conversions to backend graphs")

KINDS = nx.Graph, nx.DiGraph, nx.MultiGraph, nx.MultiDiGraph
ODD_NODES = [
    0,
    "0",
    1,
    "1",
    -7,
    2.5,
    (0, 1),
    (),
    frozenset([1]),
    "",
    "é",
    b"x",
    2**70,
    object(),
    int,
    3,
    4,
    5,
]
WEIGHTS = [1, 2, 3], [0, 1, 2], [0.1, 0.2, 0.3, 1.0], [0.0, 0.5, 1.0]
STRANGER = "no node"


@st.composite
def graphs(draw, kinds=KINDS, weights=WEIGHTS):
    """A graph with shuffled nodes of mixed types, and a generator for choosing the other arguments."""
    rng = random.Random(draw(st.integers(0, 2**32)))
    graph, choices = rng.choice(kinds)(name="drawn"), rng.choice(weights)
    nodes = rng.sample(rng.choice([ODD_NODES, range(18)]), rng.choice([0, 1, 2, 3, 6, 9, 12, 18]))
    graph.add_nodes_from((node, {"colour": rng.random()}) for node in nodes)
    has_loops, missing = rng.random() < 0.4, rng.choice([0, 0.3] if type(choices[0]) is int else [0])
    for _ in range(rng.choice([0, 1, 1, 2, 2, 4]) * len(nodes)):
        ends = rng.choices(nodes, k=2)
        if has_loops or ends[0] != ends[1]:
            data = {name: rng.choice(choices) for name in ("weight", "cost") if rng.random() >= missing}
            graph.add_edges_from([(*ends, data)])
    if rng.random() < 0.15:
        graph = graph.subgraph(rng.sample(nodes, len(nodes) * 3 // 4))
    elif rng.random() < 0.15:
        graph = graph.edge_subgraph(list(graph.edges)[::2])
    return graph, rng


def spelled_out(value):
    """A form in which `==` also compares types and order."""
    if isinstance(value, nx.Graph):
        parts = [value.graph, dict(value.nodes), value._adj, getattr(value, "_pred", None)]
        return type(value), spelled_out(parts)
    if isinstance(value, dict):
        return dict, [(key, spelled_out(item)) for key, item in value.items()]
    if isinstance(value, list | tuple | Iterator):
        return type(value), [spelled_out(item) for item in value]
    return type(value), value


def outcome(function, *args, **kwargs):
    try:
        return spelled_out(function(*args, **kwargs))
    except (nx.NetworkXException, ValueError, KeyError, ZeroDivisionError) as error:
        return type(error), type(error) is KeyError or str(error)


def assert_same(function, *args, **kwargs):
    expected = outcome(function, *args, **kwargs, backend="networkx")
    assert outcome(function, *args, **kwargs, backend="vertexflow") == expected, (function, args[1:], kwargs)


def assert_close(found, expected, within=1e-7):
    assert list(found) == list(expected)
    assert {type(score) for score in found.values()} <= {float}
    assert found == pytest.approx(expected, abs=within, rel=within, nan_ok=True)


def some_node(graph, rng):
    return rng.choice([*graph, STRANGER])


def some_weight(rng):
    return rng.choice(["weight", "cost", "absent", None])


def some_shares(graph, rng):
    return rng.choice([None, {node: rng.choice([1, 2.5]) for node in [*list(graph)[::2], STRANGER]}])


@given(graphs())
@settings(max_examples=60)
def test_components(drawn):
    graph, rng = drawn
    for kind in "connected", "weakly_connected", "strongly_connected":
        for name in f"{kind}_components", f"number_{kind}_components", f"is_{kind}":
            assert_same(getattr(nx, name), graph)
    for function in nx.node_connected_component, nx.descendants, nx.ancestors:
        assert_same(function, graph, some_node(graph, rng))


@given(graphs())
@settings(max_examples=60)
def test_path_lengths(drawn):
    graph, rng = drawn
    one, other, weight = some_node(graph, rng), some_node(graph, rng), some_weight(rng)
    cutoff = rng.choice([None, None, -1, 0, 0.3, 1, 1.5, 3, math.inf])
    assert_same(nx.single_source_shortest_path_length, graph, one, cutoff)
    assert_same(nx.single_target_shortest_path_length, graph, one, cutoff)
    assert_same(nx.all_pairs_shortest_path_length, graph, cutoff)
    assert_same(nx.single_source_dijkstra_path_length, graph, one, cutoff, weight)
    assert_same(nx.multi_source_dijkstra_path_length, graph, [one, other, one], cutoff, weight)
    assert_same(nx.all_pairs_dijkstra_path_length, graph, cutoff, weight)
    assert_same(nx.dijkstra_path_length, graph, one, other, weight)
    assert_same(nx.has_path, graph, one, other)
    for ends in (one, other), (one, None), (None, other), (None, None):
        assert_same(nx.shortest_path_length, graph, *ends, weight)


@given(graphs([nx.Graph, nx.Graph, *KINDS]))
@settings(max_examples=60)
def test_cores_trusses_and_triangles(drawn):
    graph, rng = drawn
    assert_same(nx.core_number, graph)
    for function in nx.k_core, nx.k_shell, nx.k_crust:
        assert_same(function, graph, rng.choice([None, 0, 1, 2, 3]))
    assert_same(nx.k_truss, graph, rng.randrange(6))
    nodes = rng.choice([None, None, [STRANGER, *list(graph)[::-2]], *list(graph)[:1]])
    assert_same(nx.triangles, graph, nodes)
    if not graph.is_directed():
        assert_same(nx.clustering, graph, nodes)
        assert_same(nx.average_clustering, graph, count_zeros=rng.random() < 0.5)
        assert_same(nx.transitivity, graph)


@given(graphs([nx.Graph, nx.MultiGraph, *KINDS], [*WEIGHTS, [-1, 0, 1], [math.nan, math.inf, -2.0, 1.0]]))
@settings(max_examples=60)
def test_spanning_forests(drawn):
    graph, rng = drawn
    shared = {"weight": some_weight(rng), "ignore_nan": rng.random() < 0.7}
    for function in nx.minimum_spanning_tree, nx.maximum_spanning_tree:
        assert_same(function, graph, **shared)
    for function in nx.minimum_spanning_edges, nx.maximum_spanning_edges:
        assert_same(function, graph, keys=rng.random() < 0.5, data=rng.random() < 0.5, **shared)


@given(graphs())
@settings(max_examples=60)
def test_pagerank(drawn):
    graph, rng = drawn
    arguments = {name: some_shares(graph, rng) for name in ("personalization", "dangling", "nstart")}
    arguments |= {"alpha": rng.choice([0, 0.5, 0.85, 0.95]), "weight": some_weight(rng)}
    expected = nx.pagerank(graph, tol=1e-13, max_iter=2000, **arguments)
    assert_close(nx.pagerank(graph, max_iter=2000, backend="vertexflow", **arguments), expected, 1e-9)


@given(graphs(KINDS[:2]))
@settings(max_examples=40)
def test_katz(drawn):
    graph, rng = drawn
    beta = rng.choice([1, -2.5, {node: rng.choice([1, 3.5, -0.3]) for node in reversed(list(graph))}])
    arguments = {"alpha": 0.03, "beta": beta, "normalized": rng.random() < 0.5, "weight": some_weight(rng)}
    expected = nx.katz_centrality(graph, tol=1e-12, **arguments)
    assert_close(nx.katz_centrality(graph, backend="vertexflow", **arguments), expected)
    if len(graph) > 1:
        expected = nx.katz_centrality_numpy(graph, **arguments)
        assert_close(nx.katz_centrality_numpy(graph, backend="vertexflow", **arguments), expected)


@given(graphs(KINDS[:2]))
@settings(max_examples=40)
def test_eigenvector(drawn):
    graph, rng = drawn
    arguments = {"weight": some_weight(rng), "max_iter": 3000}
    try:
        expected = nx.eigenvector_centrality(graph, tol=1e-12, **arguments)
    except (nx.PowerIterationFailedConvergence, nx.NetworkXPointlessConcept):
        return
    assert_close(nx.eigenvector_centrality(graph, backend="vertexflow", **arguments), expected, 1e-6)


@given(graphs())
@settings(max_examples=40)
def test_hits(drawn):
    graph, rng = drawn
    values = np.linalg.svd(nx.to_numpy_array(graph), compute_uv=False)
    if len(values) > 1 and values[0] > 1.001 * values[1]:  # else ARPACK's answer is arbitrary
        normalized = rng.random() < 0.5
        ours, theirs = (nx.hits(graph, normalized=normalized, backend=b) for b in ("vertexflow", "networkx"))
        for found, expected in zip(ours, theirs, strict=True):
            assert_close(found, {node: abs(score) for node, score in expected.items()}, 1e-6)


@given(graphs(KINDS[:2]))
@settings(max_examples=40)
def test_an_iteration_fails_only_where_networkx_fails(drawn):
    graph, rng = drawn
    arguments = {"max_iter": rng.choice([0, 1, 2, 5, 20]), "tol": rng.choice([1e-2, 1e-6]), "weight": "cost"}
    for function in nx.pagerank, nx.katz_centrality, nx.eigenvector_centrality:
        ours, theirs = (outcome(function, graph, **arguments, backend=b) for b in ("vertexflow", "networkx"))
        assert ours[0] is dict or ours == theirs


@given(graphs(weights=WEIGHTS[::2]))
@settings(max_examples=40)
def test_betweenness(drawn):
    graph, rng = drawn
    arguments = {"normalized": rng.random() < 0.5, "endpoints": rng.random() < 0.5, "seed": 7}
    arguments |= {"k": rng.choice([None, rng.randint(0, len(graph)) or None]), "weight": some_weight(rng)}
    expected = nx.betweenness_centrality(graph, **arguments)
    assert_close(nx.betweenness_centrality(graph, backend="vertexflow", **arguments), expected, 1e-12)


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiGraph])
def test_louvain_is_about_as_good_and_repeats_for_a_seed(kind):
    graph = kind(nx.les_miserables_graph())
    graph.add_edges_from([("Valjean", "Valjean"), ("Valjean", "Javert")])
    graph.add_node(("alone",))
    ours, theirs = (nx.community.louvain_communities(graph, seed=1, backend=b) for b in ("vertexflow", None))
    assert nx.community.modularity(graph, ours) > nx.community.modularity(graph, theirs) - 0.01
    assert {("alone",)} in ours == nx.community.louvain_communities(graph, seed=1, backend="vertexflow")
