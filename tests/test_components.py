"""Strong and weak components and spanning forests, against networkx and SciPy."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from scipy.sparse import csgraph
from strategies import cases
from vertexflow.algorithms import scc

import vertexflow as vf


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
