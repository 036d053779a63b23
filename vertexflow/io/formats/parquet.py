"""Parquet tables, a few row groups at a time. Only the columns that are used are read."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager

import numpy as np
import polars as pl

from vertexflow.edges.builder import EdgeBatch
from vertexflow.errors import InputError
from vertexflow.io.cells import Cells, Values, as_cells
from vertexflow.io.guess.columns import Shape
from vertexflow.io.reading import Reading
from vertexflow.io.rows import RowChecker
from vertexflow.io.text.source import Source

_BATCH_ROWS = 1 << 17


def read_parquet(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    table = ParquetTable(source, reading.options.skip_rows)
    try:
        columns = reading.choose_columns(table.shape)
    except InputError as error:
        rows = [table.shape.names or [], *table.sample(3)]
        raise source.error(
            None, "\n".join([str(error), *(f"  {list(row)!r:.150}" for row in rows)])
        ) from None
    reading.adopt(columns, source.name)
    batches = table.cells(columns.used, columns.data.values())
    yield from RowChecker(columns, table.error, reading).edges(batches, lambda cells: cells)


def is_parquet(source: Source) -> bool:
    return source.peek().startswith(b"PAR1\x15") or source.plain_path.suffix.lower() in (".parquet", ".pq")


class ParquetTable:
    def __init__(self, source: Source, skip_rows: int = 0) -> None:
        # Otherwise polars panics on a time zone such as +05:30, even in a column that is never read.
        os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")
        self._source, self._first_row = source, skip_rows + 1
        frame = pl.scan_parquet(source.stream if source.is_on_disk else source.read_all())
        self._frame = frame.slice(skip_rows) if skip_rows else frame
        with self._reading():
            schema = self._frame.collect_schema()
        self._types = schema.dtypes()
        numeric = frozenset(i for i, kind in enumerate(self._types) if kind.is_numeric())
        self.shape = Shape(schema.names(), len(schema), self.sample, numeric)

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self._source.name}, row {row}: {cause}")

    def sample(self, count: int) -> list[list[str]]:
        with self._reading():
            columns = [
                ["..."] * len(column)
                if column.dtype.is_nested()
                else as_cells(column).cast(pl.String).fill_null("")
                for column in self._frame.head(count).collect()
            ]
        return list(map(list, zip(*columns, strict=True)))

    def whole(self) -> pl.DataFrame:
        with self._reading():
            return self._frame.collect()

    def cells(self, used: list[int], typed: Collection[int] = ()) -> Iterator[Cells]:
        for column in used:
            if self._types[column].is_nested():
                raise self._source.error(
                    None, f"{self.shape.label(column)} holds {self._types[column]} values"
                )
        with self._reading():
            for first, count in self._slices():
                row, frames = self._first_row + first, self._frame.select(pl.nth(used)).slice(first, count)
                for frame in frames.collect_batches(chunk_size=_BATCH_ROWS):
                    given = dict(zip(used, frame, strict=True))
                    columns: dict[int, Values] = {i: as_cells(column) for i, column in given.items()}
                    columns |= {~i: column for i, column in given.items() if i in typed}
                    yield Cells(columns, np.arange(row, row + frame.height))
                    row += frame.height

    def _slices(self) -> list[tuple[int, int | None]]:
        """The first row and the length of what to read: the head, and the whole batches of the stretch."""
        stretch = self._source.stretch
        if stretch.is_whole:
            return [(0, None)]
        batches = -(-self._frame.select(pl.len()).collect().item() // _BATCH_ROWS)
        start, stop = (max(1, batches * at // stretch.size) for at in (stretch.start, stretch.stop))
        return [(0, _BATCH_ROWS), (start * _BATCH_ROWS, (stop - start) * _BATCH_ROWS)][: 1 + (start < stop)]

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            cause = f"not Parquet, or truncated or damaged ({str(error).splitlines()[0]})"
            raise self._source.error(None, cause) from None
