"""Seeds and dangling distributions, from the forms users give to checked probabilities."""

import itertools
import math
from typing import Any, Literal, NamedTuple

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


def known_seeds(
    graph: vf.Graph,
    seeds: Any,
    ignore_unknown: bool,
    role: str = "seed",
    expect: Literal["ids", "either"] = "either",
) -> tuple[Any, tuple[str, ...]]:
    """The seeds, on request without those that the graph lacks, and a note if any were left out."""
    if seeds is None or not ignore_unknown:
        return seeds, ()
    indices, values = vf.by_id(graph, seeds, role, expect=expect, strict=False)
    known = indices >= 0
    if len(known) and not known.any():
        raise vf.InputError(f"none of the {role}s is in the graph")
    ids = graph.ids_at(indices[known]).tolist()
    notes = (
        ()
        if known.all()
        else (f"{role.title()}s ignored, as not in the graph: {(~known).sum():,} of {len(known):,}.",)
    )
    return ids if values is None else (ids, list(itertools.compress(values, known))), notes


def distribution(graph: vf.Graph, given: Any, role: str) -> Distribution:
    """From whatever `vf.by_id` reads: ids, which share equally, or weights by id."""
    indices, values = vf.by_id(graph, given, role)
    if values is None:
        if not len(indices):
            raise vf.InputError(f"there must be at least one {role}")
        return Distribution(np.sort(indices), np.full(len(indices), 1 / len(indices)))
    weights = checked_weights(graph, indices, values, role)
    if not weights.any():
        raise vf.InputError(f"at least one {role} must have a weight above 0")
    kept = indices.argsort()
    kept = kept[weights[kept] > 0]
    weights = weights[kept] / weights.max()  # so that their sum cannot overflow
    return Distribution(indices[kept], weights / math.fsum(weights))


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


def checked_weights(graph: vf.Graph, indices: NDArray[Any], values: Any, role: str) -> NDArray[Any]:
    """The values of these vertices as floats, which must be finite and not negative."""
    try:
        weights = np.asarray(values, float).reshape(len(indices))
    except (TypeError, ValueError):
        raise vf.InputError(f"each {role}'s weight must be a number") from None
    for at in np.flatnonzero(~(weights >= 0) | np.isinf(weights))[:1]:
        vertex = str(graph.ids_at([indices[at]])[0])
        raise vf.InputError(
            f"{role} {vertex!r} has the weight {weights[at]}: it must be finite and not negative"
        )
    return weights
