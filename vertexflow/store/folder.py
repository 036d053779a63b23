"""A store's folder: a manifest, and the files that it lists with their sizes and checksums.

vertexflow-store.json   the manifest: what the graph is, how it was read, where each array lies
vertices.bin            integer ids, degrees and owners, in id order
ids.parquet             text ids, in id order
directory.bin           the PartitionMap
shard-N.bin             one worker's Shard, with its edge data, whose types and labels are in the manifest
"""

from __future__ import annotations

import contextlib
import hashlib
import json
import os
import re
import weakref
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

import numpy as np
import xxhash

from vertexflow.errors import InputError
from vertexflow.peers import Peers
from vertexflow.system.files import atomic_folder
from vertexflow.system.shared_file import Array, ArrayFile, Place, sync_folder

if TYPE_CHECKING:
    import polars as pl

VERSION = 2  # version 1 lacks only edge data, so a store without any is still written as that
MANIFEST, VERTICES, TEXT_IDS, DIRECTORY = (
    "vertexflow-store.json",
    "vertices.bin",
    "ids.parquet",
    "directory.bin",
)
_ROW_GROUP = 2**17  # text ids, so that a reader can take a few without the rest
_OWN_FILE = re.compile(rf"{MANIFEST}|{VERTICES}|{TEXT_IDS}|{DIRECTORY}|shard-\d+\.bin")


def shard_name(worker: int) -> str:
    return f"shard-{worker}.bin"


def is_store(path: Path) -> bool:
    """Whether this is a store, whole or damaged."""
    return (path / MANIFEST).is_file() or ((path / DIRECTORY).is_file() and (path / VERTICES).is_file())


class Folder:
    """A store, open for reading. Each file is checked as it is opened, by the process that needs it."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._manifest: bytes | None = None
        try:
            self._manifest = (path / MANIFEST).read_bytes()
            manifest = json.loads(self._manifest)
            version, checksum = int(manifest["version"]), manifest.pop("checksum", None)
        except OSError as error:
            raise self._damaged(MANIFEST, f"cannot be read ({error.strerror})") from None
        except (ValueError, KeyError, TypeError):
            raise self._damaged(MANIFEST, "is not a manifest") from None
        if version > VERSION:
            raise InputError(
                f"The store {path} has format version {version}, which is newer than this vertexflow "
                f"reads ({VERSION}): upgrade it, or run `vertexflow partition` again"
            )
        if checksum != _manifest_checksum(manifest):
            raise self._damaged(MANIFEST, "fails its checksum")
        self.facts: dict[str, Any] = manifest
        self._held: dict[str, int] = {}

    def hold(self, *names: str) -> None:
        """Keep these files open, or all, so that they outlast a folder that is deleted or replaced."""
        for name in {*(names or self.facts["files"])} - self._held.keys():
            self._held[name] = os.open(self.path / name, os.O_RDONLY)
            weakref.finalize(self, os.close, self._held[name])

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        listed = self.facts["files"][name]
        try:
            file = open(os.dup(self._held[name]) if name in self._held else self.path / name, "rb")  # noqa: SIM115
        except FileNotFoundError:
            raise self._damaged(name, "is missing") from None
        with file:
            if (size := os.fstat(file.fileno()).st_size) != listed["bytes"]:
                raise self._damaged(name, f"has {size:,} bytes instead of {listed['bytes']:,}")
            file.seek(0)
            if _file_checksum(file) != listed["checksum"]:
                raise self._damaged(name, "fails its checksum")
            file.seek(0)
            yield file

    def arrays(self, name: str) -> ArrayFile:
        places = {key: Place(*place) for key, place in self.facts["files"][name]["arrays"].items()}
        with self.open(name) as file:
            return ArrayFile(os.dup(file.fileno()), places, on_disk=True)

    def _damaged(self, name: str, fault: str) -> InputError:
        with contextlib.suppress(OSError):
            if self._manifest not in (None, (self.path / MANIFEST).read_bytes()):
                return InputError(f"The store {self.path} was replaced after it was opened: read it again")
        return InputError(
            f"The store {self.path} is damaged: {name} {fault}. Run `vertexflow partition` again"
        )


class NewFolder:
    """A store that is being written, out of sight. Each rank writes files of its own, or its part of one."""

    def __init__(self, path: Path, peers: Peers) -> None:
        self.path, self.peers = path, peers
        self.scratch = path.parent  # for files that are no part of it
        self._files: dict[str, dict[str, Any]] = {}

    def fill(self, name: str, parts: dict[str, Array]) -> None:
        """Write a file of arrays, each of which is the ranks' parts end to end."""
        lengths = np.array(self.peers.gather([len(part) for part in parts.values()]))
        whole = {
            key: (part.dtype, int(n)) for (key, part), n in zip(parts.items(), lengths.sum(0), strict=True)
        }
        firsts = lengths[: self.peers.rank].sum(0).tolist()

        def write(_: object) -> dict[str, Place]:
            with contextlib.closing(
                ArrayFile(os.open(self.path / name, os.O_RDWR | os.O_CREAT, 0o666))
            ) as file:
                for writer, first, part in zip(
                    file.allocate(whole).values(), firsts, parts.values(), strict=True
                ):
                    writer[first:] = part
                return file.places

        places = self.peers.in_turn(write)  # NFS is sure to keep all writers' bytes only if they take turns
        if self.peers.rank == 0:
            self.add(name, arrays=places)

    def write_ids(self, ids: pl.Series) -> None:
        """The first rank joins the ranks' parts."""
        import polars as pl
        from polars.io.plugins import register_io_source

        parts = [self.scratch / f"ids-{rank}.parquet" for rank in range(self.peers.count)]
        ids.to_frame().write_parquet(parts[self.peers.rank], row_group_size=_ROW_GROUP)
        lengths = self.peers.gather(len(ids))

        def row_groups(*_: object) -> Iterator[pl.DataFrame]:
            """One at a time, as a scan of the files would read far ahead."""
            for part, length in zip(parts, lengths, strict=True):
                for first in range(0, length, _ROW_GROUP):
                    yield pl.scan_parquet(part, glob=False).slice(first, _ROW_GROUP).collect()

        if self.peers.count == 1:
            parts[0].rename(self.path / TEXT_IDS)
        elif self.peers.rank == 0:
            with (self.path / TEXT_IDS).open("xb") as file:
                whole = register_io_source(row_groups, schema=ids.to_frame().schema)
                whole.sink_parquet(file, row_group_size=_ROW_GROUP)
        if self.peers.rank == 0:
            self.add(TEXT_IDS)

    @contextlib.contextmanager
    def arrays(self, name: str) -> Iterator[ArrayFile]:
        with (self.path / name).open("x+b") as file:
            arrays = ArrayFile(file.fileno())
            yield arrays
        self.add(name, arrays=arrays.places)

    def add(self, name: str, **facts: Any) -> None:
        """List a file that is complete."""
        with (self.path / name).open("r+b") as file:
            os.fsync(file.fileno())
            self._files[name] = {"checksum": _file_checksum(file), "bytes": file.tell(), **facts}

    def finish(self, facts: dict[str, Any]) -> None:
        """List every rank's files in the manifest. No rank gets here before all its files are on the disk."""
        files = [item for theirs in self.peers.gather(self._files) for item in theirs.items()]
        if self.peers.rank:
            return
        manifest = {
            "version": VERSION if "edge_data" in facts else 1,
            **facts,
            "files": dict(sorted(files)),
        }
        with (self.path / MANIFEST).open("x") as file:
            json.dump({**manifest, "checksum": _manifest_checksum(manifest)}, file, indent=1)
            file.flush()
            os.fsync(file.fileno())
        sync_folder(self.path)


@contextlib.contextmanager
def creating(output: str | os.PathLike[str], peers: Peers) -> Iterator[NewFolder]:
    """A folder that becomes `output` if the block succeeds, and leaves no trace if it does not.

    The first rank makes it and renames it, so a rank that dies earlier leaves any older store as it was.
    """
    if peers.rank:
        if not (new := peers.gather(Path())[0]).is_dir():
            raise InputError(f"rank {peers.rank} cannot see the store {output}: write it where all ranks can")
        yield NewFolder(new, peers)
        return
    final = Path(output).expanduser().resolve()
    _check_replaceable(final, output)
    with atomic_folder(final, f"the store {output}") as new:
        yield NewFolder(peers.gather(new)[0], peers)
        _check_replaceable(final, output)  # again, as building may have taken hours


def _check_replaceable(path: Path, output: object) -> None:
    if not path.parent.is_dir():
        raise InputError(f"cannot write the store {output}: there is no folder {path.parent}")
    if not os.access(path.parent, os.W_OK):
        raise InputError(f"cannot write the store {output}: {path.parent} is read-only")
    if not path.exists():
        return
    if not path.is_dir() or (any(path.iterdir()) and not is_store(path)):
        raise InputError(f"{output} exists and is not a store, so it will not be overwritten")
    for name in sorted(os.listdir(path)):
        if not _OWN_FILE.fullmatch(name):
            raise InputError(f"the store {output} also holds {name}, so it will not be overwritten")


def _file_checksum(file: Any) -> str:
    return hashlib.file_digest(file, xxhash.xxh3_128).hexdigest()


def _manifest_checksum(manifest: dict[str, Any]) -> str:
    return xxhash.xxh3_128_hexdigest(json.dumps(manifest, sort_keys=True).encode())
