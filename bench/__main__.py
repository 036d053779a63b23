"""python -m bench [OPTIONS] [FILTER]..."""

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
from bench.harness.rows import COLUMNS, DETAILS, Row, cells, markdown, means
from bench.libraries import gap
from vertexflow.system.machine import available_cpus

SUITES = {  # each module in bench/suites, and its heading in the manual
    "headline": "The first PageRank call",
    "from_arrays": "Searches and components from edge arrays",
    "first_calls": "Other first calls",
    "gap": "Warm, beside the GAP suite",
    "beyond_cache": "Beyond the cache",
    "pagerank": "PageRank, mostly warm and on generated graphs",
    "push": "Local push",
    "seeds": "Personalized PageRank that chooses its method",
    "algorithms": "Other algorithms, warm",
    "nx_backend": "Through networkx",
    "serving": "Serving",
    "compiling": "Editing a program",
    "vectors": "Vector messages",
    "files.commands": "Whole commands",
    "files.reading": "Reading",
    "files.formats": "Reading other formats",
    "files.writing": "Writing",
    "files.tables": "Tables and merged ids",
    "partitioners": "Partitioners",
}
FOLDER = click.Path(exists=True, file_okay=False, resolve_path=True, path_type=Path)


@click.command()
@click.argument("filters", nargs=-1)
@click.option("--graphs", "folders", type=FOLDER, multiple=True, help="A folder of more real edge lists.")
@click.option("--gap", "gap_folder", type=FOLDER, help="The folder of the GAP suite's built binaries.")
@click.option("--quick", is_flag=True, help="Shrink the generated graphs and the copies 40 times.")
@click.option("--seed", default=graphs.settings.seed, help="The seed of the generated graphs.")
@click.option("--details", is_flag=True, help="Add the targets and the slower peers.")
@click.option("--list", "only_list", is_flag=True, help="Name the rows without running them.")
def main(filters, folders, gap_folder, quick, seed, details, only_list):
    """Run the rows that match any of FILTERS, or all, and print the manual's tables.

    A filter is a section, such as "headline", or words that must all be in the row's section, work or graph,
    such as "bfs grid".
    """
    graphs.settings.quick, graphs.settings.seed, graphs.settings.folders = quick, seed, folders
    gap.folder = gap_folder
    suites = {name: importlib.import_module(f"bench.suites.{name}") for name in SUITES}
    chosen = [
        (name, case)
        for name, suite in suites.items()
        for case in suite.cases()
        if matches(name, case, filters)
        and not (quick and (case.graph.startswith("cnr-2000") or case.graph in graphs.COPIED))
    ]
    if not chosen:
        raise click.UsageError("no row matches: see --list. Rows beside the GAP suite need --gap")
    if only_list:
        return print("\n".join(f"{section(name)}: {case.work}: {case.graph}" for name, case in chosen))

    for package in vertexflow, vertexflow.algorithms, vertexflow.partitioners:
        compileall.compile_dir(Path(package.__file__).parent, quiet=1)  # as an installed package is
    started = time.perf_counter()
    rows = run(chosen)

    memory = psutil.virtual_memory().total / 2**30
    print(f"{available_cpus()} CPUs, {platform.machine()}, {memory:.0f} GiB, Python {sys.version.split()[0]}")
    print(f"Seed {seed}, {time.perf_counter() - started:.0f} s{', graphs shrunk' if quick else ''}")
    for name, group in itertools.groupby(chosen, key=lambda pair: pair[0]):
        measured = [(case, rows[case]) for _, case in group]
        lines = [*itertools.starmap(cells, measured), *means(measured)]
        table = markdown(lines, COLUMNS + DETAILS if details else COLUMNS)
        print(f"\n## {SUITES[name]}\n\n{suites[name].__doc__.strip()}\n\n{table}")
    print("\n## Graphs\n\n| Graph | Vertices | Edges |\n| --- | --- | --- |")
    for graph in sorted(filter(graphs.is_known, {case.graph for _, case in chosen})):
        print("| {} | {:,} | {:,} |".format(graph, *graphs.size(graph)))
    sys.exit(0 if all(isinstance(row, Row) for row in rows.values()) else 1)


def section(suite):
    return suite.rpartition(".")[2]


def matches(suite, case, filters):
    row, sections = words(f"{section(suite)} {case.work} {case.graph}"), set(map(section, SUITES))
    return not filters or any(
        text == section(suite) if text in sections else words(text) <= row for text in filters
    )


def words(text):
    return set(re.findall(r"\w[\w.-]*", text.lower()))


def run(chosen):
    """Each case's Row or exception. It goes graph by graph, so that each library builds each graph once."""
    rows = {}
    by_graph = sorted((case for _, case in chosen), key=lambda case: case.graph)
    for _, cases in itertools.groupby(by_graph, key=lambda case: case.graph):
        try:
            for case in cases:
                try:
                    rows[case] = case.measure().without_answers()
                except Exception as error:  # one failure must not cost the other rows
                    rows[case] = error.with_traceback(None)
                print(" | ".join(filter(None, cells(case, rows[case]).values())), file=sys.stderr)
        finally:
            measure.release()
    return rows


if __name__ == "__main__":
    main()
