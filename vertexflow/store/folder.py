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
from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO

import xxhash

from vertexflow.errors import InputError
from vertexflow.system.files import atomic_folder
from vertexflow.system.shared_file import ArrayFile, Place, sync_folder

VERSION = 2  # version 1 lacks only edge data, so a store without any is still written as that
MANIFEST, VERTICES, TEXT_IDS, DIRECTORY = (
    "vertexflow-store.json",
    "vertices.bin",
    "ids.parquet",
    "directory.bin",
)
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
        try:
            manifest = json.loads((path / MANIFEST).read_bytes())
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

    @contextlib.contextmanager
    def open(self, name: str) -> Iterator[BinaryIO]:
        listed = self.facts["files"][name]
        try:
            file = (self.path / name).open("rb")
        except FileNotFoundError:
            raise self._damaged(name, "is missing") from None
        with file:
            if (size := os.fstat(file.fileno()).st_size) != listed["bytes"]:
                raise self._damaged(name, f"has {size:,} bytes instead of {listed['bytes']:,}")
            if _file_checksum(file) != listed["checksum"]:
                raise self._damaged(name, "fails its checksum")
            file.seek(0)
            yield file

    def arrays(self, name: str) -> ArrayFile:
        places = {key: Place(*place) for key, place in self.facts["files"][name]["arrays"].items()}
        with self.open(name) as file:
            return ArrayFile(os.dup(file.fileno()), places, on_disk=True)

    def _damaged(self, name: str, fault: str) -> InputError:
        return InputError(
            f"The store {self.path} is damaged: {name} {fault}. Run `vertexflow partition` again"
        )


class NewFolder:
    """A store that is being written, out of sight."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._files: dict[str, dict[str, Any]] = {}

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
        manifest = {
            "version": VERSION if "edge_data" in facts else 1,
            **facts,
            "files": dict(sorted(self._files.items())),
        }
        with (self.path / MANIFEST).open("x") as file:
            json.dump({**manifest, "checksum": _manifest_checksum(manifest)}, file, indent=1)
            file.flush()
            os.fsync(file.fileno())
        sync_folder(self.path)


@contextlib.contextmanager
def creating(output: str | os.PathLike[str]) -> Iterator[NewFolder]:
    """A folder that becomes `output` if the block succeeds, and leaves no trace if it does not."""
    final = Path(output).expanduser().resolve()
    _check_replaceable(final, output)
    with atomic_folder(final, f"the store {output}") as new:
        yield NewFolder(new)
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
