"""python -m bench [--quick] [FILTER]..."""

import compileall
import importlib
import itertools
import platform
import re
import sys
import time
from pathlib import Path

import click
import psutil
import vertexflow.algorithms
import vertexflow.partitioners

from bench.harness import graphs, measure
from bench.harness.rows import HEADER, cells, markdown
from vertexflow.system.machine import available_cpus

SUITES = [
    "pagerank",
    "algorithms",
    "first_calls",
    "analytics",
    "push",
    "commands",
    "partitioners",
    "reading",
    "formats",
    "writing",
    "compiling",
    "vectors",
]

METHOD = f"""
A ratio above 1 means that vertexflow is the faster. A time is the best of up to 9 runs; a peer that takes
over {measure.SLOW} s runs once as a call, and twice as a command. Peak memory is summed over processes, input
arrays included. rustworkx, far behind on the smaller graphs, is not run on the large ones."""


@click.command()
@click.argument("filters", nargs=-1)
@click.option("--quick", is_flag=True, help="Shrink the graphs 40 times.")
@click.option("--seed", default=graphs.settings.seed, help="The seed of the generated graphs.")
@click.option("--list", "only_list", is_flag=True, help="Name the rows without running them.")
def main(filters, quick, seed, only_list):
    """Run the rows that match any of FILTERS, or all, and print Markdown tables.

    A filter is a suite, or words that must all be in the row's suite, work or graph, such as "bfs grid".
    """
    graphs.settings.quick, graphs.settings.seed = quick, seed
    suites = {name: importlib.import_module(f"bench.suites.{name}") for name in SUITES}
    chosen = [
        (name, case)
        for name, suite in suites.items()
        for case in suite.cases()
        if matches(name, case, filters) and not (quick and case.graph in ("cnr-2000", *graphs.COPIED))
    ]
    if not chosen:
        raise click.UsageError("no row matches: see --list")
    if only_list:
        return print("\n".join(f"{name}: {case.work}: {case.graph}" for name, case in chosen))

    for package in vertexflow, vertexflow.algorithms, vertexflow.partitioners:
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)  # as an installed package is
    started = time.perf_counter()
    lines, failures = run(chosen)

    memory = psutil.virtual_memory().total / 2**30
    print(f"{available_cpus()} CPUs, {platform.machine()}, {memory:.0f} GiB, Python {sys.version.split()[0]}")
    print(f"Seed {seed}, {time.perf_counter() - started:.0f} s.{METHOD}")
    if quick:
        print("Quick mode: the targets are set for generated graphs 40 times larger.")
    for name, group in itertools.groupby(chosen, key=lambda pair: pair[0]):
        table = markdown([lines[case] for _, case in group])
        print(f"\n## {name}\n\n{suites[name].__doc__}\n\n{table}")
    print("\n## graphs\n\n| Graph | Vertices | Edges |\n| --- | --- | --- |")
    for graph in sorted({case.graph for _, case in chosen} & set(graphs.NAMES)):
        print("| {} | {:,} | {:,} |".format(graph, *graphs.size(graph)))
    sys.exit(1 if failures else 0)


def matches(suite, case, filters):
    row = words(f"{suite} {case.work} {case.graph}")
    return not filters or any(text == suite if text in SUITES else words(text) <= row for text in filters)


def words(text):
    return set(re.findall(r"\w[\w.-]*", text.lower()))


def run(chosen):
    """Go graph by graph, so that each library builds each graph once."""
    lines, failures = {}, 0
    by_graph = sorted((case for _, case in chosen), key=lambda case: case.graph)
    for _, cases in itertools.groupby(by_graph, key=lambda case: case.graph):
        try:
            for case in cases:
                try:
                    lines[case] = cells(case, case.measure())
                except Exception as error:  # one failure must not cost the other rows
                    failures += 1
                    lines[case] = [case.work, case.graph, *[""] * (len(HEADER) - 2)]
                    lines[case][HEADER.index("Check")] = f"**failed**: {error!r}"
                print(" | ".join(filter(None, lines[case])), file=sys.stderr)
        finally:
            measure.release()
    return lines, failures


if __name__ == "__main__":
    main()
