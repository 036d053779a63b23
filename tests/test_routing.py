"""Routing and the default owners send few values, and share the work out."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import error, sparse_pagerank
from strategies import cases
from vertexflow.algorithms import pagerank

import vertexflow as vf
from vertexflow.partitioning import assign_owners, owners_by_load

ROUTINGS = ["auto", "greedy", "least", "combine", "mirror"]
PUBLIC_GRAPHS = [
    "graphs/cnr-2000.tsv.gz",
    "graphs/uic.csv.gz",
    "graphs/wb-cs-stanford.csv.gz",
    "graphs/soc-Slashdot0902.txt.gz",
    "graphs/cit-HepPh.txt.gz",
    "graphs/road-NY.tsv.gz",
    "formats/wiki-Vote.txt",
    "formats/foras-citations-edges.parquet",
]


def estimates(graph, workers, owners, routings=ROUTINGS):
    return vf.compare(graph, workers, [owners], routing=routings, estimate=True, message_bytes=1).rows


def preferential(size, directed, name=int):
    """Each vertex links to four earlier ones, and mostly to the very first."""
    sources = np.repeat(np.arange(1, size), 4)
    targets = (np.random.default_rng(0).random(len(sources)) ** 4 * sources).astype(int)
    return vf.Graph.from_edges([*map(name, sources)], [*map(name, targets)], directed=directed)


@settings(max_examples=100)
@given(cases(workers=(2, 3, 7)))
def test_least_sends_a_least_cover_and_auto_no_more_than_a_pure_routing(case):
    owners = case.owners
    cut = [(a, b) for a, b, _ in case.arcs() if owners[a] != owners[b]]
    choices = nx.Graph((("mirror", a, owners[b]), ("combiner", b, owners[a])) for a, b in cut)
    matching = nx.bipartite.maximum_matching(choices, [node for node in choices if node[0] == "mirror"])
    auto, greedy, least, combine, mirror = estimates(case.graph(), case.workers, owners)
    assert least["values"] == len(matching) // 2
    for row in auto, greedy:
        assert least["values"] <= row["values"] <= min(combine["values"], mirror["values"])
    if greedy["work_imbalance"] <= 1.1:
        assert (auto["values"], auto["work_imbalance"]) == (greedy["values"], greedy["work_imbalance"])


@pytest.mark.parametrize("workers", [2, 5])
def test_workers_even_out_their_work_by_routing_alone(workers):
    graph = preferential(3000, directed=False)
    owners = owners_by_load(graph, workers, "range")
    auto, greedy = estimates(graph, workers, owners, ["auto", "greedy"])
    assert auto["work_imbalance"] < greedy["work_imbalance"] - 0.1
    assert auto["values"] <= 1.25 * greedy["values"]
    ranks = pagerank(graph, workers=workers, partitioner=owners, solver="power")
    assert ranks.stats["work_imbalance"] == pytest.approx(auto["work_imbalance"])
    assert ranks.stats["traffic"]["by_superstep"][1]["values"] == auto["values"]
    truth = sparse_pagerank(*graph.edges()[:2], 3000, np.full(3000, 1 / 3000))
    assert error(ranks, truth) <= ranks.error_bound


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("name", [int, lambda vertex: f"http://h{vertex // 20:04}.org/{vertex}"])
def test_the_default_owners_even_out_both_work_and_in_edges(directed, name):
    graph = preferential(8000, directed, name)
    kind, owners = assign_owners(graph, 4)
    assert estimates(graph, 4, owners_by_load(graph, 4, kind), "greedy")[0]["work_imbalance"] > 1.3
    [row] = estimates(graph, 4, owners, "auto")
    assert row["work_imbalance"] <= 1.15 and row["imbalance"] <= 1.05


@pytest.mark.parametrize("file", PUBLIC_GRAPHS)
def test_real_graphs_share_their_work_out_by_default(shared, file):
    graph = vf.read_graph(shared / "data" / file, undirected="road" in file)
    for workers in 2, 8:
        auto, least = estimates(graph, workers, None, ["auto", "least"])
        assert auto["work_imbalance"] <= 1.15 and auto["imbalance"] <= 1.05
        assert auto["values"] <= 1.2 * least["values"]


@given(cases(), st.integers(1, 400))
def test_a_sample_has_an_edge_from_each_stretch(case, count):
    graph = case.graph()
    every = list(zip(*(ends.tolist() for ends in graph.edges()[:2]), strict=True))
    sample = list(zip(*(ends.tolist() for ends in vf.sample_edges(graph, count)), strict=True))
    assert len(sample) == min(count, len(every))
    for number, edge in enumerate(sample):
        assert (
            edge in every[number * len(every) // len(sample) : -(-(number + 1) * len(every) // len(sample))]
        )
