"""Seeds and dangling distributions, from the forms users give to checked probabilities."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf


class Distribution(NamedTuple):
    indices: NDArray[Any]  # distinct
    shares: NDArray[Any]  # positive, and summing to 1

    def dense(self, graph: vf.Graph) -> NDArray[Any]:
        shares = np.zeros(graph.num_vertices)
        shares[self.indices] = self.shares
        return shares


def distribution(graph: vf.Graph, given: Any, role: str) -> Distribution:
    """From an id, a list of ids, a dict of weights by id, an `(ids, weights)` pair or a Result."""
    ids, weights = ids_and_weights(given, role)
    indices = graph.index_of(ids, role)
    if weights is None:
        indices = np.unique(indices) if len(indices) > 1 else indices
        if not len(indices):
            raise vf.InputError(f"there must be at least one {role}")
        return Distribution(indices, np.full(len(indices), 1 / len(indices)))
    check_weights_by_id(ids, weights, role)
    if not weights.any():
        raise vf.InputError(f"at least one {role} must have a weight above 0")
    distinct, which = np.unique(indices[weights > 0], return_inverse=True)
    weights = np.bincount(which, weights[weights > 0] / weights.max())
    return Distribution(distinct, weights / math.fsum(weights))


def restarts(graph: vf.Graph, seeds: Any, dangling: Any) -> tuple[Any, Any]:
    """The teleport vector and the dangling vector. A uniform one is a single number."""
    if not graph.num_vertices:
        raise vf.InputError("the graph has no vertices to rank")
    uniform = 1 / graph.num_vertices
    teleport = uniform if seeds is None else distribution(graph, seeds, "seed").dense(graph)
    if isinstance(dangling, np.ndarray) and len(dangling) == graph.num_vertices:
        dangling = graph.ids, dangling
    if not isinstance(dangling, str):
        return teleport, distribution(graph, dangling, "dangling target").dense(graph)
    if dangling not in ("teleport", "uniform"):
        raise vf.InputError(f"dangling must be 'teleport', 'uniform' or weights by id, not {dangling!r}")
    return teleport, teleport if dangling == "teleport" else uniform


def ids_and_weights(given: Any, role: str) -> tuple[Any, NDArray[Any] | None]:
    ids: Any
    weights: Any
    if isinstance(given, vf.Result):
        ids, weights = given.ids, given.values
    elif isinstance(given, Mapping) or hasattr(given, "items"):  # a pandas Series is indexed by id too
        pairs = dict(given.items())
        ids, weights = list(pairs), list(pairs.values())
    elif isinstance(given, tuple) and len(given) == 2 and np.ndim(given[1]) == 1:
        ids, weights = given
    elif isinstance(given, np.ndarray) and given.dtype.kind == "f":
        raise vf.InputError(
            f"give each {role} by its id: a dict of weights, or the pair (graph.ids, weights)"
        )
    else:
        return given, None
    try:
        numbers = np.asarray(weights, float)
    except (TypeError, ValueError):
        raise vf.InputError(f"each {role}'s weight must be a number") from None
    if numbers.shape != (len(ids),):
        raise vf.InputError(
            f"each {role} needs one weight: there are {len(ids):,} ids and {numbers.size:,} weights"
        )
    return ids, numbers


def check_weights_by_id(ids: Any, weights: NDArray[Any], role: str) -> None:
    for at in np.flatnonzero(~(weights >= 0) | np.isinf(weights))[:1].tolist():
        raise vf.InputError(
            f"{role} {str(list(ids)[at])!r} has the weight {weights[at]}: it must be finite and not negative"
        )
