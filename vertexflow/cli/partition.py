"""`vertexflow partition`: write a graph as a store."""

from __future__ import annotations

from typing import Any

import click

import vertexflow as vf
from vertexflow.cli import job
from vertexflow.cli.options import COUNT, FILES, PARTITIONERS, READING, Command, given, option, with_flags
from vertexflow.cli.progress import Progress
from vertexflow.io.summary import counted
from vertexflow.report.terminal import say

_STORING = [
    option(
        "--workers",
        "How many will run it. Needed, but under mpiexec the default is the ranks.",
        metavar="N",
        type=COUNT,
    ),
    option("--output", "The folder to write.", metavar="STORE", required=True),
    option("--partitioner", f"{PARTITIONERS}. Default: host for URLs, else range.", metavar="NAME"),
    option(
        "--memory",
        "The most that a process may use, such as 2GB. Default: 4GB, or what the vertices need.",
        metavar="SIZE",
    ),
]


@click.command(cls=Command, params=[FILES, *_STORING, *READING])
def partition(files: tuple[str, ...], **values: Any) -> None:
    """Write a graph of any size once, as shards that every command can run."""
    options = given(values, [*_STORING, *READING])
    source = (
        job.read({"files": files, **given(values, READING)})
        if options.pop("largest_component", False)
        else files
    )
    with Progress(f"Reading {files[0]}") as progress:

        def show(stage: str) -> None:
            progress.text = stage

        graph = vf.partition(source, progress=show, together=True, **options)
    if source is files:
        say(*map(with_flags, graph.summary.lines()))
    assert graph.store
    workers = counted(graph.store.workers, "worker")
    say(f"Wrote {values['output']} for {workers}, split by {graph.store.partitioner}.")
