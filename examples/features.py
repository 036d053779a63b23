"""Feature propagation, as in a graph convolution: average the in-neighbours' vectors, then mix by a matrix.

python examples/features.py FILE
"""

import sys

import numpy as np

import vertexflow as vf

WIDTH = 64


class Propagate(vf.Program):
    hops: int = 2
    mixing: np.ndarray  # WIDTH by WIDTH, applied after the last hop

    features = vf.State(np.float32, size=WIDTH)
    message = vf.Message(np.float32, combine="sum", size=WIDTH)

    def compute(self, v):
        mean = v.message if self.superstep else v.features
        if self.superstep:
            share = 1 / max(v.in_degree, 1)
            for item in range(WIDTH):  # `v.message * share` would allocate an array
                mean[item] *= share
        if self.superstep < self.hops:
            v.broadcast(mean)
        else:
            self.mix(mean.copy(), v.features)
            v.vote_to_halt()

    def mix(self, mean, mixed):
        for column in range(WIDTH):
            total = 0.0
            for row in range(WIDTH):
                total += mean[row] * self.mixing[row, column]
            mixed[column] = total


def propagate(graph, features, mixing, hops=2, **options):
    """`features` has a row for each vertex, in the order of `graph.ids`."""
    return vf.run(graph, Propagate(features=features, mixing=mixing, hops=hops), **options)


if __name__ == "__main__":
    links, random = vf.read_graph(sys.argv[1]), np.random.default_rng(0)
    print(propagate(links, random.random((links.num_vertices, WIDTH)), random.random((WIDTH, WIDTH))))
