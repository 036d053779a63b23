"""The other algorithms. Cores, clustering and labels run undirected, where the definitions agree."""

import multiprocessing
from dataclasses import replace
from functools import partial

import numpy as np

from bench.harness import graphs
from bench.harness.measure import call, here
from bench.harness.rows import Case, Row, require

PEERS = {
    "bfs": ["SciPy", "igraph", "NetworKit", "rustworkx"],
    "wcc": ["SciPy", "igraph", "NetworKit", "rustworkx"],
    "sssp": ["SciPy", "igraph", "NetworKit", "rustworkx"],
    "kcore": ["igraph", "NetworKit", "rustworkx"],
    "lcc": ["igraph", "NetworKit"],
    "cdlp": ["SciPy"],  # no library has the synchronous kind, so this is a few lines of sparse algebra
    "hits": ["SciPy", "igraph"],
}


def cases():
    for task in "bfs", "wcc", "sssp":
        for graph in graphs.LARGE:
            yield Case(
                task,
                graph,
                partial(against_peers, task, graph, 0.5 if task == "wcc" or graph == "grid" else 2),
            )
        for graph in "web-shuffled", "star", "path", "small", *graphs.REAL:
            yield Case(task, graph, partial(against_peers, task, graph))
    for task in "kcore", "lcc", "cdlp", "hits":
        for graph in "web-tenth", "rmat-tenth", "small", *(["grid-tenth"] if task != "hits" else []):
            yield Case(task, graph, partial(against_peers, task, graph))
    for graph in "small", "grid":
        yield Case("an almost empty superstep", graph, partial(almost_empty, graph))
    if "cnr-2000" in graphs.REAL:
        yield Case("lcc", "cnr-2000", lcc_in_little_memory)


def against_peers(task, graph, at_least=None):
    peers = [peer for peer in PEERS[task] if peer != "rustworkx" or graph not in graphs.LARGE]
    ours, *others = (call(library, graph, task) for library in ["vertexflow", *peers])
    return all_agreeing(task, ours, others, at_least)


def all_agreeing(task, ours, others, at_least):
    for peer in others:
        require(agree(task, ours.answer, peer.answer), f"differs from {peer.name}")
    reached = f", {np.isfinite(ours.answer).mean():.0%} reached" if task in ("bfs", "sssp") else ""
    return Row(ours, others, f"all agree{reached}", at_least)


def agree(task, ours, theirs):
    within = {"rtol": 1e-9, "atol": 1e-6 if task == "hits" else 0}
    return np.allclose(comparable(task, ours), comparable(task, theirs), **within)


def comparable(task, answer):
    if task == "wcc":  # name each component after its first vertex
        _, first, component = np.unique(answer, return_index=True, return_inverse=True)
        return first[component]
    return answer / answer.sum() if task == "hits" else answer


def lcc_in_little_memory():
    row = against_peers("lcc", "cnr-2000")
    return replace(row, goal=("2 GB", row.ours.peak <= 2e9))


def almost_empty(graph, steps=2000):
    ours = call("vertexflow", graph, "almost_empty_superstep", steps=steps)
    require(ours.answer == steps, f"ran {ours.answer} supersteps")
    context = multiprocessing.get_context("spawn")
    near, far = context.Pipe()
    other = context.Process(target=echo, args=[far])
    other.start()
    trips = here(
        "pipe round trip",
        lambda: [(near.send_bytes(b"x"), near.recv_bytes()) for _ in range(steps)],
        warm_up=True,
    )
    near.send_bytes(b"")
    other.join()
    return Row(ours, [replace(trips, seconds=trips.seconds / steps)], f"{steps:,} supersteps", 1 / 5)


def echo(connection):
    while message := connection.recv_bytes():
        connection.send_bytes(message)
