import collections
import functools
import json
import struct
import subprocess
import sys

import numpy as np
import pytest
from vertexflow.algorithms import bfs, pagerank, spanning_forest, truss, wcc

import vertexflow as vf
from vertexflow import generate
from vertexflow.partitioning import assign_owners, imbalance
from vertexflow.report import mapreduce
from vertexflow.report.estimate import estimate_superstep
from vertexflow.runtime.transport.base import FEW
from vertexflow.runtime.transport.shared_memory import SharedMemory

ROUTINGS = ["auto", "combine", "mirror", "raw"]
PUBLIC_GRAPHS = [
    "cnr-2000.tsv.gz",
    "uic.csv.gz",
    "wb-cs-stanford.csv.gz",
    "soc-Slashdot0902.txt.gz",
    "cit-HepPh.txt.gz",
    "road-NY.tsv.gz",
]


@pytest.fixture(scope="module")
def crawl():
    return generate.web(2000)


def cut_of(graph, owners):
    sources, targets, _ = graph.edges()
    crossing = owners[sources] != owners[targets]
    return sources[crossing].astype(np.int64), targets[crossing].astype(np.int64)


def test_measured_and_estimated_traffic_equal_an_independent_count(crawl):
    owners = assign_owners(crawl, 3, "hash")[1]
    sources, targets = cut_of(crawl, owners)
    expected = {
        "raw": len(sources),
        "combine": len(set(zip(owners[sources], targets, strict=True))),
        "mirror": len(set(zip(sources, owners[targets], strict=True))),
    }
    measured, estimated = (
        vf.compare(crawl, 3, "hash", routing=ROUTINGS, estimate=flag).rows[:4] for flag in (False, True)
    )
    for real, estimate in zip(measured, estimated, strict=True):
        assert (real["supersteps"], estimate["supersteps"]) == (11, 1)
        assert real["cut_edges"] == estimate["cut_edges"] == estimate["messages"] == len(sources)
        assert estimate["values"] == expected.get(real["routing"], estimate["values"])
        assert (real["messages"], real["values"]) == (11 * len(sources), 11 * estimate["values"])
        batches = 3 * 2 * 11
        assert 8 * real["values"] < real["bytes"] <= 8.2 * real["values"] + 128 * batches
        assert abs(11 * estimate["bytes"] - real["bytes"]) <= 64 * batches


def test_among_many_workers_only_those_with_something_to_say_exchange():
    workers = FEW + 2
    path = vf.Graph.from_edges(np.arange(workers - 1), np.arange(1, workers))
    with vf.Engine(path, workers, np.arange(workers)) as engine:
        real = pagerank(engine, iterations=2).stats["traffic"]
    talking = {(a, b) for a in range(workers) for b in range(workers) if a != b and (b == a + 1 or not a * b)}
    assert set(zip(*np.nonzero(real["matrix"]), strict=True)) == talking
    estimate = estimate_superstep(path, np.arange(workers), workers, "auto", 8)["traffic"]
    assert np.abs(3 * np.array(estimate["matrix"]) - real["matrix"]).max() <= 3 * 32
    assert set(zip(*np.nonzero(estimate["matrix"]), strict=True)) == talking


@pytest.mark.parametrize("workers", [3, FEW + 1])
def test_reported_bytes_are_the_bytes_handed_to_the_transport(crawl, tmp_path, workers):
    class Tap(vf.Program):
        """Its master step runs in every worker, where it logs each batch from then on."""

        unused = vf.State(float)
        message = vf.Message(float, combine="sum")

        def compute(self, v):
            v.vote_to_halt()

        def master(self):
            exchange = SharedMemory.exchange

            def logged(transport, batches):
                with (tmp_path / str(transport.worker)).open("a") as log:
                    print(*map(len, batches), file=log)
                return exchange(transport, batches)

            SharedMemory.exchange = logged

    def run_both(engine):
        return [pagerank(engine).stats["traffic"], bfs(engine, crawl.ids[0]).stats["traffic"]]

    with vf.Engine(crawl, workers, "hash") as engine:
        run_both(engine)  # the first runs also swap routing plans, which are no superstep's traffic
        engine.run(Tap(), interpreted=True)
        runs = run_both(engine)
    handed = np.array([np.loadtxt(tmp_path / str(worker), int) for worker in range(workers)])
    # The last master steps of Tap and PageRank are confirmed, also to the sender. That is not counted.
    confirms = handed[0, :, 0] > 0
    assert confirms.sum() == 2 and handed[:, confirms].max() < 32
    handed = handed[:, ~confirms]
    assert handed.sum(axis=1).tolist() == np.sum([run["matrix"] for run in runs], axis=0).tolist()
    # A superstep that settles has two swaps, and among many workers a swap has two exchanges.
    after_each = np.cumsum([step["bytes"] for run in runs for step in run["by_superstep"]])
    assert set(np.diff([-1, *map(handed.sum(axis=(0, 2)).cumsum().tolist().index, after_each)])) == (
        {1, 2} if workers <= FEW else {2, 4}
    )
    assert handed.sum() == sum(run["bytes"] for run in runs)


@pytest.mark.parametrize("algorithm", [truss, spanning_forest])
def test_tables_and_graphs_are_compared_too(algorithm):
    graph = generate.web(60, urls=False, weighted=True)
    run = functools.partial(algorithm, interpreted=True)
    assert "The answers agree." in vf.compare(graph, 2, ["hash", "range"], program=run).notes

    def on_part(engine):
        return run(graph.subgraph(graph.ids[: 20 * engine.workers]))

    with pytest.raises(vf.RunError, match="the answers differ"):
        vf.compare(graph, [1, 2], "hash", program=on_part)


def test_an_estimate_starts_no_process(crawl, monkeypatch):
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *_, **__: pytest.fail("started a process"))
    stats = vf.compare(crawl, [1, 1024], "range", estimate=True).stats
    sources, _ = cut_of(crawl, assign_owners(crawl, 1024, "range")[1])
    assert [(one["workers"], one["cut_edges"]) for one in stats] == [(1, 0), (1024, len(sources))]
    assert stats[0]["traffic"]["bytes"] == 0


@pytest.mark.parametrize("file", PUBLIC_GRAPHS)
def test_real_graphs_are_balanced_and_routed_near_the_least_cover(shared, file):
    graph = vf.read_graph(shared / "data/graphs" / file, undirected="road" in file)
    for name in "range", "ldg", "metis":
        assert imbalance(graph, assign_owners(graph, 8, name)[1], 8) <= 1.05
    rows = vf.compare(graph, 8, "hash", routing=["auto", "least", "combine", "mirror"], estimate=True).rows
    auto, least, combine, mirror = (row["values"] for row in rows[:4])
    assert auto <= min(combine, mirror, 1.2 * least)


def test_the_defaults_send_a_hundredth_of_hash_with_a_combiner(shared):
    graph = vf.read_graph(shared / "data/graphs/cnr-2000.tsv.gz")
    ours, usual = (
        pagerank(graph, iterations=2, workers=8, **options).stats["traffic"]["by_superstep"][1]["bytes"]
        for options in ({}, {"partitioner": "hash", "routing": "combine"})
    )
    assert 100 * ours <= usual


@pytest.mark.parametrize("combiner", [False, True])
def test_the_mapreduce_row_matches_a_real_round(combiner):
    graph, mappers, n = generate.rmat(90), 3, 90
    links = {vertex: [] for vertex in range(n)}
    for source, target in zip(*graph.edges()[:2], strict=True):
        links[source].append(int(target))

    emitted, shuffled = 0, []  # the ranks start at 1 / n
    for split in np.array_split(range(n), mappers):
        shares = [(target, 1 / n / len(links[vertex])) for vertex in split for target in links[vertex]]
        emitted += len(shares) + len(split)
        if combiner:
            shares = [(key, sum(share for to, share in shares if to == key)) for key in dict(shares)]
        shuffled += [("share", struct.pack("<Id", *share)) for share in shares]
        shuffled += [
            ("links", np.uint32([vertex, len(links[vertex]), *links[vertex]]).tobytes()) for vertex in split
        ]

    received, dead_ends, values = collections.Counter(), 0, 0
    for kind, record in shuffled:
        if kind == "share":
            received.update(dict([struct.unpack("<Id", record)]))
        dead_ends += kind == "links" and len(record) == 8
        values += 1 if kind == "share" else len(record) // 4 - 2
    ranks = [(0.15 + 0.85 * dead_ends / n) / n + 0.85 * received[vertex] for vertex in range(n)]

    assert ranks == pytest.approx(pagerank(graph, iterations=1).values, rel=1e-12)
    size = sum(len(record) for _, record in shuffled)
    assert mapreduce.shuffle(graph, mappers, combiner) == {
        "messages": emitted,
        "values": values,
        "bytes": size,
    }


def test_cover_runs_at_a_large_size_only_if_it_is_named():
    pytest.importorskip("mtkahypar")

    def names(*args):
        comparison = vf.compare(generate.grid(100), *args, estimate=True)
        return {one["partitioner"] for one in comparison.stats}, " ".join(comparison.notes)

    assert "cover" in names(2)[0] & names(65, "cover")[0]
    compared, notes = names(65)
    assert "cover" not in compared and "Left out cover" in notes


def test_the_default_is_every_partitioner_that_applies(crawl, monkeypatch):
    monkeypatch.setitem(sys.modules, "mtkahypar", None)
    names = ["domain", "hash", "host", "ldg", "metis", "range"]
    assert [one["partitioner"] for one in vf.compare(crawl, 2, estimate=True).stats] == names
    comparison = vf.compare(generate.grid(100), 2, estimate=True)
    assert comparison.to_polars()["partitioner"].to_list() == [
        "hash",
        "ldg",
        "metis",
        "range",
        *["grid", "dbh", "hdrf"],
        "mapreduce",
        "mapreduce+combiner",
    ]
    assert "pip install mtkahypar" in comparison.notes[0] and "Left out host" in comparison.notes[2]
    with pytest.raises(vf.InputError, match="URLs"):
        vf.compare(generate.grid(100), 2, "host")


@pytest.mark.parametrize("algorithm", [wcc, pagerank])
def test_answers_that_differ_fail_the_comparison(crawl, algorithm):
    def depends_on_owners(engine):
        result = algorithm(engine)
        result.values[:2] = (
            result.values[engine.owners[:2]] if algorithm is pagerank else str(engine.owners[0])
        )
        return result

    partitions = [np.arange(2000) % 2, 1 - np.arange(2000) % 2]
    assert vf.compare(crawl, 2, partitions, algorithm).notes == ("The answers agree.",)
    with pytest.raises(vf.RunError, match="answers differ"):
        vf.compare(crawl, 2, partitions, depends_on_owners)


def test_the_command_prints_a_row_and_stats_for_each_partitioner(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    cli("generate grid --vertices 400 --output grid.csv")
    options = "--workers 2 --partitioner hash --partitioner range --algorithm bfs --stats stats.json"
    status, out, err = cli(f"compare grid.csv {options} --set start=210")
    header, *rows = (line.split("\t") for line in out.splitlines())
    assert (status, [row[0] for row in rows]) == (0, ["hash", "range"])
    assert len(rows[0][header.index("peak_mb")].split()) == 2
    assert "answers agree" in err and "Program: bfs(start=" in err
    by_hash, by_range = json.loads((tmp_path / "stats.json").read_text())
    assert by_range["cut_edges"] < by_hash["cut_edges"] / 5
    assert by_range["seconds"].keys() >= {"read", "partition", "start", "compute"}
    assert "--set start=" in cli(f"compare grid.csv {options}")[2]
    assert cli("compare grid.csv --workers 1025 --estimate")[0] == 2


def test_the_demo_shows_pages_and_traffic(cli):
    status, out, _ = cli("demo")
    assert (status, out.count("https://")) == (0, 10)
    cut = {
        words[0]: int(words[1].replace(",", ""))
        for words in map(str.split, out.splitlines())
        if words[:1] in (["hash"], ["host"])
    }
    assert cut["host"] < cut["hash"] / 4
