"""PageRank, HITS, and Katz, eigenvector and betweenness centrality.

networkx stops iterating when a step changes the scores by less than `tol` for each node, which on a large
graph can be far from the limit. These functions give the limit, to `ACCURACY` or to `tol` if that is less.
"""

import math
from collections.abc import Callable, Mapping
from numbers import Real
from typing import Any

import networkx as nx
import numpy as np
from numpy.typing import NDArray

import vertexflow as vf
from vertexflow import algorithms

from .components import is_strongly_connected
from .conversion import Converted
from .paths import distances, require_exact_sums
from .registry import implements

Scores = dict[Any, float]
Vector = NDArray[np.float64]

ACCURACY = 1e-9
_FINEST = 1e-13  # float64 resolves little less
_PATIENCE = 100  # supersteps for each of networkx's iterations, where those are not comparable with ours


def _accuracy(tol: float, finest: float = _FINEST) -> float:
    return max(min(tol, ACCURACY), finest)


def _limit(
    solve: Callable[..., vf.Result],
    engine: vf.Engine,
    step: Callable[[Any, Vector], Vector],
    first: Vector,
    max_iter: int,
    tol: float,
) -> Vector:
    """What `solve` gives. It fails to converge only where networkx does too.

    Our accuracy may take more than `max_iter` supersteps where networkx's does not. networkx's own `step`, a
    function of the adjacency matrix and the scores, then decides whether the call fails or the run goes on.
    """
    if max_iter < 1 or not tol > 0:
        raise nx.PowerIterationFailedConvergence(max_iter)
    try:
        return solve(max_supersteps=max_iter + 1).values
    except vf.NotConverged:
        matrix, scores = engine.graph.to_scipy(), first
    with np.errstate(all="ignore"):
        for _ in range(max_iter):
            last, scores = scores, step(matrix, scores)
            if np.abs(scores - last).sum() < len(scores) * tol:
                break
        else:
            raise nx.PowerIterationFailedConvergence(max_iter)
    try:
        return solve(max_supersteps=_PATIENCE * max(max_iter, 100)).values
    except vf.NotConverged as stopped:
        return np.asarray(stopped.result.values)


def _shares(G: Converted, by_node: Any, name: str, default: Vector) -> Vector:
    """A probability for each vertex."""
    if by_node is None:
        return default
    values = G.vector(by_node, name)
    if name == "personalization" and values.sum() == 0:
        raise ZeroDivisionError
    if not (values.min() >= 0 and 0 < values.sum() < math.inf):
        raise NotImplementedError(f"{name} cannot be scaled to probabilities")
    return values / float(values.sum())


@implements("always", lambda alpha, **_: None if 0 <= alpha < 1 else "alpha must be at least 0 and below 1")
def pagerank(
    G: Converted,
    alpha: float = 0.85,
    personalization: Any = None,
    max_iter: int = 100,
    tol: float = 1e-6,
    nstart: Any = None,
    weight: Any = "weight",
    dangling: Any = None,
) -> Scores:
    if not len(G):
        return {}
    engine, uniform = G.engine(weight), np.full(len(G), 1 / len(G))
    graph = engine.graph
    teleport = _shares(G, personalization, "personalization", uniform)
    landing, first = _shares(G, dangling, "dangling", teleport), _shares(G, nstart, "nstart", uniform)
    provable = 2.0**-51 * (vf.sum_roundings(int(graph.in_degree.max())) + 32) / (1 - alpha)

    def solve(**cap: Any) -> Any:
        return algorithms.pagerank(
            engine,
            damping=float(alpha),
            tol=_accuracy(tol, provable),
            seeds=None if personalization is None else (graph.ids, teleport),
            dangling="teleport" if dangling is None else (graph.ids, landing),
            warm_start=None if nstart is None else (graph.ids, first),
            **cap,
        )

    def step(matrix: Any, ranks: Vector) -> Any:
        is_dangling = graph.out_weight == 0
        followed = ranks / np.where(is_dangling, 1, graph.out_weight) @ matrix
        return alpha * (followed + ranks[is_dangling].sum() * landing) + (1 - alpha) * teleport

    return G.by_node(_limit(solve, engine, step, first, max_iter, tol))


@implements("always")
def hits(
    G: Converted, max_iter: int = 100, tol: float = 1e-8, nstart: Any = None, normalized: bool = True
) -> tuple[Scores, Scores]:
    """networkx calls ARPACK, whose iterations are restarts. `nstart` only picks among equal answers."""
    if not len(G):
        return {}, {}
    if max_iter <= 0:
        raise nx.PowerIterationFailedConvergence(max_iter)
    engine = G.engine("weight")
    if len(G) == 1 or not engine.graph.out_weight.any():
        raise NotImplementedError("the scores are undefined without links between nodes")
    try:
        found = algorithms.hits(engine, _accuracy(tol), max_supersteps=_PATIENCE * max_iter).fields
    except vf.NotConverged:
        raise nx.PowerIterationFailedConvergence(max_iter) from None
    hubs, authorities = found["hub"], found["authority"]
    if not normalized:
        authorities = authorities / np.linalg.norm(authorities)
        hubs = engine.graph.to_scipy() @ authorities
    return G.by_node(hubs), G.by_node(authorities)


def _betas(G: Converted, beta: Any) -> Vector:
    if not isinstance(beta, Mapping):
        return np.full(len(G), float(beta))
    if beta.keys() != G.index.keys():
        raise nx.NetworkXError("beta dictionary must have a value for every node")
    return G.vector(beta, "beta")


def _other_katz(G: Any, alpha: Any, beta: Any, nstart: Any = None, **_: Any) -> str | None:
    if not (0 <= alpha < math.inf and isinstance(beta, Real | Mapping)):
        return "alpha must be at least 0, and beta a number or a dict"
    return "nstart must have a value for every node" if nstart is not None and set(nstart) != set(G) else None


@implements("always", _other_katz)
def katz_centrality(
    G: Converted,
    alpha: float = 0.1,
    beta: Any = 1.0,
    max_iter: int = 1000,
    tol: float = 1e-6,
    nstart: Any = None,
    normalized: bool = True,
    weight: Any = None,
) -> Scores:
    if not len(G):
        return {}
    engine, betas = G.engine(weight), _betas(G, beta)
    if not (betas.any() and np.isfinite(betas).all()):
        raise NotImplementedError("beta must be finite, and not 0 for all nodes")

    def solve(max_supersteps: int) -> Any:
        try:
            return algorithms.katz(
                engine,
                alpha,
                beta=betas,
                normalized=normalized,
                tol=_accuracy(tol),
                max_iterations=max_supersteps - 1,
            )
        except vf.InputError as diverged:
            raise nx.PowerIterationFailedConvergence(max_iter) from diverged

    first = np.zeros(len(G)) if nstart is None else G.vector(nstart, "nstart")
    scores = _limit(solve, engine, lambda matrix, x: alpha * (x @ matrix) + betas, first, max_iter, tol)
    return _in_order_of(nstart, G.by_node(scores))


@implements("always", _other_katz)
def katz_centrality_numpy(
    G: Converted, alpha: float = 0.1, beta: Any = 1.0, normalized: bool = True, weight: Any = None
) -> Scores:
    if not len(G):
        return {}
    try:
        found = algorithms.katz(G.engine(weight), alpha, beta=_betas(G, beta), normalized=False, tol=_FINEST)
    except vf.NotConverged as stopped:
        raise NotImplementedError(str(stopped)) from None
    scores = found.values / (np.sign(found.values.sum()) * np.linalg.norm(found.values) if normalized else 1)
    return _in_order_of(beta, G.by_node(scores))


def _in_order_of(given: Any, scores: Scores) -> Scores:
    """networkx lists its answer in the order of the dict that it started from."""
    return {node: scores[node] for node in given} if isinstance(given, Mapping) else scores


def _has_one_eigenvector(G: Converted, weight: Any) -> bool:
    """Whether Perron and Frobenius promise it, so that the start does not matter."""
    weights = G.weights(weight)
    return bool(weights is None or weights.all()) and is_strongly_connected(G)


def _require_nodes(G: Converted) -> None:
    if not len(G):
        raise nx.NetworkXPointlessConcept("cannot compute centrality for the null graph")


@implements("always")
def eigenvector_centrality(
    G: Converted, max_iter: int = 100, tol: float = 1e-6, nstart: Any = None, weight: Any = None
) -> Scores:
    _require_nodes(G)
    engine, first = G.engine(weight or None), np.full(len(G), 1 / len(G))
    if nstart is not None:
        if not any(nstart.values()):
            raise nx.NetworkXError("initial vector cannot have all zero values")
        first = _shares(G, nstart, "nstart", first)
        if set(nstart) != G.index.keys() or (np.ptp(first) and not _has_one_eigenvector(G, weight or None)):
            raise NotImplementedError("the answer depends on nstart")

    def solve(**cap: Any) -> Any:
        return algorithms.eigenvector(engine, _accuracy(tol), **cap)

    def step(matrix: Any, scores: Vector) -> Any:
        scores = scores + scores @ matrix
        return scores / np.linalg.norm(scores)

    return _in_order_of(nstart, G.by_node(_limit(solve, engine, step, first, max_iter, tol)))


@implements("always")
def eigenvector_centrality_numpy(
    G: Converted, weight: Any = None, max_iter: int = 50, tol: float = 0
) -> Scores:
    _require_nodes(G)
    if not is_strongly_connected(G):
        raise nx.AmbiguousSolution(
            "`eigenvector_centrality_numpy` does not give consistent results for disconnected graphs"
        )
    if len(G) < 3 or max_iter < 1 or not _has_one_eigenvector(G, weight):
        raise NotImplementedError("the answer or the error would be ARPACK's own")
    try:
        found = algorithms.eigenvector(G.engine(weight), _accuracy(tol), max_supersteps=_PATIENCE * max_iter)
    except vf.NotConverged as stopped:
        raise NotImplementedError(str(stopped)) from None
    return G.by_node(found.values)


@implements("always", lambda k, **_: "there must be a source" if k == 0 else None)
def betweenness_centrality(
    G: Converted,
    k: int | None = None,
    normalized: bool = True,
    weight: Any = None,
    endpoints: bool = False,
    seed: Any = None,
) -> Scores:
    """networkx has made `seed` a random generator, and the same draw from it gives the same sources."""
    if not len(G) and k is None:
        return {}
    # All that can be declined comes before the draw, so that a fallback finds the generator unused.
    if (lengths := G.weights(weight)) is not None and not (lengths.all() and lengths.sum() < 1e308):
        raise NotImplementedError("an edge has the length 0, or the lengths are too large to add")
    require_exact_sums(G, weight)
    engine, n = G.engine(weight), len(G)
    sources = list(range(n)) if k in (None, n) else [G.index[node] for node in seed.sample(G.nodes, k)]
    sums = algorithms.betweenness(engine, sources).values * (1 if G.directed else 2)  # over ordered pairs
    counted = np.full(n, float(len(sources)))  # the sources whose paths could count for each vertex
    if endpoints:
        for source in sources:
            is_reached = distances(G, [source]) < math.inf
            sums += is_reached
            sums[source] += is_reached.sum() - 2
    else:
        counted[sources] = len(sources) - 1 or math.nan
    if (ends := n if endpoints else n - 1) < 2:
        return G.by_node(sums)
    return G.by_node(sums / counted * (1 / (ends - 1) if normalized else ends / (1 if G.directed else 2)))
