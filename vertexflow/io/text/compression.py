"""Compressed input, recognised by its first bytes.

Python's `bz2.open` and `lzma.open` end quietly at a later stream that is damaged or follows padding, which
would drop edges. So the streams of those formats, and of zstd, are joined here.
"""

from __future__ import annotations

import io
import re
import sys
import zlib
from collections.abc import Callable
from importlib import import_module
from typing import IO, Any

SUFFIXES = (".gz", ".zst", ".zstd", ".bz2", ".xz")
FAILURES = (OSError, EOFError, zlib.error)  # what reading a damaged stream raises

_LONGEST_WINDOW = 31  # as a power of two, which `zstd --long=31` needs


def decompressed(stream: Any) -> IO[bytes]:
    """The stream itself, unless it is compressed. It must be able to `peek`."""
    start = stream.peek(16)
    if start.startswith(b"\x1f\x8b"):
        return import_module("gzip").open(stream)  # type: ignore[no-any-return]
    if re.match(rb"BZh[1-9](?:1AY|\x17rE)", start):
        return io.BufferedReader(_Streams(stream, import_module("bz2").BZ2Decompressor, OSError))
    if start.startswith(b"\xfd7zXZ"):
        lzma = import_module("lzma")
        return io.BufferedReader(
            _Streams(stream, lambda: lzma.LZMADecompressor(lzma.FORMAT_XZ), lzma.LZMAError)
        )
    if re.match(rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18", start):
        zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")
        options = {zstd.DecompressionParameter.window_log_max: _LONGEST_WINDOW}
        return io.BufferedReader(
            _Streams(stream, lambda: zstd.ZstdDecompressor(options=options), zstd.ZstdError)
        )
    return stream  # type: ignore[no-any-return]


class _Streams(io.RawIOBase):
    """The content of compressed streams that follow one another, perhaps with zero bytes between them."""

    def __init__(self, file: IO[bytes], new_decoder: Callable[[], Any], failure: type[Exception]) -> None:
        self._file, self._new_decoder, self._failure = file, new_decoder, failure
        self._decoder = new_decoder()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        content = b""
        while not content:
            data = b""
            if self._decoder.eof:
                data = self._decoder.unused_data.lstrip(b"\0")
                while not data:
                    if not (data := self._file.read(1 << 16)):
                        return 0
                    data = data.lstrip(b"\0")
                self._decoder = self._new_decoder()
            elif self._decoder.needs_input and not (data := self._file.read(1 << 16)):
                raise EOFError("it ends inside a compressed stream")
            try:
                content = self._decoder.decompress(data, len(buffer))
            except self._failure as error:
                raise OSError(error) from None
        buffer[: len(content)] = content
        return len(content)
