"""From a function's signature, or a Program's parameters, to command-line options and back."""

from __future__ import annotations

import inspect
import os
import types
import typing
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import click
import numpy as np

import vertexflow as vf
from vertexflow.cli.options import READING, RUNNING, WRITING, option
from vertexflow.plugins import answers_each_seed

# What the usual parameters mean. Another one describes itself with Annotated[int, "Its help."].
_USUAL: dict[str, dict[str, Any]] = {
    "damping": {"metavar": "D", "help": "The probability of following a link."},
    "tol": {"metavar": "T", "help": "The L1 tolerance. For PageRank it bounds the error of the result."},
    "epsilon": {"metavar": "E", "help": "Push while a residual exceeds this, per unit of degree."},
    "iterations": {"metavar": "K", "help": "Run exactly K synchronous steps."},
    "max_iterations": {"metavar": "K", "help": "Fail if --tol is not reached within K steps."},
    "dangling": {"type": click.Choice(["teleport", "uniform"]), "help": "Where the rank of dead ends goes."},
    "solver": {"help": "Plain power iteration, or fewer sweeps."},
    "warm_start": {"metavar": "FILE", "help": "Start from a table of ids and scores, such as an --output."},
    "missing_ok": {"help": "Start cold if the --warm-start file does not exist."},
    "ignore_unknown": {"help": "Leave out the seeds that the graph lacks."},
    "start": {"metavar": "ID", "help": "A vertex to start from."},
    "cutoff": {"metavar": "D", "help": "Search no further than this distance."},
    "paths": {"help": "Also give each vertex's parent, the one before it on a shortest path."},
    "exclude_neighbors": {"help": "List no vertex that the seed has an edge to."},
    "id": {"metavar": "ID", "help": "The vertex to explain."},
    "target": {"metavar": "ID", "help": "The vertex whose rank is traced."},
    "include_seed": {"help": "List each seed among its own results."},
}
_SEED = option("--seed", "A vertex to teleport to. Repeatable.", metavar="ID", multiple=True)
_SEED_WEIGHTS = option("--seed-weights", "A table of seed ids and their weights.", metavar="FILE")
_SETS = "left|right|FILE|ID"
_FROM = option(
    "--from", "The seeds: a side, a file of ids, or an id. Repeatable.", metavar=_SETS, multiple=True
)
_AMONG = option("--among", "The only vertices to list. Repeatable.", metavar=_SETS, multiple=True)
_SHARED = {shared.name for shared in [*READING, *RUNNING, *WRITING]}


def options_of(function: Callable[..., Any]) -> list[click.Option]:
    """One option for each parameter after the graph. `seeds` gets --seed, and --seed-weights or --from."""
    options = []
    for parameter in _parameters(function):
        if parameter.name == "seeds":
            options += [_SEED, _FROM if answers_each_seed(function) else _SEED_WEIGHTS]
        elif parameter.name == "among":
            options.append(_AMONG)
        elif parameter.name != "top":  # which is the shared --top
            options.append(_option(parameter, _annotation(function, parameter)))
    return options


def arguments_for(function: Callable[..., Any], values: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords for `function`, from the values of `options_of(function)`. Tables are read here."""
    arguments = {}
    for parameter in _parameters(function):
        name = parameter.name
        value = values.get(name if name == "top" else _key(name))
        if name == "seeds":
            value = _seeds(values)
        elif name == "among":
            value = _vertex_set(value or (), values["encoding"])
        elif value and _takes_vertices(name, _annotation(function, parameter)):
            value = _one_or_list(value)
        if value is not None and not (isinstance(value, tuple) and not value):
            arguments[name] = value
    require_arguments(
        function, arguments, lambda name: "--seed or --seed-weights" if name == "seeds" else f"--{name}"
    )
    return arguments


def require_arguments(
    function: Callable[..., Any], arguments: Mapping[str, Any], spell: Callable[[str], str]
) -> None:
    for parameter in _parameters(function):
        if parameter.default is parameter.empty and parameter.name not in arguments:
            raise vf.InputError(f"{function.__name__} needs {spell(parameter.name)}")


def annotations_of(function: Callable[..., Any]) -> dict[str, Any]:
    return {parameter.name: _annotation(function, parameter) for parameter in _parameters(function)}


def parse_settings(settings: Iterable[str], annotations: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords that `--set NAME=VALUE` options give, converted to their annotated types."""
    texts: dict[str, list[str]] = {}
    for setting in settings:
        name, equals, text = (part.strip() for part in setting.partition("="))
        if not equals:
            raise vf.InputError(f"--set takes NAME=VALUE, not {setting!r}")
        if name not in annotations:
            raise vf.InputError(
                f"--set {name}: no such parameter (there are: {', '.join(annotations) or 'none'})"
            )
        texts.setdefault(name, []).append(text)
    return {name: _setting(name, given, annotations[name]) for name, given in texts.items()}


def _setting(name: str, texts: list[str], annotation: Any) -> Any:
    if _takes_vertices(name, annotation):
        return _one_or_list(texts)
    if len(texts) > 1:
        raise vf.InputError(f"--set {name} is given more than once")
    reading = _reading(annotation)
    convert = click.types.convert_type(reading["type"])
    try:
        return [convert(part) for part in texts[0].split(",")] if "multiple" in reading else convert(texts[0])
    except click.BadParameter as error:
        raise vf.InputError(f"--set {name}: {error.message}") from None


def _takes_vertices(name: str, annotation: Any) -> bool:
    """Whether a parameter takes one id or a list of them, so that its option may be repeated."""
    return name in ("start", "seeds") and annotation is Any


def _one_or_list(ids: Sequence[str]) -> str | list[str]:
    return ids[0] if len(ids) == 1 else list(ids)


def _parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    _graph, *rest = inspect.signature(function).parameters.values()
    running = {"progress", "on_superstep", "snapshots", *(shared.name for shared in RUNNING)}
    return [p for p in rest if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD) and p.name not in running]


def _annotation(function: Callable[..., Any], parameter: inspect.Parameter) -> Any:
    """Resolved one at a time, because the others may name types that only a type checker imports."""
    if parameter.annotation is parameter.empty:
        return type(parameter.default)
    holder = types.SimpleNamespace(__annotations__={"it": parameter.annotation})
    try:
        return typing.get_type_hints(holder, vars(inspect.getmodule(function)), include_extras=True)["it"]
    except NameError:
        return str


def _key(name: str) -> str:
    """A parameter named like a shared option, `source` say, becomes --with-source."""
    return f"with_{name}" if name in _SHARED else name


def _option(parameter: inspect.Parameter, annotation: Any) -> click.Option:
    declared = {key: value for key, value in _reading(annotation).items() if value is not str}
    settings = {"help": "", "type": str, **_USUAL.get(parameter.name, {}), **declared}
    name = _key(parameter.name).replace("_", "-")
    if settings["type"] is bool:
        return option(
            f"--{name}/--no-{name}" if parameter.default is True else f"--{name}",
            settings["help"],
            is_flag=True,
        )
    if _takes_vertices(parameter.name, annotation):
        settings |= {"multiple": True, "help": f"{settings['help']} Repeatable."}
    if parameter.default not in (None, parameter.empty):
        settings["help"] += f" Default: {parameter.default}."
    flags = "--id --with-target with_target" if parameter.name == "target" else f"--{name}"
    return option(flags, required=parameter.default is parameter.empty, **settings)


def _reading(annotation: Any) -> dict[str, Any]:
    """How click reads a value of this type. Whatever is not a number, a flag or a choice stays text."""
    origin, inner = typing.get_origin(annotation), typing.get_args(annotation)
    if origin is typing.Annotated:
        return {**_reading(inner[0]), "help": " ".join(note for note in inner[1:] if isinstance(note, str))}
    if origin is typing.Literal:
        return {"type": click.Choice(inner)}
    if np.ndarray in (annotation, origin):
        return {"type": float, "multiple": True}
    if origin in (list, Sequence, Iterable):
        return {**_reading(inner[0]), "multiple": True}
    if origin in (typing.Union, types.UnionType):
        members = [member for member in inner if member is not types.NoneType]
        return _reading(members[0] if len(members) == 1 else float if set(members) == {int, float} else str)
    return {"type": annotation if annotation in (bool, int, float, Path) else str}


def _seeds(values: Mapping[str, Any]) -> Any:
    for other in "seed_weights", "from":
        if values.get("seed") and values.get(other):
            raise vf.InputError(f"give --seed or --{other.replace('_', '-')}, not both")
    if values.get("from"):
        return _vertex_set(values["from"], values["encoding"])
    if values.get("seed_weights"):
        return vf.read_id_table(values["seed_weights"], encoding=values["encoding"])
    return list(values.get("seed") or ()) or None


def _vertex_set(texts: Sequence[str], encoding: str | None) -> Any:
    """A side of a bipartite graph, or a list of the ids that are given and of those in the files that are."""
    if len(texts) == 1 and texts[0] in ("left", "right"):
        return texts[0]
    from vertexflow.io.write import parts_in

    ids: list[Any] = []
    for text in texts:
        is_file = os.path.exists(path := os.path.expanduser(text)) and (
            not os.path.isdir(path) or parts_in(path)
        )
        ids += map(str, vf.read_id_list(text, encoding=encoding)) if is_file else [text]
    return ids or None
