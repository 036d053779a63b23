"""The mistakes that people make in `compute`: each gets a short message, compiled and interpreted alike."""

import operator
import runpy
import textwrap
from typing import NamedTuple

import pytest

import vertexflow as vf

SOURCE = """\
import math, statistics, typing
import numpy as np, vertexflow as vf
TABLE, ROW = {0: 1.0}, [1.0]
class Pair(typing.NamedTuple):
    a: int
    b: float
def helper(x):
    return x.upper()
def fib(n):
    return n if n < 2 else fib(n - 1) + fib(n - 2)
class Base(vf.Program):
    def compute(self, v): pass
class Mine(Base):
    rate: float = 1.0
    rank, count, small = vf.State(float), vf.State(int), vf.State(np.int8)
    message, total, tally = vf.Message(int, "sum"), vf.Aggregator(), vf.Aggregator("sum", int)
    def compute(self, v):
        if self.superstep: return v.vote_to_halt()
"""
GRAPH = vf.Graph.from_edges([0, 1], [1, 0])


@pytest.fixture
def program_with(tmp_path):
    def make(body):
        (tmp_path / "mine.py").write_text(SOURCE + textwrap.indent(body, " " * 8))
        return runpy.run_path(str(tmp_path / "mine.py"))["Mine"]()

    return make


ONLY_INTERPRETED = {
    "v.rank = TABLE[0]": "'TABLE' is a global dict: make it",
    "v.rank = ROW[0]": "'ROW' is a global list: make it",
    "print('at', v.index)": "'print' cannot be used",
    "v.rank = len(f'{v.rank:.2f}')": "f-string cannot have a format",
    "super().compute(v)": "name the class",
    "v.rank = statistics.mean([1.0, 2.0])": "statistics.mean cannot be compiled",
    "v.rank = sum(u for u in v.out_neighbors)": "generator expression",
    "import os": "import must stand outside",
    "seen = {}; seen[1] = seen.get(1, 0) + 1": "an empty {}",
    "v.count = len([])": "an empty {}",
    "v.count = ~v.has_message": "write 'not'",
    "v.count = v.out_neighbors.ctypes.data": ".ctypes checks no bounds",
    "np.lib.stride_tricks.as_strided(v.out_neighbors, (1,), (4,))": "as_strided checks no bounds",
}
WRONG = {
    "v.rank = 'high'": "type str does not fit the declared float64",
    "v.rnak = 1.0": "no attribute 'rnak': did you mean 'rank'",
    "v.rank = v.id": "did you mean 'index'",
    "self.rate = 2.0": "'rate' cannot be assigned in compute",
    "v.rank = self.rank": "write v.rank",
    "v.count = v.rank / 2": "type float64 does not fit the declared int64: declare a float",
    "self.tally.add(0.5)": "type float64 does not fit the declared int64",
    "v.broadcast(0.5)": "type float64 does not fit the declared int64",
    "v.broadcast((1, 2))": "does not fit the declared int64",
    "v.broadcast()": "missing a required argument",
    "v.rank = len(v.messages)": "read v.message instead",
    "v.rank = v.out_degree()": "not a method",
    "self.total += 1.0": "an aggregator is no number",
    "self.direction = 'in'": "'direction' cannot be assigned",
    "self.stop()": "only master may stop",
}


@pytest.mark.parametrize(("line", "reason"), (ONLY_INTERPRETED | WRONG).items())
def test_a_compile_error_is_short_and_shows_the_line(program_with, line, reason):
    program = program_with(line)
    with pytest.raises(vf.CompileError, match=reason) as caught:
        vf.run(GRAPH, program)
    _, place, source, way_out = str(caught.value).splitlines()
    assert place.endswith("mine.py, line 19, in compute") and source.strip() == line
    assert "interpreted=True" in way_out
    if line in ONLY_INTERPRETED:
        assert vf.run(GRAPH, program, interpreted=True).stats["supersteps"] == 2
    else:
        with pytest.raises(vf.RunError, match=r"at vertex 0, in superstep 0.*mine.py, line 19"):
            vf.run(GRAPH, program, interpreted=True)


def test_a_helper_is_blamed_on_its_own_line(program_with):
    with pytest.raises(vf.CompileError, match=r"'upper'.*\n.*line 8, in helper"):
        vf.run(GRAPH, program_with("v.rank = helper(v.rank)"))


def test_recursion_is_refused_before_it_can_overflow_the_stack(program_with):
    with pytest.raises(vf.CompileError, match="calls itself"):
        vf.run(GRAPH, program_with("v.count = fib(v.index + 5)"))


def test_a_record_keeps_its_declared_types(program_with):
    with pytest.raises(vf.CompileError, match=r"does not fit the declared Pair.*\n.*line 19"):
        vf.run(GRAPH, program_with("v.rank = Pair(0.5, 1).a"))


def test_a_method_may_not_call_itself_either(program_with):
    with pytest.raises(vf.CompileError, match="compute calls itself"):
        vf.run(GRAPH, program_with("if v.count: self.compute(v)"))


class Offer(NamedTuple):
    cost: float
    via: int


@pytest.mark.parametrize(
    ("members", "reason"),
    [
        ({"message": vf.Message(Offer, min)}, "combine must .* Offer, which min cannot do"),
        ({"message": vf.Message(Offer, operator.add)}, "combine must .* which add cannot do"),
        ({"message": vf.Message(Offer, lambda a: a)}, r"combine must .* it takes \(a\)"),
        ({"message": vf.Message(Offer, lambda a, b: (a.cost, b.via))}, "combine must .* it returns Tuple"),
        ({"message": vf.Message(Offer, lambda a, b: None)}, "combine must .* it returns none"),
        ({"along": lambda self, message: message}, r"along must .* it takes \(self, message\)"),
        (
            {"along": lambda self, message, weight: message * weight},
            "along must .* int, but it returns float",
        ),
        ({"compute": lambda v: None}, "compute must take self and a vertex"),
    ],
)
def test_a_function_that_does_not_fit_the_engine_is_blamed(members, reason):
    usual = {
        "x": vf.State(),
        "message": vf.Message(int, "sum"),
        "compute": lambda _, v: v.broadcast(v.message),
    }
    with pytest.raises(vf.CompileError, match=reason):
        vf.run(GRAPH, type("Mine", (vf.Program,), usual | members)(), max_supersteps=1)
