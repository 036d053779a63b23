"""Random walks, Louvain and betweenness against their definitions and networkx, under random partitions."""

from collections import Counter, defaultdict
from itertools import pairwise

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binomtest
from strategies import cases
from vertexflow.algorithms import betweenness, louvain, random_walks

import vertexflow as vf


def summed_weights(arcs):
    weights = defaultdict(Counter)
    for source, target, weight in arcs:
        weights[source][target] += weight
    return weights


@given(cases(), st.sampled_from([(0.5, 3), (1, 1), (4, 0.01)]))
@settings(max_examples=15)
def test_walks_follow_edges_to_a_dead_end_and_are_the_same_on_any_partition(case, biases):
    with case.engine() as engine:
        walks = random_walks(engine, 5, 2, *biases, seed=3).column("walk").tolist()
    assert walks == random_walks(case.graph(), 5, 2, *biases, 3, interpreted=True).column("walk").tolist()
    assert [walk[0] for walk in walks] == sorted([*range(case.size)] * 2)
    weights = summed_weights(case.arcs())
    for here, there in (pair for walk in walks for pair in pairwise(walk)):
        assert weights[here].total() == 0 if there is None else weights[here][there] > 0


@pytest.mark.parametrize("directed", [False, True])
@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.25, 4), (3, 0.3), (1, 0.02), (50, 50), (1e9, 1e-9)])
def test_steps_have_the_frequencies_that_node2vec_defines(directed, p, q):
    arcs = [
        (0, 1, 1),
        (0, 2, 2),
        (1, 2, 0.5),
        (1, 2, 1),
        (2, 3, 3),
        (3, 1, 1),
        (2, 0, 1),
        (3, 3, 2),
        (1, 4, 1),
    ]
    arcs += [(4, 0, 0), (4, 5, 1), (1, 0, 2)]
    graph = vf.Graph.from_edges(*map(list, zip(*arcs, strict=True)), directed=directed)
    weights = summed_weights(arcs + [(b, a, weight) for a, b, weight in arcs if a != b and not directed])
    taken = defaultdict(Counter)
    for walk in random_walks(graph, 4, 2000, p, q).column("walk").tolist():
        for before, here, there in zip([None, *walk], walk, walk[1:], strict=False):
            if there is not None:
                taken[before, here][there] += 1
    assert len(taken) > 12
    for (before, here), counts in taken.items():
        chances = {
            there: weight / (p if there == before else 1 if there in weights[before] else q)
            for there, weight in weights[here].items()
        }
        assert counts.keys() <= chances.keys()
        for there, chance in chances.items():
            assert binomtest(counts[there], counts.total(), chance / sum(chances.values())).pvalue > 1e-5


def test_the_seed_changes_the_walks_and_a_cap_cuts_them_short():
    graph = vf.Graph.from_networkx(nx.karate_club_graph())
    whole = random_walks(graph, 6).column("walk")
    assert (whole != random_walks(graph, 6, seed=1).column("walk")).any()
    with pytest.raises(vf.NotConverged) as stopped:
        random_walks(graph, 6, max_supersteps=3)
    assert stopped.value.result.column("walk").tolist() == [[*walk[:3], None, None, None] for walk in whole]


def undirected(case):
    """The graph whose modularity Louvain raises: the weights between two vertices add up."""
    graph = nx.MultiGraph()
    graph.add_nodes_from(range(case.size))
    graph.add_weighted_edges_from(arc for arc in case.arcs() if case.directed or arc[0] <= arc[1])
    return graph


def modularity(graph, result, resolution=1):
    groups = nx.utils.groups(result.to_dict())
    assert all(name == min(members) for name, members in groups.items())
    return nx.community.modularity(graph, groups.values(), resolution=resolution)


@given(cases(), st.sampled_from([1, 0.5, 2]))
@settings(max_examples=15)
def test_communities_are_good_and_the_same_on_any_partition(case, resolution):
    if case.weights:
        case.weights = [weight / 3 for weight in case.weights]  # whose sums depend on their order
    with case.engine() as engine:
        held = engine.graph
        found = louvain(engine, resolution, seed=5)
        assert engine.graph is held is found.graph
    assert found.to_dict() == louvain(held, resolution, seed=5, interpreted=True).to_dict()
    graph = undirected(case)
    if not graph.size("weight"):
        assert (found.values.tolist(), found.stats["modularity"]) == (list(graph), 0)
        return
    assert found.stats["modularity"] == pytest.approx(modularity(graph, found, resolution), abs=1e-12)
    theirs = nx.community.louvain_communities(graph, resolution=resolution, seed=0)
    assert found.stats["modularity"] > nx.community.modularity(graph, theirs, resolution=resolution) - 0.05


@pytest.mark.parametrize("seed", range(8))
def test_neighbors_that_move_at_once_still_end_up_together(seed):
    pairs = vf.Graph.from_edges(range(0, 4000, 2), range(1, 4000, 2), directed=False)
    assert np.array_equal(louvain(pairs, seed=seed).values, np.arange(4000) // 2 * 2)
    assert louvain(vf.Graph.from_edges([1], [2], directed=False), seed=seed).to_dict() == {1: 1, 2: 1}


@pytest.mark.parametrize(
    "name", ["cit-HepPh.txt.gz", "uic.csv.gz", "wb-cs-stanford.csv.gz", "road-NY.tsv.gz"]
)
def test_modularity_is_within_a_percent_of_networkit(shared, name):
    nk = pytest.importorskip("networkit")
    graph = vf.read_graph(shared / "data/graphs" / name, undirected=True, drop_self_loops=True)
    sources, targets, _ = graph.edges()
    theirs = nk.Graph(graph.num_vertices)
    theirs.addEdges(tuple(ends[sources < targets].astype(np.uint64) for ends in (sources, targets)))
    best = nk.community.Modularity().getQuality(
        nk.community.PLM(theirs, par="none").run().getPartition(), theirs
    )
    assert louvain(graph).stats["modularity"] > 0.99 * best


def test_the_options_of_louvain_cover_all_its_levels(tmp_path):
    theirs = nx.karate_club_graph()
    graph, events = vf.Graph.from_networkx(theirs), []
    whole = louvain(graph, on_superstep=events.append, snapshots=True)
    steps = whole.stats["supersteps"]
    assert [event["superstep"] for event in events] == list(range(steps))
    assert {len(event["state"]) for event in events} == {whole.stats["vertices"]} == {34}
    assert louvain(graph, max_supersteps=steps).to_dict() == whole.to_dict()
    saving = {"checkpoint": tmp_path, "checkpoint_every": 5}
    for cap in 1, 8, *range(12, steps, 12), steps - 1:
        with pytest.raises(vf.NotConverged) as stopped:
            louvain(graph, max_supersteps=cap, **saving)
        partial = stopped.value.result
        assert partial.stats["supersteps"] == cap
        assert partial.stats["modularity"] == pytest.approx(modularity(theirs, partial))
    resumed = louvain(graph, **saving)
    assert resumed.to_dict() == whole.to_dict()
    assert resumed.stats["resumed_from"] > steps / 2


def expected_betweenness(case, sources):
    graph = nx.DiGraph() if case.directed else nx.Graph()
    graph.add_nodes_from(range(case.size))
    graph.add_weighted_edges_from(
        sorted((arc for arc in case.arcs() if arc[0] != arc[1]), key=lambda arc: -arc[2])
    )
    if sources is None:
        return nx.betweenness_centrality(graph, normalized=False, weight="weight")
    return nx.betweenness_centrality_subset(graph, sources, list(graph), weight="weight")


@given(cases(), st.sampled_from([0.25, 0.1]))
def test_betweenness_agrees_with_networkx(case, least):
    if case.weights:
        case.weights = [weight + least for weight in case.weights]
    some = list(range(0, case.size, 7))
    with case.engine() as engine:
        assert betweenness(engine).to_dict() == pytest.approx(expected_betweenness(case, None))
        found = betweenness(engine, some, interpreted=True)
    assert found.to_dict() == pytest.approx(expected_betweenness(case, some))


@pytest.mark.parametrize("weight", [None, "weight"])
def test_betweenness_samples_stops_and_resumes(tmp_path, weight):
    graph = vf.Graph.from_networkx(nx.karate_club_graph(), weight)
    whole = betweenness(graph)
    assert betweenness(graph, samples=34).values == pytest.approx(whole.values)
    assert not betweenness(graph, sources=[]).values.any()
    from_each = [2 * betweenness(graph, source).values for source in (5, 30)]
    drawn = [betweenness(graph, [5, 30], samples=1, seed=seed).values for seed in range(8)]
    assert {tuple(values) for values in drawn} == {tuple(values) for values in from_each}
    saving = {"checkpoint": tmp_path, "checkpoint_every": 4}
    for cap in 5, 10, 13, 18, 22:
        with pytest.raises(vf.NotConverged) as stopped:
            betweenness(graph, max_supersteps=cap, **saving)
        assert (stopped.value.result.values <= whole.values + 1e-9).all()
    resumed = betweenness(graph, checkpoint=tmp_path)
    assert resumed.values == pytest.approx(whole.values)
    assert resumed.stats["resumed_from"] == 20


def test_betweenness_refuses_what_it_cannot_count():
    with pytest.raises(vf.InputError, match="length 0"):
        betweenness(vf.Graph.from_edges([1, 2], [2, 3], [1, 0]))
    diamonds = [(top + a, top + b) for top in range(0, 3300, 3) for a, b in [(0, 1), (0, 2), (1, 3), (2, 3)]]
    with pytest.raises(vf.RunError, match="shortest paths"):
        betweenness(vf.Graph.from_edges(*np.array(diamonds).T), 0)


@pytest.mark.parametrize("weights", [None, [1] * 5])
def test_parallel_edges_make_one_shortest_path(weights):
    square = vf.Graph.from_edges([1, 1, 1, 2, 3], [2, 3, 2, 4, 4], weights, keep_duplicates=True)
    assert square.num_edges == 5
    assert betweenness(square, interpreted=True).to_dict() == {1: 0, 2: 0.5, 3: 0.5, 4: 0}


def test_a_length_that_rounding_loses_makes_no_cycle():
    path = vf.Graph.from_edges([1, 2, 3], [2, 3, 4], [1, 1e-30, 1], directed=False)
    assert betweenness(path).to_dict() == {1: 0, 2: 2, 3: 2, 4: 0}


def test_they_are_commands(cli, tmp_path):
    (file := tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\nx,y\n")
    assert "a\tb\tc" in cli("random_walks --length 3", file)[1]
    assert "y\tx" in cli("louvain --resolution 0.5", file)[1]
    assert "b\t1" in cli("betweenness --sources a --sources x", file)[1]


@pytest.mark.parametrize(
    ("algorithm", "arguments", "complaint"),
    [
        (random_walks, {"length": 0}, "length must"),
        (random_walks, {"length": 2, "walks": 1.5}, "walks must"),
        (random_walks, {"length": 2, "q": 0}, "q must"),
        (random_walks, {"length": 2, "p": np.nan}, "p must"),
        (random_walks, {"length": 10**9, "walks": 10**12}, "do not fit"),
        (random_walks, {"length": 2, "seed": 0.5}, "seed"),
        (louvain, {"resolution": -1}, "resolution must"),
        (louvain, {"seed": "a"}, "seed"),
        (betweenness, {"sources": [3]}, "unknown source"),
        (betweenness, {"samples": 3}, "samples must"),
    ],
)
def test_bad_arguments_are_refused(algorithm, arguments, complaint):
    with pytest.raises(vf.InputError, match=complaint):
        algorithm(vf.Graph.from_edges([1], [2]), **arguments)
