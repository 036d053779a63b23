"""`vf.check` names where a wrong program goes astray, and misspelled switches are refused."""

import math

import pytest
from vertexflow.algorithms.kcore import Cores
from vertexflow.algorithms.sssp import ShortestPaths

import vertexflow as vf
from vertexflow import generate

PATH = vf.Graph.from_edges(list("abcde"), list("bcdef"))


class Hops(vf.Program):
    """It takes the superstep for the distance, which early delivery breaks."""

    hops = vf.State(float, default=math.inf)
    message = vf.Message(float, combine="min")

    def compute(self, v):
        if v.hops == math.inf:
            v.hops = self.superstep
            v.broadcast(0.0)
        v.vote_to_halt()


class Counting(vf.Program):
    """It counts every message, so it must not call them improving."""

    heard = vf.State(int)
    message = vf.Message(int, combine="min", improving=True)

    def compute(self, v):
        v.heard += v.has_message
        if v.index == 2 and self.superstep < 3:
            v.broadcast(7)
        else:
            v.vote_to_halt()


class Leftovers(vf.Program):
    """It reads what other vertices left in the scratch array, which depends on who shares their worker."""

    seen = vf.State(int)
    space = vf.Scratch(int)

    def compute(self, v):
        self.space[0] += 1
        v.seen = self.space[0] > 3
        v.vote_to_halt()


class Wrapping(vf.Program):
    big = vf.State(bool)

    def compute(self, v):
        v.big = v.index * 2**62 > 0
        v.vote_to_halt()


def test_right_programs_pass():
    graph = generate.web(80, urls=False, weighted=True)
    result = vf.check(graph, ShortestPaths(), start={0: 0.0})
    assert result.to_dict() == vf.run(graph, ShortestPaths(), start={0: 0.0}).to_dict()
    assert "same interpreted" in vf.check(graph, Cores()).notes[0]


@pytest.mark.parametrize(
    ("program", "start", "cause", "vertex", "superstep"),
    [
        (Hops(early=True), ["a"], "the hint early", "b", 0),
        (Counting(), None, "the hint improving", "d", 2),
        (Leftovers(), None, "the partition over 2 workers", "d", 0),
        (Wrapping(), None, "running interpreted", "c", 0),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_difference_is_named(program, start, cause, vertex, superstep):
    with pytest.raises(
        vf.CheckFailed, match=f"{cause}.*vertex '{vertex}' in superstep {superstep}"
    ) as caught:
        vf.check(PATH, program, start=start)
    assert (caught.value.vertex, caught.value.superstep) == (vertex, superstep)


def test_aggregators_and_large_whole_numbers_are_compared_too():
    class Timestamps(Hops):
        def compute(self, v):
            if v.hops == math.inf:
                v.hops = 1.7e9 + self.superstep
                v.broadcast(0.0)
            v.vote_to_halt()

    class Depth(vf.Program):
        seen = vf.State(bool)
        message = vf.Message(float, combine="min")
        depth = vf.Aggregator("max", int, cumulative=True)

        def compute(self, v):
            v.seen = True
            self.depth.add(self.superstep)
            v.broadcast(0.0)
            v.retire()

    with pytest.raises(vf.CheckFailed, match="the hint early"):
        vf.check(PATH, Timestamps(early=True), start=["a"])
    assert (
        "final['depth'] changes with the hint early"
        in vf.check(PATH, Depth(early=True), start=["a"]).notes[1]
    )


def test_the_command_fails_on_a_difference(cli, tmp_path):
    (tmp_path / "path.csv").write_text("1,2\n2,3\n3,4\n")
    status, rows, error = cli("run", tmp_path / "path.csv", "--program", f"{__file__}:Wrapping", "--check")
    assert (status, rows) == (1, "")
    assert "running interpreted" in error


@pytest.mark.parametrize(
    ("members", "complaint"),
    [
        ({"directoin": "in"}, "did you mean 'direction'"),
        ({"Early": True}, "did you mean 'early'"),
        ({"inplace": True, "__annotations__": {"inplace": bool}}, "did you mean 'in_place'"),
        ({"mastre": lambda self: self.stop()}, "did you mean 'master'"),
        ({"improving": True}, "vf.Message"),
        ({"combiner": "sum"}, "combine='sum'"),
        ({"undirected": True}, "direction = 'both'"),
        ({"sample": 3, "directed": True, "border": "wide"}, None),
    ],
)
def test_a_misspelled_switch_is_refused(members, complaint):
    program = type("Mine", (Hops,), members)()
    if complaint is None:
        assert vf.run(PATH, program, start=["a"], interpreted=True)["c"] == 2
        return
    with pytest.raises(vf.InputError, match=complaint):
        vf.run(PATH, program, interpreted=True)
