"""Whole processes, from the file to the printed rows, against the scripts in bench/scripts."""

import functools
import os
import sys
import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

import polars as pl

from bench.harness import graphs
from bench.harness.measure import VERTEXFLOW, command
from bench.harness.rows import Case, Row, require
from bench.libraries import TOL
from bench.suites.algorithms import agree

SCRIPTS = Path(__file__).parents[2] / "scripts"
ROUTES = graphs.PUBLIC / "openflights" / "routes.dat"
UNDIRECTED, FROM_0 = ["--undirected"], ["--start", 0]
OTHERS = {  # each with the library that is fastest as a call, a graph, and our options
    "bfs": ("SciPy", "web", FROM_0),
    "sssp": ("SciPy", "web-weighted", FROM_0),
    "wcc": ("SciPy", "web", []),
    "hits": ("SciPy", "web-tenth", []),
    "cdlp": ("SciPy", "web-tenth", UNDIRECTED),
    "kcore": ("NetworKit", "web-tenth", UNDIRECTED),
    "lcc": ("NetworKit", "web-tenth", UNDIRECTED),
}


def cases():
    for graph in *graphs.LARGE, "web-urls", "small":
        yield Case("pagerank FILE --top 10", graph, partial(top_ten, graph))
    for task, (_, graph, _) in OTHERS.items():
        yield Case(f"{task} FILE", graph, partial(every_row, task))
    yield Case("ten times the edges", "web", ten_times)
    if ROUTES.exists():
        yield Case("pagerank FILE --top 10", "OpenFlights", airports)
    yield Case("the first run after installing", "small", first_run)
    yield Case("--help", "", show_help)


def rank(file, *options, **how):
    return command("vertexflow", [VERTEXFLOW, "pagerank", file, "--top", 10, *options], **how)


def same_top_ten(ours, theirs):
    found, expected = (
        dict(line.split("\t") for line in timing.answer[0].splitlines()[1:]) for timing in (ours, theirs)
    )
    require(len(found) == 10 and found.keys() == expected.keys(), "the top tens differ")
    difference = sum(abs(float(found[vertex]) - float(expected[vertex])) for vertex in found)
    require(difference <= 2 * TOL, f"the scores differ by {difference:.1e}")
    return "same top ten"


@functools.cache
def against_script(graph):
    file = graphs.edge_file(graph)
    ours, script = rank(file), command("polars + SciPy", [sys.executable, SCRIPTS / "polars_scipy.py", file])
    return Row(ours, [script], same_top_ten(ours, script))


def top_ten(graph):
    row = against_script(graph)
    halved = row.ours.peak <= row.best.peak / 2
    return row if graph == "small" else replace(row, at_least=2, goal=("half the memory", halved))


def every_row(task):
    library, graph, options = OTHERS[task]
    file = graphs.edge_file(graph)
    ours = command("vertexflow", [VERTEXFLOW, task, file, *options])
    script = command(
        f"polars + {library}", [sys.executable, "-m", "bench.scripts.library", library, task, file]
    )
    found, expected = (
        pl.read_csv(timing.answer[0].encode(), separator="\t", infer_schema=False)
        .cast(pl.Float64)
        .sort("vertex")[:, 1]
        .to_numpy()
        for timing in (ours, script)
    )
    require(agree(task, found, expected), f"differs from {library}")
    return Row(ours, [script], "all agree")


def ten_times():
    large, small = against_script("web"), against_script("web-tenth").ours
    goal = (
        "13x the time, 11x the memory",
        large.ours.seconds <= 13 * small.seconds and large.ours.peak <= 11 * small.peak,
    )
    return Row(large.ours, [replace(small, name="a tenth")], large.check, goal=goal)


def airports():
    ours = rank(ROUTES, "--source", 3, "--target", 5, "--drop-self-loops", "--workers", 2)
    script = command("networkx", [sys.executable, SCRIPTS / "networkx_routes.py", ROUTES])
    return Row(ours, [script], same_top_ten(ours, script), 1)


def first_run():
    file = graphs.edge_file("small")
    with tempfile.TemporaryDirectory() as empty:
        cold = {**os.environ, "VERTEXFLOW_CACHE": empty}
        first, second = rank(file, environment=cold, once=True), rank(file, environment=cold)
    require("compiling" in first.answer[1].lower(), "the first run did not say that it was compiling")
    goal = "10 s more", first.seconds <= second.seconds + 10
    return Row(first, [replace(second, name="the second", peak=None)], same_top_ten(first, second), goal=goal)


def show_help():
    ours = command("vertexflow", [VERTEXFLOW, "--help"])
    require("pagerank" in ours.answer[0], "the help lists no pagerank")
    return Row(
        ours, [command("import numpy", [sys.executable, "-c", "import numpy"])], "lists the commands", 1 / 3
    )
