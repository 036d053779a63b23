"""`vertexflow rank`: several measures of one graph, side by side.

A measure is an algorithm that gives a value for each vertex, or a degree. The command has no options of its
own for them: it takes on those of the algorithms that are named.
"""

from __future__ import annotations

import copy
import dataclasses
import functools
import inspect
import os
import re
import shlex
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import click

import vertexflow as vf
from vertexflow import plugins
from vertexflow.cli.job import run_job, run_summary
from vertexflow.cli.options import FILES, READING, REPORT, RUNNING, WRITING, Command, given, option
from vertexflow.cli.outputs import check_outputs, is_workbook
from vertexflow.cli.parameters import arguments_for, options_of

_DEFAULT = ("pagerank", "in_degree", "out_degree")
_DEGREES: dict[str, Callable[[vf.Graph], Any]] = {
    "degree": lambda graph: graph.out_degree + (graph.in_degree if graph.directed else _loops(graph)),
    "in_degree": lambda graph: graph.in_degree,
    "out_degree": lambda graph: graph.out_degree,
    "out_weight": lambda graph: graph.out_weight,
}
_MEASURE = option(
    "--measure",
    f"Algorithms that give a value for each vertex, or {', '.join(_DEGREES)}. Default: {' '.join(_DEFAULT)}.",
    metavar="NAME...",
    multiple=True,
)
_RUNNING = [one for one in RUNNING if not one.opts[0].startswith("--checkpoint")]
_SHARED = [FILES, _MEASURE, *READING, *_RUNNING, *(one for one in WRITING if one is not REPORT)]


class _Measure(NamedTuple):
    column: str
    name: str
    function: Callable[..., Any] | None  # None for a degree
    options: list[click.Option]  # its algorithm's
    words: list[str]  # the options that were given to it alone

    @classmethod
    def parse(cls, text: str) -> _Measure:
        """From `[COLUMN=]NAME [OPTIONS]`."""
        try:
            first, *words = shlex.split(text) or [""]
        except ValueError as error:
            raise vf.InputError(f"--measure {text!r}: {error}") from None
        column, _, asked = first.rpartition("=")
        name = next((one for one in _names() if _plain(one) == _plain(asked)), "")
        if name in _DEGREES:
            return cls(column or asked, name, None, [], words)
        if not (name and _gives_result(function := plugins.load("algorithms", name))):
            fit = [
                one for one in _names() if one in _DEGREES or _gives_result(plugins.load("algorithms", one))
            ]
            cause = "gives no single value for each vertex" if name else "is unknown"
            raise vf.InputError(f"the measure {asked!r} {cause}: choose from {', '.join(fit)}")
        options = [copy.copy(one) for one in options_of(function)]
        for one in options:
            one.required = False  # it may be given in either of two places, and `arguments_for` insists
        return cls(column or asked, name, function, options, words)

    def own_values(self) -> dict[str, Any]:
        parser = Command(self.name, params=list(self.options), add_help_option=False)
        return given(parser.make_context(f"--measure {self.name}", list(self.words)).params, self.options)

    @property
    def needs_seeds(self) -> bool:
        seeds = self.function and inspect.signature(self.function).parameters.get("seeds")
        return isinstance(seeds, inspect.Parameter) and seeds.default is seeds.empty


class _Rank(Command):
    def make_context(self, info_name: str | None, args: list[str], *rest: Any, **more: Any) -> click.Context:
        """Parse with a command that also has the options of the measures that `args` name."""
        texts, others = _split_measures(args)
        measures = [_Measure.parse(text) for text in texts or _DEFAULT]
        theirs = {one.name: one for measure in measures for one in measure.options}
        whole = Command(
            self.name,
            params=[*_SHARED, *theirs.values()],
            callback=functools.partial(_rank, measures),
            help=self.help,
        )
        return whole.make_context(info_name, others, *rest, **more)


rank = _Rank(
    "rank",
    help="""Several measures side by side, ranked by the first.

    An algorithm's option, such as --start, goes to each measure that takes it. In quotes, a measure may have
    a column name and options of its own.

    \b
    vertexflow rank links.csv --measure pagerank hits in_degree --labels names.csv --output ranks.xlsx
    vertexflow rank links.csv --measure pagerank "trust=pagerank --seed-weights good.csv"
    """,
)


def _rank(measures: list[_Measure], **values: Any) -> None:
    columns = [measure.column for measure in measures]
    for column in (one for one in columns if columns.count(one) > 1):
        raise vf.InputError(f"two measures are called {column!r}; name one, as in --measure other={column}")
    calls = {}
    for measure in measures:
        settings = (
            {"encoding": values["encoding"]} | _share_of(measure, measures, values) | measure.own_values()
        )
        check_outputs(values | settings)
        if measure.function:
            calls[measure.column] = functools.partial(
                measure.function, **arguments_for(measure.function, settings)
            )

    def run(graph: vf.Graph, **options: Any) -> vf.Table:
        from vertexflow.present.side_by_side import side_by_side

        is_whole = not (values["top"] or values["total_by"] or all(one.needs_seeds for one in measures))
        if is_whole and is_workbook(values["output"]):
            from vertexflow.io.workbook import check_rows

            check_rows(graph.num_vertices)
        results = {}
        if calls:
            with vf.engine_for(graph, options) as (engine, rest):  # type: ignore[arg-type]
                results = {column: call(engine, **rest) for column, call in calls.items()}
        notes = [
            f"{column}: {line}"
            for column, result in results.items()
            for line in (run_summary(result.stats), *result.notes)
        ]
        stats = {column: result.stats for column, result in results.items()}
        every = {
            one.column: results[one.column] if one.function else _degrees(graph, one) for one in measures
        }
        return dataclasses.replace(side_by_side(graph, every), stats=stats, notes=tuple(notes))

    run_job(values | {"report": None}, run)


def _share_of(measure: _Measure, measures: list[_Measure], values: dict[str, Any]) -> dict[str, Any]:
    """The options of the whole command that go to this measure.

    Seeds go only to the measures that need them, if any does, so that `pagerank` stays global beside `ppr`.
    """
    share = {}
    for name, value in given(values, measure.options).items():
        takers = [(one, own) for one in measures for own in one.options if own.name == name]
        if name in ("seed", "seed_weights") and any(one.needs_seeds for one in measures):
            takers = [(one, own) for one, own in takers if one.needs_seeds]
        if len({(own.type.name, own.multiple) for _, own in takers}) > 1:
            flag, names = takers[0][1].opts[0], " and ".join(one.name for one, _ in takers)
            advice = f'give it to one, as in --measure "{measure.name} {flag} ..."'
            raise vf.InputError(f"{flag} means different things to {names}; {advice}")
        if any(one is measure for one, _ in takers):
            share[name] = value
    return share


def _split_measures(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The measures, and the other words. Click has no option that takes several words, so this is by hand."""
    measures, others, is_listing, is_first = [], [], False, False
    for word in words:
        if word.partition("=")[0] == "--measure":
            is_listing, is_first, word = True, True, word.partition("=")[2]
            if not word:
                continue
        is_file = os.path.exists(word) and _plain(word) not in map(_plain, _names())
        is_listing &= not word.startswith("-") and (is_first or not is_file)
        if is_listing:
            measures += word.split(",") if re.fullmatch(r"[\w=,-]+", word) else [word]
        else:
            others += ["--measure"] * is_first + [word]
        is_first = False
    if is_first or "--measure" in others:
        raise click.UsageError("--measure needs at least one name")
    return measures, others


def _names() -> list[str]:
    return [*plugins.names("algorithms"), *_DEGREES]


def _plain(name: str) -> str:
    return re.sub("[-_]", "", name.lower())


def _gives_result(function: Callable[..., Any]) -> bool:
    annotation = inspect.signature(function).return_annotation
    return annotation is inspect.Signature.empty or "Result" in str(annotation)


def _degrees(graph: vf.Graph, measure: _Measure) -> vf.Result:
    values = _DEGREES[measure.name](graph)
    return vf.Result(graph, {measure.name: values if values.dtype.kind == "f" else values.astype(int)}, {})


def _loops(graph: vf.Graph) -> Any:
    """An undirected self-loop is held once, and both of its ends count towards a degree."""
    import numpy as np

    if not graph.num_self_loops:
        return 0
    sources, targets, _ = graph.edges()
    return np.bincount(sources[sources == targets], minlength=graph.num_vertices)
