"""Checkpoints. Each worker keeps its own files, and a run resumes from the newest that all have whole.

A file is a checksum of the rest, the length of a msgpack header, that header, and then the raw arrays.
"""

import contextlib
import functools
import hashlib
import os
import re
import time
import weakref
from collections.abc import Iterable
from numbers import Integral
from pathlib import Path
from typing import Any, BinaryIO

import msgpack
import numpy as np
import xxhash

from vertexflow.errors import InputError, RunError
from vertexflow.runtime.checkpoint import run_state
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.topology import Topology
from vertexflow.runtime.superstep.supersteps import Supersteps
from vertexflow.runtime.transport import wire
from vertexflow.runtime.worker.job import Job
from vertexflow.system.shared_file import Array, drop_pages, sync_folder

VERSION = 1
_SHARE = 0.035  # of the time goes on saving, which leaves room under 5% for a save slower than the last
_GUESS_SECONDS, _GUESS_BYTES_A_SECOND = 0.01, 500e6  # what a save costs, until one has been timed
_POLL_SECONDS = 0.01
_MOST_UNPOLLED = 64  # supersteps
_CHECKSUM_BYTES = 16
_PIECE_BYTES = 2**24

_DIFFERENCES = {
    "version": "in another format, by another version of vertexflow",
    "workers": "for another number of workers",
    "routing": "with another routing",
    "graph": "for another graph, or another partition of it",
    "program": "by another program, or another version of it",
    "settings": "with other settings",
}
_graph_digests: weakref.WeakKeyDictionary[Topology, bytes] = weakref.WeakKeyDictionary()


def add_checkpoints(job: Job, folder: str | os.PathLike[str] | None, every: int | None) -> None:
    """Check the two options in the caller's process, and make the folder."""
    if not folder:
        raise InputError("checkpoints need a folder: give checkpoint=DIR (--checkpoint)")
    if every is not None and not (isinstance(every, Integral) and every >= 1):
        raise InputError(f"checkpoint_every must be a whole number, at least 1, not {every!r}")
    path = Path(folder).expanduser().absolute()
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        cause = "it is not a folder" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"Cannot keep checkpoints in {folder}: {cause}") from None
    if not os.access(path, os.R_OK | os.W_OK | os.X_OK):
        raise InputError(f"Cannot keep checkpoints in {folder}: it is read-only")
    job.checkpoint, job.checkpoint_every = str(path), every


class Checkpoints:
    """One worker's part in resuming and saving a run. All workers call each method together."""

    def __init__(self, job: Job, run: Supersteps, routing: Routing) -> None:
        assert job.checkpoint
        self._routing: Routing = routing
        self._job, self._run, self._folder = job, run, Path(job.checkpoint)
        self._worker = run.transport.worker
        self._last_saved = 0
        self._cost: float | None = None
        self._unpolled = self._next_poll = 1

    def resume(self) -> int:
        """Load the newest checkpoint, if there is one. Return how many supersteps it holds."""
        headers = {superstep: _whole_header(path) for superstep, path in self._files().items()}
        whole = {superstep: header for superstep, header in headers.items() if header}
        differences = [
            text
            for key, text in _DIFFERENCES.items()
            if any(header["identity"].get(key) != self._identity[key] for header in whole.values())
        ]
        supersteps, refusals = zip(*self._share([list(whole), differences]), strict=True)
        for text in _DIFFERENCES.values():
            if any(text in refused for refused in refusals):
                raise InputError(
                    f"The checkpoint in {self._folder} was made {text}. Name another folder, or delete it"
                )
        common, cap = set.intersection(*map(set, supersteps)), self._job.max_supersteps
        self._last_saved = max((at for at in common if cap is None or at <= cap), default=0)
        if self._last_saved:
            self._load(self._files()[self._last_saved])
        self._saved_at = self._polled_at = time.monotonic()
        return self._last_saved

    def after_superstep(self) -> None:
        superstep, every = self._run.loop.superstep, self._job.checkpoint_every
        if superstep % every == 0 if every else superstep >= self._next_poll and self._is_due(superstep):
            self._save(superstep)

    def _is_due(self, superstep: int) -> bool:
        """Worker 0's clock decides for all. Asking it takes an exchange, so short supersteps do so rarely."""
        now = time.monotonic()
        if self._cost is None:
            size = sum(array.nbytes for array in run_state.arrays_in_use(self._run).values())
            self._cost = _GUESS_SECONDS + size * self._run.transport.workers / _GUESS_BYTES_A_SECOND
        fitting = int(self._unpolled * _POLL_SECONDS / (now - self._polled_at + 1e-9))
        unpolled = max(1, min(fitting, 2 * self._unpolled, _MOST_UNPOLLED))
        due, self._unpolled = self._share([(now - self._saved_at) * _SHARE > self._cost, unpolled])[0]
        self._polled_at, self._next_poll = now, superstep + self._unpolled
        return bool(due)

    def _save(self, superstep: int) -> None:
        identity, began = self._identity, time.monotonic()
        arrays = {name: _bytes(array) for name, array in run_state.arrays_in_use(self._run).items()}
        sizes = {name: len(array) for name, array in arrays.items()}
        header = msgpack.packb({"identity": identity, "arrays": sizes, **run_state.values_of(self._run)})
        partial = self._folder / f"partial.worker-{self._worker}"
        try:
            _write(partial, [len(header).to_bytes(8, "little"), header, *arrays.values()])
            partial.replace(self._folder / f"superstep-{superstep:06}.worker-{self._worker}")
            sync_folder(self._folder)
        except OSError as error:
            with contextlib.suppress(OSError):
                partial.unlink()
            kept = f" The one after {self._last_saved} supersteps is kept." if self._last_saved else ""
            raise RunError(f"Cannot save a checkpoint in {self._folder}: {error.strerror}.{kept}") from None
        self._share(None)  # once everyone has this one, the one before it is enough to fall back on
        for older, path in self._files().items():
            if older < self._last_saved:
                path.unlink(missing_ok=True)
        self._last_saved, self._saved_at = superstep, time.monotonic()
        self._cost = self._saved_at - began

    def _load(self, path: Path) -> None:
        with path.open("rb") as file:
            header = _read_header(file)
            run_state.set_values(self._run, header)
            arrays = run_state.arrays_of(self._run)
            for name, size in header["arrays"].items():
                # A buffer may have grown for a direction that the run has since left. Its tail is unused.
                file.seek(size - file.readinto(_bytes(arrays[name])[:size].data), os.SEEK_CUR)

    def _files(self) -> dict[int, Path]:
        named = (
            re.fullmatch(rf"superstep-(\d+)\.worker-{self._worker}", n) for n in os.listdir(self._folder)
        )
        return {int(name[1]): self._folder / name[0] for name in named if name}

    def _share(self, value: Any) -> list[Any]:
        """Every worker's value. This exchange is no part of the run's traffic."""
        transport = self._run.transport
        return [
            wire.decode(batch)[0] for batch in transport.exchange([wire.encode(value)] * transport.workers)
        ]

    @functools.cached_property
    def _identity(self) -> dict[str, Any]:
        job, topology = self._job, self._run.space.topology
        if topology not in _graph_digests:
            # The Links rather than the shard, because the saved imports lie in their order.
            links = topology.links("out", False, self._routing)
            _graph_digests[topology] = digest(
                [topology.directed, topology.indices, links.imports, *links.rows]
            )
        settings: list[Any] = [job.interpreted, job.start is None, *(job.start or ())]
        for name, value in sorted({**job.settings, **job.uniform_inputs, **job.inputs}.items()):
            settings += [name, *(value if isinstance(value, tuple) else [value])]
        return {
            "version": VERSION,
            "workers": topology.transport.workers,
            "routing": self._routing,
            "graph": _graph_digests[topology],
            "program": job.lineage,
            "settings": digest(settings),
        }


def digest(values: Iterable[Any]) -> bytes:
    """A checksum of arrays and plain values, which keeps no more of a stored array in memory than a piece."""
    total = xxhash.xxh3_128()
    for value in values:
        is_array = isinstance(value, np.ndarray)
        total.update(repr((value.dtype.str, value.shape) if is_array else (value,)).encode())
        if is_array:
            raw = _bytes(np.ascontiguousarray(value))
            for first in range(0, len(raw), _PIECE_BYTES):
                total.update(raw[first : first + _PIECE_BYTES].data)
                drop_pages(value)
    return total.digest()


def _write(path: Path, parts: list[Any]) -> None:
    checksum = xxhash.xxh3_128()
    for part in parts:
        checksum.update(part)
    with path.open("wb") as file:
        file.writelines([checksum.digest(), *parts])
        file.flush()
        os.fsync(file.fileno())


def _whole_header(path: Path) -> dict[str, Any] | None:
    """None for a file that is torn or damaged."""
    with path.open("rb") as file:
        if file.read(_CHECKSUM_BYTES) != hashlib.file_digest(file, xxhash.xxh3_128).digest():
            return None
        return _read_header(file)


def _read_header(file: BinaryIO) -> dict[str, Any]:
    file.seek(_CHECKSUM_BYTES)
    header: dict[str, Any] = msgpack.unpackb(file.read(int.from_bytes(file.read(8), "little")))
    return header


def _bytes(array: Array) -> Array:
    return array.reshape(-1).view(np.uint8)
