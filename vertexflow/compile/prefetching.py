"""Hints that start loading memory before a loop needs it. Interpreted, they do nothing."""

from typing import Any

import numpy as np

CACHE_LINE = 64  # bytes


def prefetch(array: Any, at: int) -> None:
    """In compiled code, start loading `array[at]` into the CPU's cache. The index may be out of bounds."""


def fetch_ahead(table: Any, keys: Any, at: int) -> Any:
    """`keys[at]`, for a kernel that looks each key up in a large table. It prefetches for later keys."""
    prefetch(keys, at + 1024)
    prefetch(table, keys[np.uint64(min(at + 256, len(keys) - 1))])
    return keys[np.uint64(at)]
