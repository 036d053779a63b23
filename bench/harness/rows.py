"""What a benchmark is, what it yields, and how that is printed."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any


class WrongAnswer(Exception):
    """A contender's answer failed its check, so its time means nothing."""


@dataclass(frozen=True)
class Timing:
    name: str
    seconds: float
    peak: int | None = None  # bytes, summed over processes
    answer: Any = None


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


@dataclass(frozen=True)
class Case:
    work: str
    graph: str
    measure: Callable[[], Row]


def require(holds, complaint):
    if not holds:
        raise WrongAnswer(complaint)


HEADER = ["Work", "Graph", "vertexflow", "Against", "Ratio", "Target", "Peak MB", "Check", "Other peers"]


def cells(case, row):
    goals = [(f"{row.at_least:.2g}x", row.ratio >= row.at_least)] if row.at_least else []
    goals += [row.goal] if row.goal else []
    others = sorted((peer for peer in row.peers if peer is not row.best), key=lambda peer: peer.seconds)
    return [
        case.work,
        case.graph,
        duration(row.ours.seconds),
        f"{row.best.name} {duration(row.best.seconds)}",
        f"{row.ratio:,.0f}x" if row.ratio >= 99.5 else f"{row.ratio:.{3 if row.ratio >= 1 else 2}g}x",
        "; ".join(f"{text} {'met' if met else '**missed**'}" for text, met in goals),
        " vs ".join(f"{timing.peak / 1e6:,.0f}" for timing in (row.ours, row.best) if timing.peak),
        row.check,
        ", ".join(f"{peer.name} {duration(peer.seconds)}" for peer in others),
    ]


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def markdown(lines):
    """A table of rows of cells, without the columns that are empty throughout."""
    kept = [column for column in range(len(HEADER)) if any(line[column] for line in lines)]
    table = [HEADER, ["---"] * len(HEADER), *lines]
    return "\n".join("| " + " | ".join(line[column] for column in kept) + " |" for line in table)
