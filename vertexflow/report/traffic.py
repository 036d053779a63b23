"""The rows that `compare` gives, and their tables for the terminal and for the page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from vertexflow.io.summary import counted
from vertexflow.report.projection import Projection

Row = Mapping[str, Any]

_COLUMNS = {  # heading and format
    "partitioner": ("partitioner", ""),
    "routing": ("routing", ""),
    "workers": ("workers", ","),
    "cut_edges": ("cut edges", ","),
    "supersteps": ("supersteps", ","),
    "messages": ("messages", ","),
    "values": ("values", ","),
    "bytes": ("bytes", ","),
    "busiest": ("busiest", ","),
    "cut_share": ("cut", ".1%"),
    "replication": ("replication", ".3f"),
    "imbalance": ("imbalance", ".3f"),
    "work_imbalance": ("work imbalance", ".3f"),
    "peak_mb": ("peak MB", ""),
    "partition_seconds": ("partition s", ".3f"),
    "run_seconds": ("run s", ".3f"),
    "projected_seconds": ("projected ms", ",.3f"),
}
TRAFFIC = ("cut_edges", "supersteps", "messages", "values", "bytes", "busiest")
QUALITY = ("cut_share", "replication", "imbalance", "work_imbalance")
COSTS = ("peak_mb", "partition_seconds", "run_seconds", "projected_seconds")


def series(row: Row) -> str:
    """A row's name without its worker count. Statistics serve as a row here and in `label`."""
    return str(row["partitioner"]) + ("" if row.get("routing") in (None, "auto") else f", {row['routing']}")


def label(row: Row) -> str:
    return f"{series(row)}, {counted(row['workers'], 'worker')}"


def row_of(stats: Row, projection: Projection | None) -> dict[str, Any]:
    """The figures of a run or an estimate. With a projection, every superstep that sends must be full."""
    traffic, cut = stats["traffic"], stats.get("cut_edges")
    row = {key: stats.get(key) for key in ("partitioner", "workers", "routing", "cut_edges", "supersteps")}
    row |= {key: traffic[key] for key in ("messages", "values", "bytes", "busiest")}
    row["cut_share"] = None if cut is None else cut / max(1, stats["edges"])
    row |= {key: stats.get(key) for key in ("replication", "imbalance", "work_imbalance")}
    row["partition_seconds"] = stats["seconds"]["partition"]
    if "estimated" not in stats:
        row["peak_mb"] = " ".join(f"{worker['peak_memory'] / 1e6:.0f}" for worker in stats["by_worker"])
        row |= {"run_seconds": stats["seconds"]["compute"], "oversubscribed": stats["oversubscribed"]}
    for name, key in ("partition", "partition_seconds"), ("compute", "run_seconds"):
        if times := stats.get("repeats", {}).get(name):
            row |= {f"{key}_min": min(times), f"{key}_max": max(times)}
    if projection:
        most_work = max(worker["work"] for worker in stats["by_worker"])
        sending = sum(step["values"] > 0 for step in traffic["by_superstep"]) or stats["supersteps"]
        row["projected_seconds"] = projection.seconds(most_work, traffic["busiest"] / sending)
    return row


def traffic_table(rows: Sequence[Row], figures: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    """Headings and cells for those of the figures that some row has, and the rows that have any.

    Workers and routing get a column only where they vary.
    """
    names = [key for key in ("routing", "workers") if len({row[key] for row in rows} - {None}) > 1]
    figures = [key for key in figures if any(row.get(key) is not None for row in rows)]
    keys = ["partitioner", *names, *figures]
    cells = [
        [_cell(row, key) for key in keys] for row in rows if any(row[key] is not None for key in figures)
    ]
    return [_COLUMNS[key][0] for key in keys], cells


def _cell(row: Row, key: str) -> str:
    value, spec = row[key], _COLUMNS[key][1]
    if value is None:
        return ""
    if key == "peak_mb":
        return str(max(map(int, value.split())))
    text = format(value * 1000 if key == "projected_seconds" else value, spec)
    if row.get(f"{key}_min") is not None:
        text += f" ({row[key + '_min']:{spec}}-{row[key + '_max']:{spec}})"
    return text + "*" * (key == "run_seconds" and row["oversubscribed"])
