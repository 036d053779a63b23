"""An edit to the README's PageRank in a warm process, from the edit to the result on a tiny graph.

The peer is Numba compiling a bare loop of the same arithmetic, which has no frontier, messages or workers.
"""

import os
import re
from pathlib import Path

import numba
import numpy as np

import vertexflow as vf
from bench.harness.measure import here
from bench.harness.rows import Case, Row, require

README = Path(__file__).parents[2] / "README.md"
SOURCES, TARGETS = np.array([2, 0, 2, 1, 0]), np.array([0, 1, 1, 2, 3])  # in order of target
CHANGE = "abs(rank - v.rank)"


def cases():
    yield Case("an edit to compute", "5 edges", edit)


def new_factor():
    """A constant near 1 that no cache has seen."""
    return 1 + int.from_bytes(os.urandom(6)) / 2**50


def edited_program():
    source = re.search(r"^class PageRank\(.*?\n\n\n", README.read_text(), re.DOTALL | re.MULTILINE)[0]
    require(CHANGE in source, "the README's program has changed")
    exec(source.replace(CHANGE, f"{CHANGE} * {new_factor()}"), scope := {"vf": vf, "__name__": "edited"})
    return vf.run(vf.Graph.from_edges(SOURCES, TARGETS), scope["PageRank"]()).values


def bare_loop():
    factor = new_factor()

    @numba.njit
    def step(offsets, sources, degrees, shares, new_shares, ranks, damping, dangling):
        size, change, new_dangling = len(ranks), 0.0, 0.0
        for v in range(size):
            message = 0.0
            for edge in range(offsets[v], offsets[v + 1]):
                message += shares[sources[edge]]
            rank = (1 - damping + damping * dangling) / size + damping * message
            change += abs(rank - ranks[v]) * factor
            ranks[v] = rank
            if degrees[v]:
                new_shares[v] = rank / degrees[v]
            else:
                new_dangling += rank
        return change, new_dangling

    graph = np.searchsorted(TARGETS, range(5)), SOURCES, np.bincount(SOURCES, minlength=4)
    ranks, shares, change, dangling = np.zeros(4), np.zeros(4), 1.0, 1.0
    while change >= 1e-10:
        change, dangling = step(*graph, shares.copy(), shares, ranks, 0.85, dangling)
    return ranks


def edit():
    ours, peer = here("vertexflow", edited_program, warm_up=True), here("Numba", bare_loop, warm_up=True)
    require(np.allclose(ours.answer, peer.answer, atol=1e-8), "the ranks differ")
    return Row(ours, [peer], "same ranks", 1 / 8)
