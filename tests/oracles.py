"""Slow and obvious PageRank, in extended precision and sharing no code with vertexflow."""

import numpy as np
from scipy.sparse import csr_array


def vector(size, weights):
    """A probability vector from weights by vertex, or the uniform one."""
    shares = np.array([weights.get(vertex, 0) if weights else 1 for vertex in range(size)], np.longdouble)
    return shares / shares.sum()


def google_matrix(case, landing):
    links = np.zeros((case.size, case.size), np.longdouble)
    for source, target, weight in case.arcs():
        links[source, target] += weight
    return np.array([row / row.sum() if row.any() else landing for row in links])


def dense_pagerank(case, damping=0.85, seeds=None, dangling="teleport"):
    teleport = vector(case.size, seeds)
    landing = teleport if dangling == "teleport" else vector(case.size, dangling != "uniform" and dangling)
    system = np.eye(case.size) - np.longdouble(damping) * google_matrix(case, landing).T
    wanted, scores = (1 - np.longdouble(damping)) * teleport, np.zeros(case.size, np.longdouble)
    for _ in range(3):  # LAPACK works in float64, so refine its answer
        scores += np.linalg.solve(system.astype(float), (wanted - system @ scores).astype(float))
    return scores


def sparse_pagerank(sources, targets, size, teleports, tol=1e-13):
    """Power iteration at damping 0.85 on distinct links, with a column for each teleport vector."""
    degrees = np.bincount(sources, minlength=size)
    step = csr_array((0.85 / degrees[sources], (targets, sources)), shape=(size, size))
    scores = teleports
    for _ in range(int(np.log(tol / 2) / np.log(0.85)) + 1):
        scores = step @ scores + teleports * (0.15 + 0.85 * scores[degrees == 0].sum(axis=0))
    return scores


def error(result, truth):
    """The L1 distance of a dense or sparse result from a vector in id order."""
    scores = np.zeros(len(truth))
    scores[slice(None) if result.indices is None else result.indices] = result.values
    return float(np.abs(scores - truth).sum())
