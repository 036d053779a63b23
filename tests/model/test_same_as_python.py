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


MASK = 2**64 - 1
MULTIPLIERS = 0x2545F4914F6CDD1D, 0xD6E8FEB86659FD93


def scramble(x, mask=MASK):
    for at in range(2):
        x = (x * MULTIPLIERS[at] + 1) & mask
        x ^= x >> 32
    return x


def scramble_in_numpy(x):
    x = np.uint64(x) * np.uint64(MULTIPLIERS[1]) + 1
    return (x ^ x >> 29) * MULTIPLIERS[1] >> 8


class Hashes(vf.Program):
    SALT = 0xA0761D6478BD642F

    whole, least, bits, numpys = (vf.State(np.uint64) for _ in range(4))
    share, bucket, wrapped = vf.State(float), vf.State(int, size=4), vf.State(bool)
    message = vf.Message(np.uint64, combine="min")

    def compute(self, v):
        if self.superstep:
            v.least = v.message
            return v.vote_to_halt()
        v.whole = (scramble(v.index) + self.SALT) % 2**64
        v.broadcast(v.whole)
        v.share = v.whole / 2**64 + -v.whole // 2**40 + math.pow(0.5, v.index / 7)
        v.bucket[v.whole >> 62] = {v.whole: 1}[v.whole] + v.whole % 1000
        v.bits |= 1 << v.index
        v.numpys = scramble_in_numpy(v.index)
        v.wrapped = v.index * 0x2545F4914F6CDD1D < 0


@pytest.mark.filterwarnings("ignore:overflow")
def test_hashes_equal_pythons_and_unmasked_products_wrap_around():
    ring = vf.Graph.from_edges(range(64), [*range(1, 64), 0])
    compiled, python = (vf.run(ring, Hashes(), interpreted=way).fields for way in (False, True))
    for name in python.keys() - {"wrapped"}:
        assert compiled[name].tolist() == python[name].tolist(), name
    assert compiled["whole"][5] == (scramble(5) + Hashes.SALT) % 2**64
    assert compiled["wrapped"].tolist() == [i * MULTIPLIERS[0] % 2**64 >= 2**63 for i in range(64)]


class Slips(vf.Program):
    """Vertex 0 makes the slip numbered `which`. Its `pair` lies next to that of vertex 1."""

    which: int = -1
    at: int = 2

    pair, triple = vf.State(float, size=2), vf.State(float, size=3)
    small = vf.State(np.uint8, size=1, default=200)
    whole = vf.State(int)

    def compute(self, v):
        which = -1 if v.index else self.which
        v.pair.flat[self.at if which == 0 else -1] = -int(v.small[0]) - np.sum(v.small) + float(v.small[0])
        if which == 1:
            v.pair[np.array([self.at])] = 1
        if which == 2:
            v.pair[v.triple == 0] = 1
        if which == 3:
            v.triple += v.pair
        if which == 4:
            np.add(v.pair, 1.0, v.triple)
        if which != 5:
            bonus = 1
        for last in range(int(which != 6)):  # noqa: B007
            pass
        v.small[0] += 55 + bonus * last + (which == 7)
        for unused in range(0):
            v.whole = unused
        v.whole = len([unused for unused in v.out_neighbors])  # noqa: C416
        v.whole = MASK if which == 8 else 1 << -(which == 9)
        v.vote_to_halt()


@pytest.mark.parametrize("interpreted", [False, True])
def test_slips_raise_as_in_python(interpreted):
    errors = ["Index"] * 3 + ["Value"] * 2 + ["UnboundLocal"] * 2 + ["Overflow"] * 2 + ["Value"]
    with vf.Engine(vf.Graph.from_edges([0], [1]), workers=1) as engine:
        for which, error in enumerate(errors):
            with pytest.raises(vf.RunError, match=f"{error}Error"):
                engine.run(Slips(which=which), interpreted=interpreted)
        assert engine.run(Slips(), interpreted=interpreted).values.tolist() == [[0, -200]] * 2
