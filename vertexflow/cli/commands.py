"""The list of commands: one for each installed algorithm, and the tools."""

from __future__ import annotations

import click

from vertexflow import plugins
from vertexflow.cli.algorithms import algorithm_command, run
from vertexflow.cli.compare import compare, demo
from vertexflow.cli.generate import generate
from vertexflow.cli.measures import rank
from vertexflow.cli.partition import partition
from vertexflow.errors import InputError


class _Commands(click.Group):
    """Loads an algorithm only when it is named, or when --help lists it."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return [*(name for name in plugins.names("algorithms") if name not in self.commands), *self.commands]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        # Another package's algorithm keeps the name `rank`, which the first release left free.
        is_tool = cmd_name in self.commands and cmd_name != "rank"
        if is_tool or cmd_name not in plugins.names("algorithms"):
            return self.commands.get(cmd_name)
        return algorithm_command(cmd_name)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {"Algorithms": [], "Tools": []}
        for name in self.list_commands(ctx):
            try:
                command = self.get_command(ctx, name)
                assert command
                summary = command.get_short_help_str(200)
            except InputError as error:  # one broken package must not hide the other commands
                summary = str(error)
            sections["Tools" if name in self.commands else "Algorithms"].append((name, summary))
        for title, rows in sections.items():
            with formatter.section(title):
                formatter.write_dl(rows)


@click.group(
    cls=_Commands,
    commands=[rank, run, compare, partition, generate, demo],
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
)
@click.version_option(package_name="vertexflow")
def vertexflow() -> None:
    """Rank and analyse graphs with vertex programs, compiled and run across worker processes.

    \b
    vertexflow demo
    vertexflow pagerank links.csv --top 10
    vertexflow pagerank --help
    """
