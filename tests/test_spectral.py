"""Katz and eigenvector centrality against networkx, and hits where power iteration is slow."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import cases
from vertexflow.algorithms import eigenvector, hits, katz

import vertexflow as vf


def summed(case):
    """The adjacency matrix, and a networkx graph in which parallel edges are added up."""
    matrix = nx.to_numpy_array(case.networkx())
    return matrix, nx.from_numpy_array(matrix, create_using=nx.DiGraph)


@given(cases(), st.sampled_from([0.9, 0.3]), st.booleans(), st.booleans())
@settings(max_examples=15)
def test_katz_agrees_with_networkx(case, share, normalized, interpreted):
    matrix, theirs = summed(case)
    alpha = share / max(1, *abs(np.linalg.eigvals(matrix)))
    expected = nx.katz_centrality(theirs, alpha, 2.0, 10_000, 1e-12, normalized=normalized, weight="weight")
    with case.engine() as engine:
        found = katz(engine, alpha, beta=2, normalized=normalized, tol=1e-7, interpreted=interpreted)
    assert found.to_dict() == pytest.approx(expected, rel=1.01e-7)


def test_katz_stops_where_its_series_has_no_sum():
    clique = vf.Graph.from_networkx(nx.complete_graph(5))
    with pytest.raises(vf.InputError, match=r"diverges at alpha=0\.5.*try 0\.1"):
        katz(clique, 0.5)
    with pytest.raises(vf.NotConverged, match="lower alpha"):
        katz(clique, 0.25, max_iterations=50)
    with pytest.raises(vf.InputError, match="at least 0"):
        katz(clique, -0.1)
    for beta in {0: 0}, {0: "x"}, {0: np.nan}, {9: 1}, [1, 2], "x":
        with pytest.raises(vf.InputError, match="beta"):
            katz(clique, beta=beta)


@pytest.mark.parametrize("options", [{"workers": 2}, {"interpreted": True}], ids=str)
def test_katz_takes_a_beta_for_each_vertex(options):
    club, beta = nx.karate_club_graph(), {0: 3e-20, 5: -1e-20, 33: 2e-21}
    expected = nx.katz_centrality_numpy(club, 0.02, dict.fromkeys(club, 0) | beta, False, "weight")
    found = katz(vf.Graph.from_networkx(club), 0.02, beta=beta, normalized=False, **options)
    assert found.to_dict() == pytest.approx(expected, rel=0, abs=1e-27)


@given(cases(), st.booleans())
@settings(max_examples=15)
def test_eigenvector_agrees_with_networkx(case, interpreted):
    matrix, theirs = summed(case)
    second, first = [-1, *np.sort(np.linalg.eigvals(matrix).real)][-2:]
    with case.engine() as engine:
        if case.directed and second > 0.97 * first - 1e-3:  # networkx would not converge
            scores = np.asarray(eigenvector(engine, 1e-4).values)
            image = scores @ matrix
            assert image == pytest.approx(scores * (image @ scores), abs=0.01)
            assert scores @ scores == pytest.approx(1)
        else:
            expected = nx.eigenvector_centrality(theirs, 100_000, 1e-14, weight="weight")
            assert eigenvector(engine, 1e-11, interpreted=interpreted).to_dict() == pytest.approx(
                expected, abs=1e-7
            )


@pytest.mark.parametrize("scale", [1e-200, 1, 1e200])
def test_eigenvector_of_a_periodic_graph_at_any_scale(scale):
    cycle = vf.Graph.from_edges([0, 1], [1, 0], [9 * scale, 16 * scale])
    assert eigenvector(cycle).values == pytest.approx([0.8, 0.6])


def test_eigenvector_without_a_cycle_lies_at_the_end_of_the_longest_path():
    found = eigenvector(vf.Graph.from_edges([0, 1, 2, 7], [1, 2, 3, 8]))
    assert found.values == pytest.approx([0, 0, 0, 1, 0, 0], abs=1e-8)


def test_a_long_path_takes_supersteps_in_proportion_to_its_length():
    found = eigenvector(vf.Graph.from_networkx(nx.path_graph(5000)))
    wave = np.sin(np.arange(1, 5001) * np.pi / 5001)
    assert found.values == pytest.approx(wave / np.linalg.norm(wave), abs=1e-8)
    assert found.stats["supersteps"] < 25_000  # power iteration would take many millions


def twins(case, gap, scale=1):
    """Two copies of a graph. The second is heavier by the share `gap`."""
    sources, targets, weights = np.array([(0, 0, 1), *case.arcs()]).T
    both = [np.concatenate([ends, ends + case.size]) for ends in (sources, targets)]
    weights = np.concatenate([weights, weights * (1 + gap)]) * scale
    return vf.Graph.from_edges(*both, weights, vertices=range(2 * case.size))


@given(cases(), st.sampled_from([1e-2, 1e-4, 1e-6]), st.sampled_from([1, 1e-200, 1e200]), st.booleans())
@settings(max_examples=15)
def test_hits_separates_close_singular_values_in_few_supersteps(case, gap, scale, interpreted):
    hubs, values, authorities = np.linalg.svd(twins(case, gap).to_scipy().toarray())
    if values[1] > values[0] * (1 - gap / 2):  # the graph itself has a tie
        return
    with vf.Engine(twins(case, gap, scale), case.workers, np.array(case.owners * 2), case.routing) as engine:
        found = hits(engine, interpreted=interpreted)
    for name, expected in ("authority", authorities[0]), ("hub", hubs[:, 0]):
        assert found.fields[name] == pytest.approx(expected / expected.sum(), abs=1e-7)
    assert found.stats["supersteps"] < 300


def test_hits_shares_a_tie_as_power_iteration_does_and_resumes_in_any_phase(tmp_path):
    theirs = nx.disjoint_union(nx.path_graph(30), nx.path_graph(30))
    with vf.Engine(vf.Graph.from_networkx(theirs), 2, "hash") as engine:
        whole = hits(engine)
        assert whole.values[:30] == pytest.approx(whole.values[30:], abs=1e-12)
        assert whole.stats["supersteps"] > 90
        for cap in 66, 70, whole.stats["supersteps"] - 2:
            with pytest.raises(vf.NotConverged) as stopped:
                hits(engine, checkpoint=tmp_path, checkpoint_every=1, max_supersteps=cap)
            assert list(stopped.value.result.fields) == ["authority", "hub"]
            assert hits(engine, checkpoint=tmp_path, checkpoint_every=999).to_dict() == whole.to_dict()
