"""HyperANF: how many pairs of vertices lie within each number of hops, without a search from every vertex.

Each vertex keeps a HyperLogLog counter of the vertices that reach it. The union of two counters is their
maximum, item by item, so each hop is one broadcast with that combiner.

    python examples/hyperanf.py FILE
"""

import math
import sys

import numpy as np

import vertexflow as vf

REGISTERS = 256  # an estimate is typically off by 1.04 / sqrt(REGISTERS)


def estimate(registers):
    total, empty = 0.0, 0
    for register in registers:
        total += 2.0**-register
        empty += register == 0
    raw = 0.7213 / (1 + 1.079 / REGISTERS) * REGISTERS**2 / total
    return REGISTERS * math.log(REGISTERS / empty) if empty and raw < 2.5 * REGISTERS else raw


class HyperAnf(vf.Program):
    seed: int = 0

    ball = vf.State(float)  # how many vertices reach it
    registers = vf.State(np.uint8, size=REGISTERS, output=False)
    message = vf.Message(np.uint8, combine="max", size=REGISTERS)
    pairs = vf.Aggregator("sum", cumulative=True)

    def compute(self, v):
        heard, has_grown = v.message, False
        if self.superstep == 0:
            heard[v.randrange(REGISTERS)] = 1 - int(math.log2(1 - v.random()))
        for at in range(REGISTERS):
            has_grown |= heard[at] > v.registers[at]
            v.registers[at] = max(v.registers[at], heard[at])
        if has_grown:
            ball = estimate(v.registers)
            self.pairs.add(ball - v.ball)
            v.ball = ball
            v.broadcast(v.registers)
        v.vote_to_halt()


def neighbourhood_function(graph, seed=0, **options):
    """For 0, 1, 2... hops, about how many ordered pairs have a path that short."""
    result = vf.run(graph, HyperAnf(seed=seed), **options)
    return [step["aggregators"]["pairs"] for step in result.stats["traffic"]["by_superstep"]]


if __name__ == "__main__":
    for hops, pairs in enumerate(neighbourhood_function(vf.read_graph(sys.argv[1]))):
        print(hops, round(pairs))
