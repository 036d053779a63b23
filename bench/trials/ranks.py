"""python -m bench.trials.ranks [--vertices 16000000] [--ranks 8] [--text-ids] [--folder DIR] [WORK ...]

The peak memory of the largest MPI rank, against that of a single rank, for commands on a store of a grid.

Each figure is above an idle rank: the same command on a grid of 400 vertices. A WORK is a command without
its store, such as "bfs --start 0 --top 10". The ranks must give the single rank's answer.
"""

import io
import sys
import tempfile
from pathlib import Path

import click
import numpy as np
import polars as pl

import vertexflow as vf
from bench.harness import measure
from bench.harness.rows import markdown, require
from vertexflow import generate

WORK = (
    "pagerank --top 10",
    "pagerank --iterations 5 --output ranks.parquet",
    "bfs --start 0 --top 10",
    "wcc --top 10",
)
MPIEXEC = [Path(sys.executable).with_name("mpiexec"), "-launcher", "fork", "-hosts", "127.0.0.1"]
# The kernel's own high-water mark, which no sampling can miss. It counts the pages of mapped files too.
RANK = """
import atexit, os, pathlib, runpy, sys
from mpi4py import MPI
from vertexflow.system.machine import peak_memory
os.chdir(sys.argv.pop(1))
report = pathlib.Path(f"peak-{MPI.COMM_WORLD.rank}")
atexit.register(lambda: report.write_text(f"{peak_memory()} {'numba' in sys.modules:d}"))
runpy.run_module("vertexflow", run_name="__main__")
"""


@click.command()
@click.option("--vertices", default=16_000_000)
@click.option("--ranks", default=8)
@click.option("--text-ids", is_flag=True, help="Name the vertices page/000000000 and so on.")
@click.option("--folder", help="Where to keep the stores for another time. By default they are deleted.")
@click.argument("work", nargs=-1)
def main(vertices, ranks, text_ids, folder, work):
    lines = []
    with tempfile.TemporaryDirectory() as scratch:
        small, large = (stores(Path(folder or scratch), size, ranks, text_ids) for size in (400, vertices))
        for command in work or WORK:
            words = command.replace(
                "--start 0", "--start page/000000000" if text_ids else "--start 0"
            ).split()
            above, tables, line = {}, [], {"Work": f"`{command}`"}
            for count in 1, ranks:
                idle, (peak, table) = run(words, small[count], count)[0], run(words, large[count], count)
                above[count] = peak - idle
                line[f"Largest of {count}"] = f"{above[count] / 1e6:,.0f} MB above {idle / 1e6:.0f}"
                tables.append(table)
            check(*tables)
            lines.append(line | {"Share": f"1/{above[1] / above[ranks]:.1f}"})
    print(markdown(lines, list(lines[0])))


def stores(folder, vertices, ranks, text_ids):
    paths = {
        count: folder.absolute() / f"grid-{vertices}-{count}{'-text' * text_ids}" for count in (1, ranks)
    }
    if not all(path.exists() for path in paths.values()):
        edges = generate.edges("grid", vertices)
        names = (
            "page/" + pl.int_range(vertices, eager=True).cast(pl.String).str.zfill(9) if text_ids else None
        )
        graph = generate.GeneratedEdges(edges.sources, edges.targets, urls=names).to_graph()
        for count, path in paths.items():
            vf.partition(graph, path, count, "range")
    return paths


def run(words, store, ranks, may_repeat=True):
    """The largest rank's peak, and the table that the command gave. A run that compiled is repeated."""
    with tempfile.TemporaryDirectory() as scratch:
        arguments = [*MPIEXEC, "-n", ranks, sys.executable, "-c", RANK, scratch, words[0], store, *words[1:]]
        printed = measure.command(words[0], arguments, once=True).answer[0]
        peak, compiled = np.max([np.loadtxt(Path(scratch, f"peak-{rank}")) for rank in range(ranks)], axis=0)
        if compiled and may_repeat:
            return run(words, store, ranks, False)
        if "--output" in words:
            return peak, pl.read_parquet(Path(scratch, words[words.index("--output") + 1]))
        return peak, pl.read_csv(io.StringIO(printed), separator="\t")


def check(alone, together):
    """Scores differ within their error bounds, and that may change the order of near ties."""
    require(alone.schema == together.schema and len(alone) == len(together), "the tables differ in form")
    ours, theirs = (table[:, 1] for table in (together, alone))
    if ours.dtype.is_float():
        require(np.allclose(ours, theirs, rtol=1e-9, atol=2e-9), "the values differ")
    else:
        require(alone.equals(together), "the rows differ")


if __name__ == "__main__":
    main()
