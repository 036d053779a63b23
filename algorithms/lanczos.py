"""The leading singular vectors by Golub-Kahan-Lanczos bidiagonalization, for when `hits` converges slowly.

Where the two largest singular values differ by a share `gap`, power iteration needs about `1 / gap` steps.
This needs about the square root of that, and far fewer if only a few values are close.

Each superstep multiplies the last basis vector by the matrix or its transpose, and takes away its part along
the one before. The norms of these vectors form a tridiagonal matrix, whose leading eigenvector says how much
of each is in the answer. The vectors would fill the memory, so a first pass keeps only their norms, and a
second makes them again and adds them up.
"""

import math
from typing import Any

import numpy as np

import vertexflow as vf


class Basis(vf.Program):
    """Even supersteps make vectors of hubs, from the present scores on, and odd ones of authorities."""

    root: float = 1.0  # each weight is multiplied by this twice, as its square may not fit in a float
    norms: list[float]  # by superstep

    hub = vf.State(float)
    basis = vf.State(float, size=2, output=False)  # the last vector of each side, not yet divided by its norm
    message = vf.Message(float, combine="sum")

    def advance(self, v: vf.Vertex) -> Any:
        step = self.superstep
        value = v.message / self.norms[step - 1] if step else v.hub
        if step > 1:
            value -= v.basis[step % 2] * (self.norms[step - 1] / self.norms[step - 2])
        v.basis[step % 2] = value
        v.broadcast(value)
        return value

    def along(self, message: float, weight: float) -> float:
        return message * (weight * self.root * self.root)


class FindNorms(Basis):
    tol: float = 1e-9
    converged: bool = False
    squares = vf.Aggregator("sum")

    def compute(self, v: vf.Vertex) -> None:
        self.squares.add(self.advance(v) ** 2)

    def master(self) -> None:
        step = self.superstep
        self.norms[step] = norm = math.sqrt(self.squares.value)
        self.direction = "out" if step % 2 else "in"
        if step > 1 and (step % (1 + step // 32) == 0 or norm < 1e-6 * self.norms[1]):
            (second, first), shares = _leading(self.norms[:step])
            # The error is about the residual over the gap. Rounding hides a residual that is smaller still.
            self.converged = norm * abs(shares[-1]) <= max(self.tol * (first - second), 1e-14 * first)
        if self.converged or step + 1 == len(self.norms):
            self.stop()


class AddUp(Basis):
    shares: list[float]  # by superstep

    authority = vf.State(float)
    sums = vf.State(float, size=2, output=False)

    def compute(self, v: vf.Vertex) -> None:
        step = self.superstep
        v.sums[step % 2] = (v.sums[step % 2] if step > 1 else 0.0) + self.shares[step] * self.advance(v)
        if step + 1 == len(self.shares):  # rounding may leave a score of 0 just below it
            v.hub, v.authority = max(v.sums[0], 0.0), max(v.sums[1], 0.0)

    def master(self) -> None:
        self.direction = "out" if self.superstep % 2 else "in"
        if self.superstep + 1 == len(self.shares):
            self.stop()


def refine(phases: vf.Phases, tol: float, heaviest: float) -> None:
    """Take the fields `hub` and `authority` to their limit. If the norms run out of room, it restarts."""
    root, room, converged = heaviest**-0.5, 2**12, False
    while not converged:
        found = phases.run(FindNorms(root=root, tol=tol, norms=np.zeros(room)))
        norms = np.asarray(found.final["norms"])[: found.stats["supersteps"] - 1]
        phases.run(AddUp(root=root, norms=norms, shares=_leading(norms)[1] / norms))
        room, converged = 4 * room, found.final["converged"]


def _leading(norms: Any) -> tuple[Any, Any]:
    """The two largest eigenvalues of the tridiagonal matrix, and the positive eigenvector of the largest."""
    from scipy.linalg import eigh_tridiagonal

    size = len(norms)
    values, vectors = eigh_tridiagonal(
        np.zeros(size), norms[1:], select="i", select_range=(size - 2, size - 1)
    )
    return values, np.abs(vectors[:, 1])
