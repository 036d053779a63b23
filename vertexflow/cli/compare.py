"""`vertexflow compare`, and `vertexflow demo`, which is a comparison on a generated crawl."""

from __future__ import annotations

import functools
from typing import Any

import click

import vertexflow as vf
from vertexflow import plugins
from vertexflow.cli import job
from vertexflow.cli.algorithms import SET, load_program
from vertexflow.cli.options import (
    COUNT,
    FILES,
    OUTPUT,
    PARTITIONERS,
    READING,
    REPORT,
    ROUTING,
    STATS,
    Command,
    flag,
    option,
)
from vertexflow.cli.outputs import check_outputs, print_tsv, write
from vertexflow.cli.parameters import annotations_of, parse_settings, require_arguments
from vertexflow.cli.progress import Progress
from vertexflow.report.terminal import format_table, say
from vertexflow.report.traffic import TRAFFIC, traffic_table
from vertexflow.system.streams import prints_to_terminal

_COMPARING = [
    option(
        "--workers", "Worker processes. Repeatable.", metavar="N", type=COUNT, multiple=True, required=True
    ),
    option(
        "--partitioner",
        f"{PARTITIONERS}; or the vertex cuts grid, dbh and hdrf. Repeatable. Default: all that apply.",
        metavar="NAME",
        multiple=True,
    ),
    option(
        "--routing", "How messages cross workers. Repeatable. Default: auto.", type=ROUTING, multiple=True
    ),
    option("--algorithm", "Run this instead of ten synchronous PageRank steps.", metavar="NAME"),
    option("--program", "Run your own vertex program instead.", metavar="path.py:Name"),
    SET,
    flag("--estimate", "Start no process: count a superstep's traffic for up to 1,024 workers."),
    option("--message-bytes", "The size of a value in an estimate. Default: 8.", metavar="N", type=COUNT),
    option("--repeat", "Time everything N times, and show the median and range.", metavar="N", type=COUNT),
    option(
        "--latency", "Project a superstep's time on a network, such as 50e-6.", metavar="SECONDS", type=float
    ),
    option(
        "--bandwidth",
        "A worker's bytes a second on that network, such as 1.25e9.",
        metavar="RATE",
        type=float,
    ),
    option(
        "--edge-rate", "A worker's edges a second in a projection. Default: 1e9.", metavar="RATE", type=float
    ),
]


@click.command(cls=Command, params=[FILES, *_COMPARING, *READING, OUTPUT, STATS, REPORT])
def compare(**values: Any) -> None:
    """Run one program under each partitioner, and show the traffic of each."""
    program = _program(values["algorithm"], values["program"], values["settings"])
    check_outputs(values)
    graph = job.read(values)
    with Progress("Comparing") as progress:
        comparison = vf.compare(
            graph,
            values["workers"],
            values["partitioner"],
            program,
            routing=values["routing"] or "auto",
            estimate=bool(values["estimate"]),
            repeat=values["repeat"] or 1,
            **{name: values[name] for name in ("message_bytes", "latency", "bandwidth", "edge_rate")},
            progress=progress.superstep,
        )
    _finish(values, comparison, "Comparison")
    if prints_to_terminal():
        print(comparison)
        return
    say(*comparison.legend)
    if not values["output"]:
        print_tsv(comparison.to_polars())


@click.command(cls=Command, params=[REPORT])
def demo(**values: Any) -> None:
    """Rank a generated web crawl under two partitioners, and show the traffic of both."""
    from vertexflow import generate

    check_outputs(values)
    with Progress("Generating a crawl") as progress:
        graph = generate.web(100_000)
        say(f"A generated web crawl: {graph.summary.size()}")
        pagerank = plugins.load("algorithms", "pagerank")
        comparison = vf.compare(graph, 2, ["hash", "host"], pagerank, progress=progress.superstep)
    _finish(values, comparison, "Demo")

    ranks = comparison.runs[-1].answer
    by_hash, by_host = (stats["traffic"]["bytes"] for stats in comparison.stats)
    print(f"\nThe top pages by PageRank, with an L1 error of at most {ranks.error_bound:.1e}:\n")
    print(format_table(["page", "rank"], ranks.top(10), id_columns=1))
    print("\nThe traffic of the whole run, between 2 workers:\n")
    print(format_table(*traffic_table(comparison.rows, TRAFFIC)))
    print(f"\nPartitioned by host, it sent {by_hash / by_host:.0f} times fewer bytes than by hash.")
    print("Next, try a file of your own: vertexflow pagerank links.csv --top 10")


def _program(algorithm: str | None, reference: str | None, settings: tuple[str, ...]) -> Any:
    if algorithm and reference:
        raise vf.InputError("give --algorithm or --program, not both")
    if reference:
        return load_program(reference, settings)
    if not algorithm:
        if settings:
            raise vf.InputError("--set needs --algorithm or --program")
        return None
    function = plugins.load("algorithms", algorithm)
    arguments = parse_settings(settings, annotations_of(function))
    require_arguments(function, arguments, lambda name: f"--set {name}=...")
    return functools.partial(function, **arguments)


def _finish(values: dict[str, Any], comparison: vf.Comparison, title: str) -> None:
    say(*comparison.notes)
    html = (
        job.page(title, comparison.graph, comparison.runs, comparison.rows, comparison.legend)
        if values["report"]
        else None
    )
    write(values, comparison.to_polars(), comparison.stats, html)
