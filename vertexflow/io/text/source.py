"""A file or standard input as blocks of whole UTF-8 lines, whatever its compression and line ends."""

from __future__ import annotations

import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vertexflow.compile.kernel import kernel
from vertexflow.errors import InputError
from vertexflow.io.display import printable
from vertexflow.io.guess.layout import SEPARATORS, Row
from vertexflow.io.options import ReadOptions
from vertexflow.io.stretch import whole_file
from vertexflow.io.text import compression
from vertexflow.io.text.quoting import OTHER_SEPARATOR, ends_quoted, split_rows, with_other_separator
from vertexflow.system.forks import require_polars
from vertexflow.system.inputs import admit_input

BLOCK_BYTES = 2 << 20
MAX_LINE_BYTES = 64 << 20
MAX_QUOTED_BYTES = 1 << 20  # how far a block grows in search of a closing quote

_UNCOUNTED = 1 << 60  # lines count from here after a jump, until an error needs their true numbers
_BOM = "\ufeff".encode()


class Block(NamedTuple):
    """Lines that each end in LF or CRLF."""

    data: bytes
    first_line: int
    num_lines: int
    lacks_line_end: bool = False  # the input ended inside the last line, and the LF was added


class Source:
    """An open input. Its first block can be looked at any number of times before `blocks` reads on."""

    def __init__(self, path: Path | None, stream: IO[bytes], options: ReadOptions) -> None:
        self.path = path
        self.name = name_of(path or "-")
        self.stretch = whole_file()  # what `blocks` gives of the file, after its head
        self._options, self._jumped_to = options, 0
        self.stream: Any = compression.decompressed(stream)
        self.is_on_disk = self.stream is stream and stream.seekable()  # so that it is cheap to seek
        self._encoding, self._skip_rows, self._next_line = options.encoding, options.skip_rows, 1
        self.separate_by(options.separator)

    def separate_by(self, separator: str | None) -> None:
        """Set the separator, or with None leave it to be guessed. No block may have been read yet."""
        self.separator_text = given = "\t" if separator in ("\\t", "tab") else separator  # as it was given
        self.separator = given if given in (None, *SEPARATORS) else OTHER_SEPARATOR  # as the blocks hold it

    @property
    def plain_path(self) -> Path:
        """The path without a compression suffix."""
        path = self.path or Path("-")
        return path.with_suffix("") if path.suffix.lower() in compression.SUFFIXES else path

    def peek(self) -> bytes:
        with self._reading():
            return bytes(self.stream.peek(4096))

    def read_all(self) -> bytes:
        with self._reading():
            return bytes(self.stream.read())

    def error(self, line: int | None, cause: str) -> InputError:
        if line and line >= _UNCOUNTED:
            line += self._line_jumped_to - _UNCOUNTED
        return InputError(f"{self.name}, line {line}: {cause}" if line else f"{self.name}: {cause}")

    def error_with_rows(self, line: int, cause: str) -> InputError:
        """For a line of the first block, which the message shows with its neighbours."""
        return self.error(line, f"{cause}\n{self.preview(line - 1)}")

    @cached_property
    def head(self) -> Block:
        """The first block, after the lines that the user asked to skip."""
        start = self.peek()
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise self.error(None, "this is a zip archive or a workbook; unpack it, or give `format='excel'`")
        if self._encoding or re.search(rb"\r[^\r\n]", start):
            try:
                self.stream = io.TextIOWrapper(self.stream, self._encoding or "utf-8")
                self.is_on_disk = False
            except LookupError:
                raise InputError(f"`encoding={self._encoding!r}` is not a known text encoding") from None
        with self._reading():
            while self._next_line <= self._skip_rows and self._rest_of_line():
                self._next_line += 1
        return self._read_block(is_head=True)

    def head_lines(self) -> Iterator[str]:
        """The lines of the first block, without their ends."""
        for number, line in enumerate(io.BytesIO(self.head.data), self.head.first_line):
            yield self.decode(line, number).rstrip("\r\n")

    def head_block(self, first_line: int, stop_line: int) -> Block:
        """Some lines of the first block."""
        skipped = self.head.first_line
        lines = list(islice(io.BytesIO(self.head.data), first_line - skipped, stop_line - skipped))
        return Block(b"".join(lines), first_line, len(lines))

    def rows(self, block: Block, separator: str, strict: bool = True) -> Iterator[Row]:
        text = self.decode(block.data, block.first_line)
        return split_rows(text, block.first_line, separator, self.error, strict)

    def preview(self, first_line: int) -> str:
        skipped = max(0, first_line - self.head.first_line)
        lines = islice(enumerate(self.head_lines(), self.head.first_line), skipped, skipped + 4)
        shown = "\n".join(f"  {n}: {line[:150]}{'...' * (len(line) > 150)}" for n, line in lines)
        shown = shown.replace(OTHER_SEPARATOR, self.separator_text or OTHER_SEPARATOR).expandtabs()
        return "\n".join(map(printable, shown.split("\n")))

    def blocks(self, first_line: int) -> Iterator[Block]:
        """Everything from `first_line` on, which must lie in the first block or just after it."""
        data, skipped = io.BytesIO(self.head.data), first_line - self.head.first_line
        for _ in range(skipped):
            data.readline()
        if skipped < self.head.num_lines:
            yield Block(data.read(), first_line, self.head.num_lines - skipped, self.head.lacks_line_end)
        if self.stretch.is_whole:
            while (block := self._read_block()).data:
                yield block
        elif self.stretch.start < self.stretch.stop:
            self.stretch.is_misjudged |= skipped >= self.head.num_lines  # the head was to hold the first rows
            yield from self._blocks_of_stretch()

    def decode(self, data: bytes, first_line: int) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(error, first_line) from None

    def _blocks_of_stretch(self) -> Iterator[Block]:
        after_head = self.stream.tell()
        with self._reading():
            start, stop = (
                max(after_head, at and self._line_after(at)) for at in (self.stretch.start, self.stretch.stop)
            )
            self.stream.seek(start)
        if start > after_head:
            self._jumped_to, self._next_line = start, _UNCOUNTED
        while self.stream.tell() < stop and (block := self._read_block()).data:
            self.stretch.is_misjudged |= self.stream.tell() > stop  # the next rank began inside a quoted cell
            yield block

    @cached_property
    def _line_jumped_to(self) -> int:
        with open_source(self.path, self._options) as source:
            for _ in source.blocks(source.head.first_line):
                if source.stream.tell() >= self._jumped_to:
                    break
            return source._next_line

    def _read_block(self, is_head: bool = False) -> Block:
        with self._reading():
            data = self._whole_lines(is_head)
            if b'"' in data and ends_quoted(self._separated(data), False):
                data += self._rest_of_quoted_cell()
        lacks_line_end = bool(data) and not data.endswith((b"\n", b"\r"))
        data = self._separated(data + b"\n" if data and not data.endswith(b"\n") else data)
        if b"\r" in data and _has_lone_return(data):
            data = re.sub(rb"(?<!\r)\r++\n|\r", b"\n", data)
        if _BOM[:1] in data:  # files that were joined keep their marks
            data = data.removeprefix(_BOM).replace(b"\n" + _BOM, b"\n")
        if b"\0" in data:
            line = self._next_line + data.count(b"\n", 0, data.index(b"\0"))
            raise self.error(line, "this is a binary file, or text that needs `encoding=` (such as utf-16)")
        block = Block(data, self._next_line, _count_byte(data, b"\n"), lacks_line_end)
        self._next_line += block.num_lines
        return block

    def _separated(self, data: bytes) -> bytes:
        is_other = self.separator == OTHER_SEPARATOR
        return with_other_separator(data, self.separator_text or "") if is_other else data

    def _whole_lines(self, is_head: bool) -> bytes:
        if not self.is_on_disk:
            return self._bytes(self.stream.read(BLOCK_BYTES)) + self._rest_of_line()
        # Blocks end after multiples of their size, so that a rank that jumps to one cuts the same blocks.
        start = self.stream.tell()  # finding the end first saves copying the block
        end = self._line_after(start + (BLOCK_BYTES if is_head else -start % BLOCK_BYTES))
        self.stream.seek(start)
        return self._bytes(self.stream.read(end - start))

    def _line_after(self, place: int) -> int:
        self.stream.seek(place)
        return place + len(self._rest_of_line())

    def _rest_of_line(self) -> bytes:
        line = self.stream.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise self.error(None, f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MB")
        return self._bytes(line)

    def _rest_of_quoted_cell(self) -> bytes:
        more = bytearray()
        while len(more) < MAX_QUOTED_BYTES and (line := self._rest_of_line()):
            more += line
            if not ends_quoted(self._separated(line), True):
                break
        return bytes(more)

    @staticmethod
    def _bytes(read: str | bytes) -> bytes:
        return read.encode() if isinstance(read, str) else read

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError as error:
            raise self._undecodable(error, self._next_line) from None
        except compression.FAILURES as error:
            after = f" after line {self._next_line - 1}" if 1 < self._next_line < _UNCOUNTED else ""
            raise self.error(None, f"the file is truncated or damaged{after} ({error})") from None

    def _undecodable(self, error: UnicodeError, line: int) -> InputError:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        cause = f"the text is not {self._encoding or 'UTF-8'}"
        return self.error(line, f"{cause}; name its encoding with `encoding=` (such as cp1252 or utf-16)")


@contextmanager
def open_source(path: Any, options: ReadOptions) -> Iterator[Source]:
    """Open a path, or standard input for "-"."""
    admit_input(path)
    require_polars("Reading a file")
    with ExitStack() as stack:
        if str(path) == "-":
            stream: IO[bytes] = io.BufferedReader(_Borrowed(sys.stdin.buffer))
            yield Source(None, stream, options)
            return
        path = expanded(path)
        try:
            stream = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError(f"cannot read {printable(str(path))}: {error.strerror}") from None
        yield Source(path, stream, options)


def name_of(path: str | os.PathLike[str]) -> str:
    return "standard input" if str(path) == "-" else printable(str(expanded(path)))


def expanded(path: str | os.PathLike[str]) -> Path:
    """The path with `~` as the home folder, unless a file really has that name."""
    return Path(path if os.path.lexists(path) else os.path.expanduser(path))


class _Borrowed(io.RawIOBase):
    """Reads a stream that belongs to someone else, and so never closes it."""

    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        return int(self._stream.readinto(buffer))


def _count_byte(data: bytes, byte: bytes) -> int:
    """`data.count(byte)`, several times faster and without holding the GIL."""
    return _count(np.frombuffer(data, np.uint8), byte[0])


@kernel
def _count(text: NDArray[np.uint8], wanted: int) -> int:
    count, byte = np.uint32(0), np.uint8(wanted)  # narrow numbers, so that a vector holds more of them
    for at in range(len(text)):
        count = np.uint32(count + (text[at] == byte))
    return int(count)


def _has_lone_return(data: bytes) -> bool:
    text = np.frombuffer(data, np.uint8)
    return bool(np.any((text[:-1] == ord("\r")) & (text[1:] != ord("\n"))))
