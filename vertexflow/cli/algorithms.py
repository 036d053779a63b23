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
from vertexflow.cli.options import FILES, READING, RUNNING, WRITING, Command, option
from vertexflow.cli.parameters import arguments_for, options_of, parse_settings

_EACH = option(
    "--each", "One query for each seed in this file, or for all. --top is then per seed.", metavar="FILE|all"
)
SET = option("--set settings", "A parameter's value. Repeatable.", metavar="NAME=VALUE", multiple=True)


def algorithm_command(name: str) -> click.Command:
    """The command for the function installed under this name, with options from its signature."""
    function = plugins.load("algorithms", name)
    options = options_of(function)
    if name == "related":  # each seed is a query of its own, so a weight would mean nothing
        options = [option for option in options if option.name != "seed_weights"]
    if name == "ppr":
        known = {option.name for option in options}
        options += [
            _EACH,
            *(o for o in options_of(plugins.load("algorithms", "related")) if o.name not in known),
        ]

    def callback(**values: Any) -> None:
        run_job(values, _bind_ppr(function, values) if name == "ppr" else _bind(function, values))

    summary = (inspect.getdoc(function) or "").partition("\n\n")[0].replace("`", "")
    parameters = [FILES, *options, *READING, *RUNNING, *WRITING]
    return Command(name, params=parameters, callback=callback, help=summary)


def _bind(function: Callable[..., Any], values: dict[str, Any], **more: Any) -> Callable[..., Any]:
    return functools.partial(function, **arguments_for(function, values), **more)


def _bind_ppr(function: Callable[..., Any], values: dict[str, Any]) -> Callable[..., Any]:
    if sum(bool(values[name]) for name in ("seed", "seed_weights", "each")) != 1:
        raise vf.InputError("ppr needs exactly one of --seed, --seed-weights and --each")
    if not values["each"]:
        return _bind(function, values)
    seeds = None if values["each"] == "all" else vf.read_id_list(values["each"], encoding=values["encoding"])
    return _bind(plugins.load("algorithms", "related"), values, seeds=seeds)


def load_program(reference: str, settings: tuple[str, ...]) -> vf.Program:
    """An instance of the Program at `path.py:Name`, with the parameters that `--set` gives."""
    program = plugins.load_from_file(reference)
    if not (isinstance(program, type) and issubclass(program, vf.Program)):
        raise vf.InputError(f"{reference} is not a subclass of vertexflow.Program")
    by_vertex = dict.fromkeys(program.declared(vf.State), Path)  # given as a table of ids and numbers
    arguments = parse_settings(settings, program.parameters() | by_vertex)
    for name in arguments.keys() & by_vertex:
        ids, numbers = vf.read_id_table(arguments[name])
        arguments[name] = dict(zip(ids, numbers.tolist(), strict=True))
    return program(**arguments)


@click.command(
    cls=Command,
    params=[
        FILES,
        option("--program", "The vertex program: a class in a file.", metavar="path.py:Name", required=True),
        SET,
        *READING,
        *RUNNING,
        *WRITING,
    ],
)
def run(**values: Any) -> None:
    """Run a vertex program of your own."""
    run_job(values, functools.partial(vf.run, program=load_program(values["program"], values["settings"])))
