"""Times are by query. NetworKit gets the loosest threshold whose measured error is as low as ours."""

import functools
from dataclasses import replace

import numpy as np

from bench.harness import graphs
from bench.harness.measure import call
from bench.harness.rows import Case, Row, require

CHECKED = 10  # queries that are checked against exact vectors


def cases():
    yield Case("one query", "grid", one_query)
    yield Case("one query, 1 worker", "grid", functools.partial(one_query, workers=1))
    yield Case("a batch of 1,000 queries", "grid", batch)
    yield Case("one query, ten times the graph", "grid-tenfold", larger_graph)


def seeds(graph, count):
    return tuple(np.random.default_rng(0).integers(graphs.size(graph)[0], size=1000)[:count].tolist())


def exact(graph):
    return call("SciPy", graph, "personalized", seeds=seeds(graph, CHECKED)).answer


def error(vector, truth):
    return sum(abs(vector.get(vertex, 0) - truth.get(vertex, 0)) for vertex in vector.keys() | truth.keys())


def our_queries(graph, workers=2):
    """The timing, and the mean error of the checked queries."""
    ours = call("vertexflow", graph, "push", seeds=seeds(graph, 100), workers=workers)
    errors = [error(vector, truth) for (vector, _), truth in zip(ours.answer, exact(graph), strict=False)]
    for found, (_, bound) in zip(errors, ours.answer, strict=False):
        require(found <= bound + 1e-7, f"an error of {found:.1e} exceeds its bound of {bound:.1e}")
    return ours, np.mean(errors)


@functools.cache
def matching_threshold(our_error):
    def peer_error(epsilon):
        vectors = call("NetworKit", "grid", "push", seeds=seeds("grid", CHECKED), epsilon=epsilon).answer
        scaled = [
            {vertex: score / total for vertex, score in v.items()}
            for v in vectors
            for total in [sum(v.values())]
        ]
        return min(np.mean(list(map(error, candidates, exact("grid")))) for candidates in (vectors, scaled))

    tight, loose = 1e-9, 1e-5
    for _ in range(7):
        middle = (tight * loose) ** 0.5
        tight, loose = (middle, loose) if peer_error(middle) <= our_error else (tight, middle)
    return tight, f"error {our_error:.1e} vs {peer_error(tight):.1e}"


def one_query(workers=2):
    ours, our_error = our_queries("grid", workers)
    epsilon, check = matching_threshold(our_error)
    return Row(
        ours,
        [call("NetworKit", "grid", "push", seeds=seeds("grid", 100), epsilon=epsilon, keep=False)],
        check,
        2,
    )


def batch():
    epsilon, check = matching_threshold(our_queries("grid")[1])
    ours = call("vertexflow", "grid", "related", seeds=seeds("grid", 1000))
    for seed, truth in zip(seeds("grid", CHECKED), exact("grid"), strict=True):
        best = sorted((score for vertex, score in truth.items() if vertex != seed), reverse=True)[:10]
        found = [truth[vertex] for query, vertex, _ in ours.answer if query == seed][:10]
        require(
            len(found) == len(best) and np.allclose(found, best, atol=1e-5),
            f"the top ten of {seed} are wrong",
        )
    peer = call("NetworKit", "grid", "push", seeds=seeds("grid", 1000), epsilon=epsilon, keep=False)
    return Row(ours, [peer], f"top tens right; {check}", 5)


def larger_graph():
    ours, our_error = our_queries("grid-tenfold")
    return Row(ours, [replace(our_queries("grid")[0], name="grid")], f"error {our_error:.1e}", 1 / 1.5)
