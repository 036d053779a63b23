"""Tables and messages for a terminal. Ids come from strangers' files, so they are never markup or escapes."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from vertexflow.io.display import printable
from vertexflow.system.streams import discard


def say(*messages: str) -> None:
    """Print to standard error, which carries everything but results. The work goes on if nobody reads it."""
    try:
        for message in messages:
            print("\n".join(printable(line.expandtabs()) for line in message.split("\n")), file=sys.stderr)
    except OSError:
        discard(sys.stderr.fileno())


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:#.6g}"
    return "" if value is None else printable(str(value))


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]], id_columns: int = 0) -> str:
    """Aligned rows. A table with `id_columns` folds to fit the terminal; one of figures never does."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        table.add_column(
            Text(printable(name)),
            justify="left" if position < max(1, id_columns) else "right",
            overflow="fold",
        )
    for row in rows:
        table.add_row(*(Text(_cell(value)) for value in row))
    console = Console(width=None if id_columns and sys.stdout.isatty() else 1000, force_jupyter=False)
    with console.capture() as captured:
        console.print(table)
    return "\n".join(line.rstrip() for line in captured.get().splitlines())
