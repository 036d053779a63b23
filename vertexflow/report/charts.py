"""The report's charts, as Plotly figures in plain dicts."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

from vertexflow.report.traffic import label

Figure = dict[str, Any]
Stats = Mapping[str, Any]

COLOURS = ["#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#7b52ab", "#8a8a2a"]
GREY = "#9aa3ad"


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


def bytes_by_row(rows: Sequence[Stats]) -> Figure:
    bars = {
        "type": "bar",
        "orientation": "h",
        "x": [row["bytes"] for row in rows],
        "y": list(range(len(rows))),
        "texttemplate": "%{x:.3~s}B",
        "marker": {
            "color": [COLOURS[i % len(COLOURS)] if row["routing"] else GREY for i, row in enumerate(rows)]
        },
    }
    names = {
        "tickvals": bars["y"],
        "ticktext": [as_text(label(row)) + " " for row in rows],
        "autorange": "reversed",
    }
    scale = {"type": "log", "exponentformat": "SI", "dtick": 1, "title": {"text": "log scale"}}
    return figure("Bytes a superstep", [bars], xaxis=scale, yaxis=names, height=max(300, 90 + 22 * len(rows)))


def who_sends_to_whom(stats: Stats) -> Figure:
    heat = {
        "type": "heatmap",
        "z": stats["traffic"]["matrix"],
        "zmin": 0,
        "xgap": 1,
        "ygap": 1,
        "colorscale": [[0, "#f3f7fb"], [0.5, "#56b4e9"], [1, "#08306b"]],
        "colorbar": {"thickness": 12, "outlinewidth": 0},
        "hovertemplate": "%{y} to %{x}: %{z:,} bytes<extra></extra>",
    }
    sender = _workers("from worker", stats) | {"autorange": "reversed"}
    return figure("Bytes sent", [heat], xaxis=_workers("to worker", stats), yaxis=sender)


def compute_and_waiting(stats: Stats) -> Figure:
    bars = [
        {"type": "bar", "name": name, "y": [worker[f"{name}_seconds"] for worker in stats["by_worker"]]}
        for name in ("compute", "waiting")
    ]
    return figure(
        "Seconds computing and waiting",
        bars,
        barmode="stack",
        xaxis=_workers("worker", stats),
        colorway=[COLOURS[0], GREY],
    )


def by_superstep(title: str, key: str, runs: Sequence[Stats]) -> Figure:
    lines = [_line(label(stats), [step[key] for step in stats["traffic"]["by_superstep"]]) for stats in runs]
    return figure(title, lines, xaxis=_SUPERSTEPS, yaxis={"rangemode": "tozero"})


def convergence(runs: Sequence[Stats]) -> Figure | None:
    """For the PageRank family: each step's L1 change, under the most that power iteration's can be."""
    if not runs[0].get("residuals"):
        return None
    lines = [_line(label(stats) if len(runs) > 1 else "L1 change", stats["residuals"]) for stats in runs]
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


_SUPERSTEPS = {"title": {"text": "superstep"}, "tickformat": ",d"}


def _workers(title: str, stats: Stats) -> dict[str, Any]:
    return {"title": {"text": title}, "dtick": 1 + stats["workers"] // 16, "ticks": "", "showgrid": False}


def _line(name: str, values: Sequence[float]) -> dict[str, Any]:
    mode = "lines+markers" if len(values) < 50 else "lines"
    return {"type": "scatter", "mode": mode, "name": as_text(name), "y": values, "marker": {"size": 5}}
