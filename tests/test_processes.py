"""Worker processes start from any kind of caller, report what goes wrong, and leave nothing behind."""

import gc
import os
import signal
import sys
import weakref

import psutil
import pytest
from processes import assert_gone, finished
from vertexflow.algorithms import kcore, pagerank

import vertexflow as vf
from vertexflow import generate

SCRIPT = """
import vertexflow as vf

class InDegree(vf.Program):
    count = vf.State(int)
    message = vf.Message(int, combine="sum")

    def compute(self, v):
        v.count = v.message
        if self.superstep == 0:
            v.broadcast(1)
        v.vote_to_halt()

print("once")
graph = vf.Graph.from_edges(["a", "a", "b"], ["b", "c", "c"])
print(vf.run(graph, InDegree(), workers=2, partitioner=[0, 1, 0]).to_dict())
"""
PRINTED = "once\n{'a': 0, 'b': 1, 'c': 2}\n"


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "script.py").write_text(SCRIPT)
    assert finished(sys.executable, tmp_path / "script.py") == (0, PRINTED, "")


def test_python_dash_c():
    assert finished(sys.executable, "-c", SCRIPT) == (0, PRINTED, "")


def test_a_notebook(tmp_path):
    manager = pytest.importorskip("jupyter_client").KernelManager(transport="ipc", ip=str(tmp_path / "k"))
    manager.start_kernel()
    client, printed = manager.client(), []
    try:
        client.start_channels()
        client.wait_for_ready(60)
        for cell in SCRIPT, SCRIPT.replace("broadcast(1)", "broadcast(5)"):  # an edited cell takes effect
            client.execute_interactive(
                cell,
                output_hook=lambda message: printed.append(message["content"].get("text", "")),
                timeout=60,
            )
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert "".join(printed) == PRINTED + "once\n{'a': 0, 'b': 5, 'c': 10}\n"


def held():
    process = psutil.Process()
    gc.collect()
    shared = [mapping for mapping in process.memory_maps() if "memfd:vertexflow" in mapping.path]
    return set(process.children()), process.num_fds(), shared


@pytest.fixture
def graph():
    """A graph, for a test that must leave no process, open file or shared memory."""
    graph = generate.grid(100)
    pagerank(graph, workers=2)
    before = held()
    yield graph
    assert held() == before


class Failing(vf.Program):
    value = vf.State(float)

    def compute(self, v):
        if self.superstep == 2 and v.index == 99:
            raise ValueError("out of luck")


class Exiting(vf.Program):
    value = vf.State(float)

    def master(self):
        if self.superstep == 2:
            os._exit(3)

    def compute(self, v):
        pass


@pytest.mark.parametrize(
    ("program", "message"),
    [
        (Failing(), "Failing failed at vertex 99, in superstep 2: ValueError: out of luck"),
        (Exiting(), "exited with status 3 in superstep 2. Giving up"),
    ],
)
def test_a_failure_is_named_and_the_engine_runs_on(graph, program, message):
    with vf.Engine(graph, 2) as engine:
        with pytest.raises(vf.RunError, match=message):
            engine.run(program)
        assert pagerank(engine).values.sum() == pytest.approx(1)


def test_ctrl_c_stops_the_workers_and_the_engine_runs_on(graph):
    before = set(psutil.Process().children())
    with vf.Engine(graph, 2) as engine:
        workers = set(psutil.Process().children()) - before
        with pytest.raises(KeyboardInterrupt):
            pagerank(engine, iterations=10**9, progress=lambda _: signal.raise_signal(signal.SIGINT))
        assert_gone(workers)
        assert pagerank(engine).values.sum() == pytest.approx(1)


def test_a_forgotten_engine_stops_its_workers(graph):
    assert pagerank(vf.Engine(graph, 2)).stats["workers"] == 2


def test_workers_listen_on_no_port_and_load_no_heavy_library(graph):
    before = set(psutil.Process().children())
    with vf.Engine(graph, 2) as engine:
        pagerank(engine)
        first, second = set(psutil.Process().children()) - before
        for worker in first, second:
            assert not worker.net_connections("inet")
            assert not [m.path for m in worker.memory_maps() if "/numba/" in m.path or "polars" in m.path]


def test_a_closed_engine_frees_its_arrays_without_the_collector():
    graph = generate.web(500, urls=False)
    gc.disable()
    try:
        with vf.Engine(graph, workers=1) as engine:
            kcore(engine)
            space = engine._cluster.worker._runs.space
            arrays = [weakref.ref(array) for array in (space.main_field, space.mail.matrix.rows.neighbors)]
            del space
        assert [array() for array in arrays] == [None, None]
    finally:
        gc.enable()
