"""What a benchmark is, what it yields, and how that is printed."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any


class WrongAnswer(Exception):
    """A contender's answer failed its check, so its time means nothing."""


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: float
    peak: int | None = None  # bytes, summed over processes
    answer: Any = None
    first: float | None = None  # the seconds of the very first run in a new process


@dataclass(frozen=True)
class Row:
    ours: Timing
    peers: Sequence[Timing]
    check: str  # what was verified
    at_least: float | None = None  # the target for `ratio`
    goal: tuple[str, bool] | None = None  # any other target, and whether it holds

    @property
    def best(self):
        return min(self.peers, key=lambda peer: peer.seconds)

    @property
    def ratio(self):
        """Above 1, vertexflow is the faster."""
        return self.best.seconds / self.ours.seconds

    @property
    def first_ratio(self):
        """The same for each side's very first run, where that was timed."""
        return self.ours.first and self.best.first and self.best.first / self.ours.first

    def without_answers(self):
        ours, *peers = (replace(timing, answer=None) for timing in (self.ours, *self.peers))
        return replace(self, ours=ours, peers=peers)


@dataclass(frozen=True)
class Case:
    work: str
    graph: str
    measure: Callable[[], Row]
    mean: str = ""  # the geometric mean that this row counts towards, if any


def require(holds, complaint):
    if not holds:
        raise WrongAnswer(complaint)


COLUMNS = ["Work", "Graph", "vertexflow", "Against", "Ratio", "In a new process", "Peak MB", "Check"]
DETAILS = ["Target", "Other peers"]  # for whoever tunes the engine, and not for the manual


def cells(case, row):
    """A row's cells by column. In the place of a Row, it takes the exception that measuring it raised."""
    named = {"Work": case.work, "Graph": case.graph}
    if isinstance(row, Exception):
        return named | {"Check": f"**failed**: {row!r}"}
    goals = [(f"{row.at_least:.2g}x", row.ratio >= row.at_least)] if row.at_least else []
    goals += [row.goal] if row.goal else []
    others = sorted((peer for peer in row.peers if peer is not row.best), key=lambda peer: peer.seconds)
    return named | {
        "vertexflow": duration(row.ours.seconds),
        "Against": f"{row.best.name} {duration(row.best.seconds)}",
        "Ratio": factor(row.ratio),
        "In a new process": row.first_ratio and f"{duration(row.ours.first)}, {factor(row.first_ratio)}",
        "Peak MB": " vs ".join(f"{timing.peak / 1e6:,.0f}" for timing in (row.ours, row.best) if timing.peak),
        "Check": row.check,
        "Target": "; ".join(f"{text} {'met' if met else '**missed**'}" for text, met in goals),
        "Other peers": ", ".join(f"{peer.name} {duration(peer.seconds)}" for peer in others),
    }


def means(measured):
    """The cells of each geometric mean that these pairs of a Case and its Row count towards."""
    for name in dict.fromkeys(case.mean for case, _ in measured if case.mean):
        rows = [row for case, row in measured if case.mean == name]
        if len(rows) > 1 and not any(isinstance(row, Exception) for row in rows):
            firsts = [row.first_ratio for row in rows]
            yield {
                "Work": "**geometric mean**",
                "Graph": f"{name}, {len(rows)} rows",
                "Ratio": f"**{factor(statistics.geometric_mean(row.ratio for row in rows))}**",
                "In a new process": all(firsts) and factor(statistics.geometric_mean(firsts)),
            }


def factor(ratio):
    return f"{ratio:,.0f}x" if ratio >= 99.5 else f"{ratio:.{3 if ratio >= 1 else 2}g}x"


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def markdown(lines, columns):
    """A table of rows of cells, without the columns that are empty throughout."""
    kept = [column for column in columns if any(line.get(column) for line in lines)]
    table = [kept, ["---"] * len(kept), *([line.get(column) or "" for column in kept] for line in lines)]
    return "\n".join("| " + " | ".join(line) + " |" for line in table)
