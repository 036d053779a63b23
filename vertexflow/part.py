"""The rows of a result that lie in one place, as `Result.map_parts` and `Result.each_part` hand them out."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

Fields = dict[str, NDArray[Any]]


class Part:
    """Some rows of a result, in id order: an MPI rank's own, which may be none, a span of a store, or all.

    The methods stand for NumPy's own, as if each array were joined with its like from all other parts. They
    need a result with a row for every vertex, and every part must make the same calls.
    """

    def __init__(self, fields: Fields, indices: NDArray[Any] | None = None) -> None:
        self.fields = fields
        if indices is not None:
            self.indices = indices

    @cached_property
    def indices(self) -> NDArray[Any]:
        """The index of each row's vertex."""
        return np.arange(len(self.values), dtype=np.int32)

    @property
    def values(self) -> NDArray[Any]:
        """The main field."""
        return next(iter(self.fields.values()))

    def any(self, values: NDArray[Any]) -> bool:
        return bool(values.any())

    def take(self, values: NDArray[Any], indices: NDArray[Any]) -> NDArray[Any]:
        """`values[indices]`, given a value for each row and the indices of any vertices."""
        return np.asarray(values[indices])

    def minimum_at(self, values: NDArray[Any], indices: NDArray[Any], offers: NDArray[Any]) -> None:
        """Lower the value of the vertex at each of `indices` to its offer, as `np.minimum.at` does."""
        np.minimum.at(values, indices, offers)
