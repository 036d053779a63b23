"""From cells to batches of edges: filter the rows, check what is left, and keep count for the summary."""

from __future__ import annotations

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TypeVar

import numpy as np
import polars as pl

from vertexflow.edges.builder import Edges, first_bad_weight
from vertexflow.edges.grouping import Weights
from vertexflow.edges.packed import Packed
from vertexflow.edges.text_numbering import factored
from vertexflow.ids import Ids, as_text, plain_integers
from vertexflow.io.cells import Cells, Fail, checked_ids
from vertexflow.io.columns import Columns
from vertexflow.io.numbers import WeightColumn
from vertexflow.io.options import Reading
from vertexflow.system.threads import ahead

Piece = TypeVar("Piece")

_MOST_VALUES = 50  # distinct values of a column that are remembered, to be listed


@dataclass
class _Batch:
    edges: Edges  # with its weights only if they are all plain decimals
    cells: Cells
    filtered: int
    skipped: int
    kinds: dict[str, int]
    values: dict[str, set[str]] = field(default_factory=dict)


@dataclass(frozen=True)
class RowChecker:
    """Turns the cells of one table into edges."""

    columns: Columns
    fail: Fail
    weights: WeightColumn = field(default_factory=WeightColumn)
    highest_id: int | None = None  # set where a header declares that ids run from 1 to this

    def edges(
        self, pieces: Iterable[Piece], split: Callable[[Piece], Cells], reading: Reading
    ) -> Iterator[Edges]:
        """Split and check the pieces on several threads, and yield their edges in order."""
        facts, kinds = reading.facts, Counter[str]()
        for batch in ahead(lambda piece: self._batch(split(piece)), pieces):
            facts.rows_filtered += batch.filtered
            facts.lines_skipped += batch.skipped
            kinds.update({k: n for k, n in batch.kinds.items() if k in kinds or len(kinds) < _MOST_VALUES})
            for label, values in batch.values.items():
                if len(known := reading.values_filtered.setdefault(label, set())) < _MOST_VALUES:
                    known |= values
            if len(batch.edges.sources):
                yield self._with_weights(batch)
        reading.undirected |= {kind.lower() for kind in kinds} == {"undirected"}
        self._note_columns(reading, kinds)

    def _ids(self, cells: Cells, column: int, role: str) -> Ids | Packed:
        empty = f"the {role} id is empty, in {self.columns.shape.label(column)}"
        ids = checked_ids(cells, column, empty, self.fail)
        if self.highest_id is not None:
            check_numbered(ids, self.highest_id, lambda row, cause: self.fail(cells.lines[row], cause))
        return ids if isinstance(ids, np.ndarray) else factored(ids)

    def _with_weights(self, batch: _Batch) -> Edges:
        """This runs in the file's order, because earlier weights may settle how later ones are read."""
        cells, column = batch.cells, self.columns.weight
        if column is None or (batch.edges.weights is not None and self.weights.has_only_points):
            return batch.edges
        weights = self.weights.read(
            cells.column(column),
            cells.lines,
            lambda line, cause: self.fail(line, f"{cause} (--unweighted ignores weights)"),
        )
        return batch.edges._replace(weights=weights)

    def _batch(self, cells: Cells) -> _Batch:
        columns, given = self.columns, self._without_repeated_header(cells)
        cells = self._filtered(given)
        sources, targets = (
            self._ids(cells, columns.source, "source"),
            self._ids(cells, columns.target, "target"),
        )
        weights = None if columns.weight is None else _plain_decimals(cells, columns.weight)
        edges = Edges(sources, targets, weights)
        kinds = {} if columns.kind is None else _commonest(cells, columns.kind)
        batch = _Batch(edges, cells, len(given.lines) - len(cells.lines), given.comments, kinds)
        if not len(cells.lines):
            batch.values = {columns.shape.label(i): set(_commonest(given, i)) for i in columns.filters}
        return batch

    def _without_repeated_header(self, cells: Cells) -> Cells:
        """Joined files repeat their header. Such a row is an edge only if its ids occur in other rows too."""
        names, ends = self.columns.shape.names, (self.columns.source, self.columns.target)
        if not names or not cells.holds(ends[1], names[ends[1]]):
            return cells
        repeats = cells.text(ends[1]) == names[ends[1]]
        repeats &= cells.text(ends[0]).str.strip_prefix("\ufeff") == names[ends[0]]
        others = cells.filter(~repeats)
        if any(others.holds(end, names[named]) for end in ends for named in ends):
            return cells
        return others._replace(comments=cells.comments + int(repeats.sum()))

    def _filtered(self, cells: Cells) -> Cells:
        for column, conditions in self.columns.filters.items():
            text = cells.text(column).str.to_lowercase()
            wanted, unwanted = (
                [c.value.lower() for c in conditions if c.equal == is_] for is_ in (True, False)
            )
            keep = ~text.is_in(pl.Series(unwanted, dtype=pl.String).implode())
            cells = cells.filter(keep & text.is_in(wanted) if wanted else keep)
        return cells

    def _note_columns(self, reading: Reading, kinds: Counter[str]) -> None:
        columns, shape, facts = self.columns, self.columns.shape, reading.facts
        columns.describe(facts)
        if (
            shape.names
            and columns.kind not in (None, *columns.filters)
            and len(set(map(str.lower, kinds))) > 1
        ):
            name = shape.names[columns.kind or 0]
            best = max(kinds, key=lambda kind: (kind.lower() == "hyperlink", kinds[kind]))
            found = ", ".join(f"{kind!r} ({count:,})" for kind, count in kinds.most_common(10))
            option = shlex.quote(f"{name}={best}")
            facts.note(f"column {name!r} mixes {found}; to keep one kind, give --where {option}")


def check_numbered(ids: Ids | Packed, highest: int, fail: Callable[[int, str], Exception]) -> None:
    """Insist that ids run from 1 to `highest`. `fail` makes the error for a row and a cause."""
    numbers = ids if isinstance(ids, np.ndarray) else plain_integers(as_text(ids)).fill_null(0).to_numpy()
    if numbers.min(initial=1) < 1 or numbers.max(initial=0) > highest:
        row = int(np.argmax((numbers < 1) | (numbers > highest)))
        raise fail(
            row,
            f"vertex {as_text(ids)[row]!r} is not one of the {highest:,} that the header declares, from 1",
        )


def _plain_decimals(cells: Cells, column: int) -> Weights | None:
    given = cells.columns[column]
    if not isinstance(given, Packed):
        return None
    if (weights := given.short_decimals()) is None:
        weights = given.to_series().cast(pl.Float64, strict=False).to_numpy()
    return weights if first_bad_weight(weights) is None else None


def _commonest(cells: Cells, column: int) -> dict[str, int]:
    counts = cells.text(column).alias("value").value_counts()
    return dict(counts.sort("count", "value", descending=[True, False]).head(_MOST_VALUES).iter_rows())
