"""Which columns of a table hold the sources, targets and weights. Files and frames share these rules."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from vertexflow.errors import InputError
from vertexflow.io.display import listed
from vertexflow.io.options import Column, Condition, ReadOptions
from vertexflow.io.summary import LoadFacts

# In order of preference: a crawler's export has Source, Destination and an unrelated Target.
USUAL_PAIRS = (
    ("source", "destination"),
    ("source", "target"),
    ("from", "to"),
    ("~from", "~to"),
    ("src", "dst"),
    ("src", "tgt"),
)


class Shape(NamedTuple):
    """What a table looks like. Columns count from 0."""

    names: Sequence[str] | None
    width: int
    numeric: frozenset[int] = frozenset()
    empty: frozenset[int] = frozenset()  # no name and no values, as a trailing separator leaves

    def label(self, column: int) -> str:
        return (
            f"column {self.names[column]!r}" if self.names and self.names[column] else f"column {column + 1}"
        )

    def find(self, given: Column, option: str) -> int:
        """A column by its exact name, its name in any letter case, or its position from 1."""
        text, names = str(given).strip(), self.names or ()
        matches = [i for i, name in enumerate(names) if name == text] or self.named(text)
        if len(matches) > 1:
            raise InputError(f"several columns are named {text!r}; give {option} a position")
        if matches:
            return matches[0]
        if text.isdecimal() and 1 <= int(text) <= self.width:
            return int(text) - 1
        present = f"the columns are {listed(names)}" if names else "there is no header"
        raise InputError(
            f"{option} {text!r} is not a column: {present}; positions run from 1 to {self.width}"
        )

    def optional(self, used: Sequence[int]) -> int:
        """How many cells a row may lack at its end."""
        return self.width - 1 - max(set(range(self.width)) - self.empty | set(used))

    def named(self, name: str) -> list[int]:
        return [i for i, other in enumerate(self.names or ()) if other.strip().casefold() == name.casefold()]


class Columns(NamedTuple):
    """The part that each column plays."""

    shape: Shape
    source: int
    target: int
    weight: int | None
    kind: int | None  # a `Type` column
    filters: dict[int, list[Condition]]
    spare: list[int]  # numeric columns that might have been meant as weights
    by_position: bool = False  # nothing names the source and target

    @property
    def used(self) -> list[int]:
        roles = {self.source, self.target, self.weight, self.kind, *self.filters}
        return sorted(column for column in roles if column is not None)

    def describe(self, facts: LoadFacts) -> None:
        """Tell the summary what was assumed, and what may be weights but is unused."""
        shape, names = self.shape, self.shape.names or [""] * self.shape.width
        if self.by_position and shape.names:
            ends = f"{shape.label(self.source)} to {shape.label(self.target)}"
            facts.note(f"edges run from {ends}; --source and --target choose others")
        after_ends = max(self.source, self.target) + 1
        if self.weight is not None:
            facts.weight_column = shape.label(self.weight)
        elif named := [names[column] for column in self.spare if names[column]]:
            facts.unused_column = named[0]
            facts.note(f"numbers in {listed(named)} are unused; --weight takes a column as weights")
        elif after_ends in self.spare and abs(self.source - self.target) == 1:
            facts.unused_column = place = after_ends + 1
            facts.note(
                f"column {place} is unused, as it may be a timestamp; for weights, give --weight {place}"
            )


def holds_names(cells: Sequence[str], options: ReadOptions) -> bool:
    """Whether a row holds usual or user-named column names."""
    folded = [cell.strip().casefold() for cell in cells]
    given = [str(column).strip().casefold() for column in options.columns]
    return (
        any(first in folded and second in folded for first, second in USUAL_PAIRS)
        or "weight" in folded[2:]
        or any(name in folded for name in given if not name.isdecimal())
    )


def choose_columns(shape: Shape, options: ReadOptions) -> Columns:
    filters: dict[int, list[Condition]] = {}
    for condition in options.where:
        filters.setdefault(shape.find(condition.column, "--where"), []).append(condition)
    weight = None if options.weight is None else shape.find(options.weight, "--weight")
    explained = shape.numeric.union(filters, () if weight is None else [weight])
    source, target = _choose_ends(shape._replace(numeric=explained), options)
    if len({source, target, weight}) < 3:
        raise InputError("--source, --target and --weight must be different columns")
    if weight is None and not options.unweighted and set(shape.named("weight")) - {source, target}:
        weight = shape.find("weight", "--weight")
    kind = next((column for column in shape.named("type") if column not in (source, target, weight)), None)
    spare = sorted(shape.numeric - {source, target, *filters})
    spare *= weight is None and not options.unweighted
    by_position = options.source is None and options.target is None and not _named_pair(shape)
    return Columns(shape, source, target, weight, kind, filters, spare, by_position)


def _choose_ends(shape: Shape, options: ReadOptions) -> tuple[int, int]:
    source = None if options.source is None else shape.find(options.source, "--source")
    target = None if options.target is None else shape.find(options.target, "--target")
    if source is not None and target is not None:
        return source, target
    pair = _named_pair(shape) or _first_pair(shape)
    if pair is None:
        raise InputError("cannot tell which columns hold the links; name them with --source and --target")
    if source is not None:
        return source, pair[0] if source == pair[1] else pair[1]
    if target is not None:
        return pair[1] if target == pair[0] else pair[0], target
    return pair


def _named_pair(shape: Shape) -> tuple[int, int] | None:
    for first, second in USUAL_PAIRS:
        if shape.named(first) and shape.named(second):
            return shape.find(first, "--source"), shape.find(second, "--target")
    return None


def _first_pair(shape: Shape) -> tuple[int, int] | None:
    filled = [column for column in range(shape.width) if column not in shape.empty]
    is_row_number = shape.names and filled and not shape.names[filled[0]]  # as pandas and R write
    if 2 <= len(filled) <= 4 and shape.numeric.issuperset(filled[2:]) and not (is_row_number and filled[2:]):
        return filled[0], filled[1]
    return None
