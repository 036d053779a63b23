"""Exceptions in a running program come back with their place, and leave the Engine usable.

PYTEST_DONT_REWRITE: a rewritten `assert` cannot be compiled.
"""

import math
from typing import NamedTuple

import numpy as np
import pytest

import vertexflow as vf


class Refusal(Exception):
    pass


def add_unless_marked(a, b):
    if a == -2 or b == -2:
        raise ValueError("bad combiner")
    return a + b


class Faulty(vf.Program):
    """Vertex 'c' makes the mistake numbered `fault`, in superstep 1."""

    fault: int = 0

    score = vf.State(float)
    small = vf.State(np.int8)
    vector = vf.State(float, size=2)
    message = vf.Message(np.int32, combine=add_unless_marked)
    counts = vf.Aggregator("sum", int, size=2)

    def compute(self, v):
        v.score += v.message
        fault = self.fault if self.superstep == 1 and v.index == 2 else 0
        self.slip(v, fault, v.index - 2)
        if self.superstep < 2:
            v.broadcast(-fault if fault in (1, 2) else 2**40 if fault == 3 else 1)
        v.vote_to_halt()

    def slip(self, v, fault, zero):
        if fault == 4:
            raise Refusal("no")
        if fault == 5:
            raise ValueError(f"vertex {v.index} of {self.num_vertices}")
        if fault == 6:
            raise KeyError("score", v.score, v.index)
        assert fault != 7, "asserted"
        v.score += 1 / zero if fault == 8 else v.vector[zero + 2] if fault == 9 else 0
        v.score += v.out_neighbors[5] if fault == 10 else 0
        v.score += math.sqrt(zero - 1) if fault == 11 else math.log(zero) if fault == 12 else 0
        v.score += math.exp(zero + 1000) if fault == 13 else int(math.inf + zero) if fault == 14 else 0
        v.small = 300 + zero if fault == 15 else 0
        if fault in (16, 17):
            v.send(-1 if fault == 16 else self.num_vertices, 1)
        if fault == 18:
            v.broadcast(1)
        if fault == 19:
            self.counts.add_at(2, 1)
        if fault == 20:
            v.vector = np.zeros(3)
        if fault == 21:
            v.score = 2 ** (zero - 1)

    def along(self, message, weight):
        if message == -1:
            raise ValueError("bad along")
        return message

    def master(self):
        if self.fault == 22 and self.superstep == 1:
            self.wake_all()
            raise LookupError("bad master")


AT_THE_VERTEX = {
    3: "OverflowError: .*out of bounds for int32",
    4: "Refusal: no; raised in slip, .*test_failures.py, line",
    5: "ValueError: vertex 2 of 4",
    6: r"KeyError: \('score', 3.0, 2\)",
    7: "AssertionError: asserted",
    8: "ZeroDivisionError",
    9: "IndexError",
    10: "IndexError",
    11: "ValueError",
    12: "ValueError",
    13: "OverflowError: math range error",
    14: "OverflowError: cannot convert",
    15: "OverflowError: .*out of bounds for int8",
    16: "IndexError: .*vertex that does not exist",
    17: "IndexError: .*vertex that does not exist",
    18: "RuntimeError: it broadcast twice",
    19: "IndexError",
    20: "ValueError",
}
FAULTS = {fault: f"at vertex 'c', in superstep 1: {text}" for fault, text in AT_THE_VERTEX.items()} | {
    1: "ValueError: bad along; raised in along",
    2: "ValueError: bad combiner; raised in add_unless_marked",
    22: "in master, in superstep 1: LookupError: bad master; raised in master, .*test_failures.py",
}


@pytest.fixture(scope="module", params=[1, 2])
def engine(request):
    pairs = [(a, b) for a in "abcd" for b in "abcd" if a != b]
    graph = vf.Graph.from_edges(*zip(*pairs, strict=True), weights=[1.0] * len(pairs))
    with vf.Engine(graph, workers=request.param) as engine:
        yield engine


@pytest.mark.parametrize("interpreted", [False, True])
@pytest.mark.parametrize(
    ("engine", "fault"),
    [(1, fault) for fault in FAULTS] + [(2, fault) for fault in (1, 2, 4, 5, 17, 22)],
    indirect=["engine"],
)
def test_an_exception_names_its_place_and_the_engine_goes_on(engine, fault, interpreted):
    with pytest.raises(vf.RunError, match=f"Faulty failed .*{FAULTS[fault]}"):
        engine.run(Faulty(fault=fault), interpreted=interpreted)
    after = engine.run(Faulty(), start=["a"], interpreted=interpreted)
    assert after.values.tolist() == [3, 3, 3, 3]
    assert [step["active"] for step in after.stats["traffic"]["by_superstep"]] == [1, 3, 4]


def test_a_negative_power_of_an_integer_is_never_rounded_to_zero(engine):
    with pytest.raises(vf.RunError, match="make the base a float"):
        engine.run(Faulty(fault=21))


def test_the_cap_reports_the_partial_result_and_the_callback_sees_each_superstep(engine):
    steps = []
    with pytest.raises(vf.NotConverged, match="within 2 supersteps") as caught:
        engine.run(Faulty(), max_supersteps=2, on_superstep=steps.append, snapshots=True)
    assert caught.value.result.values.tolist() == [3, 3, 3, 3]
    assert [(s["superstep"], s["active"], s["state"].sum()) for s in steps] == [(0, 4, 0), (1, 4, 12)]
    assert engine.run(Faulty(), max_supersteps=3).values.tolist() == [6, 6, 6, 6]


def test_an_exception_in_the_callback_ends_the_run(engine):
    with pytest.raises(ZeroDivisionError):
        engine.run(Faulty(), on_superstep=lambda step: 1 / 0)
    assert engine.run(Faulty()).values.tolist() == [6, 6, 6, 6]


class Pair(NamedTuple):
    a: int
    b: str


def declaring(**members):
    return type(
        "Mine", (vf.Program,), {"compute": lambda self, v: v.vote_to_halt(), "x": vf.State()} | members
    )


@pytest.mark.parametrize(
    ("make", "complaint"),
    [
        (lambda: Faulty, r"write Faulty\(\)"),
        (lambda: Faulty(falt=1), "no parameter 'falt'"),
        (lambda: Faulty(fault=0.5), "must be of type int"),
        (lambda: Faulty(direction="up"), "direction must be one of"),
        (lambda: Faulty(score=[1, 2]), "for each vertex"),
        (lambda: Faulty(small={"a": 300}), "of type int8"),
        (lambda: Faulty(score={"z": 1}), "'z'"),
        (lambda: vf.State(str), "must be float, int"),
        (lambda: vf.State(int, default=math.inf), "default"),
        (lambda: vf.State(float, size=-1), "size"),
        (lambda: vf.State(np.float16), "must be float, int"),
        (lambda: vf.Aggregator("mean"), "choose 'sum', 'min' or 'max'"),
        (lambda: vf.Message(Pair), "each field"),
        (lambda: vf.Message(list[int], "sum"), "cannot be combined"),
        (lambda: vf.Message(float, "sum", improving=True), "'min' or 'max'"),
        (lambda: declaring(x=None)(), "declares no vf.State"),
        (lambda: declaring(index=vf.State())(), "cannot declare 'index'"),
        (lambda: declaring(order="best")(), "order must be"),
        (lambda: declaring(a=vf.Message(), b=vf.Message())(), "several messages"),
        (lambda: declaring(__annotations__={"rate": float})(), "needs a value"),
        (lambda: declaring(early=True)(), "with a combiner"),
        (lambda: declaring(in_place=True)(), "with a combiner"),
    ],
)
def test_a_wrong_declaration_or_value_is_explained(engine, make, complaint):
    with pytest.raises(vf.InputError, match=complaint):
        engine.run(make(), interpreted=True)
