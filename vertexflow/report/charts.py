"""The report's charts, as Plotly figures in plain dicts."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from html import escape
from typing import Any

from vertexflow.report.traffic import series

Figure = dict[str, Any]
Stats = Mapping[str, Any]

COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7b52ab", "#8a8a2a"]
GREY = "#9aa3ad"
_DASHES = ["dot", "dash", "dashdot"]
_LOG = {"type": "log", "exponentformat": "SI", "minorloglabels": "complete"}
_SUPERSTEPS = {"title": {"text": "superstep"}, "tickformat": ",d"}
_AGAINST_WORKERS: list[tuple[str, str, dict[str, Any]]] = [  # a row's key, the title and the axis
    ("values", "Values in all", _LOG),
    ("bytes", "Bytes in all", _LOG),
    ("busiest", "The busiest worker's bytes", _LOG),
    ("replication", "Replication", {}),
    ("work_imbalance", "Work imbalance", {}),
    ("projected_seconds", "Projected seconds a superstep (not measured)", _LOG),
    ("run_seconds", "Seconds to run", {"rangemode": "tozero"}),
]


def as_text(text: object) -> str:
    """Plotly reads some HTML tags in its labels, links among them."""
    return escape(str(text), quote=False)


def figure(title: str, traces: list[dict[str, Any]], **layout: Any) -> Figure:
    for axis in "xaxis", "yaxis":
        layout[axis] = {"automargin": True, "gridcolor": "#eceff2", "zeroline": False, **layout.get(axis, {})}
    defaults = {
        "title": {"text": title, "x": 0.02, "font": {"size": 15}},
        "height": 300,
        "margin": {"l": 60, "r": 20, "t": 50, "b": 55},
        "colorway": COLOURS,
        "font": {"family": "system-ui, sans-serif", "color": "#1f2933"},
    }
    return {"data": traces, "layout": defaults | layout}


def styles(rows: Sequence[Stats]) -> dict[str, dict[str, str]]:
    """A line's style for each series, which it keeps on the whole page. The baselines are grey."""
    ours = dict.fromkeys(series(row) for row in rows if row["routing"])
    others = dict.fromkeys(series(row) for row in rows if not row["routing"])
    colours = itertools.product(["solid", *_DASHES], COLOURS)
    greys = itertools.product([GREY, "#3e4c59"], _DASHES)
    return {
        **{name: {"color": c, "dash": dash} for name, (dash, c) in zip(ours, itertools.cycle(colours))},
        **{name: {"color": c, "dash": dash} for name, (c, dash) in zip(others, itertools.cycle(greys))},
    }


def bytes_by_row(rows: Sequence[Stats]) -> Figure:
    style = styles(rows)
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [row["bytes"] for row in rows],
        "y": list(range(len(rows))),
        "texttemplate": "%{x:.3~s}B",
        "marker": {"color": [style[series(row)]["color"] for row in rows]},
    }
    names = {
        "tickvals": bars["y"],
        "ticktext": [as_text(series(row)) + " " for row in rows],
        "autorange": "reversed",
    }
    scale = _LOG | {"title": {"text": "log scale"}}
    return figure("Bytes in all", [bars], xaxis=scale, yaxis=names, height=max(300, 90 + 22 * len(rows)))


def by_worker_count(rows: Sequence[Stats]) -> Iterator[Figure]:
    """A chart for each figure, with a line for each series. Times on too few CPUs are left out."""
    counts = sorted({row["workers"] for row in rows})
    workers = {"type": "log", "tickvals": counts, "title": {"text": "workers"}}
    for key, title, scale in _AGAINST_WORKERS:
        shown = [row for row in rows if row.get(key) and not (key == "run_seconds" and row["oversubscribed"])]
        shown.sort(key=lambda row: row["workers"])
        lines = [
            _line(name, [row[key] for row in own]) | {"x": [row["workers"] for row in own], "line": style}
            for name, style in styles(rows).items()
            if (own := [row for row in shown if series(row) == name])
        ]
        if len({row["workers"] for row in shown}) > 1:
            yield figure(title, lines, xaxis=workers, yaxis=scale, height=360, showlegend=True)


def heat_range(runs: Sequence[Stats]) -> tuple[int, int]:
    """The powers of ten between which all the runs' bytes from one worker to another lie."""
    sizes = [size for stats in runs for row in stats["traffic"].get("matrix", ()) for size in row if size]
    low = math.floor(math.log10(min(sizes, default=1)))
    return low, max(low + 1, math.ceil(math.log10(max(sizes, default=1))))


def who_sends_to_whom(stats: Stats, powers: tuple[int, int]) -> Figure:
    """The colours are logarithmic, because one scale must serve partitions that differ a hundredfold."""
    matrix, ticks = stats["traffic"]["matrix"], list(range(powers[0], powers[1] + 1))
    labels = [f"{10 ** (power % 3)} {['', *'kMGTPE'][power // 3]}B" for power in ticks]
    heat = {
        "type": "heatmap",
        "z": [[round(math.log10(size), 2) if size else None for size in row] for row in matrix],
        "customdata": matrix,
        "zmin": powers[0],
        "zmax": powers[1],
        "xgap": int(len(matrix) <= 16),
        "ygap": int(len(matrix) <= 16),
        "colorscale": [[0, "#ffffd9"], [0.33, "#7fcdbb"], [0.67, "#1d91c0"], [1, "#081d58"]],
        "colorbar": {"thickness": 12, "outlinewidth": 0, "tickvals": ticks, "ticktext": labels},
        "hoverongaps": False,
        "hovertemplate": "%{y} to %{x}: %{customdata:,} bytes<extra></extra>",
    }
    sender = _workers("from worker", stats) | {"autorange": "reversed"}
    return figure("Bytes sent", [heat], xaxis=_workers("to worker", stats), yaxis=sender)


def work_by_worker(stats: Stats) -> Figure:
    bars = {"type": "bar", "y": [worker["work"] for worker in stats["by_worker"]]}
    return figure("Vertices and edges walked", [bars], xaxis=_workers("worker", stats))


def compute_and_waiting(stats: Stats) -> Figure:
    bars = [
        {"type": "bar", "name": name, "y": [worker[f"{name}_seconds"] for worker in stats["by_worker"]]}
        for name in ("compute", "waiting")
    ]
    return figure(
        "Seconds computing and waiting",
        bars,
        barmode="stack",
        legend={"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
        xaxis=_workers("worker", stats),
        colorway=[COLOURS[0], GREY],
    )


def by_superstep(title: str, key: str, runs: Sequence[Stats]) -> Figure:
    lines = [_line(series(stats), [step[key] for step in stats["traffic"]["by_superstep"]]) for stats in runs]
    return figure(title, lines, xaxis=_SUPERSTEPS, yaxis={"rangemode": "tozero"})


def convergence(runs: Sequence[Stats]) -> Figure | None:
    """For the PageRank family: each step's L1 change, under the most that power iteration's can be."""
    if not runs[0].get("residuals"):
        return None
    lines = [_line(series(stats) if len(runs) > 1 else "L1 change", stats["residuals"]) for stats in runs]
    steps = max(len(stats["residuals"]) for stats in runs)
    bound = _line("power iteration's bound", [2 * runs[0]["damping"] ** step for step in range(steps)])
    lines.append(bound | {"mode": "lines", "line": {"color": GREY, "dash": "dash"}})
    lines = [line | {"x0": 1} for line in lines]  # superstep 0 only sets the first ranks
    return figure(
        "Convergence",
        lines,
        xaxis=_SUPERSTEPS,
        yaxis={"type": "log", "exponentformat": "e", "minorloglabels": "none"},
    )


def _workers(title: str, stats: Stats) -> dict[str, Any]:
    return {"title": {"text": title}, "dtick": max(1, stats["workers"] // 8), "ticks": "", "showgrid": False}


def _line(name: str, values: Sequence[float]) -> dict[str, Any]:
    mode = "lines+markers" if len(values) < 50 else "lines"
    return {"type": "scatter", "mode": mode, "name": as_text(name), "y": values, "marker": {"size": 5}}
