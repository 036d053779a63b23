"""When a run saves a checkpoint, and which one it resumes from.

A checkpoint is one file from each worker. A run resumes from the newest whose files are all whole, so the
last two are kept: a crash in the middle of saving leaves the one before.
"""

import contextlib
import fcntl
import functools
import itertools
import os
import re
import time
from collections import Counter
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple, Self

from vertexflow.errors import InputError, RunError
from vertexflow.runtime.checkpoint import files, state, version1
from vertexflow.runtime.checkpoint.identity import identity_of
from vertexflow.runtime.checkpoint.schema import VERSION, Identity
from vertexflow.runtime.job import Job
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.topology import DIRECTIONS
from vertexflow.runtime.superstep.supersteps import Supersteps

_SHARE = 0.035  # of the time goes on saving, which leaves room under 5% for a save slower than the last
# What a save costs, until one has been timed. The first also takes the graph's fingerprint.
_GUESS_SECONDS, _GUESS_SECONDS_A_BYTE, _GUESS_SECONDS_AN_EDGE = 0.01, 2e-9, 1e-8
_POLL_SECONDS = 0.01
_MOST_UNPOLLED = 64  # supersteps
_LOCK_PATIENCE = 1.5  # seconds: the workers of a run that has just been killed take a moment to exit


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


class Saved(NamedTuple):
    """What the files of one checkpoint have in common."""

    superstep: int
    parts: int
    attempt: bytes
    version: int


class Checkpoints:
    """One worker's share in resuming and saving a run. All workers call each method together."""

    def __init__(self, job: Job, run: Supersteps, routing: Routing) -> None:
        assert job.checkpoint
        self._routing: Routing = routing
        self._job, self._run, self._folder = job, run, Path(job.checkpoint)
        self._worker, self._workers = run.transport.worker, run.transport.workers
        self._last_saved = 0
        self._cost: float | None = None
        self._unpolled = self._next_poll = 1

    def __enter__(self) -> Self:
        """The first worker locks the folder. The lock ends with its process, however that ends."""
        self._lock = os.open(self._folder, os.O_RDONLY)
        try:
            is_free = self._worker > 0 or _acquire(self._lock)
            is_free, self._attempt = self._run.share([is_free, os.urandom(8)])[0]
            if not is_free:
                raise InputError(
                    f"Another run is using the checkpoints in {self._folder}. Name another folder"
                )
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        with contextlib.suppress(OSError):
            fcntl.flock(self._lock, fcntl.LOCK_UN)  # closing is not enough if a fork has copied it
        os.close(self._lock)

    # Resuming

    def resume(self) -> int:
        """Load the newest checkpoint, if there is one. Return how many supersteps it holds."""
        headers = {path: files.read(path)[0] for path in self._own_files() if files.is_whole(path)}
        found = [_saved(path, header) for path, header in headers.items()]
        counts = Counter(Saved(*saved) for theirs in self._run.share(found) for saved in theirs)
        if counts:
            identity = self._identity  # which the workers work out together
            differences = [self._difference(header, identity) for header in headers.values()]
            for difference in filter(None, itertools.chain(*self._run.share(differences))):
                raise InputError(
                    f"The checkpoint in {self._folder} was made {difference}. Name another folder, or delete "
                    "it"
                )
        cap = self._job.max_supersteps
        whole = [saved for saved, count in counts.items() if count == saved.parts]
        if newest := max((saved for saved in whole if cap is None or saved.superstep < cap), default=None):
            self._load(newest)
            self._last_saved = newest.superstep
        self._saved_at = self._polled_at = time.monotonic()
        return self._last_saved

    def _difference(self, header: dict[str, Any], ours: Identity) -> str | None:
        theirs = header["identity"]
        if theirs["version"] == 1:
            return version1.difference(header, self._job, self._run.space, self._routing)
        if theirs["version"] != VERSION:
            return "in another format, by a later version of vertexflow"
        if theirs["graph"] != ours["graph"]:
            return "for another graph"
        if theirs["program"] != ours["program"]:
            return "by another program, or another version of it"
        changed = {name for name, _ in theirs["settings"].items() ^ ours["settings"].items()}
        changed -= {*self._job.binding.program.may_change_on_resume}
        return f"with other settings ({', '.join(sorted(changed))})" if changed else None

    def _load(self, saved: Saved) -> None:
        run = self._run
        if saved.parts == self._workers:
            part, body = files.read(self._path(saved.superstep, self._worker))
            if saved.version == 1:
                run.space.mail.turn(DIRECTIONS.index(version1.direction_of(part)))
                return state.replay(run, version1.migrated(part, body, self._job, run.space, self._identity))
            if all(run.share(state.can_replay(run, part))):
                return state.replay(run, part)
        paths = [self._path(saved.superstep, part) for part in range(saved.parts)]
        if not all(run.share(all(path.exists() for path in paths))):
            raise InputError(
                f"The checkpoint in {self._folder} was made under another partition, so every worker needs "
                "all of its files. Copy them to each machine"
            )
        state.redistribute(run, [files.read(path)[0] for path in paths])

    # Saving

    def save_if_due(self, run: Supersteps) -> None:
        superstep, every = run.loop.superstep, self._job.checkpoint_every
        if superstep % every == 0 if every else superstep >= self._next_poll:
            run.confirm_decisions()
            if every or self._is_due(superstep):
                self._save(superstep)

    def _is_due(self, superstep: int) -> bool:
        """Worker 0's clock decides for all. Asking it takes an exchange, so short supersteps do so rarely."""
        now, space = time.monotonic(), self._run.space
        if self._cost is None:
            size = sum(values.nbytes for values in space.fields.values()) + 2 * space.mail.inbox.nbytes
            self._cost = _GUESS_SECONDS + size * self._workers * _GUESS_SECONDS_A_BYTE
            self._cost += space.mail.matrix.edges * _GUESS_SECONDS_AN_EDGE
        fitting = int(self._unpolled * _POLL_SECONDS / (now - self._polled_at + 1e-9))
        unpolled = max(1, min(fitting, 2 * self._unpolled, _MOST_UNPOLLED))
        due, self._unpolled = self._run.share([(now - self._saved_at) * _SHARE > self._cost, unpolled])[0]
        self._polled_at, self._next_poll = now, superstep + self._unpolled
        return bool(due)

    def _save(self, superstep: int) -> None:
        identity, began = self._identity, time.monotonic()
        part = state.capture(self._run, identity, self._attempt)
        try:
            files.write(self._path(superstep, self._worker), part, f"partial.worker-{self._worker}")
        except RunError as error:
            kept = f" The one after {self._last_saved} supersteps is kept." if self._last_saved else ""
            raise RunError(f"Cannot save a checkpoint: {error}.{kept}") from None
        self._run.share(None)  # once everyone has this one, the one before it is enough to fall back on
        for path, older in self._own_files().items():
            if older < self._last_saved:
                path.unlink(missing_ok=True)
        self._last_saved, self._saved_at = superstep, time.monotonic()
        self._cost = self._saved_at - began

    def _path(self, superstep: int, part: int) -> Path:
        return self._folder / f"superstep-{superstep:06}.worker-{part}"

    def _own_files(self) -> dict[Path, int]:
        """The files that this worker looks after, with their supersteps. More workers may have saved them."""
        named = filter(None, map(_NAME.fullmatch, os.listdir(self._folder)))
        return {
            self._folder / name[0]: int(name[1])
            for name in named
            if int(name[2]) % self._workers == self._worker
        }

    @functools.cached_property
    def _identity(self) -> Identity:
        return identity_of(self._job, self._run)


_NAME = re.compile(r"superstep-(\d+)\.worker-(\d+)")


def _saved(path: Path, header: dict[str, Any]) -> Saved:
    superstep, identity = int(_NAME.findall(path.name)[0][0]), header["identity"]
    if identity["version"] == VERSION:
        return Saved(superstep, header["parts"], header["attempt"], VERSION)
    return Saved(superstep, identity.get("workers", 0), b"", identity["version"])


def _acquire(folder: int) -> bool:
    deadline = time.monotonic() + _LOCK_PATIENCE
    while time.monotonic() < deadline:
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
            continue
        except OSError:
            pass  # this file system has no locks on folders
        return True
    return False
