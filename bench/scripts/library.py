"""Run one algorithm of one library on a TSV edge file, and print every vertex's value."""

import importlib
import sys

import polars as pl

name, task, file = sys.argv[1:]
edges = pl.read_csv(file, separator="\t", schema_overrides={"source": pl.Int32, "target": pl.Int32})
arrays = {column.name + "s": column.to_numpy() for column in edges}
library = importlib.import_module(f"bench.libraries.{name.lower()}").Library(arrays)
library.start, library.lengths = 0, lambda: library.weights
pl.DataFrame({"value": getattr(library, task)()}).with_row_index("vertex").write_csv(
    sys.stdout, separator="\t"
)
