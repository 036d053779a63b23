"""Putting values in order: the best first, NaN last, and ties as they stand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray


def ranking_keys(values: NDArray[Any], order: str) -> NDArray[Any]:
    """Keys that are least for the best values."""
    if order == "id":
        return np.zeros(len(values))
    return values if order == "ascending" else -values if values.dtype.kind == "f" else ~values


def least_rows(keys: NDArray[Any], count: int) -> NDArray[np.intp]:
    if count > len(keys) // 4:
        return _stable_order(keys)[:count]
    # Only rows that reach the k-th best of a sample can be among the k best.
    sample = keys[:: max(1, len(keys) // (count * 1000))]
    rows = np.flatnonzero(~(keys > np.partition(sample, count - 1)[count - 1]))
    return rows[_stable_order(keys[rows])[:count]]


def _stable_order(keys: NDArray[Any]) -> NDArray[np.intp]:
    """`argsort(kind="stable")` in a third of the time: NumPy vectorises only its unstable sorts."""
    order = np.argsort(keys)
    ranked = keys[order]
    differs = (ranked[1:] != ranked[:-1]) & (ranked[:-1] == ranked[:-1])  # NaNs tie
    if differs.all():
        return order
    order[1:] |= np.cumsum(differs) << 32
    order.sort()
    return order & 0xFFFFFFFF
