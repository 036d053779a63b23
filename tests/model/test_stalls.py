"""A worker that stops making progress is named, with its superstep and vertex, and can be given a limit."""

import inspect
import os
import signal
import time

import pytest
from processes import VERTEXFLOW, finished, mpiexec

import vertexflow as vf
from vertexflow.runtime.cluster import stalls


class Spinning(vf.Program):
    """The vertex with this index never ends its superstep 2."""

    culprit: int = 2

    turns = vf.State(int)

    def compute(self, v):
        while self.superstep == 2 and v.index == self.culprit and v.turns >= 0:
            v.turns = (3 * v.turns + 1) % 1001
        if self.superstep == 3:
            v.vote_to_halt()


@pytest.fixture(scope="module")
def graph():
    return vf.Graph.from_edges(list("abcd"), list("bcda"))


@pytest.mark.parametrize("interpreted", [False, True])
@pytest.mark.parametrize("owners", [[0, 0, 0, 0], [0, 0, 1, 1], [2, 1, 0, 1]])
def test_an_endless_compute_is_named_and_the_engine_goes_on(graph, owners, interpreted):
    said = f"Spinning is stuck on worker {owners[2]} in superstep 2, at vertex 'c': no progress for 1 s"
    with vf.Engine(graph, max(owners) + 1, owners) as engine:
        with pytest.raises(vf.RunError, match=said):
            engine.run(Spinning(), stall_limit=1, interpreted=interpreted)
        assert engine.run(Spinning(culprit=-1), stall_limit=30).stats["supersteps"] == 4


def test_a_phase_is_watched_too(graph):
    with vf.phases(graph, stall_limit=0.3) as phases, pytest.raises(vf.RunError, match="at vertex 'c'"):
        phases.run(Spinning())


def test_a_frozen_process_is_named(graph):
    class Freezing(vf.Program):
        unused = vf.State(int)

        def compute(self, v):
            if self.superstep == 1 and v.index == 3:
                os.kill(os.getpid(), signal.SIGSTOP)

    with pytest.raises(vf.RunError, match="stuck on worker 1 in superstep 1, at vertex 'd'"):
        vf.run(graph, Freezing(), workers=2, partitioner=[0, 0, 1, 1], interpreted=True, stall_limit=1)


def test_a_slow_run_that_makes_progress_is_left_alone(graph):
    class Slow(vf.Program):
        done = vf.State(bool)

        def compute(self, v):
            time.sleep(0.4)
            v.done = True
            v.vote_to_halt()

    assert vf.run(graph, Slow(), interpreted=True, stall_limit=1.2).values.all()


def test_without_a_limit_there_is_one_warning(graph, monkeypatch, caplog):
    class Pausing(vf.Program):
        done = vf.State(bool)

        def compute(self, v):
            time.sleep(2 * (v.index == 1))
            v.done = True
            v.vote_to_halt()

    monkeypatch.setattr(stalls, "WARNING_SECONDS", 0.5)
    assert vf.run(graph, Pausing(), workers=2, partitioner=[0, 1, 1, 0], interpreted=True).values.all()
    assert sum("worker 1 in superstep 0, at vertex 'b'" in line for line in caplog.messages) == 1


@pytest.mark.parametrize("limit", [0, -1, "5", float("nan")])
def test_a_limit_is_a_positive_number(graph, limit):
    with pytest.raises(vf.InputError, match="stall_limit must be a number of seconds above 0"):
        vf.run(graph, Spinning(), stall_limit=limit)


@pytest.mark.parametrize("ranks", [0, 2])
def test_the_command_fails_with_the_place(tmp_path, ranks):
    (file := tmp_path / "links.csv").write_text("source,target\na,b\nb,c\nc,d\nd,a\n")
    (program := tmp_path / "spinning.py").write_text(
        "import vertexflow as vf\n" + inspect.getsource(Spinning)
    )
    options = "--program", f"{program}:Spinning", "--partitioner", "range", "--stall-limit", 1
    status, _, error = finished(*(mpiexec(ranks) if ranks else []), *VERTEXFLOW, "run", file, *options)
    assert status == 1 and "Traceback" not in error, error
    assert "in superstep 2, at vertex 'c': no progress for 1 s" in error


@pytest.mark.parametrize("workers", [1, 2])
def test_a_slow_callback_is_no_stall(graph, workers):
    def pause(step):
        time.sleep(2.5 * (step["superstep"] == 1))

    done = vf.run(graph, Spinning(culprit=-1), workers=workers, on_superstep=pause, stall_limit=1.5)
    assert done.stats["supersteps"] == 4
