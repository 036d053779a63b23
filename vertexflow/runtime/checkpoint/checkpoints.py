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
from typing import Any, NamedTuple

import numpy as np

from vertexflow.errors import InputError, RunError
from vertexflow.runtime.checkpoint import files, state, version1
from vertexflow.runtime.checkpoint.identity import graph_of, settings_of
from vertexflow.runtime.checkpoint.schema import VERSION, FinishedPhase, Identity
from vertexflow.runtime.failure import OtherLayout
from vertexflow.runtime.job import Job
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.topology import DIRECTIONS
from vertexflow.runtime.superstep.supersteps import Hook, Supersteps
from vertexflow.runtime.transport.base import Transport, share

_SHARE = 0.035  # of the time goes on saving, which leaves room under 5% for a save slower than the last
# What a save costs, until one has been timed. The first also takes the graph's fingerprint.
_GUESS_SECONDS, _GUESS_SECONDS_A_BYTE, _GUESS_SECONDS_AN_EDGE = 0.01, 2e-9, 1e-8
_POLL_SECONDS = 0.01
_MOST_UNPOLLED = 64  # supersteps
_LOCK_ATTEMPTS = 30  # 50 ms apart: the workers of a run that has just been killed take a moment to exit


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
    phases: int  # that had finished


class Checkpoints:
    """One worker's share in resuming and saving a run, or all the phases of an algorithm.

    All workers call each method together. Supersteps are counted from the start of the first phase.
    """

    def __init__(self, job: Job, transport: Transport, routing: Routing) -> None:
        """The first worker locks the folder until `close`. The lock also ends with its process."""
        assert job.checkpoint
        self._routing: Routing = routing
        self._folder, self._share = Path(job.checkpoint), functools.partial(share, transport)
        self._worker, self._workers = transport.worker, transport.workers
        self._phases: list[FinishedPhase] = []
        self._last_saved = self.resumed_from = 0
        self.has_skipped = False  # the checkpoint lies beyond the last phase, which therefore did not run
        self._cost: float | None = None
        self._unpolled = self._next_poll = 1
        self._lock, self._process = os.open(self._folder, os.O_RDONLY), os.getpid()
        try:
            is_free = self._worker > 0 or _acquire(self._lock)
            is_free, self._attempt = self._share([is_free, os.urandom(8)])[0]
            if not is_free:
                raise InputError(
                    f"Another run is using the checkpoints in {self._folder}. Name another folder"
                )
            self._find_newest(job.max_supersteps)
        except BaseException:
            self.close()
            raise
        self._saved_at = self._polled_at = time.monotonic()

    def close(self) -> None:
        if self._process == os.getpid():
            with contextlib.suppress(OSError):
                fcntl.flock(self._lock, fcntl.LOCK_UN)  # closing is not enough if a fork has copied it
        os.close(self._lock)

    def run(self, job: Job, run: Supersteps, after_each: Hook | None) -> bool:
        """`run.run`, but from the newest checkpoint, and saving more."""
        self._job, self._run, place = job, run, job.place
        self._settings: dict[str, bytes] | None = None
        self._check_identity()
        newest = self._newest if place.resumes else None
        self.has_skipped = bool(newest and newest.phases > place.number)
        if newest and newest.phases >= place.number:
            self._load(newest)
            self._last_saved = self.resumed_from = newest.superstep
        elif place.resumes and place.number:  # so that a series of short phases is saved too
            run.turn()
            self._save_if_due(run)
        saving = self._save_if_due if place.resumes else None
        finished = self.has_skipped or run.run(job.max_supersteps, after_each, saving)
        if place.is_phase:
            self._phases.append(state.finished_phase(run, job.fingerprint, self._our_settings()))
        return finished

    # Resuming

    def _find_newest(self, cap: int | None) -> None:
        self._headers = {path: files.read(path)[0] for path in self._own_files() if files.is_whole(path)}
        found = self._share([_saved(path, header) for path, header in self._headers.items()])
        self._found = Counter(Saved(*saved) for theirs in found for saved in theirs)
        whole = [saved for saved, count in self._found.items() if count == saved.parts]
        self._newest = max((saved for saved in whole if cap is None or saved.superstep < cap), default=None)

    def _check_identity(self) -> None:
        if all(saved.phases < self._job.place.number for saved in self._found):
            self._headers.clear()  # which lets go of their files
            return
        ours = self._identity()
        differences = [self._difference(header, ours) for header in self._headers.values()]
        for difference in filter(None, itertools.chain(*self._share(differences))):
            raise (OtherLayout if version1.is_of_layout(difference) else InputError)(
                f"The checkpoint in {self._folder} was made {difference}. Name another folder, or delete it"
            )

    def _difference(self, header: dict[str, Any], ours: Identity) -> str | None:
        theirs, place = header["identity"], self._job.place
        if theirs["version"] == 1:
            return (
                None
                if place.number
                else version1.difference(header, self._job, self._run.space, self._routing)
            )
        if theirs["version"] != VERSION:
            return "in another format, by a later version of vertexflow"
        if theirs["graph"] != ours["graph"]:
            return "for another graph"
        if place.number > len(header["phases"]):
            return None
        theirs = [*header["phases"], theirs][place.number]
        if theirs["program"] != ours["program"] or (header["phases"] and not place.is_phase):
            return "by another program, or another version of it"
        changed = {name for name, _ in theirs["settings"].items() ^ ours["settings"].items()}
        changed -= {*self._job.binding.program.may_change_on_resume}
        return f"with other settings ({', '.join(sorted(changed))})" if changed else None

    def _load(self, saved: Saved) -> None:
        run, number = self._run, self._job.place.number
        if saved.parts == self._workers:
            part, body = files.read(self._path(saved.superstep, self._worker))
            if saved.version == 1:
                run.space.mail.turn(DIRECTIONS.index(version1.direction_of(part)))
                return state.replay(
                    run, version1.migrated(part, body, self._job, run.space, self._identity())
                )
            if self.has_skipped:
                if all(self._share(np.array_equal(part["vertices"]["indices"], run.space.topology.indices))):
                    return state.skip(run, [part["phases"][number]], is_own=True)
            elif all(self._share(state.can_replay(run, part))):
                return state.replay(run, part)
        paths = [self._path(saved.superstep, part) for part in range(saved.parts)]
        if not all(self._share(all(path.exists() for path in paths))):
            raise InputError(
                f"The checkpoint in {self._folder} was made under another partition, so every worker needs "
                "all of its files. Copy them to each machine"
            )
        parts = [files.read(path)[0] for path in paths]
        if self.has_skipped:
            return state.skip(run, [part["phases"][number] for part in parts], is_own=False)
        return state.redistribute(run, parts)

    def _identity(self) -> Identity:
        graph = graph_of(self._run.space.topology)
        return Identity(
            version=VERSION, graph=graph, program=self._job.fingerprint, settings=self._our_settings()
        )

    def _our_settings(self) -> dict[str, bytes]:
        self._settings = self._settings or settings_of(self._job, self._run.space.topology)
        return self._settings

    # Saving

    def _save_if_due(self, run: Supersteps) -> None:
        superstep, every = self._job.place.first_superstep + run.loop.superstep, self._job.checkpoint_every
        if superstep % every == 0 if every else superstep >= self._next_poll:
            run.confirm_decisions()
            if every or self._is_due(superstep):
                self._save(superstep)

    def _is_due(self, superstep: int) -> bool:
        """Worker 0's clock decides for all. Asking it takes an exchange, so short supersteps do so rarely."""
        now, space = time.monotonic(), self._run.space
        if self._cost is None:
            size = sum(values.nbytes for values in space.all_fields.values()) + 2 * space.mail.inbox.nbytes
            self._cost = _GUESS_SECONDS + size * self._workers * _GUESS_SECONDS_A_BYTE
            self._cost += space.mail.matrix.edges * _GUESS_SECONDS_AN_EDGE
        fitting = int(self._unpolled * _POLL_SECONDS / (now - self._polled_at + 1e-9))
        unpolled = max(1, min(fitting, 2 * self._unpolled, _MOST_UNPOLLED))
        due, self._unpolled = self._share([(now - self._saved_at) * _SHARE > self._cost, unpolled])[0]
        self._polled_at, self._next_poll = now, superstep + self._unpolled
        return bool(due)

    def _save(self, superstep: int) -> None:
        identity, began = self._identity(), time.monotonic()
        part = state.capture(self._run, identity, self._attempt, self._phases)
        try:
            files.write(self._path(superstep, self._worker), part, f"partial.worker-{self._worker}")
        except RunError as error:
            kept = f" The one after {self._last_saved} supersteps is kept." if self._last_saved else ""
            raise RunError(f"Cannot save a checkpoint: {error}.{kept}") from None
        self._share(None)  # once everyone has this one, the one before it is enough to fall back on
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


_NAME = re.compile(r"superstep-(\d+)\.worker-(\d+)")


def holds_version_1(folder: str | os.PathLike[str]) -> bool:
    paths = Path(folder).expanduser().glob("superstep-*.worker-0")
    return any(files.is_whole(path) and files.read(path)[0]["identity"]["version"] == 1 for path in paths)


def _saved(path: Path, header: dict[str, Any]) -> Saved:
    superstep, identity = int(_NAME.findall(path.name)[0][0]), header["identity"]
    if identity["version"] == VERSION:
        return Saved(superstep, header["parts"], header["attempt"], VERSION, len(header["phases"]))
    return Saved(superstep, identity.get("workers", 0), b"", identity["version"], 0)


def _acquire(folder: int) -> bool:
    # Attempts are counted, because a deadline could pass while this process is suspended.
    for _ in range(_LOCK_ATTEMPTS):
        try:
            fcntl.flock(folder, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            time.sleep(0.05)
            continue
        except OSError:
            pass  # this file system has no locks on folders
        return True
    return False
