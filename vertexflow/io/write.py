"""Tables out: CSV, TSV, Parquet and workbooks, in which text stays text, as files that appear whole."""

from __future__ import annotations

import io
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, TYPE_CHECKING

from vertexflow.errors import InputError
from vertexflow.system.files import atomic_folder, check_output, is_stream, naming_failures, open_output
from vertexflow.system.forks import require_polars
from vertexflow.system.shared_file import sync_folder
from vertexflow.system.threads import ahead

if TYPE_CHECKING:
    import polars as pl

SUFFIXES = (".csv", ".tsv", ".parquet", ".xlsx")
_PART = re.compile(r"vertexflow-part-\d+\.parquet")  # unlike any other tool's, whose folders are not replaced
_ROWS = 1 << 16  # a thread checks and formats this many at a time

# An id that already looks guarded is guarded again, so that removing one quote always restores it.
FORMULA = r"^'*(?:\s*[=+\-@]|[\t\r\n])"
PLAIN_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"
_UNUSUAL = r"[;\t\r\n]|^[^0-9A-Za-z/]| $"  # a quick test that every formula and every unsafe text meets
_UNSAFE_IN_CSV = r"[;\t]|^[ #%]| $"  # polars would leave these bare, and a reader would split or skip them
_UNSAFE_IN_TSV = r'[\t\r\n]|^[" ]| $|^[#%](?:\W|$)'


def write_table(frame: pl.DataFrame, path: str | os.PathLike[str]) -> int:
    """Write in the format that the suffix names. Returns how many CSV cells were guarded."""
    require_polars("Saving a table")
    check_table(path)
    with _over_parts(path) if parts_in(path) else open_output(path) as file:
        if (suffix := Path(path).suffix.lower()) == ".csv":
            return _write_pieces(frame, file, _csv_piece)
        if suffix == ".tsv":
            write_tsv(frame, file)
        elif suffix == ".xlsx":
            from vertexflow.io.workbook import write_workbook

            write_workbook(frame, file)
        else:
            with _system_errors():
                frame.write_parquet(file)
    return 0


def check_table(path: str | os.PathLike[str], suffixes: tuple[str, ...] = SUFFIXES) -> None:
    """Refuse a path that no table can be saved to. The only folder that one replaces is one of parts."""
    parts = parts_in(path) if Path(path).suffix.lower() == ".parquet" else []
    check_output(parts[0] if parts else path, suffixes)


def parts_in(path: str | os.PathLike[str]) -> list[Path]:
    """The files of a folder that holds a saved table's parts and nothing else. Any other path has none."""
    folder = Path(path).expanduser()
    files = sorted(folder.iterdir()) if folder.is_dir() and os.access(folder, os.R_OK) else []
    return files if all(_PART.fullmatch(file.name) and file.is_file() for file in files) else []


@contextmanager
def folder_of_parts(path: str | os.PathLike[str]) -> Iterator[Path]:
    """A folder for `write_part`, which replaces the table at `path` if the block succeeds."""
    check_table(path, (".parquet",))
    if is_stream(path):
        raise InputError(f"cannot write parts to {path}: it is a pipe or a device")
    with atomic_folder(path, str(path)) as new:
        # No other folder has this name, so a machine that sees it shares the file system.
        folder = new / os.urandom(8).hex()
        folder.mkdir()
        yield folder
        for file in list(folder.iterdir()):
            if earlier := next(filter(Path.exists, [*parts_in(path), Path(path).expanduser()]), None):
                shutil.copymode(earlier, file)
            file.rename(new / file.name)
        folder.rmdir()
        sync_folder(new)


def write_part(frame: pl.DataFrame, folder: Path, number: int, table: object) -> None:
    """`table` is what an error calls the whole."""
    with naming_failures(table), (folder / f"vertexflow-part-{number:03}.parquet").open("xb") as file:
        with _system_errors():
            frame.write_parquet(file)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def _over_parts(path: str | os.PathLike[str]) -> Iterator[IO[bytes]]:
    """A file that takes the place of a folder of parts."""
    with atomic_folder(path, str(path)) as new:
        new.rmdir()
        with open_output(new) as file:
            yield file
        shutil.copymode(parts_in(path)[0], new)


def write_tsv(frame: pl.DataFrame, stream: IO[bytes]) -> None:
    """Ids are written as they are, and quoted only where no reader could get them back otherwise."""
    _write_pieces(frame, stream, _tsv_piece)


def unguarded(text: pl.Series) -> pl.Series:
    """Cells of a CSV file as they were before `write_table` guarded them."""
    return text.str.slice(1).zip_with(text.str.starts_with("'") & text.str.contains(FORMULA), text)


def _write_pieces(
    frame: pl.DataFrame, stream: IO[bytes], write: Callable[[pl.DataFrame, IO[bytes]], int]
) -> int:
    """Check and format the rows on several threads, which takes half the time of doing the frame at once."""
    import polars as pl

    def piece(first: int) -> tuple[io.BytesIO, int]:
        rows, text = frame.slice(first, _ROWS), io.BytesIO()
        texts = [column + "" for column in _texts(rows)]  # ranked ids lie scattered, and a copy reads faster
        return text, write(rows.with_columns(texts) if texts else rows, text)

    header = io.BytesIO()  # it is written as a row, because a user's file may have given the names
    total = write(pl.DataFrame([frame.columns], orient="row"), header)
    stream.write(header.getbuffer())
    for text, guarded in ahead(piece, range(0, len(frame), _ROWS)):
        stream.write(text.getbuffer())
        total += guarded
    return total


def _csv_piece(rows: pl.DataFrame, text: IO[bytes]) -> int:
    guarded, quote_all = 0, False
    if any(column.str.contains(_UNUSUAL).any() for column in _texts(rows)):
        rows, guarded = _guard_formulas(rows)
        quote_all = any(column.str.contains(_UNSAFE_IN_CSV).any() for column in _texts(rows))
    rows.write_csv(text, include_header=False, quote_style="non_numeric" if quote_all else "necessary")
    return guarded


def _tsv_piece(rows: pl.DataFrame, text: IO[bytes]) -> int:
    """polars would quote every id that holds a quote, which `cut` and `awk` would then see changed."""
    for column in _texts(rows):
        if column.str.contains(_UNUSUAL).any():
            quoted = '"' + column.str.replace_all('"', '""', literal=True) + '"'
            rows = rows.with_columns(
                quoted.zip_with(column.str.contains(_UNSAFE_IN_TSV), column).alias(column.name)
            )
    rows.write_csv(text, include_header=False, separator="\t", quote_style="never")
    return 0


def _texts(frame: pl.DataFrame) -> list[pl.Series]:
    import polars as pl

    return [column for column in frame if column.dtype == pl.String]


@contextmanager
def _system_errors() -> Iterator[None]:
    """Raise a full disk or a closed pipe as Python would; polars only mentions them in its message."""
    try:
        yield
    except Exception as error:
        if number := re.search(r"os error (\d+)", str(error)):
            raise OSError(int(number[1]), os.strerror(int(number[1]))) from None
        raise


def _guard_formulas(frame: pl.DataFrame) -> tuple[pl.DataFrame, int]:
    """Put a `'` before each text that a spreadsheet would run."""
    guarded = 0
    for column in _texts(frame):
        risky = column.str.contains(FORMULA)
        if risky.any():
            risky &= ~column.str.contains(PLAIN_NUMBER)
            guarded += int(risky.sum())
            frame = frame.with_columns(("'" + column).zip_with(risky, column).alias(column.name))
    return frame, guarded
