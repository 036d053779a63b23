"""A user's programs, with checkpoints that the first release saved in version-1-programs.zip.

A checkpoint knows such a program by its bytecode and line numbers, so nothing here may change or move.
"""

import math
from typing import NamedTuple

import numpy as np

import vertexflow as vf


class Word(NamedTuple):
    weight: float
    teller: np.int32


class Gossip(vf.Program):
    """Uncombined records, both sent and broadcast, with a vector aggregator and an array parameter."""

    mix: np.ndarray = np.array([0.5, 0.25])

    heard = vf.State(float, size=2)
    message = vf.Message(Word)
    seen = vf.Aggregator("sum", size=2, cumulative=True)

    def compute(self, v):
        for word in v.messages:
            v.heard[word.teller % 2] += self.mix[word.teller % 2] * word.weight + self.seen.value[0]
            self.seen.add_at(v.index % 2, 1.0)
        if self.superstep < 5:
            v.send((7 * v.index + 1) % self.num_vertices, Word(1.0, v.index))
            if self.superstep % 2 or v.index % 9 == 0:
                v.broadcast(Word(2.0, v.index))
        v.vote_to_halt()

    def master(self):
        self.mix = self.mix[::-1] * 2
        self.direction = "in" if self.superstep % 2 else "out"


class Trails(vf.Program):
    """List messages, and vertices that retire."""

    total = vf.State(int)
    message = vf.Message(list[int])

    def compute(self, v):
        for trail in v.messages:
            v.total += trail.sum()
        if self.superstep < 4:
            v.broadcast((v.index, v.total % 5))
        if v.index % 4 == self.superstep:
            v.retire()
        else:
            v.vote_to_halt()


class Nearest(vf.Program):
    """Improving messages, delivered early."""

    early = True

    hops = vf.State(float, default=math.inf)
    message = vf.Message(float, combine="min", improving=True)

    def compute(self, v):
        if v.message < v.hops:
            v.hops = v.message
            v.broadcast(v.hops + 1)
        v.vote_to_halt()


RUNS = {  # with the superstep after which each was stopped
    "gossip-pulled": (Gossip(), None, 2),
    "gossip-pushed": (Gossip(heard={"v3": [1, 2]}), None, 3),
    "trails": (Trails(), None, 2),
    "nearest": (Nearest(), {"v0": 0.0}, 2),
}
