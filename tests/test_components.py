"""Strong and weak components and spanning forests, against networkx and SciPy."""

import sys
from unittest import mock

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.sparse import csgraph
from strategies import cases
from vertexflow.algorithms import scc, spanning_forest, wcc

import vertexflow as vf

WCC = sys.modules[wcc.__module__]


def labels(components):
    return {vertex: min(component) for component in components for vertex in component}


def scipy_labels(graph, connection):
    components = csgraph.connected_components(graph.to_scipy(), connection=connection)[1]
    return np.unique(components, return_index=True)[1][components]


def computes(result):
    return sum(step["active"] for step in result.stats["traffic"]["by_superstep"]) / len(result)


def long_graph(shape, order, size):
    at = np.arange(size)
    pairs = [(at[::2], at[1::2]), (at[1::2], at[::2])]
    parts = {
        "chain": [(at[:-1], at[1:])],
        "cycle": [(at, np.roll(at, -1))],
        "pairs": [*pairs, (at[1:-1:2], at[2::2])],
        "band": [*pairs, *((at[:-step], at[step:]) for step in (2, 4, 6))],  # no one component cuts it
    }[shape]
    ids = {"rising": at, "falling": at[::-1], "shuffled": np.random.default_rng(0).permutation(size)}[order]
    return vf.Graph.from_edges(*(ids[np.concatenate(ends)] for ends in zip(*parts, strict=True)))


def cut_short(algorithm, graph, folder):
    """The partial result after each superstep, each resumed from the one before, and then the whole one."""
    for cap in range(1, 1000):
        try:
            yield algorithm(
                graph, max_supersteps=cap, checkpoint=folder, checkpoint_every=1, interpreted=True
            )
            return
        except vf.NotConverged as stopped:
            yield stopped.result


@given(cases())
@settings(max_examples=25)
def test_scc_matches_networkx(case):
    expected = labels(nx.strongly_connected_components(case.networkx()))
    with case.engine() as engine:
        for interpreted in True, False:
            assert scc(engine, interpreted=interpreted).to_dict() == expected


@pytest.mark.parametrize("order", ["rising", "falling", "shuffled"])
@pytest.mark.parametrize("shape", ["chain", "cycle", "pairs", "band"])
def test_scc_does_little_work_on_long_graphs(shape, order):
    graph = long_graph(shape, order, 20_000)
    found = scc(graph, workers=1)
    assert np.array_equal(found.values, scipy_labels(graph, "strong"))
    assert computes(found) < 100
    assert found.stats["supersteps"] < 200


@pytest.mark.parametrize("shape", ["chain", "cycle", "pairs"])
def test_scc_takes_shortcuts_along_a_path_that_crosses_between_workers(shape):
    graph = long_graph(shape, "shuffled", 20_000)  # which crosses 10,000 times
    found = scc(graph, workers=2)
    assert np.array_equal(found.values, scipy_labels(graph, "strong"))
    assert found.stats["supersteps"] < 2000


@given(st.integers(0, 2**32), st.sampled_from([3, 40, 400]), st.sampled_from([2, 10, 100]))
@settings(max_examples=10)
def test_scc_on_a_path_with_random_links_back_and_ahead(seed, reach, links):
    random, at = np.random.default_rng(seed), np.arange(800)
    starts = random.choice(at, links)
    ends = (starts + random.integers(-reach, reach // 3 + 1, links)).clip(0, at[-1])
    ids = random.permutation(at)
    graph = vf.Graph.from_edges(ids[np.r_[at[:-1], starts]], ids[np.r_[at[1:], ends]])
    found = scc(graph, partitioner=random.integers(0, 2, len(at)))
    assert np.array_equal(found.values, scipy_labels(graph, "strong"))


def test_scc_cut_short_joins_only_what_is_strongly_connected_and_resumes(tmp_path):
    graph = long_graph("band", "shuffled", 16)
    expected = scipy_labels(graph, "strong")
    *partials, whole = cut_short(scc, graph, tmp_path)
    for partial in partials:
        assert np.array_equal(expected[partial.values], expected)
        assert (partial.values <= graph.ids).all()
    assert np.array_equal(whole.values, expected)
    assert whole.stats["resumed_from"] > 3


def test_scc_labels_are_ids():
    graph = vf.Graph.from_edges(list("bcczy"), list("cbzyz"))
    assert scc(graph, interpreted=True).to_dict() == {"b": "b", "c": "b", "y": "y", "z": "y"}


@given(cases())
@settings(max_examples=25)
def test_hooking_matches_networkx(case):
    expected = labels(nx.weakly_connected_components(case.networkx()))
    with case.engine() as engine:
        for interpreted in True, False:
            with vf.phases(engine, interpreted=interpreted) as phases:
                flood = phases.run(WCC.Components(), start=[case.size // 2])
                phases.run(WCC.Hooking(smallest_flooded=flood.final["smallest_flooded"]))
                assert WCC._named(phases.result(), True).to_dict() == expected


@pytest.mark.parametrize("beside_a_star", [False, True])
@pytest.mark.parametrize("order", ["rising", "falling", "shuffled"])
def test_wcc_takes_few_rounds_on_a_long_chain(order, beside_a_star):
    graph = long_graph("chain", order, 20_000)
    if beside_a_star:  # which draws the flood away
        graph = graph.with_edges(add=[(20_001 + leaf, 20_000) for leaf in range(8)])
    found = wcc(graph, workers=2)
    assert np.array_equal(found.values, scipy_labels(graph, "weak"))
    assert computes(found) < 100
    assert found.stats["supersteps"] < 400


def test_wcc_cut_short_joins_only_what_is_connected_and_resumes(tmp_path):
    graph = long_graph("chain", "shuffled", 30).with_edges(add=[(41, 40), (42, 40), (42, 43)])
    expected = scipy_labels(graph, "weak")
    with mock.patch.multiple(WCC, REVIEW_EVERY=1, MOST_SUPERSTEPS=1):
        *partials, whole = cut_short(wcc, graph, tmp_path)
    for partial in partials:
        assert np.array_equal(expected[graph.find(partial.values)], expected)
        assert (partial.values <= graph.ids).all()
    assert np.array_equal(whole.values, graph.ids[expected])
    assert whole.stats["resumed_from"] > 6


def edges_of(forest):
    sources, targets, weights = forest.edges()
    weights = np.ones(len(sources)) if weights is None else weights
    return {(a, b, weight) for a, b, weight in zip(sources, targets, weights, strict=True) if a <= b}


@given(cases())
@settings(max_examples=25)
def test_spanning_forest_matches_networkx_on_any_partition(case):
    whole = case.networkx(nx.MultiGraph)
    with case.engine() as engine:
        forest = spanning_forest(engine)
    edges = edges_of(forest)
    assert edges == edges_of(spanning_forest(case.graph(), interpreted=True))
    assert (forest.directed, forest.weighted) == (False, case.weights is not None)
    assert forest.ids.tolist() == list(range(case.size))
    assert edges <= {(min(a, b), max(a, b), weight) for a, b, weight in case.arcs()}
    assert scipy_labels(forest, "weak").tolist() == scipy_labels(case.graph(), "weak").tolist()
    assert forest.num_edges == case.size - nx.number_connected_components(whole)
    assert sum(weight for *_, weight in edges) == nx.minimum_spanning_tree(whole).size("weight")


def test_spanning_forest_cut_short_is_part_of_the_whole_and_resumes(tmp_path):
    random = np.random.default_rng(3)
    graph = vf.Graph.from_edges(*random.integers(0, 40, (2, 90)), random.integers(0, 4, 90))
    expected = edges_of(spanning_forest(graph, interpreted=True))
    *partials, whole = cut_short(spanning_forest, graph, tmp_path)
    assert all(edges_of(partial) <= expected for partial in partials)
    assert 0 < partials[3].num_edges < len(expected)
    assert edges_of(whole) == expected
    assert whole.stats["resumed_from"] > 5


@pytest.mark.parametrize("nodes", ["abcd", [(0, 0), (0, 1), 1, "1"]])
def test_spanning_forest_keeps_the_nodes(nodes):
    a, b, c, alone = nodes
    theirs = nx.empty_graph([alone])
    theirs.add_weighted_edges_from([(a, b, 1), (b, c, 0), (a, c, 3)])
    forest = spanning_forest(vf.Graph.from_networkx(theirs), interpreted=True)
    assert dict(zip(forest.ids, forest.out_weight, strict=True)) == {a: 1, b: 1, c: 0, alone: 0}


def test_spanning_forest_prints_its_edges_and_does_not_guess_at_weights(cli, tmp_path):
    (file := tmp_path / "roads.txt").write_text("1 2 5\n3 2 7\n3 1 2\n")
    status, _, error = cli("spanning_forest", file, "--interpreted")
    assert status != 0
    assert "--weight" in error
    _, output, _ = cli("spanning_forest", file, "--interpreted", "--weight", "3")
    assert [line.split() for line in output.splitlines()[-2:]] == [["1", "2", "5.0"], ["1", "3", "2.0"]]
