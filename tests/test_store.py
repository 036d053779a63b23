"""A store is its file's graph, bit for bit, and nothing damaged or foreign is used or replaced."""

import json
import os
import tempfile
from pathlib import Path

import numpy as np
import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import cases
from vertexflow.algorithms import pagerank, sssp, wcc

import vertexflow as vf
from vertexflow import generate
from vertexflow.runtime.partition import local_matrix as links
from vertexflow.runtime.partition import shard
from vertexflow.store import budget, disk_array

NAMINGS = [str, lambda v: str(3 * v), lambda v: str(v * 10**12 - 5), "page{}".format]


@given(cases(), st.permutations(NAMINGS), st.booleans(), st.booleans(), st.booleans())
@settings(max_examples=12)
def test_a_store_holds_what_the_file_does(case, namings, mixed, keep_duplicates, drop_self_loops):
    rows = [*zip(case.edges, case.weights or [None] * len(case.edges), strict=True)]
    rows.append(((0, 0), case.weights and 1))
    reading = {"keep_duplicates": keep_duplicates, "drop_self_loops": drop_self_loops, "vertices": [77]}
    reading |= {"undirected": not case.directed, "weight": 3 if case.weights else None, "header": False}
    with tempfile.TemporaryDirectory() as scratch, pytest.MonkeyPatch.context() as small:
        # Several parts with different kinds of id make the builder recode what it has spilled.
        files = [Path(scratch, f"{part}.csv") for part in range(min(3, len(rows)))]
        for part, file in enumerate(files):
            name = namings[part * mixed]
            lines = [
                [name(a), name(b), *[str(w)] * (w is not None)] for (a, b), w in rows[part :: len(files)]
            ]
            file.write_text("".join(",".join(line) + "\n" for line in lines))
        expected = vf.read_graph(files, **reading)
        small.setattr(disk_array, "PIECE", 7)
        small.setattr(budget.Budget, "bucket_edges", lambda *_: 20)
        small.setattr(shard, "PIECE_EDGES", 15)
        stored = vf.partition(files, Path(scratch, "store"), case.workers, "hash", **reading)

        assert stored.summary.lines() == expected.summary.lines()
        with vf.Engine(stored) as ours, vf.Engine(expected, case.workers, "hash") as theirs:
            for run in pagerank, wcc, lambda engine: sssp(engine, start=77):
                found, wanted = run(ours), run(theirs)
                assert found.to_dict() == wanted.to_dict()
                assert found.stats["traffic"] == wanted.stats["traffic"]
            assert np.array_equal(ours.owners, theirs.owners)
        assert "_rows" not in vars(stored)
        for name in "ids", "in_offsets", "in_sources", "in_weights", "out_degree", "out_weight":
            assert np.array_equal(getattr(stored, name), getattr(expected, name)), name


def test_links_built_in_pieces_are_the_same(monkeypatch):
    from concurrent.futures import ThreadPoolExecutor
    from threading import Barrier

    from vertexflow.runtime.partition.partition_map import build_partition_map
    from vertexflow.runtime.partition.topology import Topology
    from vertexflow.runtime.transport.base import Alone

    graph, buffers, barrier = generate.rmat(500, weighted=True), [None, None], Barrier(2, timeout=20)
    partition_map = build_partition_map(graph, np.arange(500, dtype=np.int32) % 2, 2)

    class Threads(Alone):
        def exchange(self, batches):
            buffers[self.worker] = batches
            barrier.wait()
            received = [buffer[self.worker] for buffer in buffers]
            barrier.wait()
            return received

    def build(worker):
        transport = Threads()
        transport.worker, transport.workers = worker, 2
        topology = Topology(
            lambda: shard.build_shard(graph, partition_map, worker), partition_map, True, transport
        )
        return [array.tolist() for array in topology.matrix("out", False, "auto").rows]

    with ThreadPoolExecutor(2) as threads:
        whole = list(threads.map(build, range(2)))
        monkeypatch.setattr(links, "PIECE_EDGES", 100)
        monkeypatch.setattr("vertexflow.runtime.transport.base._STREAMED_BYTES", 0)
        monkeypatch.setattr("vertexflow.runtime.transport.base._LEAST_PIECE_BYTES", 50)
        assert list(threads.map(build, range(2))) == whole


@pytest.fixture
def file(tmp_path):
    generate.edges("web", 500).to_polars().write_csv(tmp_path / "links.csv")
    return tmp_path / "links.csv"


@pytest.fixture
def store(file, cli):
    assert cli("partition --workers 2 --drop-self-loops", file, "--output", file.with_name("store"))[0] == 0
    return file.with_name("store")


def test_commands_accept_a_store(cli, file, store):
    for command in "pagerank", "wcc", "pagerank --interpreted --iterations 2":
        assert cli(command, store)[:2] == cli(command, file, "--workers", 2)[:2]
    assert cli("pagerank --workers 2 --partitioner host --drop-self-loops --unweighted", store)[0] == 0
    assert cli("compare --workers 3 --partitioner hash", store)[0] == 0
    assert cli("partition --workers 3", store, "--output", store)[0] == 0
    assert cli("pagerank", store)[:2] == cli("pagerank --workers 3", file)[:2]


@pytest.mark.parametrize(
    "option",
    ["--workers 3", "--partitioner hash", "--undirected", "--source 2", "--where 1=a", "--no-header"],
)
def test_a_conflicting_option_is_an_error(cli, store, option):
    status, output, error = cli(f"pagerank {option}", store)
    assert (status, output) == (2, "")
    assert f"conflicts with {option}" in error


def test_each_worker_maps_only_its_own_shard(store):
    def shards(process):
        return {
            Path(mapping.path).name for mapping in process.memory_maps() if f"{store}/shard" in mapping.path
        }

    before = set(psutil.Process().children())
    with vf.Engine(vf.read_graph(store)) as engine:
        workers = set(psutil.Process().children()) - before
        assert not any(map(shards, workers))  # their Links are built, and serve most programs
        wcc(engine)
        assert sorted(map(list, map(shards, workers))) == [["shard-0.bin"], ["shard-1.bin"]]
        assert not shards(psutil.Process())


def test_damage_is_refused_by_name(cli, store):
    def flipped(data):
        return data[:300] + bytes([data[300] ^ 1]) + data[301:]

    for path in list(store.iterdir()):
        whole = path.read_bytes()
        for damaged in flipped(whole), whole[:-1], None:
            path.unlink() if damaged is None else path.write_bytes(damaged)
            status, output, error = cli("pagerank", store)
            assert (status, output) == (2, "")
            assert f"{store} is damaged: {path.name}" in error
        path.write_bytes(whole)


def test_a_newer_store_is_refused(store):
    manifest = store / "vertexflow-store.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"version": 3}))
    with pytest.raises(vf.InputError, match="version 3, which is newer"):
        vf.read_graph(store)


def test_only_a_store_is_ever_replaced(cli, file, store):
    (store / "ranks.csv").write_text("mine")
    for output in file, file.parent, store:
        status, _, error = cli("partition --workers 2", file, "--output", output)
        assert status == 2
        assert "will not be overwritten" in error
    assert (store / "ranks.csv").read_text() == "mine"


def test_a_failed_build_leaves_the_old_store_and_nothing_else(cli, file, store):
    ranks = cli("pagerank", store)[1]
    for options, cause in (
        ("--memory 1MB", "raise --memory"),
        ("--memory lots", "4GB"),
        ("--partitioner x", "x"),
    ):
        status, _, error = cli(f"partition --workers 3 {options}", file, "--output", store)
        assert status == 2
        assert cause in error
    assert sorted(os.listdir(file.parent)) == ["links.csv", "store"]
    assert cli("pagerank", store)[1] == ranks


def test_a_result_outlasts_a_rebuilding_and_a_new_run_says_what_happened(tmp_path):
    graph = vf.partition(vf.Graph.from_edges(["a", "b"], ["b", "c"]), tmp_path / "store", 1)
    ranks = pagerank(graph)
    vf.partition(generate.web(300), tmp_path / "store", 1)
    assert ranks.top(1)[0][0] == "c"
    with pytest.raises(vf.InputError, match="was replaced after it was opened"):
        pagerank(graph)
