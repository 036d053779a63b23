"""python -m bench.trials.scale [--copies 20] [--folder DIR]

From a file to a store to a ranking, for the 25M-edge web graph and for one many times its size.

The large graph is copies of the small one in which each link between hosts leads to a random other copy.
Every page keeps its degrees, so its exact rank is that in the small graph over the number of copies.
"""

import json
import tempfile
from pathlib import Path

import click
import numpy as np
import polars as pl

from bench.harness import measure
from bench.harness.rows import require
from bench.libraries.scipy import power_iteration, transitions
from vertexflow import generate


@click.command()
@click.option("--copies", default=20, help="How many times larger the large graph is.")
@click.option("--pages", default=2_100_000, help="The vertices of the small graph.")
@click.option("--workers", default=2)
@click.option("--folder", help="Where to put the files, about 35 bytes an edge. They are deleted afterwards.")
def main(copies, pages, workers, folder):
    web = generate.edges("web", pages, seed=1)
    steps = power_iteration(*transitions(web.sources, web.targets, None, pages))
    exact = next(rank for rank, change in steps if change < 1e-13)
    del steps
    columns = []
    for count in 1, 1, copies:  # the first run is there to compile
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            columns.append(measured(web, exact, count, workers, Path(scratch)))
    print("| | Small | Large |\n| --- | --- | --- |")
    for name in columns[0]:
        print(f"| {name} | {columns[1][name]} | {columns[2][name]} |")


def measured(web, exact, copies, workers, folder):
    file, store, ranks, stats = (
        folder / name for name in ("links.tsv", "store", "ranks.parquet", "stats.json")
    )
    write_copies(web, copies, file)
    options = ["--workers", workers, "--memory", "4GB", "--output", store]
    building = measure.long_command("partition", [measure.VERTEXFLOW, "partition", file, *options])
    file_bytes = file.stat().st_size
    file.unlink()
    options = ["--solver", "power", "--output", ranks, "--stats", stats]
    ranking = measure.long_command("pagerank", [measure.VERTEXFLOW, "pagerank", store, *options])

    counts, found = json.loads(stats.read_text()), pl.read_parquet(ranks)
    error = np.abs(found["score"].to_numpy() - exact[found["vertex"].to_numpy() % len(exact)] / copies).sum()
    require(
        len(found) == copies * len(exact) and error <= counts["error_bound"] <= 1e-9, "the ranks are wrong"
    )
    edges, supersteps, seconds = counts["edges"], counts["supersteps"], counts["seconds"]
    sent = counts["traffic"]["bytes"]
    return {
        "Vertices": f"{counts['vertices']:,}",
        "Edges": f"{edges:,}",
        "File": f"{file_bytes / 1e9:.2f} GB",
        "Store": f"{sum(path.stat().st_size for path in store.iterdir()) / 1e9:.2f} GB",
        "`partition`: time": f"{building.seconds:.1f} s",
        "`partition`: peak memory": f"{building.peak / 1e9:.2f} GB",
        "`pagerank`: time": f"{ranking.seconds:.1f} s",
        "`pagerank`: starting the workers": f"{seconds['start']:.1f} s",
        "`pagerank`: supersteps": f"{supersteps} in {seconds['compute']:.1f} s",
        "`pagerank`: edges a second": f"{edges * supersteps / seconds['compute'] / 1e6:,.0f}M",
        "`pagerank`: peak memory, all processes": f"{ranking.peak / 1e9:.2f} GB",
        "`pagerank`: bytes of memory an edge": f"{ranking.peak / edges:.1f}",
        "`pagerank`: bytes sent an edge a superstep": f"{sent / edges / supersteps:.3f}",
        "`pagerank`: L1 error, and its bound": f"{error:.1e}, {counts['error_bound']:.1e}",
    }


def write_copies(web, copies, path):
    pages = len(web.urls)
    hosts = web.urls.str.extract("//([^/]*)").rle_id().to_numpy()
    between_hosts = hosts[web.sources] != hosts[web.targets]
    shifts = np.random.default_rng(0).integers(copies, size=len(between_hosts)) * between_hosts
    shifted = web.targets + pages * shifts
    with path.open("wb") as file:
        for copy in range(copies):
            ends = {
                "source": web.sources + copy * pages,
                "target": (shifted + copy * pages) % (copies * pages),
            }
            pl.DataFrame(ends).write_csv(file, separator="\t", include_header=copy == 0)


if __name__ == "__main__":
    main()
