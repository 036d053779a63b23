"""Corners where compiled and interpreted code could part ways."""

import math
from typing import NamedTuple

import numpy as np
import pytest

import vertexflow as vf


class Claim(NamedTuple):
    weight: np.float32
    owner: vf.VertexIndex
    certain: bool


NO_CLAIM = Claim(0, -1, False)


def stronger(a, b):
    return a if a.weight > b.weight else b


class Base(vf.Program):
    def offer(self, v):
        return v.index + 1


class Corners(Base):
    SHIFTS = 2, 3

    numbers = vf.State(float, size=9)
    low, high = vf.State(np.uint8, default=1), vf.State(np.uint8, default=2)
    owner = vf.State(vf.VertexIndex)
    place = vf.Input(float, size=2)
    parent = vf.Input(vf.VertexIndex)
    message = vf.Message(Claim, combine=stronger)

    @staticmethod
    def halved(x, by=2):
        return x / by

    @property
    def is_first(self):
        return self.superstep == 0

    def compute(self, v):
        if self.is_first:
            v.broadcast(Claim(Base.offer(self, v), v.index, True))
            v.send(v.parent, NO_CLAIM)
        v.owner = stronger(v.message, NO_CLAIM).owner
        seen = {}
        for u in v.out_neighbors:
            seen[u] = u * 2_000_000_000
        v.numbers[0] = sum(list(seen.values()))
        v.numbers[1] = v.out_degree - v.in_degree - v.degree - 1
        v.numbers[2] = (-7 - v.index) // 2 + (-7 - v.index) % 3
        v.numbers[3] = v.message.certain + v.has_message
        v.numbers[4] = self.halved(v.place[0] + np.sum(v.place * 2))
        v.numbers[5] = 2.0**-v.index + v.index ** self.SHIFTS[0]
        v.numbers[6] = math.log(v.index + 1) + math.floor(-v.place[0] / 2) + round(v.index + 0.5)
        v.numbers[7] = -v.out_degree
        v.numbers[8] = v.in_degree - (v.out_degree + v.degree) + (v.low - v.high)
        v.vote_to_halt()


@pytest.mark.parametrize("interpreted", [False, True])
@pytest.mark.parametrize("workers", [1, 2])
def test_arithmetic_records_and_inputs(workers, interpreted):
    graph = vf.Graph.from_edges(["a", "b", "c", "c"], ["c", "c", "a", "b"])
    program = Corners(place=[[1, 2], [3, 4], [5, 6]], parent={"a": "b", "b": "a", "c": "a"})
    result = vf.run(graph, program, workers=workers, interpreted=interpreted)
    assert result.fields["owner"].tolist() == ["c", "c", "b"]
    assert result.values.tolist() == [
        [4e9, -2, -2, 2, 3.5, 1, -1, -1, -2],
        [4e9, -2, -3, 2, 8.5, 1.5, math.log(2) - 2 + 2, -1, -2],
        [2e9, -3, -5, 2, 13.5, 4.25, math.log(3) - 3 + 2, -2, -3],
    ]


class Relay(vf.Program):
    """Each vertex passes on one more than it hears, in every superstep."""

    hops = vf.State(int)
    message = vf.Message(int, combine="max")

    def compute(self, v):
        v.hops = max(v.message, -1) + 1
        v.broadcast(v.hops)

    def master(self):
        if self.superstep == 1:
            self.stop()


@pytest.mark.parametrize("interpreted", [False, True])
def test_in_place_hears_this_supersteps_broadcasts_within_a_worker(interpreted):
    path = vf.Graph.from_edges(range(5), range(1, 6))
    with vf.Engine(path, workers=2, partitioner=[0, 0, 0, 1, 1, 1]) as engine:
        assert engine.run(Relay(), interpreted=interpreted).values.tolist() == [0, 1, 1, 1, 1, 1]
        assert engine.run(Relay(in_place=True), interpreted=interpreted).values.tolist() == [0, 1, 2, 1, 2, 3]


class Roster(vf.Program):
    """Reads list messages in every way that a sequence allows, and leaves its scratch dirty."""

    past_the_end: bool = False

    found = vf.State(int, size=5)
    message = vf.Message(list[int])
    marks = vf.Scratch(np.uint8, size=2)

    def compute(self, v):
        if not self.superstep:
            v.found[0] = self.marks[2 * v.index + 1] + len(self.marks)
            self.marks[2 * v.index + 1] = 9
            v.broadcast([7] * (v.index + 1))
            return
        if v.messages:
            v.found[1] = len(v.messages[0]) + len(v.messages[-1])
        v.found[2] = len(v.messages)
        for at, items in enumerate(v.messages):
            v.found[3] += at
            for others in v.messages:
                v.found[4] += items[0] * len(others)
        if self.past_the_end:
            v.found[4] = len(v.messages[len(v.messages)])
        v.vote_to_halt()


@pytest.mark.parametrize("interpreted", [False, True])
def test_list_messages_are_a_sequence_and_scratch_begins_as_zeros(interpreted):
    with vf.Engine(vf.Graph.from_edges([0, 0, 1], [1, 2, 2]), workers=2) as engine:
        with pytest.raises(vf.RunError, match="IndexError"):
            engine.run(Roster(past_the_end=True), interpreted=interpreted)
        for _ in range(2):
            found = engine.run(Roster(), interpreted=interpreted).values
            assert found.tolist() == [[6, 0, 0, 0, 0], [6, 2, 1, 0, 7], [6, 3, 2, 1, 42]]


class NotANumber(vf.Program):
    heard = vf.State(float)
    message = vf.Message(float, combine="min")

    def compute(self, v):
        if self.superstep:
            v.heard = v.message
            v.vote_to_halt()
        else:
            v.broadcast(math.nan)


@pytest.mark.parametrize("start", [None, [0]], ids=["pulled", "pushed"])
def test_a_lone_nan_arrives_as_it_was_sent(start):
    ring = vf.Graph.from_edges(range(50), [*range(1, 50), 0])
    assert math.isnan(vf.run(ring, NotANumber(), start=start, interpreted=True)[1])
