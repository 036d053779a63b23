"""The folder in which compiled code is kept for later processes: one file for each key.

A file is locked while its value is built, so that one worker compiles and the others wait for it. The cache
only saves time. If a file is torn or pruned, the value is built again.
"""

import contextlib
import fcntl
import functools
import hashlib
import importlib.util
import logging  # noqa: F401  # see `register_at_fork` below
import os
import re
import sys
import threading
import time
from collections.abc import Iterator
from io import FileIO
from pathlib import Path
from typing import Any

import llvmlite
import llvmlite.binding as llvm
import msgpack
import numpy as np
import platformdirs

MOST_BYTES = 256 * 2**20
MOST_IDLE_SECONDS = 30 * 24 * 3600
_ENTRY_NAME = re.compile("[0-9a-f]{64}")
_unsaved: dict[Path, bytes] = {}  # what could not be written, kept for this process

# Held while compiling or linking. A fork waits for it, so the child inherits no half-built tables and none of
# Numba's, LLVM's or the files' locks. Compiling logs, so the fork must take this lock before the lock of
# `logging`, and it takes the last registered first.
LLVM_LOCK = threading.RLock()
os.register_at_fork(
    before=LLVM_LOCK.acquire, after_in_parent=LLVM_LOCK.release, after_in_child=LLVM_LOCK.release
)


class Entry:
    """A locked file of the cache. Its `value` is anything that msgpack can hold, or None if it has none."""

    def __init__(self, path: Path, file: FileIO | None) -> None:
        self._path, self._file = path, file
        stored = _unsaved.get(path) or (file.readall() if file else b"")
        is_whole = stored[:32] == hashlib.sha256(stored[32:]).digest()
        self.value: Any = msgpack.unpackb(stored[32:]) if is_whole else None

    def store(self, value: Any) -> None:
        self.value, packed = value, msgpack.packb(value)
        _unsaved[self._path] = stored = hashlib.sha256(packed).digest() + packed
        if self._file:
            with contextlib.suppress(OSError):
                self._file.truncate(0)
                if self._file.write(stored) == len(stored):
                    del _unsaved[self._path]
                _prune(self._path.parent)


@contextlib.contextmanager
def entry(facts: str) -> Iterator[Entry]:
    """The entry that `facts` identify, for these versions of the tools and this CPU."""
    folder = Path(os.environ.get("VERTEXFLOW_CACHE") or platformdirs.user_cache_dir("vertexflow"))
    with LLVM_LOCK, contextlib.ExitStack() as cleanup:
        path = folder / hashlib.sha256((_toolchain() + facts).encode()).hexdigest()
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            file = cleanup.enter_context(FileIO(path, "a+"))
            fcntl.flock(file, fcntl.LOCK_EX)
            os.utime(file.fileno())  # pruning goes by the last use
            file.seek(0)
            found = Entry(path, file)
        except OSError:
            found = Entry(path, None)
        yield found


@functools.cache
def _prune(folder: Path) -> None:
    """Delete the entries that are long unused, and the least recently used of too many. Once a process."""
    entries = [(path.stat(), path) for path in folder.iterdir() if _ENTRY_NAME.fullmatch(path.name)]
    total, oldest = 0, time.time() - MOST_IDLE_SECONDS
    for status, path in sorted(entries, key=lambda pair: -pair[0].st_mtime):
        total += status.st_size
        if total > MOST_BYTES or status.st_mtime < oldest:
            path.unlink(missing_ok=True)


@functools.cache
def _toolchain() -> str:
    numba = importlib.util.find_spec("numba")
    assert numba is not None and numba.origin is not None
    numba_version = Path(numba.origin).with_name("_version.py").read_bytes()  # importing it would be slow
    versions = sys.version, numba_version, llvmlite.__version__, llvm.llvm_version_info, np.__version__
    ours = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.rglob("*.py")))
    cpu = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return hashlib.sha256(repr((versions, cpu)).encode() + ours).hexdigest()
