"""`vertexflow generate`: write a seeded graph."""

from __future__ import annotations

from typing import Any

import click

from vertexflow.cli.options import Command, flag, given, option
from vertexflow.cli.outputs import check_outputs, print_tsv, write
from vertexflow.cli.progress import Progress

_SHAPING = [
    option("--vertices", "How many vertices.", metavar="N", type=int, required=True),
    option("--seed", "The same seed gives the same graph. Default: 0.", metavar="S", type=int),
    flag("--urls/--integers", "The ids of a web graph. Default: URLs."),
    flag("--weighted", "Add weights from 1 to 100."),
    flag("--shuffled", "Deal the ids out at random, so that they reveal no structure."),
]


@click.command(
    cls=Command,
    params=[
        click.Argument(["shape"], type=click.Choice(["web", "rmat", "grid"])),
        *_SHAPING,
        option("--output", "A .csv, .tsv or .parquet file. Default: standard output.", metavar="FILE"),
    ],
)
def generate(shape: str, output: str | None, **values: Any) -> None:
    """Write a generated web crawl, social network (rmat) or road network (grid)."""
    from vertexflow.generate import edges

    check_outputs({"output": output})
    with Progress("Generating"):
        rows = edges(shape, **given(values, _SHAPING)).to_polars()
    if output:
        write({"output": output}, rows)
    else:
        print_tsv(rows)
