"""Parquet tables, a few row groups at a time."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
import polars as pl

from vertexflow.edges.builder import Edges
from vertexflow.errors import InputError
from vertexflow.io.batches import RowChecker
from vertexflow.io.cells import Cells
from vertexflow.io.columns import Shape, choose_columns
from vertexflow.io.options import Reading
from vertexflow.io.source import Source

_BATCH_ROWS = 1 << 17


def read_parquet(source: Source, reading: Reading) -> Iterator[Edges]:
    table = ParquetTable(source)
    try:
        columns = choose_columns(table.shape, reading.options)
    except InputError as error:
        raise source.error(None, f"{error}\n{table.preview()}") from None
    yield from RowChecker(columns, table.error).edges(table.cells(columns.used), lambda cells: cells, reading)


def is_parquet(source: Source) -> bool:
    return source.peek().startswith(b"PAR1\x15") or source.plain_path.suffix.lower() in (".parquet", ".pq")


class ParquetTable:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._frame = pl.scan_parquet(source.stream if source.is_on_disk else source.read_all())
        try:
            schema = self._frame.collect_schema()
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged(error) from None
        self._types = schema.dtypes()
        numeric = frozenset(i for i, kind in enumerate(self._types) if kind.is_numeric())
        self.shape = Shape(schema.names(), len(schema), numeric)

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self._source.name}, row {row}: {cause}")

    def preview(self) -> str:
        rows = [self.shape.names, *self._frame.head(3).collect().rows()]
        return "\n".join(f"  {list(row or ())!r:.150}" for row in rows)

    def cells(self, used: list[int]) -> Iterator[Cells]:
        for column in used:
            if self._types[column].is_nested():
                raise self._source.error(
                    None, f"{self.shape.label(column)} holds {self._types[column]} values"
                )
        types = {i: self._types[i] if i in self.shape.numeric else pl.String() for i in used}
        frames, row = self._frame.select(pl.nth(i).cast(kind).alias(str(i)) for i, kind in types.items()), 1
        try:
            for frame in frames.collect_batches(chunk_size=_BATCH_ROWS):
                yield Cells(dict(zip(used, frame, strict=True)), np.arange(row, row + frame.height))
                row += frame.height
        except (pl.exceptions.PolarsError, OSError) as error:
            raise self._damaged(error) from None

    def _damaged(self, error: Exception) -> InputError:
        return self._source.error(
            None, f"not Parquet, or truncated or damaged ({str(error).splitlines()[0]})"
        )
