"""The fast path for splitting: find the cells of a regular block where they lie, without copying them.

A frame library would copy each cell, read `007` as 7, pad a short row and lose the line numbers. Here a cell
is two offsets into the block. A block with anything irregular is declined, and left to `quoting.split_rows`.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vertexflow.compile.kernel import kernel
from vertexflow.edges.packed import Bytes, Packed, Places
from vertexflow.io.text.source import Block

Numbers: TypeAlias = NDArray[np.int64]

_TAB, _LF, _CR, _SPACE, _QUOTE, _HASH, _PERCENT = b'\t\n\r "#%'
_IRREGULAR = -1
_MOST_PADDING = 200  # before a cell; each quote walks over it again, so more would cost quadratic time


class Scanned(NamedTuple):
    columns: dict[int, Packed]  # the used ones
    lines: Numbers  # of each row; blank rows are left out
    short_rows: int


def scan_cells(
    block: Block, separator: str, width: int, used: Sequence[int], padding: int = 0
) -> Scanned | None:
    """None if a row is irregular. A row is short if it lacks more than the last `padding` cells."""
    text, rows = np.frombuffer(block.data, np.uint8), block.num_lines
    if quoted := b'"' in block.data:
        text = text.copy()  # doubled quotes are undone in place
    bare = not quoted and not any(pad in block.data for pad in b" \t\r" if pad != ord(separator))
    firsts = np.full(width, len(used) * rows)  # the columns that nobody wants share the last places
    firsts[list(used)] = np.arange(len(used)) * rows
    starts, stops = np.empty((2, (len(used) + 1) * rows), np.uint32)
    lines = np.zeros(rows + 1, np.int64)
    widths = max(used) + 1, width - padding
    rows = _cell_finder(bare)(text, ord(separator), block.first_line, *widths, firsts, starts, stops, lines)
    if rows == _IRREGULAR:
        return None
    cells = Packed(text, starts, stops)
    return Scanned({i: cells[firsts[i] : firsts[i] + rows] for i in used}, lines[:rows], int(lines[-1]))


def _marks(text: Bytes, first: int, separator: int, bare: bool) -> np.uint64:
    """A bit for each of the next 64 bytes that may end a cell or quote it. The loop is vectorised."""
    marks, one = np.uint64(0), np.uint8(separator)
    other = np.uint8(_TAB if separator == _SPACE else separator)
    for bit in range(min(64, len(text) - first)):
        byte = text[np.uint64(first + bit)]
        is_mark = (byte == one) | (byte == _LF) | (not bare) & ((byte == other) | (byte == _QUOTE))
        marks |= np.uint64(is_mark) << np.uint64(bit)
    return marks


def _lowest_bit(bits: np.uint64) -> int:
    """The position of the lowest set bit. LLVM recognises this loop, and makes it one instruction."""
    below, count = (bits - np.uint64(1)) & ~bits, 0
    while below:
        below &= below - np.uint64(1)
        count += 1
    return count


def _is_padding(byte: int) -> bool:
    return (byte == _SPACE) | (byte == _TAB) | (byte == _CR)


def _trimmed(text: Bytes, start: int, stop: int) -> tuple[int, int]:
    while start < stop and _is_padding(text[np.uint64(start)]):
        start += 1
    while start < stop and _is_padding(text[np.uint64(stop - 1)]):
        stop -= 1
    return start, stop


def _may_be_comment(text: Bytes, row_start: int) -> bool:
    """Whether the row opens with # or %, or with too much padding to tell."""
    first = text[_trimmed(text, row_start, min(row_start + _MOST_PADDING, len(text) - 1))[0]]
    return bool((first == _HASH) | (first == _PERCENT) | _is_padding(first))


def _unescaped(text: Bytes, start: int, stop: int) -> int:
    """Make each doubled quote single and each CRLF an LF. Returns the new stop."""
    kept = start
    while start < stop:
        start += text[start] == _QUOTE or text[start] == _CR
        text[kept] = text[start]
        start, kept = start + 1, kept + 1
    return kept


@functools.cache
def _cell_finder(bare: bool) -> Callable[..., int]:
    """The kernel for `bare` blocks has no quotes or padding to look for, and is much the faster."""

    def find_cells(
        text: Bytes,
        separator: int,
        line: int,
        least: int,
        whole: int,
        firsts: Numbers,
        starts: Places,
        stops: Places,
        lines: Numbers,
    ) -> int:
        """Put each cell's bounds at `firsts[column] + row`, and fill `lines`. Returns the number of rows.

        A row needs `least` cells. The last item of `lines` counts the rows with fewer than `whole`.
        """
        row = column = filled = breaks = 0
        row_start, cell_start, closed = 0, 0, -2  # where the last closing quote is
        inside = escaped = False
        for base in range(0, len(text), 64):
            marks = _marks(text, base, separator, bare)
            while marks:
                at = base + _lowest_bit(marks)
                marks &= marks - np.uint64(1)
                byte = text[np.uint64(at)]
                if inside:
                    if byte == _QUOTE:
                        inside, closed = False, at
                    elif byte == _LF:
                        if _may_be_comment(text, row_start):
                            return _IRREGULAR
                        escaped, breaks = True, breaks + 1
                    continue
                start, stop = (cell_start, at) if bare else _trimmed(text, cell_start, at)
                if not bare and start > cell_start + _MOST_PADDING:
                    return _IRREGULAR
                if byte == _QUOTE and not bare:
                    escaped |= closed == at - 1
                    inside = start == stop or closed == at - 1
                    if not inside and (closed > cell_start or _may_be_comment(text, row_start)):
                        return _IRREGULAR
                    continue
                if start < stop or separator != _SPACE:
                    if closed > cell_start and not bare:
                        if closed != stop - 1:
                            return _IRREGULAR
                        start, stop = start + 1, _unescaped(text, start + 1, closed) if escaped else closed
                        escaped = False
                    if column == len(firsts):
                        return _IRREGULAR
                    place = np.uint64(firsts[np.uint64(column)] + row)
                    starts[place], stops[place] = start, stop
                    column, filled = column + 1, filled + (start < stop)
                cell_start = at + 1
                if byte == _LF:
                    if filled:
                        if column < whole:
                            if column < least or _may_be_comment(text, row_start):
                                return _IRREGULAR
                            lines[len(lines) - 1] += 1
                        if filled < min(2, len(firsts)):
                            return _IRREGULAR
                        lines[np.uint64(row)] = line
                        row += 1
                    row_start, line = cell_start, line + 1 + breaks
                    column = filled = breaks = 0
        return _IRREGULAR if inside else row

    return kernel(find_cells)
