"""Anderson mixing: after a cycle of sweeps, jump to the combination of their results with the least residual.

A sweep's *move* is the residual of the values that it began with. Mixing finds the shares, summing to 1,
whose combination of the moves is shortest, and combines the sweeps' results in those shares. That removes the
parts of the error that fade most slowly. The last sweep before a jump also counts in the next cycle, as its
sweep 0.
"""

import math

import numpy as np

from vertexflow.compile.view import Buffer, Scalar, View

CYCLE = 4  # sweeps between jumps: `multiply` is written out for this many
SWEEPS = CYCLE + 1  # that a jump combines
JUMP = SWEEPS  # the row of `history` that holds the last jump
_RIDGE = 1e-12  # the moves are nearly parallel, so their Gram matrix is nearly singular
_ROUNDING = 2.0**-52


class Anderson(View):
    """For the values of one block, which are numbered from 0."""

    history = Buffer(np.float32, "anderson.history")  # a row of moves for each sweep, and the row JUMP
    row_length = Scalar(int, "anderson.row_length")
    gram = Buffer(float, "anderson.gram")  # the moves' products, in the lower triangle
    shares = Buffer(float, "anderson.shares")

    def record(self, row: int, at: int, move: float) -> None:
        self.history[row * self.row_length + at] = move

    def move(self, row: int, at: int) -> float:
        return float(np.float64(self.history[row * self.row_length + at]))

    def multiply(self, count: int) -> None:
        for item in range(SWEEPS * SWEEPS):
            self.gram[item] = 0.0
        for at in range(count):
            moves = self.move(0, at), self.move(1, at), self.move(2, at), self.move(3, at), self.move(4, at)
            for i in range(SWEEPS):
                for j in range(SWEEPS):  # a fixed count, so that the compiler unrolls it
                    if j <= i:
                        self.gram[i * SWEEPS + j] += moves[i] * moves[j]
        if count * _ROUNDING > _RIDGE:  # rounding could make the matrix indefinite, as on a large star
            for i in range(SWEEPS):
                self.gram[i * SWEEPS + i] *= 1 + count * _ROUNDING

    def solve(self) -> bool:
        """Find the shares, in proportion to the solution of `gram @ shares = 1`, by Cholesky's method.

        Leave in `shares[i]` those of the sweeps up to `i` together. Return False if there is no solution.
        """
        for i in range(SWEEPS):
            self.gram[i * SWEEPS + i] *= 1 + _RIDGE
            share = 1.0
            for j in range(i + 1):
                rest = self.gram[i * SWEEPS + j]
                for k in range(j):
                    rest -= self.gram[i * SWEEPS + k] * self.gram[j * SWEEPS + k]
                if j < i:
                    self.gram[i * SWEEPS + j] = rest / self.gram[j * SWEEPS + j]
                    share -= self.gram[i * SWEEPS + j] * self.shares[j]
                elif 0 < rest < math.inf:
                    self.gram[i * SWEEPS + i] = math.sqrt(rest)
                else:
                    return False
            self.shares[i] = share / self.gram[i * SWEEPS + i]
        for i in range(SWEEPS - 1, -1, -1):
            for k in range(i + 1, SWEEPS):
                self.shares[i] -= self.gram[k * SWEEPS + i] * self.shares[k]
            self.shares[i] /= self.gram[i * SWEEPS + i]
        for i in range(1, SWEEPS):
            self.shares[i] += self.shares[i - 1]
        total = self.shares[CYCLE]
        if not 0 < total < math.inf:
            return False
        for i in range(SWEEPS):
            self.shares[i] /= total
        return True

    def jump(self, at: int) -> float:
        """How far a value jumps. It holds every move by now, and the results of earlier sweeps lack some."""
        jump = -self.shares[0] * self.move(JUMP, at)
        for row in range(1, SWEEPS):
            jump -= self.shares[row - 1] * self.move(row, at)
        self.record(0, at, self.move(CYCLE, at))
        self.record(JUMP, at, jump)
        return float(jump)

    def forget_jump(self, count: int) -> None:
        for at in range(count):
            self.record(JUMP, at, 0.0)
