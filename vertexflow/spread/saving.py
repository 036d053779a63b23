"""MPI ranks write one table together, as a folder with a Parquet file from each."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

from vertexflow.io.write import folder_of_parts, write_part
from vertexflow.runtime.transport.mpi import ranks

if TYPE_CHECKING:
    import polars as pl

    from vertexflow.result import Result


def save_parts(own_rows: Iterable[Result], path: str | os.PathLike[str]) -> None:
    """The first rank makes the folder under a hidden name, and renames it once every part is on the disk."""
    world = ranks()
    with world.together(), contextlib.ExitStack() as pending:
        made = pending.enter_context(folder_of_parts(path)) if world.worker == 0 else None
        folder: Path = world.gather(made)[0]
        table = _table(own_rows)
        sees_folder = world.gather(folder.is_dir())
        if sees_folder[world.worker]:
            write_part(table, folder, world.worker, path)
        # Without a shared file system, the first rank writes the others' parts too, one at a time.
        for rank in (rank for rank, sees in enumerate(sees_folder) if not sees):
            sent = world.swap(
                [table if (world.worker, to) == (rank, 0) else None for to in range(world.workers)]
            )
            if world.worker == 0:
                write_part(sent[rank], folder, rank, path)
        world.gather(None)  # which raises if any rank has failed


def _table(pieces: Iterable[Result]) -> pl.DataFrame:
    import polars as pl

    # A column of ids that are all missing here must have the type that it has elsewhere.
    return pl.concat([piece.to_polars().cast({pl.Null: pl.Int64}) for piece in pieces], rechunk=False)
