"""Putting values in order: the best first, NaN last, and ties as they stand."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from vertexflow.errors import InputError


def ranking_keys(values: NDArray[Any], order: str) -> NDArray[Any]:
    """Keys that are least for the best values."""
    if not _can_rank(values, order):
        return np.zeros(len(values))
    return values if order == "ascending" else -values if values.dtype.kind == "f" else ~values


def ranked_rows(values: NDArray[Any], order: str, top: int | None = None) -> NDArray[np.intp]:
    """The rows of the `top` best values, or of all."""
    if top is not None and top < 0:
        raise InputError(f"top must not be negative, but is {top}")
    count = len(values) if top is None else min(top, len(values))
    if not (count and _can_rank(values, order)):
        return np.arange(count)
    return least_rows(ranking_keys(values, order), count)


def _can_rank(values: NDArray[Any], order: str) -> bool:
    return order != "id" and values.ndim == 1 and values.dtype.kind in "biuf"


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
    del ranked
    groups = differs.astype(np.int64)  # all in place from here, as a whole result may be large
    np.cumsum(groups, out=groups)
    groups <<= 32
    order[1:] |= groups
    order.sort()
    order &= 0xFFFFFFFF
    return order
