"""Saving a ranking, highest first, against sorting and writing it with polars."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import vertexflow as vf
from bench.harness.measure import here, read
from bench.harness.rows import Case, Row, require

FORMATS = {
    "csv": (pl.DataFrame.write_csv, pl.read_csv),
    "tsv": (partial(pl.DataFrame.write_csv, separator="\t"), partial(pl.read_csv, separator="\t")),
    "parquet": (pl.DataFrame.write_parquet, pl.read_parquet),
}


def cases():
    for graph in "web", "web-urls":
        yield from (Case(suffix, graph, partial(save, suffix, graph)) for suffix in FORMATS)


def save(suffix, name):
    graph = read(name).answer
    scores = np.random.default_rng(0).pareto(2, graph.num_vertices) / graph.num_vertices
    frame = pl.DataFrame({"vertex": graph.id_column, "rank": scores})
    write, read_back = FORMATS[suffix]
    with tempfile.TemporaryDirectory() as folder:
        mine, theirs = Path(folder, f"ours.{suffix}"), Path(folder, f"theirs.{suffix}")
        ours = here("vertexflow", lambda: vf.Result(graph, {"rank": scores}, {}).save(mine))
        peer = here("polars", lambda: write(frame.sort("rank", descending=True), theirs))
        require(read_back(mine).equals(read_back(theirs)), "the files differ")
    return Row(ours, [peer], "same rows")
