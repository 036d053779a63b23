"""Sums over a result that give the same bits however its rows are divided into parts.

Each term is cut into a few slices on fixed grids, coarse enough that the slices of one grid add up without
rounding, and so in any order. This is Demmel and Nguyen's reproducible summation.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

_GRIDS = 4  # each keeps at least 20 bits of a term


def total(result: vf.Result, terms: Callable[[vf.Part], NDArray[Any]]) -> float:
    """The sum of the floats that `terms` gives for each part, at most one a row."""
    largest = float(np.max(result.each_part(lambda part: _largest(terms(part)))))
    if not 0 < largest < math.inf:
        return largest
    exponent, headroom = math.frexp(largest)[1], len(result).bit_length() + 1
    exponent = max(exponent, -1000)  # so that its inverse is a float too
    grids = np.ldexp(1.5, headroom - (52 - headroom) * np.arange(_GRIDS))

    def slices(part: vf.Part) -> NDArray[Any]:
        sums = np.zeros(_GRIDS)
        _add_slices(np.ascontiguousarray(terms(part), float), 2.0**-exponent, grids, sums)
        return sums

    return float(np.ldexp(math.fsum(np.sum(result.each_part(slices), axis=0)), exponent))


def length(result: vf.Result, values: Callable[[vf.Part], NDArray[Any]]) -> float:
    """The Euclidean length."""
    return math.sqrt(total(result, lambda part: values(part) ** 2))


def _largest(terms: NDArray[Any]) -> float:
    return float(np.maximum(terms.max(initial=0), -terms.min(initial=0)))


@vf.kernel
def _add_slices(terms: NDArray[Any], scale: float, grids: NDArray[Any], sums: NDArray[Any]) -> None:
    for term in terms:
        rest = term * scale
        for at in range(_GRIDS):
            piece = (grids[at] + rest) - grids[at]
            sums[at] += piece
            rest -= piece
