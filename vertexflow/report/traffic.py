"""The table that `compare` shows, for the terminal and for the page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from vertexflow.io.summary import counted

_COLUMNS = {  # heading and format
    "partitioner": ("partitioner", ""),
    "routing": ("routing", ""),
    "workers": ("workers", ","),
    "cut_edges": ("cut edges", ","),
    "messages": ("messages", ","),
    "values": ("values", ","),
    "bytes": ("bytes", ","),
    "imbalance": ("imbalance", ".3f"),
    "peak_mb": ("peak MB", ""),
    "partition_seconds": ("partition s", ".3f"),
    "run_seconds": ("run s", ".3f"),
}


def label(stats: Mapping[str, Any]) -> str:
    routing = "" if stats.get("routing") in (None, "auto") else f", {stats['routing']}"
    return f"{stats['partitioner']}{routing}, {counted(stats['workers'], 'worker')}"


def per_superstep(stats: Mapping[str, Any]) -> dict[str, int]:
    """The mean traffic of the supersteps that sent messages: a run's last one often sends none."""
    steps = stats["traffic"]["by_superstep"]
    steps = [step for step in steps if step["messages"]] or steps
    return {
        key: round(sum(step[key] for step in steps) / max(1, len(steps)))
        for key in ("messages", "values", "bytes")
    }


def traffic_table(
    rows: Sequence[Mapping[str, Any]], omit: Sequence[str] = ()
) -> tuple[list[str], list[list[str]]]:
    """Headings and cells, without a column for workers or routing where all rows share one."""
    alike = [key for key in ("routing", "workers") if len({row[key] for row in rows} - {None}) == 1]
    columns = {
        key: column for key, column in _COLUMNS.items() if key in rows[0] and key not in [*alike, *omit]
    }
    cells = [
        ["" if row[key] is None else format(row[key], spec) for key, (_, spec) in columns.items()]
        for row in rows
    ]
    return [heading for heading, _ in columns.values()], cells
