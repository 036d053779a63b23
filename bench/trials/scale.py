"""python -m bench.trials.scale [--copies 20] [--parquet] [--folder DIR [--prepare]]

From part files to a store to a ranking, for the 25M-edge web graph and for one many times its size.

The large graph is copies of the small one in which each link between hosts leads to a random other copy.
Every page keeps its degrees, so its exact rank is that in the small graph over the number of copies.
"""

import json
import shutil
import tempfile
from pathlib import Path

import click
import numpy as np
import polars as pl

from bench.harness import measure
from bench.harness.rows import require
from bench.libraries.scipy import power_iteration, transitions
from vertexflow import generate
from vertexflow.system.files import atomic


@click.command()
@click.option("--copies", default=20, help="How many times larger the large graph is.")
@click.option("--pages", default=2_100_000, help="The vertices of the small graph.")
@click.option("--workers", default=2)
@click.option("--parquet", is_flag=True, help="Write Parquet parts, which take a quarter of the disk of TSV.")
@click.option("--folder", help="Where to put the files, up to 35 bytes an edge. They are deleted afterwards.")
@click.option(
    "--prepare", is_flag=True, help="Only write the input. The same command without this then uses it."
)
def main(copies, pages, workers, parquet, folder, prepare):
    kind = "parquet" if parquet else "tsv"
    scratch = Path(folder or tempfile.gettempdir(), f"vertexflow-scale-{copies}-{pages}-{kind}")
    try:
        if not (scratch / "exact.npy").exists():
            write_inputs(pages, {"first": 1, "small": 1, "large": copies}, kind, scratch)
        if prepare:
            return
        exact = np.load(scratch / "exact.npy")
        measured(exact, 1, workers, scratch / "first")  # this run is there to compile
        small, large = (
            measured(exact, 1, workers, scratch / "small"),
            measured(exact, copies, workers, scratch / "large"),
        )
    finally:
        if not prepare:
            shutil.rmtree(scratch, ignore_errors=True)
    print("| | Small | Large |\n| --- | --- | --- |")
    for name in small:
        print(f"| {name} | {small[name]} | {large[name]} |")


def measured(exact, copies, workers, folder):
    parts, store, ranks, stats = (folder / name for name in ("links", "store", "ranks.parquet", "stats.json"))
    options = ["--workers", workers, "--output", store]
    building = measure.long_command("partition", [measure.VERTEXFLOW, "partition", parts, *options])
    click.echo(f"Built in {building.seconds:.1f} s and {building.peak / 1e9:.2f} GB", err=True)
    file_bytes = sum(path.stat().st_size for path in parts.iterdir())
    shutil.rmtree(parts)
    options = ["--solver", "power", "--output", ranks, "--stats", stats]
    ranking = measure.long_command("pagerank", [measure.VERTEXFLOW, "pagerank", store, *options])

    counts, rows, error = json.loads(stats.read_text()), 0, 0.0
    for found in pl.scan_parquet(ranks).collect_batches():
        rows += len(found)
        error += np.abs(
            found["score"].to_numpy() - exact[found["vertex"].to_numpy() % len(exact)] / copies
        ).sum()
    require(rows == copies * len(exact) and error <= counts["error_bound"] <= 1e-9, "the ranks are wrong")
    edges, supersteps, seconds = counts["edges"], counts["supersteps"], counts["seconds"]
    sent = counts["traffic"]["bytes"]
    return {
        "Vertices": f"{counts['vertices']:,}",
        "Edges": f"{edges:,}",
        "Files": f"{file_bytes / 1e9:.2f} GB",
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


def write_inputs(pages, copies_by_name, kind, scratch):
    """The exact ranks of the small graph come last, so they show that the rest is there."""
    web = generate.edges("web", pages, seed=1)
    for name, copies in copies_by_name.items():
        (scratch / name / "links").mkdir(parents=True, exist_ok=True)
        write_copies(web, copies, kind, scratch / name / "links")
    steps = power_iteration(*transitions(web.sources, web.targets, None, pages))
    np.save(scratch / "exact.npy", next(rank for rank, change in steps if change < 1e-13))


def write_copies(web, copies, kind, folder):
    pages = len(web.urls)
    hosts = web.urls.str.extract("//([^/]*)").rle_id().to_numpy()
    between_hosts = hosts[web.sources] != hosts[web.targets]
    shifts = np.random.default_rng(0).integers(copies, size=len(between_hosts)) * between_hosts
    shifted = web.targets + pages * shifts
    for copy in range(copies):
        if (path := folder / f"part-{copy:05}.{kind}").exists():
            continue  # from a preparation that was cut short
        ends = {"source": web.sources + copy * pages, "target": (shifted + copy * pages) % (copies * pages)}
        with atomic(path) as part:
            frame = pl.DataFrame(ends)
            frame.write_parquet(part) if kind == "parquet" else frame.write_csv(part, separator="\t")


if __name__ == "__main__":
    main()
