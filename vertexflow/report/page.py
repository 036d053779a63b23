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
from vertexflow.report import charts
from vertexflow.report.drawing import drawing, place_vertices
from vertexflow.report.recording import Recording
from vertexflow.report.traffic import label, traffic_table

TOP_VERTICES = 10


def render(
    title: str, graph: Graph, runs: Sequence[Recording], rows: Sequence[Mapping[str, Any]] = ()
) -> str:
    """The page for one run, or for several with the `rows` of their Comparison."""
    template = Template(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    return template.substitute(
        title=escape(title),
        summary=escape(graph.summary.size()),
        body="\n".join(_sections(graph, runs, rows)),
        plotly=get_plotlyjs(),
    )


def _sections(graph: Graph, runs: Sequence[Recording], rows: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    stats = [run.stats for run in runs]
    if rows:
        headings, cells = traffic_table(rows)
        yield _table(headings, cells, "Messages, values and bytes are those of one superstep.", "figures")
    if runs[0].answer is None:  # an estimate
        yield _chart(charts.bytes_by_row(rows), wide=True)
        return
    overview = [
        charts.bytes_by_row(rows) if rows else None,
        charts.by_superstep("Bytes sent by superstep", "bytes", stats),
        charts.by_superstep("Active vertices", "active", stats),
        charts.convergence(stats),
    ]
    cards = [_chart(figure) for figure in overview if figure]
    yield from cards
    top = runs[0].answer.to_polars().head(TOP_VERTICES)
    yield _table(top.columns, top.iter_rows(), "Top vertices", "" if len(cards) % 2 else "wide")

    points = place_vertices(graph) if runs[0].frames else None
    for run in runs:
        yield f"<h2>{escape(label(run.stats))} <small>{_facts(run.stats)}</small></h2>"
        yield _chart(charts.who_sends_to_whom(run.stats))
        yield _chart(charts.compute_and_waiting(run.stats))
        if points is not None:
            yield _chart(drawing(graph, points, run), wide=True)


def _facts(stats: Mapping[str, Any]) -> str:
    facts = [
        f"{stats['supersteps']:,} supersteps",
        f"{stats['cut_edges']:,} cut edges",
        f"{stats['traffic']['bytes']:,} bytes",
        f"imbalance {stats['imbalance']:.3f}",
    ]
    if stats.get("error_bound") is not None:
        facts.append(f"error bound {stats['error_bound']:.1e}")
    return ", ".join(facts)


def _chart(figure: charts.Figure, wide: bool = False) -> str:
    data = json.dumps(figure, allow_nan=False).replace("<", "\\u003c")  # so that no id can end the script
    return (
        f'<figure class="{"wide" * wide}"><div></div><script type="application/json">{data}</script></figure>'
    )


def _table(headings: Sequence[str], rows: Iterable[Sequence[Any]], caption: str, kind: str) -> str:
    cells = np.array(list(rows), object).reshape(-1, len(headings))
    return (
        f'<section class="{kind}">{html_table(dict(zip(headings, cells.T, strict=True)), caption)}</section>'
    )
