"""The top ten of a TSV edge file with polars and SciPy, to an error of 1e-9."""

import sys

import numpy as np
import polars as pl
from scipy.sparse import csr_array

edges = pl.read_csv(sys.argv[1], separator="\t")
if edges["source"].dtype == pl.String:
    ids = pl.concat([edges["source"].unique(), edges["target"].unique()]).unique()
    edges = edges.select(pl.all().cast(pl.Enum(ids)).to_physical())
else:  # trusts that the integers have no gaps
    ids = range(max(edges.max().row(0)) + 1)
sources, targets = (column.cast(pl.Int32).to_numpy() for column in edges)
del edges

n = len(ids)
out = np.bincount(sources, minlength=n)
inward = csr_array(((0.85 / np.maximum(out, 1))[sources], (targets, sources)), shape=(n, n))
dangling = np.flatnonzero(out == 0)
rank, change = np.full(n, 1 / n), 1
while change * 0.85 / 0.15 > 1e-9:
    new = inward @ rank
    new += (0.15 + 0.85 * rank[dangling].sum()) / n
    rank -= new
    change, rank = np.abs(rank, out=rank).sum(), new

print("vertex\trank")
for vertex in sorted(np.argpartition(-rank, 10)[:10].tolist(), key=lambda vertex: -rank[vertex]):
    print(f"{ids[vertex]}\t{rank[vertex]}")
