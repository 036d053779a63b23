"""Load an edge file with one reader. Prints the seconds, vertices, edges and a sum over in-degrees."""

import sys
import time

import numpy as np
import polars as pl

reader, file = sys.argv[1:]
if reader == "vertexflow":
    from vertexflow import read_graph

    start = time.perf_counter()
    offsets = read_graph(file).in_offsets
else:
    from scipy.sparse import csr_array

    start = time.perf_counter()
    edges = pl.read_parquet(file) if file.endswith(".parquet") else pl.read_csv(file, separator="\t")
    ends = edges.select("source", "target")
    if ends["source"].dtype == pl.String:
        ends = ends.select(pl.all().cast(pl.Categorical).to_physical())
    sources, targets = (column.cast(pl.Int32).to_numpy() for column in ends)
    weights = edges["weight"].to_numpy() if "weight" in edges else np.ones(len(edges))
    n = max(sources.max(), targets.max()) + 1  # trusts that integers have no gaps
    offsets = csr_array((weights, (targets, sources)), shape=(n, n)).indptr
seconds = time.perf_counter() - start

degrees = np.diff(offsets).astype(np.int64)
print(seconds, len(degrees), degrees.sum(), degrees @ degrees)
