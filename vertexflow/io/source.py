"""A file or standard input as blocks of whole UTF-8 lines, whatever its compression and line ends."""

from __future__ import annotations

import io
import re
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vertexflow.compile.kernel import kernel
from vertexflow.errors import InputError
from vertexflow.io.display import printable
from vertexflow.system.forks import require_polars
from vertexflow.system.inputs import admit_input

BLOCK_BYTES = 2 << 20
MAX_LINE_BYTES = 64 << 20
MAX_QUOTED_BYTES = 1 << 20  # how far a block grows in search of a closing quote

_ZSTD = "compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd"
_CODECS = {
    rb"\x1f\x8b": "gzip",
    rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18": _ZSTD,
    rb"BZh[1-9]1AY": "bz2",
    rb"\xfd7zXZ": "lzma",
}
_COMPRESSED_SUFFIXES = (".gz", ".zst", ".zstd", ".bz2", ".xz")
_LF, _QUOTE = b'\n"'
_BEFORE_A_QUOTE = tuple(b',;|\t \r\n"')  # the last makes a doubled quote open the cell again
_BOM = "\ufeff".encode()


class Block(NamedTuple):
    """Lines that each end in LF or CRLF."""

    data: bytes
    first_line: int
    num_lines: int


class Source:
    """An open input. Its first block can be looked at any number of times before `blocks` reads on."""

    def __init__(self, path: Path | None, stream: IO[bytes], encoding: str | None, stack: ExitStack) -> None:
        self.path = path
        self.name = printable(str(path)) if path else "standard input"
        self._encoding = encoding
        self._next_line = 1
        self._failures: tuple[type[Exception], ...] = (OSError, EOFError, zlib.error)
        self.stream: Any = stream
        for magic, module in _CODECS.items():
            if re.match(magic, self.peek()):
                codec = import_module(module)
                self.stream = stack.enter_context(codec.open(stream))
                self._failures += tuple(
                    getattr(codec, n) for n in ("ZstdError", "LZMAError") if n in dir(codec)
                )
                break

    @property
    def plain_path(self) -> Path:
        """The path without a compression suffix."""
        path = self.path or Path("-")
        return path.with_suffix("") if path.suffix.lower() in _COMPRESSED_SUFFIXES else path

    @property
    def is_on_disk(self) -> bool:
        """Whether `stream` is a file's own bytes, in which it is cheap to seek."""
        return isinstance(self.stream, io.BufferedReader) and self.stream.seekable()

    def peek(self) -> bytes:
        with self._reading():
            return bytes(self.stream.peek(4096))

    def read_all(self) -> bytes:
        with self._reading():
            return bytes(self.stream.read())

    def error(self, line: int | None, cause: str) -> InputError:
        return InputError(f"{self.name}, line {line}: {cause}" if line else f"{self.name}: {cause}")

    @cached_property
    def head(self) -> Block:
        start = self.peek()
        if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            raise self.error(None, "this is a workbook or a zip archive; save it as CSV, or unpack it")
        if self._encoding or re.search(rb"\r[^\r\n]", start):
            try:
                self.stream = io.TextIOWrapper(self.stream, self._encoding or "utf-8")
            except LookupError:
                raise InputError(f"--encoding {self._encoding!r} is not a known text encoding") from None
        block = self._read_block()
        return block._replace(data=block.data.removeprefix(_BOM))

    def head_lines(self) -> Iterator[str]:
        """The lines of the first block, without their ends."""
        for number, line in enumerate(io.BytesIO(self.head.data), 1):
            yield self.decode(line, number).rstrip("\r\n")

    def head_block(self, first_line: int, stop_line: int) -> Block:
        """Some lines of the first block."""
        lines = list(islice(io.BytesIO(self.head.data), first_line - 1, stop_line - 1))
        return Block(b"".join(lines), first_line, len(lines))

    def preview(self, first_line: int = 1) -> str:
        lines = islice(enumerate(self.head_lines(), 1), first_line - 1, first_line + 3)
        shown = (f"  {n}: {line[:150]}{'...' * (len(line) > 150)}".expandtabs() for n, line in lines)
        return "\n".join(map(printable, shown))

    def blocks(self, first_line: int = 1) -> Iterator[Block]:
        """Everything from `first_line` on, which must lie in the first block or just after it."""
        data, skipped = io.BytesIO(self.head.data), first_line - 1
        for _ in range(skipped):
            data.readline()
        if skipped < self.head.num_lines:
            yield Block(data.read(), first_line, self.head.num_lines - skipped)
        while (block := self._read_block()).data:
            yield block

    def decode(self, data: bytes, first_line: int) -> str:
        try:
            return data.decode()
        except UnicodeDecodeError as error:
            raise self._undecodable(error, first_line) from None

    def _read_block(self) -> Block:
        with self._reading():
            data = self._whole_lines()
            if b'"' in data and _ends_quoted(np.frombuffer(data, np.uint8), False):
                data += self._rest_of_quoted_cell()
        if data and not data.endswith(b"\n"):
            data += b"\n"
        if b"\r" in data and _has_lone_return(data):
            data = re.sub(rb"\r+\n|\r", b"\n", data)
        if b"\0" in data:
            line = self._next_line + data.count(b"\n", 0, data.index(b"\0"))
            raise self.error(line, "this is a binary file, or text that needs --encoding (such as utf-16)")
        block = Block(data, self._next_line, _count_byte(data, b"\n"))
        self._next_line += block.num_lines
        return block

    def _whole_lines(self) -> bytes:
        if not self.is_on_disk:
            return self._bytes(self.stream.read(BLOCK_BYTES)) + self._rest_of_line()
        start = self.stream.tell()  # finding the end first saves copying the block
        self.stream.seek(start + BLOCK_BYTES)
        length = BLOCK_BYTES + len(self._rest_of_line())
        self.stream.seek(start)
        return self._bytes(self.stream.read(length))

    def _rest_of_line(self) -> bytes:
        line = self.stream.readline(MAX_LINE_BYTES)
        if len(line) == MAX_LINE_BYTES:
            raise self.error(None, f"a line is longer than the limit of {MAX_LINE_BYTES >> 20} MB")
        return self._bytes(line)

    def _rest_of_quoted_cell(self) -> bytes:
        more = bytearray()
        while len(more) < MAX_QUOTED_BYTES and (line := self._rest_of_line()):
            more += line
            if not _ends_quoted(np.frombuffer(line, np.uint8), True):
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
        except self._failures as error:
            after = f" after line {self._next_line - 1}" if self._next_line > 1 else ""
            raise self.error(None, f"the file is truncated or damaged{after} ({error})") from None

    def _undecodable(self, error: UnicodeError, line: int) -> InputError:
        if isinstance(error, UnicodeDecodeError):
            line += error.object.count(b"\n", 0, error.start)
        cause = f"the text is not {self._encoding or 'UTF-8'}"
        return self.error(line, f"{cause}; name its encoding with --encoding (such as cp1252 or utf-16)")


@contextmanager
def open_source(path: Any, encoding: str | None = None) -> Iterator[Source]:
    """Open a path, or standard input for "-"."""
    admit_input(path)
    require_polars("Reading a file")
    with ExitStack() as stack:
        if str(path) == "-":
            stream: IO[bytes] = io.BufferedReader(_Borrowed(sys.stdin.buffer))
            yield Source(None, stream, encoding, stack)
            return
        path = Path(path).expanduser()
        try:
            stream = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError(f"cannot read {printable(str(path))}: {error.strerror}") from None
        yield Source(path, stream, encoding, stack)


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


@kernel
def _ends_quoted(text: NDArray[np.uint8], inside: bool) -> int:
    """Whether a quoted cell is open at the end. A quote opens one only after what may be a separator."""
    first = len(text) - 1
    while first > 0 and not (text[first] == _QUOTE and text[first - 1] not in _BEFORE_A_QUOTE):
        first -= 1  # nothing is open after such a quote, so what came earlier does not matter
    before = text[first - 1] if first > 0 else np.uint8(_LF)
    for byte in text[first:]:
        if byte == _QUOTE:
            inside = not inside and before in _BEFORE_A_QUOTE
        before = byte
    return inside


def _has_lone_return(data: bytes) -> bool:
    text = np.frombuffer(data, np.uint8)
    return bool(np.any((text[:-1] == ord("\r")) & (text[1:] != ord("\n"))))
