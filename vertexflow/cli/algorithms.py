"""A command for every installed algorithm, and `run` for a Program in a user's file."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import vertexflow as vf
from vertexflow import plugins
from vertexflow.cli.job import run_job
from vertexflow.cli.options import FILES, READING, RUNNING, WRITING, Command, flag, option
from vertexflow.cli.parameters import arguments_for, options_of, parse_settings

_EACH = option(
    "--each", "One query for each seed in this file, or for all. --top is then per seed.", metavar="FILE|all"
)
SET = option("--set settings", "A parameter's value. Repeatable.", metavar="NAME=VALUE", multiple=True)


def algorithm_command(name: str) -> click.Command:
    """The command for the function installed under this name, with options from its signature.

    A function's attribute `each` may name another that answers many seeds at once. It is offered as --each.
    """
    function = plugins.load("algorithms", name)
    options, each = options_of(function), getattr(function, "each", None)
    if each:
        known = {option.name for option in options} | {"from"}  # which is --each here
        options += [_EACH, *(option for option in options_of(each) if option.name not in known)]

    def callback(**values: Any) -> None:
        if each and sum(bool(values.get(way)) for way in ("seed", "seed_weights", "each")) != 1:
            raise vf.InputError(f"{name} needs exactly one of --seed, --seed-weights and --each")
        for name_of_many in {"among", "exclude_neighbors"} if each and not values["each"] else ():
            if values.get(name_of_many):
                raise vf.InputError(
                    f"--{name_of_many.replace('_', '-')} needs --each, or the command `related`"
                )
        run_job(values, _bind_each(each, values) if each and values["each"] else _bind(function, values))

    summary = (inspect.getdoc(function) or "").partition("\n\n")[0].replace("`", "")
    parameters = [FILES, *options, *READING, *RUNNING, *WRITING]
    return Command(name, params=parameters, callback=callback, help=summary)


def _bind(function: Callable[..., Any], values: dict[str, Any]) -> Callable[..., Any]:
    return functools.partial(function, **arguments_for(function, values))


def _bind_each(function: Callable[..., Any], values: dict[str, Any]) -> Callable[..., Any]:
    seeds = None if values["each"] == "all" else vf.read_id_list(values["each"], encoding=values["encoding"])
    return functools.partial(_bind(function, values), seeds=seeds)


def load_program(reference: str, settings: tuple[str, ...]) -> vf.Program:
    """An instance of the Program at `path.py:Name`, with the parameters that `--set` gives."""
    program = plugins.load_from_file(reference)
    if not (isinstance(program, type) and issubclass(program, vf.Program)):
        raise vf.InputError(f"{reference} is not a subclass of vertexflow.Program")
    by_vertex = dict.fromkeys(program.declared(vf.State), Path)  # given as a table of ids and numbers
    arguments = parse_settings(settings, program.parameters() | by_vertex)
    for name in arguments.keys() & by_vertex:
        arguments[name] = vf.read_id_table(arguments[name])
    return program(**arguments)


@click.command(
    cls=Command,
    params=[
        FILES,
        option("--program", "The vertex program: a class in a file.", metavar="path.py:Name", required=True),
        SET,
        flag("--check", "Fail if the answer depends on a hint, on compiling or on the partition."),
        *READING,
        *RUNNING,
        *WRITING,
    ],
)
def run(**values: Any) -> None:
    """Run a vertex program of your own."""
    runner = vf.check if values["check"] else vf.run
    run_job(values, functools.partial(runner, program=load_program(values["program"], values["settings"])))
