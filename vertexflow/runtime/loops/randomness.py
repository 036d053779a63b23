"""`v.random()` and its kin, from a counter-based generator.

Each number is a hash of the seed, the vertex's index, the superstep, and how many the vertex has drawn in it.
No state passes from one vertex to another, so the numbers are the same on any partition and after a
checkpoint.
"""

import functools
import math

import numpy as np

from vertexflow.compile.view import Buffer, Scalar, View

_MASK = 2**64 - 1
_GOLDEN = 0x9E3779B97F4A7C15  # 2**64 over the golden ratio, whose multiples are evenly spread


def mix(word: int) -> int:
    """The finalizer of SplitMix64: each bit of a 64-bit word flips about half the bits of the result."""
    word = (word ^ word >> 30) * 0xBF58476D1CE4E5B9 & _MASK
    word = (word ^ word >> 27) * 0x94D049BB133111EB & _MASK
    return word ^ word >> 31


@functools.lru_cache(maxsize=64)
def stream_of(seed: int, phase: int) -> int:
    """Each phase of a seed has numbers of its own."""
    return mix(mix(seed + _GOLDEN & _MASK) + phase & _MASK)


class Randomness(View):
    _checked = True  # which gives its hashes Python's arithmetic

    stream = Scalar(np.uint64, "random.stream")
    state = Scalar(np.uint64, "random.state")
    turn = Scalar(int, "random.turn")  # the superstep and the vertex that `state` is for, or -1
    superstep = Scalar(int)
    local = Scalar(int)
    indices = Buffer(np.int32)

    def bits(self) -> int:
        turn = self.superstep << 31 | self.indices[self.local]
        if turn != self.turn:
            self.turn, self.state = turn, mix(self.stream + turn * _GOLDEN & _MASK)
        self.state = self.state + _GOLDEN & _MASK
        return mix(self.state)

    def random(self) -> float:
        return float(self.bits() >> 11) * 2.0**-53

    def randrange(self, stop: int) -> int:
        if stop < 1:
            raise ValueError("v.randrange needs a stop of at least 1")
        return int(np.int64(self.bits() * stop >> 64))

    def gauss(self) -> float:
        """By the Box-Muller transform."""
        return math.sqrt(-2 * math.log(1 - self.random())) * math.cos(math.tau * self.random())
