"""python -m bench.trials.study [--workers N]... [--graphs DIR]... [--keep DIR]

The real graphs under every partitioner, as the tables of docs/study.md.
"""

import contextlib
import itertools
import statistics
import time
from pathlib import Path

import click
import numpy as np

import vertexflow as vf
from bench.harness import graphs
from vertexflow import plugins
from vertexflow.partitioning import assign_owners

ORDER = ["hash", "range", "host", "domain", "ldg", "metis", "cover", "grid", "dbh", "hdrf"]
VERTEX_CUTS = ORDER[-3:]
FIGURES = {  # title and format
    "values": ("Values sent", ","),
    "work_imbalance": ("Work imbalance", ".2f"),
    "cut_share": ("Edges cut", ".1%"),
    "replication": ("Replication", ".2f"),
    "busiest": ("The busiest worker's bytes", ","),
    "cpu_seconds": ("CPU seconds to partition", ".2f"),
}


def partition(graph, workers, name, kept):
    """The owners, and the CPU seconds that they took. Those of `cover` are kept, if a file is named."""
    if name == "cover" and kept and kept.exists():
        with np.load(kept) as saved:
            return saved["owners"], float(saved["seconds"])
    began = time.process_time()
    owners, seconds = assign_owners(graph, workers, name)[1], time.process_time() - began
    if name == "cover" and kept:
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.savez(kept, owners=owners, seconds=seconds)
    return owners, seconds


def measure(graph, workers, kept):
    """Each partitioner's row by name. Those of `metis` and `cover` also have the values of a least cover."""
    owners, seconds = {}, {}
    for name in plugins.names("partitioners"):
        with contextlib.suppress(vf.NotApplicable):
            owners[name], seconds[name] = partition(graph, workers, name, kept)
    named = owners | {name: name for name in VERTEX_CUTS}
    rows = {row["partitioner"]: row for row in vf.compare(graph, workers, named, estimate=True).rows}
    for name, own in owners.items():
        rows[name]["cpu_seconds"] = seconds[name]
        if name in ("metis", "cover"):
            least = vf.compare(graph, workers, [own], routing="least", estimate=True)
            rows[name]["least"] = least.rows[0]["values"]
    return rows


def print_table(title, header, rows):
    print(f"### {title}\n")
    for cells in header, ["---", *["---:"] * (len(header) - 1)], *rows:
        print(f"| {' | '.join(cells)} |")
    print()


def print_figure(key, workers, by_graph):
    title, spec = FIGURES[key]
    rows = []
    for name in ORDER:
        values = [own.get(name, {}).get(key) for own in by_graph.values()]
        if any(value is not None for value in values):
            rows.append([f"`{name}`", *("" if value is None else format(value, spec) for value in values)])
    print_table(f"{title}, {workers} workers", ["", *by_graph], rows)


def print_gains(results):
    rows = []
    for key, routing in ("values", "auto"), ("least", "least"):
        for workers, by_graph in results.items():
            gains = [own["metis"][key] / own["cover"][key] for own in by_graph.values()]
            cells = [f"{gain:.2f}" for gain in [*gains, statistics.geometric_mean(gains)]]
            rows.append([f"{workers} workers, `{routing}`", *cells])
    print_table("The values of metis over those of cover", ["", *by_graph, "geometric mean"], rows)


@click.command()
@click.option("--workers", multiple=True, type=int, default=[8, 2, 64], help="The first gets every table.")
@click.option("--graphs", "folders", multiple=True, type=Path, help="A folder of more edge lists.")
@click.option("--keep", type=Path, help="A folder for the owners of cover, which a later run reuses.")
def main(workers, folders, keep):
    graphs.settings.folders = folders
    read = {name: graphs.read_real(name) for name in graphs.real()}
    if (crawl := graphs.PUBLIC / "graphs/wb-cs-stanford.csv.gz").exists():  # too small to time elsewhere
        read = {"wb-cs-stanford": vf.read_graph(crawl), **read}
    if not read:
        raise click.ClickException("needs the public data in ../shared, or --graphs")
    for name in "ldg", "host":  # so that no time includes imports or compiling
        assign_owners(vf.generate.web(1000), 2, name)
    results = {count: {} for count in workers}
    for count, name in itertools.product(workers, read):
        results[count][name] = measure(read[name], count, keep and keep / f"{name}-{count}.npz")
    sizes = [
        [kind, *(f"{getattr(one, f'num_{kind}'):,}" for one in read.values())]
        for kind in ("vertices", "edges")
    ]
    print_table("The graphs", ["", *read], sizes)
    print_gains(results)
    for count, by_graph in results.items():
        for key in FIGURES if count == workers[0] else ("values", "work_imbalance", "cpu_seconds"):
            print_figure(key, count, by_graph)


if __name__ == "__main__":
    main()
