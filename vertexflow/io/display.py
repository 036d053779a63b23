"""Users' text shown as text, whatever markup or escape codes it holds."""

from collections.abc import Sequence
from html import escape
from typing import Any

from numpy.typing import NDArray


def printable(text: str) -> str:
    """The text with its control characters spelled out, so that a terminal does not obey them."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def listed(texts: Sequence[str], most: int = 20) -> str:
    """Texts in quotes, for a message."""
    return ", ".join(repr(text[:60]) for text in texts[:most]) + ", ..." * (len(texts) > most)


def text_table(columns: dict[str, NDArray[Any]]) -> str:
    """Aligned columns: text to the left, numbers to the right."""
    padded = []
    for name, values in columns.items():
        cells = [printable(name), *_cells(values)]
        pad = str.ljust if values.dtype == object else str.rjust
        padded.append([pad(cell, max(map(len, cells))) for cell in cells])
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def html_table(columns: dict[str, NDArray[Any]], caption: str) -> str:
    def row(tag: str, cells: Any) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    body = "".join(row("td", cells) for cells in zip(*map(_cells, columns.values()), strict=True))
    # The classes stop notebooks from typesetting an id that holds dollar signs.
    return (
        f'<table class="tex2jax_ignore mathjax_ignore"><caption>{escape(caption)}</caption>'
        f"<thead>{row('th', columns)}</thead><tbody>{body}</tbody></table>"
    )


def _cells(values: NDArray[Any]) -> list[str]:
    return [
        f"{value:.6g}" if isinstance(value, float) else "" if value is None else printable(str(value))
        for value in values.tolist()
    ]
