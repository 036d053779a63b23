"""A command's outputs: checked before the work begins, and written when it has succeeded."""

from __future__ import annotations

import contextlib
import json
import os
import sys
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vertexflow.errors import InputError
from vertexflow.io.summary import counted
from vertexflow.report.terminal import say
from vertexflow.result import Result
from vertexflow.system.files import check_output, is_stream, open_output
from vertexflow.system.streams import descriptor_named

if TYPE_CHECKING:
    import polars as pl

_OUTPUTS = ("output", "stats", "report")
_INPUTS = (
    "files",
    "vertices",
    "merge",
    "labels",
    "seed_weights",
    "each",
    "from",
    "among",
    "partitioner",
    "program",
    "settings",
)


def check_outputs(values: Mapping[str, Any], also_read: Iterable[str] = ()) -> None:
    """Refuse an output that cannot be written, or that would damage an input or another output."""
    from vertexflow.io.write import check_table

    inputs = [path for name in _INPUTS for path in _paths(values.get(name))]
    inputs += [*also_read, *(str(value) for value in values.values() if isinstance(value, Path))]
    folders_read = [Path(read).resolve() for read in _paths(values.get("files"))]
    if (saved := values.get("checkpoint")) and Path(saved).expanduser().resolve() in folders_read:
        raise InputError(f"--checkpoint {saved} would become part of the folder that is read")
    replaced: dict[Path, str] = {}
    for name in _OUTPUTS:
        if (given := values.get(name)) is None:
            continue
        (check_table if name == "output" and not is_stream(given) else check_output)(given)
        path, asked = Path(given).expanduser(), f"--{name} {given}"
        # The new result, and nothing else, may replace the earlier one that it started from.
        if _is_among(path, inputs if name == "output" else [*inputs, *_paths(values.get("warm_start"))]):
            raise InputError(f"{asked} would overwrite an input")
        if is_stream(path):
            continue
        if _is_among(path, _redirections(values)):
            raise InputError(f"{asked} would overwrite the file that this command prints to")
        if (other := replaced.setdefault(path.resolve(), name)) != name:
            raise InputError(f"{asked} would overwrite --{other}")
        if path.resolve().parent in folders_read:
            raise InputError(f"{asked} would become part of the folder that is read")


def write(
    values: Mapping[str, Any], rows: pl.DataFrame | Result, stats: object = None, html: str | None = None
) -> None:
    """Write --output, --stats and --report. No file appears unless all could be written.

    A Result is written in parts, together with the other MPI ranks.
    """
    texts = {"stats": json.dumps(stats, indent=2) + "\n" if values.get("stats") else None, "report": html}
    output = values.get("output")
    is_printed = output and descriptor_named(output) == 1 and not Path(output).suffix
    with contextlib.ExitStack() as pending:
        for name, text in texts.items():
            if text:
                file = pending.enter_context(open_output(values[name]))
                file.write(text.encode())
                file.flush()  # a full disk must show before the next file is put in place
        if isinstance(rows, Result):
            rows.save_parts(values["output"])
            say(f"Wrote {counted(len(rows), 'row')} to {output}, a folder with a part from each rank.")
            return
        if output and not is_printed:
            _write_rows(rows, output, "cell" if values.get("labels") else "id")
    if is_printed:  # a reader such as `head` may leave early, which must not cost the files
        print_tsv(rows)


def is_workbook(output: str | None) -> bool:
    return Path(output or "").suffix.lower() == ".xlsx"


def print_tsv(rows: pl.DataFrame) -> None:
    from vertexflow.io.write import write_tsv

    sys.stdout.flush()
    write_tsv(rows, sys.stdout.buffer)


def _write_rows(rows: pl.DataFrame, path: str, text: str) -> None:
    """`text` is what to call the cells that hold text."""
    from vertexflow.io.write import SUFFIXES, write_table, write_tsv

    guarded = 0
    if Path(path).suffix.lower() in SUFFIXES:
        guarded = write_table(rows, path)
    else:  # a stream such as /dev/fd/3 gets what a pipe gets
        with open_output(path) as stream:
            write_tsv(rows, stream)
    say(f"Wrote {counted(len(rows), 'row')} to {path}.")
    if guarded:
        say(f"Guarded {counted(guarded, text)} with a leading ' against spreadsheet formulas.")


def _paths(value: str | tuple[str, ...] | None) -> list[str]:
    """The files that an option may name: as they stand, in `path.py:Name`, in `NAME=path`, or as `-`."""
    texts = [value] if isinstance(value, str) else value or ()
    forms = {form.strip() for text in texts for form in (text.rpartition(":")[0], text.partition("=")[2])}
    paths = ("/dev/stdin" if form == "-" else os.path.expanduser(form) for form in forms.union(texts))
    return list(filter(os.path.exists, paths))


def _redirections(values: Mapping[str, Any]) -> Iterator[int]:
    """Standard error, and standard output unless it is empty and will stay so, as in `--output a > a`."""
    yield 2
    named = [descriptor_named(values[name]) for name in _OUTPUTS if values.get(name)]
    if not values.get("output") or 1 in named or os.fstat(1).st_size:
        yield 1


def _is_among(path: Path, others: Iterable[str | Path | int]) -> bool:
    """Whether `path` is a file or folder that one of these paths or descriptors leads to, by any name."""
    return (path.is_file() or path.is_dir()) and any(
        os.path.exists(one) and os.path.samefile(path, one) for one in others
    )
