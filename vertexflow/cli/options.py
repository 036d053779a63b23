"""The options that commands share. Each is named after the library keyword that it feeds."""

from __future__ import annotations

import ast
import contextlib
import re
import shlex
from collections.abc import Iterable
from typing import Any

import click

COUNT = click.IntRange(min=1)
FORMATS = [
    *("table", "parquet", "excel", "matrix", "mtx", "konect", "metis", "dimacs", "adjlist", "edgelist"),
    *("graphalytics", "graphml", "gexf", "gml", "pajek"),
]
ROUTING = click.Choice(["auto", "greedy", "least", "raw", "combine", "mirror"])
PARTITIONERS = "hash, range, host, domain, ldg, metis, cover, path.py:function, or a file of ids and workers"


def option(flags: str, help: str, **settings: Any) -> click.Option:
    """An option that is None unless given, so that the library's own default applies."""
    if not settings.get("required"):  # to click, even a default of None is a value
        settings.setdefault("default", None)
    return click.Option(flags.split(), help=help, **settings)


def flag(flags: str, help: str) -> click.Option:
    return option(flags, help, is_flag=True)


FILES = click.Argument(["files"], metavar="FILE...", nargs=-1, required=True)

READING = [
    option("--source", "The column of sources: a name, or a position from 1.", metavar="COL"),
    option("--target", "The column of targets.", metavar="COL"),
    option("--weight", "The column of edge weights.", metavar="COL"),
    option("--edge-data", "A column to keep with the edges. Repeatable.", metavar="COL", multiple=True),
    flag("--unweighted", "Ignore the file's weights."),
    flag("--undirected", "Every edge runs both ways."),
    flag("--reverse", "Every edge runs from its target to its source."),
    flag("--bipartite/--no-bipartite", "Whether sources and targets are two kinds of vertex."),
    flag("--keep-duplicates", "Count repeated rows as parallel edges."),
    flag("--drop-self-loops", "Leave out edges from a vertex to itself."),
    option(
        "--where",
        "Keep only matching rows; also != ^= < <= > >=. Repeatable.",
        metavar="COL=VALUE",
        multiple=True,
    ),
    option("--merge", "A table of ids and the id that each becomes, such as redirects.", metavar="FILE"),
    flag("--largest-component", "Keep only the largest weakly connected component."),
    option("--vertices", "More vertices, one id a line.", metavar="FILE"),
    flag("--header/--no-header", "Whether the first row names the columns."),
    option("--separator", "The text between cells. Default: from the file.", metavar="TEXT"),
    option("--skip-rows", "Pass over the first N lines.", metavar="N", type=click.IntRange(min=0)),
    option("--sheet", "The sheet of a workbook.", metavar="NAME"),
    option("--encoding", "The text encoding, if not UTF-8.", metavar="NAME"),
    option(
        "--format",
        f"One of {', '.join(FORMATS)}. Default: from the file.",
        metavar="NAME",
        type=click.Choice(FORMATS),
    ),
]

RUNNING = [
    option(
        "--workers", "Worker processes. Default: by the graph's size and the CPUs.", metavar="N", type=COUNT
    ),
    option("--partitioner", f"{PARTITIONERS}. Default: host for URLs, else range.", metavar="NAME"),
    option(
        "--routing",
        "How messages cross workers. Default: auto, which sends little and evens the work.",
        type=ROUTING,
    ),
    flag("--interpreted", "Run the program as plain Python, for print and breakpoints."),
    option("--max-supersteps", "Fail if the run needs more supersteps.", metavar="K", type=COUNT),
    option(
        "--stall-limit",
        "Fail if a worker makes no progress for this long.",
        metavar="SECONDS",
        type=click.FloatRange(min=0, min_open=True),
    ),
    option("--checkpoint", "Save progress in this folder, and resume from it.", metavar="DIR"),
    option("--checkpoint-every", "Supersteps between checkpoints.", metavar="K", type=COUNT),
]

TOP = option("--top", "Only the first K rows.", metavar="K", type=COUNT)
OUTPUT = option("--output", "Write the rows to a .csv, .tsv, .parquet or .xlsx file.", metavar="FILE")
STATS = option("--stats", "Write the counts, traffic and timings as JSON.", metavar="FILE")
REPORT = option("--report", "Write an HTML page of charts that works offline.", metavar="FILE")
LABELS = option(
    "--labels", "A table of ids and columns to show beside them. Repeatable.", metavar="FILE", multiple=True
)
TOTAL_BY = option(
    "--total-by", "Add up the rows by a label, or by the host or folder of URLs.", metavar="NAME"
)
WRITING = [LABELS, TOTAL_BY, TOP, OUTPUT, STATS, REPORT]


def given(values: dict[str, Any], options: Iterable[click.Parameter]) -> dict[str, Any]:
    """The values of those options that the user gave, by keyword."""
    names = {option.name for option in options}
    return {name: value for name, value in values.items() if name in names and value not in (None, ())}


def with_flags(message: str) -> str:
    """A message for the command line: `header=False` becomes --no-header, and `weight=` --weight."""
    names = "|".join(["memory", "missing_ok", *(str(option.name) for option in READING + RUNNING)])

    def as_flag(keyword: re.Match[str]) -> str:
        name, value = keyword[1].replace("_", "-"), keyword[2]
        if value in ("", "True", "False"):
            return f"--{'no-' * (value == 'False')}{name}"
        with contextlib.suppress(SyntaxError, ValueError):
            value = ast.literal_eval(value)
        return f"--{name} {shlex.quote(str(value))}"

    return re.sub(rf"`({names})=([^`\n]*)`", as_flag, message)


class Command(click.Command):
    """A command that ignores no option. Its help lists its own first, then the shared ones by topic."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Refuse a second value for an option that takes one, where click would keep only the last."""
        _, _, seen = self.make_parser(ctx).parse_args(list(args))
        for one in seen:
            if not isinstance(one, click.Option) or one.multiple:
                continue
            if one.is_flag and {*one.opts} & {*args} and {*one.secondary_opts} & {*args}:
                raise click.UsageError(f"give {one.opts[0]} or {one.secondary_opts[0]}, not both", ctx)
            if not one.is_flag and seen.count(one) > 1:
                raise click.UsageError(f"{one.opts[0]} takes one value, and is given more than once", ctx)
        return super().parse_args(ctx, args)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        shared = {"Reading": READING, "Running": RUNNING, "Writing": WRITING}
        sections: dict[str, list[tuple[str, str]]] = {title: [] for title in ["Options", *shared]}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                title = next((title for title, options in shared.items() if parameter in options), "Options")
                sections[title].append(record)
        for title, records in sections.items():
            if records:
                with formatter.section(title):
                    formatter.write_dl(records)
