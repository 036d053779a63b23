"""One Engine among threads, forks and Ctrl-C, and the memory that its messages may take."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from processes import finished
from scipy.sparse.csgraph import shortest_path
from vertexflow.algorithms import bfs, lcc, pagerank

import vertexflow as vf
from vertexflow import generate
from vertexflow.system import machine

any_workers = pytest.mark.parametrize("workers", [1, 2])


@pytest.fixture(scope="module")
def graph():
    return generate.web(400, urls=False)


class Spinning(vf.Program):
    """It never halts. With `stuck`, its first `compute` never returns."""

    stuck: bool = False
    x = vf.State(int)

    def compute(self, v):
        while self.stuck and v.x >= 0:
            v.x = (v.x + 1) % 7


@any_workers
def test_threads_take_turns(graph, workers):
    expected = shortest_path(graph.to_scipy(), unweighted=True)
    with vf.Engine(graph, workers) as engine, ThreadPoolExecutor(6) as threads:
        found = list(threads.map(lambda start: bfs(engine, start).values, range(60)))
    assert (np.array(found) == expected[:60]).all()


def test_loading_waits_for_a_whole_algorithm(graph):
    other = generate.web(50, urls=False)
    with vf.Engine(graph) as engine:
        loader = threading.Thread(target=engine.load, args=[other])

        def starts():  # read after the algorithm has looked at the graph, and before its run
            loader.start()
            loader.join(0.3)
            yield 0

        assert (bfs(engine, starts()).values == shortest_path(graph.to_scipy(), unweighted=True)[0]).all()
        loader.join()
        assert engine.graph is other


def test_a_callback_cannot_start_another_run(graph):
    with vf.Engine(graph) as engine, pytest.raises(vf.InputError, match="callback"):
        bfs(engine, 0, on_superstep=lambda step: bfs(engine, 1))


@any_workers
@pytest.mark.parametrize("stuck", [False, True])
def test_closing_ends_the_run_in_hand(graph, workers, stuck):
    before = set(psutil.Process().children())
    engine = vf.Engine(graph, workers)
    engine.run(Spinning(), start=[])
    closer = threading.Timer(0.2, engine.close)
    closer.start()
    with pytest.raises(vf.VertexflowError, match="closed"):
        engine.run(Spinning(stuck=stuck))
    closer.join()
    assert set(psutil.Process().children()) == before


@any_workers
def test_a_callback_may_close_the_engine(graph, workers):
    engine = vf.Engine(graph, workers)
    with pytest.raises(vf.RunError, match="closed while Spinning was running"):
        engine.run(Spinning(), on_superstep=lambda step: engine.close())
    with pytest.raises(vf.InputError, match="closed"):
        bfs(engine, 0)


@pytest.mark.parametrize(("workers", "stride"), [(1, 7), (2, 97)])
def test_ctrl_c_at_any_call_leaves_the_engine_sound(graph, workers, stride):
    def interrupt_at(calls):
        def count(frame, event, _):
            nonlocal calls
            calls -= event in ("call", "c_return")
            if not calls:
                sys.setprofile(None)
                raise KeyboardInterrupt

        try:
            sys.setprofile(count)
            pagerank(engine, iterations=2)
        except (
            KeyboardInterrupt,
            RuntimeError,
        ):  # Python 3.11 wraps one that is raised while a class is made
            pass
        finally:
            sys.setprofile(None)
        return calls <= 0

    with vf.Engine(graph, workers) as engine:
        ranks, hops, calls = pagerank(engine, iterations=2).values, bfs(engine, 0).values, 1
        while interrupt_at(calls):
            assert (pagerank(engine, iterations=2).values == ranks).all(), calls
            if calls % 2:  # so that the next attempt begins with another program's workspace
                assert (bfs(engine, 0).values == hops).all(), calls
            calls += stride * (1 + calls // 500)
        assert calls > 100


FORKING = """
import multiprocessing, threading, vertexflow as vf
from vertexflow import generate
from vertexflow.algorithms import bfs

graph = generate.web(400, urls=False)
expected = [bfs(graph, start).to_dict() for start in range(12)]
engine, done = vf.Engine(graph, {workers}), threading.Event()

def is_right(start):
    return bfs(engine, start).to_dict() == expected[start]

def keep_busy():
    while not done.is_set():
        assert is_right(0)

busy = threading.Thread(target=keep_busy)
is_right(0), busy.start()
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(sum(pool.map(is_right, range(12), 1)))
done.set(), busy.join()
print(is_right(1))
"""


@any_workers
def test_a_fork_gets_an_engine_of_its_own_even_in_the_middle_of_a_run(workers):
    status, output, error = finished(sys.executable, "-W", "ignore", "-c", FORKING.format(workers=workers))
    assert (status, output.split(), error) == (0, ["12", "True"], "")


def test_a_small_graph_reserves_little_address_space(graph):
    lcc(graph)
    before = psutil.Process().memory_info().vms
    with vf.Engine(graph) as engine:
        lcc(engine)
        assert psutil.Process().memory_info().vms - before < 100e6


class Flood(vf.Program):
    letters: int
    heard = vf.State(int)
    message = vf.Message(int)

    def compute(self, v):
        v.heard = len(v.messages)
        if self.superstep == v.index == 0:
            for letter in range(self.letters):
                v.send(1, letter)
        v.vote_to_halt()


def test_messages_may_take_the_free_memory_and_no_more(monkeypatch):
    pair = vf.Graph.from_edges([0], [1])
    monkeypatch.setattr(machine, "available_memory", lambda: 100_000_000)
    with vf.Engine(pair) as engine:
        assert engine.run(Flood(letters=1_000_000))[1] == 1_000_000
        # Each takes 12 bytes to send, as much again and 16 to sort, and 24 to hold and read.
        with pytest.raises(vf.RunError, match="do not fit in memory"):
            engine.run(Flood(letters=100_000_000 // 64 + 1))
        assert engine.run(Flood(letters=3))[1] == 3
