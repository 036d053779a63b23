"""python-graphblas: a power iteration on SuiteSparse:GraphBLAS."""

import graphblas as gb
import numpy as np

from bench.libraries import DAMPING, Base


class Library(Base):
    def make(self, sources, targets, weights=None, directed=True):
        inward = gb.Matrix.from_coo(
            targets, sources, 1.0 if weights is None else weights, nrows=self.n, ncols=self.n
        )
        inward.wait()
        return inward

    def pagerank(self, last_change):
        inward, n = self.graph, self.n
        semiring = gb.semiring.plus_second if self.weights is None else gb.semiring.plus_times
        out = np.bincount(self.sources, self.weights, n)
        scale = gb.Vector.from_dense(np.divide(DAMPING, out, out=np.zeros(n), where=out > 0))
        dangling = gb.Vector.from_coo(np.flatnonzero(out == 0), 1.0, size=n)
        with self.clock():
            rank, change = gb.Vector.from_scalar(1 / n, n), 1
            while change > last_change:
                lost = rank.inner(dangling).new().get(0.0)
                new = gb.Vector.from_scalar((1 - DAMPING + DAMPING * lost) / n, n)
                new(gb.binary.plus) << inward.mxv(rank.ewise_mult(scale).new(), semiring)
                rank(gb.binary.minus) << new
                rank << gb.unary.abs(rank)
                change, rank = rank.reduce().new().value, new
        return rank.to_dense()
