"""python -m bench.trials.building [--shape grid] [--vertices 16000000] [--ranks 8] [--partitioner NAME]

The memory that building a store takes in one process, and on the largest of several MPI ranks. It is counted
above an idle rank, which is one that builds a store of 1,000 vertices. Both stores must be the same.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

import vertexflow as vf
from bench.harness.rows import require
from vertexflow import generate

BUILD = """
import sys
import vertexflow as vf
from vertexflow.system.machine import peak_memory

file, store, workers, partitioner = sys.argv[1:]
vf.partition(file, store, int(workers), partitioner or None, together=True)
sys.stdout.write(f"{peak_memory()}\\n")
"""


@click.command()
@click.option("--shape", default="grid", help="grid, rmat, or web, whose ids are URLs.")
@click.option("--vertices", default=16_000_000)
@click.option("--shuffled", is_flag=True, help="Deal the ids out at random.")
@click.option("--ranks", default=8)
@click.option("--partitioner", default="")
def main(shape, vertices, shuffled, ranks, partitioner):
    launcher = [Path(sys.executable).with_name("mpiexec"), "-launcher", "fork", "-hosts", "127.0.0.1", "-n"]
    with tempfile.TemporaryDirectory() as folder:
        idle, large, store = (Path(folder, name) for name in ("idle.csv", "large.csv", "store"))
        for file, size in (idle, 1000), (large, vertices):
            generate.edges(shape, size, shuffled=shuffled).to_polars().write_csv(file)

        def peak(count, file):
            words = [*launcher, count, sys.executable, "-c", BUILD, file, store, ranks, partitioner]
            return max(map(int, subprocess.check_output(list(map(str, words))).split())) / 1e6

        print("| Ranks | Idle | Largest | Above idle | Time |\n| --- | --- | --- | --- | --- |")
        files = []
        for count in 1, ranks:
            least = min(peak(count, idle) for _ in range(2))  # the first run may compile
            began, most = time.perf_counter(), peak(count, large)
            seconds = time.perf_counter() - began
            print(
                f"| {count} | {least:,.0f} MB | {most:,.0f} MB | {most - least:,.0f} MB | {seconds:.1f} s |"
            )
            files.append(vf.read_graph(store).store.folder.facts["files"] | {"ids.parquet": None})
        require(files[0] == files[1], "the stores differ")


if __name__ == "__main__":
    main()
