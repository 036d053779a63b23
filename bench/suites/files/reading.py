"""From a file or from arrays to a Graph, against polars' reader and a SciPy CSR build."""

import functools
import sys
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from scipy.sparse import csr_array

import vertexflow as vf
from bench.harness import graphs
from bench.harness.measure import command, here
from bench.harness.rows import Case, Row, require

SCRIPT = Path(__file__).parents[2] / "scripts" / "load.py"


def cases():
    for graph in *graphs.LARGE, "web-urls", "web-shuffled", "web-weighted":
        yield Case("TSV to Graph", graph, partial(against_polars, graph))
    yield Case("Parquet to Graph", "web", parquet)
    yield Case("ids near 10^18", "web", huge_ids)
    for graph in "web", "web-urls":
        yield Case("a file ten times as large", graph, partial(ten_times, graph))
    for graph in graphs.LARGE:
        yield Case("Graph.from_edges", graph, partial(from_arrays, graph))


@functools.cache
def load(reader, file):
    """Time loading in a process of its own, without its imports. The answer describes the graph."""
    runs = [command(reader, [sys.executable, SCRIPT, reader, file], once=once) for once in (False, True)]
    seconds, *description = min(list(map(float, run.answer[0].split())) for run in runs)
    return replace(runs[0], seconds=seconds, answer=description)


def compare(file):
    ours, peer = load("vertexflow", file), load("polars + SciPy", file)
    require(ours.answer == peer.answer, f"the graphs differ: {ours.answer} and {peer.answer}")
    return Row(ours, [peer], "same vertices, edges and in-degree squares", 1)


def against_polars(graph):
    return compare(graphs.edge_file(graph))


def table(graph):
    return pl.scan_csv(graphs.edge_file(graph), separator="\t")


def parquet():
    return compare(graphs.cached("web", ".parquet", lambda file: table("web").sink_parquet(file)))


def huge_ids():
    def write(file):
        table("web").select(pl.all() * 1_000_003 + 10**18).sink_csv(file, separator="\t")

    huge = load("vertexflow", graphs.cached("web-huge-ids", ".tsv", write))
    small = load("vertexflow", graphs.edge_file("web"))
    require(huge.answer == small.answer, "the graphs differ")
    goal = "the same memory, within 5%", huge.peak <= 1.05 * small.peak
    return Row(huge, [replace(small, name="small ids")], "same graph", goal=goal)


def ten_times(graph):
    """Ten copies of the graph, each with ids of its own."""

    def write(file):
        is_text = table(graph).collect_schema()["source"] == pl.String
        copies = (pl.all() + (f"?{i}" if is_text else i * graphs.size(graph)[0]) for i in range(10))
        pl.concat(table(graph).select(copy) for copy in copies).sink_csv(file, separator="\t")

    file = graphs.cached(f"{graph}-ten-copies", ".tsv", write)
    try:
        large, small = load("vertexflow", file), load("vertexflow", graphs.edge_file(graph))
    finally:
        file.unlink()  # gigabytes
    require(large.answer == [10 * count for count in small.answer], "a copy is incomplete")
    goal = (
        "13x the time, 11x the memory",
        large.seconds <= 13 * small.seconds and large.peak <= 11 * small.peak,
    )
    return Row(large, [replace(small, name="a tenth")], "ten times each count", goal=goal)


def from_arrays(graph):
    with np.load(graphs.path(graph)) as arrays:
        sources, targets = arrays["sources"], arrays["targets"]
    ones, shape = np.ones(len(sources)), (graphs.size(graph)[0],) * 2
    ours = here("vertexflow", lambda: vf.Graph.from_edges(sources, targets))
    peer = here("SciPy", lambda: csr_array((ones, (targets, sources)), shape))
    require((ours.answer.to_scipy() != peer.answer.T.sign()).nnz == 0, "the matrices differ")
    return Row(ours, [peer], "same matrix", 2)
