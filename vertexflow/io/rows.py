"""From the cells of any table to batches of edges: filter the rows, check them, and count them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from vertexflow.edges.builder import EdgeBatch, first_bad_weight
from vertexflow.edges.data import Column, as_column, missing_value
from vertexflow.edges.grouping import Weights
from vertexflow.edges.packed import Packed
from vertexflow.edges.text_numbering import factored
from vertexflow.ids import Ids, as_text, plain_integers
from vertexflow.io.cells import Cells
from vertexflow.io.data import DataReader
from vertexflow.io.filters import filtered
from vertexflow.io.guess.columns import Columns
from vertexflow.io.guess.layout import Fail
from vertexflow.io.numbers import FailAtRow, NumberReader
from vertexflow.io.reading import Reading
from vertexflow.system.threads import ahead

Piece = TypeVar("Piece")

_MOST_VALUES = 50  # distinct values of a column that are remembered, to be listed
_MOST_HELD = 1 << 22  # undirected rows that are kept in case a directed one follows
_TWO_WAY = ["undirected", "mutual"]


class _Checked(NamedTuple):
    edges: EdgeBatch  # with its weights only if they are all plain decimals
    given: Cells
    kept: Cells
    rejected: dict[str, int]  # rows, by filter
    kinds: dict[str, int]  # rows, by the value in the `Type` column


@dataclass
class RowChecker:
    """Turns the cells of one table into edges."""

    columns: Columns
    fail: Fail
    reading: Reading
    numbers: NumberReader = field(default_factory=lambda: NumberReader("weight"))
    highest_ids: tuple[int, int] | None = None  # set where a header numbers the sources and targets from 1
    keep_text: bool = False  # a frame's "7" stays text, while a file's becomes an integer
    rows: int = 0  # read so far, before the filters

    def edges(self, pieces: Iterable[Piece], split: Callable[[Piece], Cells]) -> Iterator[EdgeBatch]:
        """Split and check the pieces on several threads, and yield their edges in order."""
        kinds, directions = Counter[str](), _Directions(self.reading)
        reading, stretch, after_head = self.reading, self.reading.stretch, None
        for checked in ahead(lambda piece: self._check(split(piece)), pieces):
            batches = self._batches(checked, directions)
            learnt = "," in self.numbers.marks, directions.is_mixed, directions.all_two_way
            if after_head or stretch.has_head:
                self._count(checked)
                kinds.update(
                    {k: n for k, n in checked.kinds.items() if k in kinds or len(kinds) < _MOST_VALUES}
                )
                yield from batches
            after_head = after_head or learnt
            stretch.is_misjudged |= learnt != after_head and not stretch.is_whole
            if reading.first_lessons is None:
                reading.first_lessons = reading.lessons()
        reading.undirected |= directions.all_two_way
        reading.once_counted(kinds, self._note_kinds)

    def once_counted(self, then: Callable[[int], None]) -> None:
        """Call `then` with the number of rows in the whole table."""
        self.reading.once_counted(Counter(rows=self.rows), lambda counts: then(counts["rows"]))

    def _batches(self, checked: _Checked, directions: _Directions) -> list[EdgeBatch]:
        if not len(checked.kept.lines):
            return []
        data = {name: self._data(checked.kept, name) for name in self.columns.data}
        edges, kind = self._with_weights(checked)._replace(data=data), self.columns.kind
        return [edges, *(() if kind is None else directions.ways_back(edges, checked, kind, self.fail))]

    def _check(self, given: Cells) -> _Checked:
        columns, shape = self.columns, self.columns.shape
        for column, key in enumerate(shape.keys, shape.width):
            given.columns[column] = pl.repeat(key, len(given.lines), eager=True)
        given = self._without_repeated_header(given)
        kept, rejected = filtered(given, columns.filters, self.fail)
        weights = None if columns.weight is None else _plain_decimals(kept, columns.weight)
        kinds = {} if columns.kind is None else _commonest(kept, columns.kind)
        return _Checked(
            EdgeBatch(self._ids(kept, 0), self._ids(kept, 1), weights), given, kept, rejected, kinds
        )

    def _ids(self, cells: Cells, end: int) -> Ids | Packed:
        column = self.columns.ends[end]
        empty = f"the {('source', 'target')[end]} id is empty, in {self.columns.shape.label(column)}"
        ids = cells.ids(column, empty, self.fail, self.keep_text)
        if self.highest_ids:
            highest = self.highest_ids[min(column, 1)]
            check_numbered(ids, highest, lambda row, cause: self.fail(cells.lines[row], cause))
        return ids if isinstance(ids, np.ndarray) else factored(ids)

    def _with_weights(self, checked: _Checked) -> EdgeBatch:
        """This runs in the file's order, because earlier weights settle the decimal mark of later ones."""
        cells, column = checked.kept, self.columns.weight
        if column is None or (checked.edges.weights is not None and self.numbers.marks == {"."}):
            return checked.edges
        weights = self.numbers.weights(
            cells.column(column),
            lambda row, cause: self.fail(cells.lines[row], f"{cause} (`unweighted=True` ignores weights)"),
        )
        return checked.edges._replace(weights=weights)

    def _data(self, cells: Cells, name: str) -> Column:
        def fail(row: int, cause: str) -> Exception:
            return self.fail(lines[row], cause)

        lines, column, readers = cells.lines, self.columns.data[name], self.reading.data_readers
        if ~column in cells.columns:
            return as_column(cells.columns[~column], name, lambda row: fail(row, missing_value(name)))
        if name not in readers:
            readers[name] = DataReader(name, self.numbers.comma_is_decimal)
        reader: DataReader = readers[name]
        return reader.read(cells.column(column), fail)

    def _without_repeated_header(self, cells: Cells) -> Cells:
        """Joined files repeat their header. Such a row is an edge only if its ids occur in other rows too."""
        names, ends = self.columns.shape.names, self.columns.ends
        if self.keep_text or not names or not names[ends[1]] or not cells.holds(ends[1], names[ends[1]]):
            return cells
        repeats = cells.text(ends[1]) == names[ends[1]]
        repeats &= cells.text(ends[0]) == names[ends[0]]
        others = cells.filter(~repeats)
        if any(others.holds(end, names[named]) for end in ends for named in ends):
            return cells
        return others._replace(comments=cells.comments + int(repeats.sum()))

    def _count(self, checked: _Checked) -> None:
        reading, given = self.reading, checked.given
        self.rows += len(given.lines)
        reading.facts.rows_filtered += len(given.lines) - len(checked.kept.lines)
        reading.facts.lines_skipped += given.comments
        reading.short_rows += given.short_rows
        reading.rows_dropped.update(checked.rejected)
        for column in () if len(checked.kept.lines) else self.columns.filters:
            known = reading.values_filtered.setdefault(self.columns.shape.label(column), set())
            known.update(_commonest(given, column) if len(known) < _MOST_VALUES else ())

    def _note_kinds(self, kinds: Counter[str]) -> None:
        columns, distinct = self.columns, set(map(str.lower, kinds))
        if (
            columns.kind is None
            or columns.kind in (*columns.filters, *columns.data.values())
            or len(distinct) < 2
        ):
            return
        name = (columns.shape.names or ())[columns.kind]
        found = ", ".join(f"{kind!r} ({count:,})" for kind, count in kinds.most_common(10))
        best = max(kinds, key=lambda kind: (kind.lower() == "hyperlink", kinds[kind]))
        advice = f"to keep one kind, give `where={f'{name}={best}'!r}`"
        if distinct.intersection(_TWO_WAY):
            advice = "the undirected rows run both ways"
        self.reading.facts.note(f"column {name!r} mixes {found}; {advice}")


class _Directions:
    """Gephi's `Type` column. Undirected rows run both ways, or make the graph undirected if all are so."""

    def __init__(self, reading: Reading) -> None:
        self._reading, self.is_mixed, self._rows = reading, False, 0
        self._held: list[EdgeBatch] = []

    @property
    def all_two_way(self) -> bool:
        return self._rows > 0 and not self.is_mixed

    def ways_back(self, edges: EdgeBatch, checked: _Checked, column: int, fail: Fail) -> Iterator[EdgeBatch]:
        """The reverse of each undirected row so far, once a directed row has shown that they are needed."""
        if not self._reading.directed:
            return
        two_way = sum(count for kind, count in checked.kinds.items() if kind.lower() in _TWO_WAY)
        if two_way < len(edges.sources) and not self.is_mixed:
            self.is_mixed = True
            if self._rows > _MOST_HELD:
                cause = f"the first directed row follows {self._rows:,} undirected ones; move it to the top"
                raise fail(checked.kept.lines[0], cause)
        self._rows += two_way
        if two_way and (self.is_mixed or self._rows <= _MOST_HELD):
            is_two_way = checked.kept.text(column).str.to_lowercase().is_in(_TWO_WAY)
            self._held.append(edges.ways_back(is_two_way.to_numpy()))
        while self.is_mixed and self._held:
            yield self._held.pop(0)


def check_numbered(ids: Ids | Packed, highest: int, fail: FailAtRow) -> None:
    """Insist that ids run from 1 to `highest`."""
    numbers = ids if isinstance(ids, np.ndarray) else plain_integers(as_text(ids)).fill_null(0).to_numpy()
    if numbers.min(initial=1) < 1 or numbers.max(initial=0) > highest:
        row = int(np.argmax((numbers < 1) | (numbers > highest)))
        cause = f"vertex {as_text(ids)[row]!r} is not one of the {highest:,} that the header declares, from 1"
        raise fail(row, cause)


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
