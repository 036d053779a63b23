"""Ctrl-C and `interrupts.polling` end compiled loops and compiling, and the process goes on."""

import os
import signal
import threading

import pytest

import vertexflow as vf
from vertexflow.compile import cache, interrupts
from vertexflow.compile.pipeline import Pipeline

GRAPH = vf.Graph.from_edges([0, 1], [1, 0])
WAYS = ["while", "long range", "nested", "in a helper", "caught", "generator", "no effect", "nested by calls"]


def churn(x, count):
    for _ in range(count):
        x = x * x % 1009 + 1
    return x


def forever():
    while True:
        yield 1


class Endless(vf.Program):
    way: int = -1
    x = vf.State(int, default=2)

    def spin(self, v):
        for _ in range(60_000):
            v.x = churn(v.x, 60_000)

    def compute(self, v):
        while self.way == 0 and v.x:
            v.x = v.x * v.x % 1009 + 1
        if self.way == 1:
            v.x = churn(v.x, 2**62)
        for _ in range(60_000 * (self.way == 2)):
            for _ in range(60_000):
                for _ in range(60_000):
                    v.x = v.x * v.x % 1009 + 1
        while self.way == 3:
            v.x = churn(v.x, 1000)
        while self.way == 4:
            try:
                v.x = churn(v.x, 2**62)
            except Exception:
                v.x = 3
        if self.way == 5:
            for step in forever():
                v.x += step
        while self.way == 6:
            pass
        for _ in range(60_000 * (self.way == 7)):
            self.spin(v)
        v.vote_to_halt()


@pytest.fixture
def ctrl_c():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield lambda: os.kill(os.getpid(), signal.SIGINT)
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler


@pytest.mark.timeout(90, method="thread")
@pytest.mark.parametrize("way", range(len(WAYS)), ids=WAYS)
def test_ctrl_c_ends_an_endless_compute(ctrl_c, way):
    with vf.Engine(GRAPH, workers=1) as engine:
        engine.run(Endless())
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.1, ctrl_c).start()
            engine.run(Endless(way=way))
        assert engine.run(Endless()).values.tolist() == [2, 2]


@pytest.mark.timeout(90, method="thread")
def test_a_check_ends_the_loops_of_its_own_thread():
    vf.run(GRAPH, Endless(), workers=1)
    caught = {}

    def run(name):
        calls = iter(range(2))
        try:
            interrupts.polling(
                lambda: {0: None}[next(calls)], lambda: vf.run(GRAPH, Endless(way=0), workers=1)
            )
        except KeyError as error:
            caught[name] = error.args

    threads = [threading.Thread(target=run, args=[name]) for name in "ab"]
    for step in threading.Thread.start, threading.Thread.join:
        for thread in threads:
            step(thread)
    assert caught == {"a": (1,), "b": (1,)}


def new_program():
    """One that no cache holds, and what it computes."""
    number = int.from_bytes(os.urandom(6))

    def helper(x):
        return x + number

    class New(vf.Program):
        x = vf.State(int)

        def compute(self, v):
            v.x = helper(v.index)
            v.vote_to_halt()

    return New(), [number, number + 1]


def when_compiling(monkeypatch, name, act):
    """Call `act` once, as Numba takes up the function of that name."""
    real, pending = Pipeline.compile_extra, [act]

    def compile_extra(self, function):
        if function.__name__ == name and pending:
            pending.pop()()
        return real(self, function)

    monkeypatch.setattr(Pipeline, "compile_extra", compile_extra)


@pytest.mark.parametrize("name", ["compute", "helper"])
def test_ctrl_c_while_compiling_waits_for_a_safe_point(ctrl_c, monkeypatch, name):
    (program, values), went_on = new_program(), []
    when_compiling(monkeypatch, name, lambda: went_on.append(signal.raise_signal(signal.SIGINT)))
    with pytest.raises(KeyboardInterrupt):
        vf.run(GRAPH, program, workers=1)
    assert went_on and vf.run(GRAPH, program, workers=1).values.tolist() == values


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_while_another_thread_compiles_can_compile(monkeypatch):
    compiling = threading.Event()
    when_compiling(monkeypatch, "helper", compiling.set)
    thread = threading.Thread(target=vf.run, args=[GRAPH, new_program()[0]], kwargs={"workers": 1})
    thread.start()
    compiling.wait()
    if not (child := os.fork()):
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            program, values = new_program()
            os._exit(vf.run(GRAPH, program, workers=1).values.tolist() != values)
        finally:
            os._exit(2)
    thread.join()
    assert os.waitpid(child, 0)[1] == 0
    assert cache.LLVM_LOCK.acquire(blocking=False)
    cache.LLVM_LOCK.release()
