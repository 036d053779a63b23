"""Tables and messages for a terminal. Ids come from strangers' files, so they are never markup or escapes."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Sequence

from vertexflow.io.display import printable


def say(*messages: str) -> None:
    """Print to standard error, which carries everything but results."""
    for message in messages:
        print("\n".join(printable(line.expandtabs()) for line in message.split("\n")), file=sys.stderr)


def cell(value: object) -> str:
    """A value as a table shows it."""
    if isinstance(value, float):
        return f"{value:.0f}" if value.is_integer() and abs(value) < 1e15 else f"{value:#.6g}"
    return "" if value is None else printable(str(value))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]], text_columns: int = 1) -> None:
    """Print rows to standard output: the first `text_columns` to the left, and figures to the right."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        table.add_column(
            Text(printable(name)), justify="left" if position < text_columns else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(cell(value)) for value in row))
    console = Console(width=None if sys.stdout.isatty() else 200)
    with console.capture() as captured:
        console.print(table)
    sys.stdout.write(captured.get())
