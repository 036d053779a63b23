"""An Engine that is started for one call: its workers may be threads, and it builds only what is needed."""

import os
import signal
import threading

import numpy as np
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph
from vertexflow.algorithms import bfs, pagerank, sssp, wcc

import vertexflow as vf
from vertexflow import generate
from vertexflow.edges.csr import CSR
from vertexflow.runtime.cluster import cluster
from vertexflow.system import machine, threads

GRAPH = generate.web(2000, urls=False, weighted=True)
LAST = GRAPH.num_vertices - 1


@pytest.fixture(autouse=True)
def three_threads(monkeypatch):
    """Makes a small graph count as a middle-sized one on three CPUs."""
    monkeypatch.setattr(cluster, "_WORK_PER_WORKER", 1)
    monkeypatch.setattr(machine, "available_cpus", lambda: 3)
    before = threading.active_count()
    yield
    assert threading.active_count() <= before


class Trouble(vf.Program):
    """One vertex fails or never returns, while the other workers wait for it or never halt."""

    fails: int = -1
    hangs: int = -1

    seen = vf.State(int)

    def compute(self, v):
        v.seen += 1
        if v.index == self.fails and self.superstep == 1:
            raise ValueError("as asked")
        while v.index == self.hangs:
            pass
        if v.seen == 3:
            v.vote_to_halt()


def test_threads_give_the_bits_and_traffic_of_processes():
    children, seen = set(psutil.Process().children()), []
    ours = pagerank(
        GRAPH,
        on_superstep=lambda _: seen.append((threading.current_thread(), set(psutil.Process().children()))),
    )
    assert seen and all(one == (threading.current_thread(), children) for one in seen)
    theirs = pagerank(GRAPH, workers=3, routing="greedy")
    assert ours.values.tobytes() == theirs.values.tobytes()
    for key in "workers", "traffic", "cut_edges", "replication", "imbalance":
        assert ours.stats[key] == theirs.stats[key]


@pytest.mark.parametrize("vertex", [0, LAST])
def test_a_failure_on_any_thread_ends_the_others(vertex):
    with vf.engine_for(GRAPH, {}) as (engine, _):
        with pytest.raises(vf.RunError, match=f"at vertex {vertex}, in superstep 1: ValueError: as asked"):
            engine.run(Trouble(fails=vertex, hangs=-1))
        assert set(engine.run(Trouble()).values) == {3}


@pytest.mark.parametrize("vertex", [0, LAST])
@pytest.mark.parametrize("error", [KeyboardInterrupt, vf.RunError], ids=["Ctrl-C", "close"])
def test_an_endless_thread_can_be_stopped(vertex, error):
    with vf.engine_for(GRAPH, {}) as (engine, _):
        engine.run(Trouble())
        stop = engine.close if error is vf.RunError else lambda: os.kill(os.getpid(), signal.SIGINT)
        timer = threading.Timer(0.1, stop)
        with pytest.raises(error):
            timer.start()
            engine.run(Trouble(hangs=vertex))
        timer.join()
        if error is KeyboardInterrupt:
            assert set(engine.run(Trouble()).values) == {3}


def test_a_fork_goes_on_with_threads_of_its_own():
    with vf.engine_for(GRAPH, {}) as (engine, _):
        expected = pagerank(engine).values
        if not (child := os.fork()):
            os._exit(int(not np.array_equal(pagerank(engine).values, expected)))
        assert os.waitpid(child, 0)[1] == 0


def test_a_lone_worker_on_the_graphs_own_arrays(monkeypatch):
    monkeypatch.setattr(machine, "available_cpus", lambda: 1)
    matrix = GRAPH.to_scipy()
    assert np.array_equal(bfs(GRAPH, 5).values, csgraph.dijkstra(matrix, indices=5, unweighted=True))
    assert np.array_equal(sssp(GRAPH, 5).values, sssp(vf.Engine(GRAPH, 1), 5).values)
    _, first, which = np.unique(
        csgraph.connected_components(matrix)[1], return_index=True, return_inverse=True
    )
    assert np.array_equal(wcc(GRAPH).values, GRAPH.ids[first[which]])


def test_statistics_do_not_depend_on_the_first_matrix():
    with vf.Engine(GRAPH, 2) as engine:
        eager, lazy = wcc(engine).stats, wcc(GRAPH, workers=2).stats
    assert all(eager[key] == lazy[key] for key in ("cut_edges", "replication", "imbalance", "traffic"))


def test_a_checkpoint_keeps_the_usual_number_of_workers(tmp_path):
    assert vf.run(GRAPH, Trouble(), checkpoint=tmp_path).stats["workers"] == 1


@given(st.lists(st.lists(st.integers(0, 5), max_size=6), min_size=6, max_size=6), st.permutations(range(6)))
def test_regrouping_in_threads(lists, names):
    def as_lists(rows, column):
        return [
            column[first:end].tolist() for first, end in zip(rows.offsets, rows.offsets[1:], strict=False)
        ]

    neighbors = np.array([one for row in lists for one in row], np.uint32)
    rows = CSR(np.cumsum([0, *map(len, lists)], dtype=np.uint32), neighbors, neighbors + 0.5)
    turned = [[row for row in range(6) for one in lists[row] if one == column] for column in range(6)]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(threads, "_WORTH_A_THREAD", 1)
        patch.setattr(threads, "available_cpus", lambda: 3)
        both = rows.transposed(6, threaded=True, behind=rows)
        distinct = rows.distinct(
            np.array(names, np.int32), np.argsort(names).astype(np.uint32), 0, threaded=True
        )
    assert as_lists(both, both.neighbors) == [lists[row] + turned[row] for row in range(6)]
    assert as_lists(both, both.weights - 0.5) == [lists[row] + [row] * len(turned[row]) for row in range(6)]
    assert as_lists(distinct, distinct.neighbors) == [
        sorted({*lists[row]} - {row}, key=names.__getitem__) for row in range(6)
    ]
