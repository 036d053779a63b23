"""The quoting rules of delimited text.

A cell that opens with a double quote runs to the closing one, may hold separators and line breaks, and
doubles its own quotes. A quote anywhere else is an ordinary character. Spaces around a cell are dropped. A
comment need not close its quotes. `scanner` is a fast path that must agree with `split_rows`, and a test
holds it to that.
"""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from vertexflow.compile.kernel import kernel
from vertexflow.io.guess.layout import SPACES, Fail, Row

OTHER_SEPARATOR = "\x1e"  # stands in for a separator that is not one of the usual ones
QUOTED = r'"(?:[^"]++|"")*+"'

_LF, _QUOTE = b'\n"'
_BEFORE_A_QUOTE = tuple(b',;|\t \x1e\r\n"')  # the last makes a doubled quote open the cell again


def split_rows(text: str, line: int, separator: str, fail: Fail, strict: bool = True) -> Iterator[Row]:
    """Every row of some whole lines, numbered from `line`. Blank rows and comments come too."""
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    text = _tidied(text, separator)
    opening: list[str] = []  # the lines of the row being read

    cell = f'(?:{QUOTED}|(?!")[^{separator}\n]*+)'
    whole_row = re.compile(f"{cell}(?:[{separator}]{cell})*+\n")

    def lines() -> Iterator[str]:
        start = 0
        for one in io.StringIO(text):
            opening.append(one)
            is_open_comment = len(opening) == 1 and one[0] in "#%" and not whole_row.match(text, start)
            yield one.replace(separator + '"', separator) if is_open_comment else one
            start += len(one)

    try:
        for cells in csv.reader(lines(), delimiter=separator, strict=strict):
            yield Row(line, cells, opening[0][0])
            line += len(opening)
            opening.clear()
    except csv.Error:
        raise fail(line, "a quoted cell is never closed; is the file cut off?") from None


def check_comment(row: Row, fail: Fail) -> None:
    """Skipping a comment must not skip the rows that follow it."""
    if any("\n" in cell for cell in row.cells):
        raise fail(row.line, "this looks like a comment, but it opens a quote that a later line closes")


def with_other_separator(data: bytes, separator: str) -> bytes:
    """The text with OTHER_SEPARATOR wherever `separator` stands outside quotes."""
    old, new = separator.encode(), OTHER_SEPARATOR.encode()
    if b'"' not in data:
        return data.replace(old, new)
    quoted_or_separator = b"((?:(?<![^\n])|(?<=%b)) *+%b)|%b" % (
        re.escape(old),
        QUOTED.encode(),
        re.escape(old),
    )
    return re.sub(quoted_or_separator, lambda found: found[1] or new, data)


def ends_quoted(data: bytes, inside: bool) -> bool:
    """Whether a quoted cell is open at the end of some lines. `inside` says if one was at their start."""
    return bool(_ends_quoted(np.frombuffer(data, np.uint8), inside))


@kernel
def _ends_quoted(text: NDArray[np.uint8], inside: bool) -> int:
    """The separator is not known yet, so a quote opens a cell after anything that may be one."""
    first = len(text) - 1
    while first > 0 and not (text[first] == _QUOTE and text[first - 1] not in _BEFORE_A_QUOTE):
        first -= 1  # nothing is open after such a quote, so what came earlier does not matter
    before = text[first - 1] if first > 0 else np.uint8(_LF)
    for byte in text[first:]:
        if byte == _QUOTE:
            inside = not inside and before in _BEFORE_A_QUOTE
        before = byte
    return inside


def _tidied(text: str, separator: str) -> str:
    """The text in the strict form that `csv` reads: no padding, and quotes only around whole cells."""
    ends = " \t" if separator == SPACES else separator
    pad = "[ ]" if separator == "\t" else "[ \t]"

    def tidy(cell: re.Match[str]) -> str:
        if cell["bare"] and (separator == "\t" or cell["bare"].count('"') % 2 == 0):
            return '"' + cell["bare"].rstrip(" ").replace('"', '""') + '"'
        return cell["quoted"] or cell["bare"] or (" " if cell["gap"] and separator == SPACES else "")

    text, start, end = text.replace("\r\n", "\n"), f"(?<![^{ends}\n])", f"(?=[{ends}\n])"
    if '"' not in text and not re.search(pad, text):
        return text
    quoted = f'{start}(?P<quoted>{QUOTED})(?={pad}*[{ends}\n])|{start}(?P<bare>"[^{ends}\n]*)'
    padding = f"(?<!{pad}){pad}++"  # it matches a whole run or nothing, which keeps the cost linear
    if separator == SPACES:
        return re.sub(
            f"{quoted}|(?<![^\n]){padding}|{padding}(?=\n)|(?P<gap>(?! [^ \t]){padding})", tidy, text
        )
    quoted = quoted.replace(start, f"{start}{pad}*+")
    return re.sub(f"{quoted}|(?P<gap>{start}{pad}+|{padding}{end})", tidy, text)
