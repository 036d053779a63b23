"""Each figure of a comparison, against a count made from its definition with sets and loops."""

import functools
import itertools
import math
import statistics
from collections import Counter, defaultdict

import msgpack
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import cases
from vertexflow.algorithms import bfs, cdlp, pagerank

import vertexflow as vf
from vertexflow import generate
from vertexflow.report import vertex_cuts
from vertexflow.system import machine


def over_the_mean(counts, workers):
    return pytest.approx(max(counts.values()) / (sum(counts.values()) / workers))


def arcs_of(graph):
    return list(zip(*(ends.tolist() for ends in graph.edges()[:2]), strict=True))


def values_sent(arcs, walkers, homes):
    """By pair of workers: a source's value goes to each that walks an edge of it, and a sum comes back."""
    sent = set()
    for (source, target), walker in zip(arcs, walkers, strict=True):
        sent |= {(homes[source], walker, "value", source), (walker, homes[target], "sum", target)}
    return Counter((sender, receiver) for sender, receiver, *_ in sent if sender != receiver)


def bytes_sent(values, workers, size, vertices):
    """Among more than 8 workers, headers go only to worker 0, which then sends everybody their total."""

    def batch(a, b):
        header = [True, vertices // workers, 0.0, 0.0] if workers <= 8 or b == 0 else None
        arrays = [b"", bytes(values[a, b] * size)] if values[a, b] else []
        total = msgpack.packb([[True, vertices, 0.0, 0.0]]) if workers > 8 and a == 0 else b""
        return len(total) + (len(msgpack.packb([header, *arrays])) if header or arrays else 0)

    return [[batch(a, b) * (a != b) for b in range(workers)] for a in range(workers)]


def busiest(matrix):
    return max(*np.sum(matrix, axis=0), *np.sum(matrix, axis=1))


def expected_for(case):
    """The values by pair of workers, the work by worker, and the replication."""
    graph, owners = case.graph(), case.owners
    arcs = arcs_of(graph)
    walkers = vf.edge_workers(graph, case.workers, owners, case.routing).tolist()
    ends = [(owners[source], owners[target]) for source, target in arcs]
    assert all(walker in pair for walker, pair in zip(walkers, ends, strict=True))
    if case.routing in ("raw", "combine", "mirror"):
        assert walkers == [pair[case.routing == "mirror"] for pair in ends]
    raw = Counter(pair for pair in ends if pair[0] != pair[1])
    values = raw if case.routing == "raw" else values_sent(arcs, walkers, owners)
    copies = {*enumerate(owners), *((source, owners[target]) for source, target, _ in case.arcs())}
    return values, Counter(owners) + Counter(walkers), pytest.approx(len(copies) / case.size)


@settings(max_examples=12)
@given(cases())
def test_the_figures_of_a_run(case):
    values, work, replication = expected_for(case)
    with case.engine() as engine:
        stats = pagerank(engine, iterations=2).stats
        mirroring = cdlp(engine, iterations=1, interpreted=True).stats
    assert stats["traffic"]["by_superstep"][0]["values"] == values.total() or case.weights  # some weigh 0
    assert [worker["work"] for worker in stats["by_worker"]] == [work[one] for one in range(case.workers)]
    assert stats["work_imbalance"] == over_the_mean(work, case.workers)
    assert stats["replication"] == replication
    assert stats["traffic"]["busiest"] == busiest(stats["traffic"]["matrix"])
    if not case.directed:  # a program without a combiner moves no edge, whatever the routing
        assert mirroring["work_imbalance"] == pytest.approx(mirroring["imbalance"])


@settings(max_examples=100)
@given(cases(workers=(1, 2, 3, 7, 10)), st.sampled_from([8, 1, 100, 70_000]))
def test_the_figures_of_an_estimate(case, size):
    values, work, replication = expected_for(case)
    network = {"latency": 1e-5, "bandwidth": 3e8, "edge_rate": 2e6}
    options = {"routing": case.routing, "estimate": True, "message_bytes": size, **network}
    comparison = vf.compare(case.graph(), case.workers, {"mine": case.owners}, **options)
    row, matrix = comparison.rows[0], bytes_sent(values, case.workers, size, case.size)
    edges = [(a, b) for a, b, _ in case.arcs() if case.directed or a <= b]
    cut = sum(case.owners[a] != case.owners[b] for a, b in edges)
    assert (row["partitioner"], row["values"], row["cut_edges"]) == ("mine", values.total(), cut)
    assert row["cut_share"] == pytest.approx(cut / len(edges) if edges else 0)
    assert comparison.stats[0]["traffic"]["matrix"] == matrix
    assert (row["bytes"], row["busiest"]) == (np.sum(matrix), busiest(matrix))
    assert (row["work_imbalance"], row["replication"]) == (over_the_mean(work, case.workers), replication)
    exchange = 1e-5 + busiest(matrix) / 3e8 if case.workers > 1 else 0
    assert row["projected_seconds"] == pytest.approx(max(work.values()) / 2e6 + exchange)
    assert len(comparison.rows) == (3 if size == 8 else 1)  # MapReduce's rows are for PageRank's float64


def placed(case, name):
    """The edges, an undirected one once, with each vertex's degree and each edge's worker."""
    edges = [(a, b) for a, b in arcs_of(case.graph()) if case.directed or a <= b]
    ends = np.array(edges, np.uint32).reshape(-1, 2)
    degrees = np.bincount(ends.ravel(), minlength=case.size)
    places = vertex_cuts.VERTEX_CUTS[name](*ends.T.copy(), degrees, case.workers)
    return edges, degrees, places.tolist()


@settings(max_examples=60)
@given(cases(workers=(1, 2, 3, 9, 11)), st.sampled_from(["grid", "dbh", "hdrf"]))
def test_the_figures_of_a_vertex_cut(case, name):
    edges, _, places = placed(case, name)
    if not case.directed:
        back = [((b, a), place) for (a, b), place in zip(edges, places, strict=True) if a != b]
        edges, places = edges + [edge for edge, _ in back], places + [place for _, place in back]
    copies = {(end, place) for edge, place in zip(edges, places, strict=True) for end in edge}
    numbers = np.array(sorted(vertex * case.workers + place for vertex, place in copies), int)
    masters = vertex_cuts.pick_masters(numbers, case.size, case.workers).tolist()
    assert all((vertex, masters[vertex]) in copies for vertex, _ in copies)
    values = values_sent(edges, places, masters)
    matrix = bytes_sent(values, case.workers, 8, case.size)

    row = vf.compare(case.graph(), case.workers, name, estimate=True).rows[0]
    assert (row["values"], row["bytes"], row["busiest"]) == (values.total(), np.sum(matrix), busiest(matrix))
    assert row["replication"] == pytest.approx(len(copies | {*enumerate(masters)}) / case.size)
    assert row["work_imbalance"] == over_the_mean(Counter(masters) + Counter(places), case.workers)


@given(cases(workers=(2, 3, 9, 11)))
def test_each_vertex_cut_keeps_its_rule(case):
    edges, _, places = placed(case, "grid")
    for side in 0, 1:
        spread = Counter(vertex for vertex, _ in {(e[side], p) for e, p in zip(edges, places, strict=True)})
        assert max(spread.values(), default=0) <= math.ceil(math.sqrt(case.workers))

    edges, degrees, places = placed(case, "dbh")
    homes = {}
    for (a, b), place in zip(edges, places, strict=True):
        assert homes.setdefault(a if degrees[a] < degrees[b] else b, place) == place

    edges, _, places = placed(case, "hdrf")
    seen, holders, sizes = Counter(), defaultdict(set), [0] * case.workers
    for at in np.random.default_rng(0).permutation(len(edges)):
        seen.update(edges[at])
        total = sum(seen[end] for end in edges[at])
        scores = [
            sum(2 - seen[end] / total for end in edges[at] if worker in holders[end])
            + (max(sizes) - sizes[worker]) / (1 + max(sizes) - min(sizes))
            for worker in range(case.workers)
        ]
        assert scores[places[at]] == pytest.approx(max(scores))
        sizes[places[at]] += 1
        for end in edges[at]:
            holders[end].add(places[at])


def test_owners_and_worker_counts_may_be_arrays():
    graph, owners = vf.Graph.from_edges([0, 1, 2], [1, 2, 3]), np.array([0, 0, 1, 1])
    comparison = vf.compare(graph, np.array([2, 3]), owners, estimate=True)
    assert [(one["workers"], one["cut_edges"]) for one in comparison.stats] == [(2, 1), (3, 1)]
    for call in lambda: vf.edge_workers(graph, 0, owners), lambda: vf.sample_edges(graph, 0):
        with pytest.raises(vf.InputError, match="whole number"):
            call()


def test_rows_hold_totals_and_name_the_program():
    search = functools.partial(bfs, start=0, interpreted=True)
    comparison = vf.compare(generate.grid(100), 2, {"scattered": "hash", "runs": "range"}, search)
    assert [row["partitioner"] for row in comparison.rows] == ["scattered", "runs"]
    for row, stats in zip(comparison.rows, comparison.stats, strict=True):
        steps = stats["traffic"]["by_superstep"]
        assert row["supersteps"] == len(steps) > 2
        assert all(row[key] == sum(step[key] for step in steps) for key in ("messages", "values", "bytes"))
        assert f"{row['bytes']:,}" in repr(comparison)
    assert "Program: bfs(start=0" in repr(comparison)


def test_baselines_beside_pagerank_count_as_many_rounds():
    graph, options = generate.web(300), {"latency": 0, "bandwidth": 1e6}
    ran, one = (
        vf.compare(graph, 2, ["host", "dbh"], estimate=flag, **options).rows for flag in (False, True)
    )
    assert [row["partitioner"] for row in ran] == ["host", "dbh", "mapreduce", "mapreduce+combiner"]
    assert [(row["supersteps"], row["bytes"]) for row in ran[1:]] == [
        (10, 10 * row["bytes"]) for row in one[1:]
    ]
    assert ran[0]["projected_seconds"] == pytest.approx(one[0]["projected_seconds"], abs=20e-6)
    assert vf.compare(graph, 1, "host", pagerank).rows[-1]["partitioner"] == "mapreduce+combiner"


def test_times_are_repeated_and_marked_where_cpus_are_too_few(monkeypatch, tmp_path):
    monkeypatch.setattr(machine, "available_cpus", lambda: 1)
    calls = itertools.count()

    def halves(graph, workers):
        next(calls)
        return np.arange(300) % workers

    comparison = vf.compare(generate.web(300), [1, 2], halves, repeat=3)
    assert next(calls) == 6
    for row, stats in zip(comparison.rows, comparison.stats, strict=False):
        times = stats["repeats"]["compute"]
        assert len(set(times)) == 3
        shown = [row[f"run_seconds{which}"] for which in ("_min", "", "_max")]
        assert shown == [min(times), statistics.median(times), max(times)]
        assert row["oversubscribed"] == (row["workers"] == 2)
    assert repr(comparison).count(")*") == 1
    comparison.save_report(tmp_path / "page.html")
    assert (tmp_path / "page.html").read_text().count("Seconds computing and waiting") == 1


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"latency": 1e-5}, "both a latency"),
        ({"latency": -1, "bandwidth": 1}, "latency must be"),
        ({"latency": 0, "bandwidth": math.nan}, "bandwidth must be"),
        ({"latency": 0, "bandwidth": 1, "program": cdlp}, "a projection describes"),
        ({"partitioners": "hdrf", "program": cdlp}, "a vertex cut describes"),
        ({"message_bytes": 4}, "is for an estimate"),
        ({"message_bytes": 0, "estimate": True}, "whole number from 1"),
        ({"repeat": 0}, "repeat must be"),
        ({"routing": "best", "estimate": True}, "routing must be one of"),
    ],
)
def test_options_that_make_no_sense_are_refused(options, complaint):
    with pytest.raises(vf.InputError, match=complaint):
        vf.compare(generate.grid(9), 2, **options)
