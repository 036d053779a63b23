"""The HTML report: one file, with Plotly inside it, that asks the network for nothing."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from importlib.resources import files
from string import Template
from typing import Any

import numpy as np
from plotly.offline import get_plotlyjs

from vertexflow.graph import Graph
from vertexflow.io.display import html_table
from vertexflow.io.summary import counted
from vertexflow.report import charts
from vertexflow.report.drawing import drawing, place_vertices
from vertexflow.report.recording import Recording
from vertexflow.report.traffic import COSTS, QUALITY, TRAFFIC, label, traffic_table

TOP_VERTICES = 10


def render(
    title: str,
    graph: Graph,
    runs: Sequence[Recording],
    rows: Sequence[Mapping[str, Any]] = (),
    legend: Sequence[str] = (),
) -> str:
    """The page for one run, or for several with the `rows` and `legend` of their Comparison."""
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    program = runs[0].stats.get("program") if runs else None
    sections = [*_comparison(rows, legend), *_supersteps(runs), *_each_run(graph, runs)]
    return template.substitute(
        title=escape(f"{title}: {program or 'an estimate'}"),
        summary=escape(graph.summary.size()),
        body="\n".join(sections),
        plotly=get_plotlyjs(),
    )


def _comparison(rows: Sequence[Mapping[str, Any]], legend: Sequence[str]) -> Iterator[str]:
    if not rows:
        return
    counts = dict.fromkeys(row["workers"] for row in rows)
    # Long times and many digits would push one table of all the figures off the page.
    is_timed = any(row.get("run_seconds") or row.get("partition_seconds_min") for row in rows)
    parts = [TRAFFIC, QUALITY + COSTS] if is_timed else [TRAFFIC + QUALITY + COSTS]
    for count in counts:
        if len(counts) > 1:
            yield f"<h2>{counted(count, 'worker')}</h2>"
        own = [row for row in rows if row["workers"] == count]
        for part in parts:
            yield _table(*traffic_table(own, part), "", "figures")
    yield f"<p>{'<br>'.join(map(escape, legend))}</p>"
    if len(counts) > 1:
        yield "<h2>Against the number of workers</h2>"
        yield _cards(map(_chart, charts.by_worker_count(rows)))
    else:
        yield _chart(charts.bytes_by_row(rows))


def _supersteps(runs: Sequence[Recording]) -> Iterator[str]:
    """The course of the runs with the most workers. All the others too would crowd the charts."""
    if not runs or runs[0].answer is None:  # an estimate
        return
    most = max(run.stats["workers"] for run in runs)
    stats = [run.stats for run in runs if run.stats["workers"] == most]
    if len(stats) < len(runs):
        yield f"<h2>By superstep <small>{counted(most, 'worker')}</small></h2>"
    figures = [
        charts.by_superstep("Bytes sent by superstep", "bytes", stats),
        charts.by_superstep("Active vertices", "active", stats),
        charts.convergence(stats),
    ]
    top = runs[0].answer.to_polars().head(TOP_VERTICES)
    yield _cards([*map(_chart, filter(None, figures)), _table(top.columns, top.iter_rows(), "Top vertices")])


def _each_run(graph: Graph, runs: Sequence[Recording]) -> Iterator[str]:
    points = place_vertices(graph) if runs and runs[0].frames else None
    powers = charts.heat_range([run.stats for run in runs])
    for run in runs:
        stats = run.stats
        if "matrix" not in stats["traffic"]:  # an estimate for very many workers
            continue
        yield f"<h2>{escape(label(stats))} <small>{_facts(stats)}</small></h2>"
        figures = [charts.who_sends_to_whom(stats, powers), charts.work_by_worker(stats)]
        if run.answer is not None and not stats["oversubscribed"]:
            figures.append(charts.compute_and_waiting(stats))
        yield _cards(map(_chart, figures), "small")
        if points is not None:
            yield _chart(drawing(graph, points, run), wide=True)


def _facts(stats: Mapping[str, Any]) -> str:
    facts = [
        counted(stats["supersteps"], "superstep"),
        counted(stats["cut_edges"], "cut edge"),
        counted(stats["traffic"]["bytes"], "byte"),
        f"work imbalance {stats['work_imbalance']:.3f}",
    ]
    if stats.get("error_bound") is not None:
        facts.append(f"error bound {stats['error_bound']:.1e}")
    if stats.get("oversubscribed"):
        facts.append("too few CPUs for times")
    return ", ".join(facts)


def _cards(cards: Iterable[str], kind: str = "") -> str:
    return f'<div class="cards {kind}">{"".join(cards)}</div>'


def _chart(figure: charts.Figure, wide: bool = False) -> str:
    data = json.dumps(figure, allow_nan=False).replace("<", "\\u003c")  # so that no id can end the script
    return (
        f'<figure class="{"wide" * wide}"><div></div><script type="application/json">{data}</script></figure>'
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]], caption: str, kind: str = "") -> str:
    cells = np.array(list(rows), object).reshape(-1, len(headings))
    return (
        f'<section class="{kind}">{html_table(dict(zip(headings, cells.T, strict=True)), caption)}</section>'
    )
