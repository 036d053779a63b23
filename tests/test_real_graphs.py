"""The PageRank family on public graphs, against published figures and an independent solver."""

import runpy
from pathlib import Path

import numpy as np
import pytest
from oracles import error, sparse_pagerank
from vertexflow.algorithms import closed_groups, compare_rankings, exact_pagerank, pagerank, related

import vertexflow as vf

GRAPHS = [
    "cit-HepPh.txt.gz",
    "cnr-2000.tsv.gz",
    "road-NY.tsv.gz",
    "soc-Slashdot0902.txt.gz",
    "uic.csv.gz",
    "wb-cs-stanford.csv.gz",
]


@pytest.fixture(scope="module", params=GRAPHS)
def graph(request, shared):
    return vf.read_graph(shared / "data/graphs" / request.param, undirected=request.param.startswith("road"))


def test_the_bound_holds_under_every_partition(graph):
    size = graph.num_vertices
    truth = sparse_pagerank(*graph.edges()[:2], size, np.full(size, 1 / size))
    for workers in (1, 2, 3):
        for partitioner in ("hash", "range", "host")[: 3 if graph.has_text_ids else 2]:
            result = pagerank(graph, workers=workers, partitioner=partitioner)
            assert error(result, truth) <= result.error_bound <= 1e-9, (workers, partitioner)


def test_push_finds_the_true_top_ten(graph):
    size = graph.num_vertices
    seeds = np.random.default_rng(0).choice(size, 100, replace=False)
    answers = related(graph, graph.ids[seeds], include_seed=True, workers=2)
    teleports = np.zeros((size, 100), np.float32)
    teleports[seeds, np.arange(100)] = 1
    truths = sparse_pagerank(*graph.edges()[:2], size, teleports, tol=1e-5).T
    found = wanted = 0
    for seed, truth in zip(graph.ids[seeds], truths, strict=True):
        best = np.sort(np.partition(truth, -10)[-10:])
        best = best[best > 0]
        scores = truth[graph.index_of([vertex for vertex, _ in answers[seed]])]
        found += np.count_nonzero(
            scores >= best[0] * (1 - 1e-9)
        )  # any of the vertices tied for tenth will do
        wanted += len(best)
    assert found >= 0.99 * wanted


@pytest.fixture(scope="module")
def routes(shared):
    return shared / "data/openflights/routes.dat"


def test_the_published_openflights_figures(routes):
    graph = vf.read_graph(routes, source=3, target=5, drop_self_loops=True)
    assert (graph.num_vertices, graph.num_edges, (graph.out_degree == 0).sum()) == (3425, 37594, 16)
    ranks = pagerank(graph, workers=2)
    assert " ".join(f"{airport} {score:.5f}" for airport, score in ranks.top(10)).replace(" 0.", " .") == (
        "ATL .00468 IST .00441 ORD .00429 DEN .00426 DFW .00419 "
        "DME .00413 CDG .00396 FRA .00386 PEK .00383 AMS .00366"
    )
    seeded = pagerank(graph, seeds=["AKL"])
    assert " ".join(airport for airport, _ in seeded.top(10)) == "AKL WLG CHC SYD BNE MEL NAN PMR SIN PPT"
    assert round(seeded["AKL"], 4) == 0.1979

    against_degree = compare_rankings(ranks)
    assert round(against_degree.spearman, 4) == 0.8438
    assert (against_degree.overlap(10), against_degree.overlap(50)) == (9, 38)
    assert against_degree.movers(1) == [("BET", 415, 44)]

    traps = closed_groups(ranks)
    assert (len(traps), sum(len(trap.ids) for trap in traps)) == (7, 28)
    assert round(sum(trap.rank for trap in traps), 4) == 0.0083

    exact = exact_pagerank(graph)
    assert error(ranks, exact.values) <= ranks.error_bound + exact.error_bound
    assert compare_rankings(ranks, exact).overlap(100) == 100


def test_the_airports_example(routes, capsys):
    runpy.run_path(Path(__file__).parents[1] / "examples/airports.py")["describe"](str(routes), "AKL")
    printed = capsys.readouterr().out
    assert "Closest to AKL: WLG CHC SYD" in printed
    assert "7 closed groups hold 28 airports" in printed
