"""A store as a Graph. Its vertices are mapped, and its edges and text ids are read only when asked for."""

from __future__ import annotations

import contextlib
import functools
import os
import re
import time
import weakref
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from vertexflow.edges.builder import check_memory
from vertexflow.edges.csr import CSR, pieces
from vertexflow.edges.grouping import Indices, Offsets, Weights
from vertexflow.errors import InputError
from vertexflow.graph import Graph
from vertexflow.ids import Ids
from vertexflow.io.options import ReadOptions
from vertexflow.io.summary import LoadFacts
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.runtime.partition.shard import Shard
from vertexflow.store.folder import DIRECTORY, TEXT_IDS, VERTICES, Folder, is_store, shard_name
from vertexflow.store.id_pieces import PIECE, IdPieces
from vertexflow.system import machine
from vertexflow.system.forks import polars_is_running, require_polars
from vertexflow.system.shared_file import Array, ArrayFile, drop_pages

if TYPE_CHECKING:
    import polars as pl

_SPAN = 2**19  # vertices


def open_store(paths: Sequence[str | os.PathLike[str]], options: ReadOptions) -> Graph | None:
    """The store that `paths` name, if they name one."""
    for path in paths:
        if is_store(folder := Path(path if os.path.lexists(path) else os.path.expanduser(path))):
            if len(paths) > 1:
                raise InputError(f"{path} is a store, which cannot be read together with other files")
            return StoredGraph(folder, options)
    return None


class OpenStore:
    """The choices that a store fixes, and its files."""

    def __init__(self, folder: Folder, owners: Array) -> None:
        self.folder, self.owners = folder, owners
        self.workers: int = folder.facts["workers"]
        self.partitioner: str = folder.facts["partitioner"]

    def open_partition_map(self) -> ArrayFile:
        return self.folder.arrays(DIRECTORY)

    def open_shard(self, worker: int) -> ArrayFile:
        return self.folder.arrays(shard_name(worker))

    def check_running(self, workers: int | None, partitioner: Any) -> None:
        if workers not in (None, self.workers):
            raise self.conflict(f"--workers {self.workers}", f"--workers {workers}")
        name = os.fspath(partitioner) if isinstance(partitioner, str | os.PathLike) else None
        if partitioner is not None and name != self.partitioner:
            raise self.conflict(f"--partitioner {self.partitioner}", f"--partitioner {name or 'of your own'}")

    def conflict(self, stored: str | None, given: str) -> InputError:
        """The options come as the manifest records them, which is as flags."""
        made = f"with {_as_keywords(stored)}" if stored else "without that option"
        return InputError(
            f"The store {self.folder.path} conflicts with {_as_keywords(given)}, as it was made {made}: "
            "leave the option out, or run `vertexflow partition` again"
        )


class StoredGraph(Graph):
    def __init__(self, path: Path, options: ReadOptions) -> None:
        began = time.perf_counter()
        self._folder = folder = Folder(path)
        arrays = folder.arrays(VERTICES).map_and_close()
        self.store = store = OpenStore(folder, arrays.pop("owners"))
        self._integer_ids = arrays.pop("ids", None)
        if self._integer_ids is None:  # a finished result must not lose its ids to a rebuilding
            with contextlib.suppress(FileNotFoundError):  # which their first use reports
                folder.hold(TEXT_IDS)
        self._mapped = store.owners  # any array of the file stands for all of it
        arrays.pop("weight_sample", None)  # early stores hold it
        columns = folder.facts.get("edge_data", ())
        self.edge_types = {name: np.dtype(dtype) for name, dtype, _ in columns}
        self.edge_categories = {name: labels for name, _, labels in columns if labels is not None}
        vars(self).update(arrays, **folder.facts["graph"])  # what a Graph would work out from its edges
        self._facts = LoadFacts(**folder.facts["summary"])
        self.read_seconds = time.perf_counter() - began
        self._check_reading(store, options)
        _OPEN.add(self)

    def spans(self) -> Iterator[slice]:
        for first in range(0, self.num_vertices, _SPAN):
            try:
                yield slice(first, min(first + _SPAN, self.num_vertices))
            finally:
                drop_pages(self._mapped)

    def ids_at(self, indices: ArrayLike) -> Array:
        indices = np.asarray(indices, np.int64)
        if (ids := self._some_ids(indices.ravel())) is None:
            return super().ids_at(indices)
        return (ids if isinstance(ids, np.ndarray) else ids.to_numpy()).reshape(indices.shape)

    def id_column_at(self, indices: Array) -> pl.Series:
        ids: Any = self._some_ids(indices) if self.has_text_ids else None
        return super().id_column_at(indices) if ids is None else ids.alias("vertex")

    def find(self, ids: Any) -> Array:
        ids = self._sized(ids)
        if self.has_text_ids and len(ids) <= PIECE and self._reads_pieces():
            return self._id_pieces.find_texts(ids)
        return super().find(ids)

    def _some_ids(self, indices: Array) -> Ids | None:
        """The ids of these indices, or None if they are better taken from the whole column."""
        count = self.num_vertices
        if len(indices) >= count or (len(indices) and not 0 <= indices.min() <= indices.max() < count):
            return None
        if (integers := self._integer_ids) is not None:
            if integers.item(-1) - integers.item(0) == count - 1:
                return indices + int(integers[0])
            return self._id_pieces.at(indices) if len(indices) > PIECE else None
        if not self._reads_pieces():
            return None
        return self._id_pieces.at(indices) if len(indices) else self._id_pieces.at(np.zeros(1, int))[:0]

    def _reads_pieces(self) -> bool:
        """Whether text ids stay on disk. They are loaded for a caller that keeps asking, a rank's last."""
        if self.num_vertices <= PIECE or "_held_ids" in vars(self):
            return False
        require_polars("Reading the text ids of a store")
        passes = 16 if machine.mpi_ranks() > 1 else 2
        return self._id_pieces.pieces_read < 32 + passes * self._id_pieces.pieces

    @cached_property
    def _id_pieces(self) -> IdPieces:
        if self._integer_ids is not None:
            return IdPieces(functools.partial(_integers_between, self._integer_ids), self.num_vertices)
        with self._folder.open(TEXT_IDS) as checked:
            file = os.fdopen(os.dup(checked.fileno()), "rb")
        pieces = IdPieces(functools.partial(_texts_between, file), self.num_vertices)
        weakref.finalize(pieces, file.close)
        return pieces

    @cached_property
    def _held_ids(self) -> Ids:  # type: ignore[override]
        if self._integer_ids is not None:
            return self._integer_ids
        require_polars("Loading the text ids of a store")
        texts: Any = self._id_pieces.read(0, self.num_vertices)
        return texts.rechunk()  # type: ignore[no-any-return]

    @cached_property
    def _rows(self) -> CSR:  # type: ignore[override]
        edges = self._check_loading(12 if self.weighted else 4)
        sources, weights = np.empty(edges, np.uint32), np.empty(edges if self.weighted else 0)
        for indices, shard, held, places in self._pieces():
            sources[places] = indices[shard.sources[held]]
            if shard.weights is not None:
                weights[places] = shard.weights[held]
        return CSR(self.in_offsets, sources, weights)

    @cached_property
    def edge_data(self) -> dict[str, Array]:  # type: ignore[override]
        if not self.edge_types:
            return {}
        edges = self._check_loading(sum(dtype.itemsize for dtype in self.edge_types.values()))
        data = {name: np.empty(edges, dtype) for name, dtype in self.edge_types.items()}
        for _, shard, held, places in self._pieces():
            for name, column in data.items():
                column[places] = shard.data[name][held].view(column.dtype)
        return data

    def _check_loading(self, bytes_each: int) -> int:
        edges = int(self.in_offsets[-1])
        check_memory(edges * bytes_each, f"this loads the store's {edges:,} edges")
        return edges

    def _pieces(self) -> Iterator[tuple[Array, Shard, slice, Array]]:
        """The index of each packed id, a shard, a run of its edges, and their places in the whole graph."""
        partition_map = PartitionMap.from_arrays(self._folder.arrays(DIRECTORY).map_and_close())
        for worker in range(len(partition_map.sizes)):
            shard = Shard.from_arrays(self._folder.arrays(shard_name(worker)).map_and_close())
            indices = partition_map.indices[partition_map.span(worker)]
            for local_ids, held in pieces(shard.starts, 2**20, shard.sources):
                rows = indices[local_ids]
                places = np.repeat(self.in_offsets[rows] - shard.starts[local_ids], self.in_degree[rows])
                places += np.arange(held.start, held.stop)
                yield partition_map.indices, shard, held, places

    @cached_property
    def in_offsets(self) -> Offsets:  # type: ignore[override]
        return np.concatenate([[0], np.cumsum(self.in_degree, dtype=np.int64)])

    @cached_property
    def in_sources(self) -> Indices:  # type: ignore[override]
        return self._rows.neighbors

    @cached_property
    def in_weights(self) -> Weights | None:  # type: ignore[override]
        return self._rows.weights if self.weighted else None

    def _check_reading(self, store: OpenStore, options: ReadOptions) -> None:
        stored, given = self._folder.facts["reading"], described(options)
        already_so = {"undirected": not self.directed, "unweighted": not self.weighted}
        already_so["edge_data"] = set(options.edge_data) <= set(self.edge_types)
        for name, text in given.items():
            if text != stored.get(name) and not already_so.get(name):
                raise store.conflict(stored.get(name), text)
        if "unweighted" in given:
            self._facts.unused_column = None


def _integers_between(ids: Array, first: int, end: int) -> Array:
    copied = ids[first:end].copy()
    drop_pages(ids)
    return copied


def _texts_between(file: Any, first: int, end: int) -> pl.Series:
    import polars as pl

    return pl.scan_parquet(file).slice(first, end - first).collect().to_series()


def _load_ids_before_fork() -> None:
    """Text ids load on first use, through polars, which the child will not be able to use."""
    if _OPEN and polars_is_running():
        for graph in list(_OPEN):
            _ = graph._held_ids


_OPEN: weakref.WeakSet[StoredGraph] = weakref.WeakSet()
os.register_at_fork(before=_load_ids_before_fork)


def described(options: ReadOptions) -> dict[str, str]:
    """The options that are set, as the manifest records them: each as it is written on the command line."""
    texts = {}
    for name, value in vars(options).items():
        flag = "--" + name.replace("_", "-")
        if value is None or (isinstance(value, int | tuple) and value == getattr(ReadOptions, name)):
            continue
        if name == "where":
            texts[name] = " ".join(sorted(f"{flag} {condition}" for condition in value))
        elif name == "edge_data":
            texts[name] = " ".join(sorted(f"{flag} {column}" for column in value))
        elif isinstance(value, bool):
            texts[name] = flag if value else f"--no-{name}"
        else:
            texts[name] = (
                f"{flag} {value if isinstance(value, str | int | os.PathLike) else '(given in Python)'}"
            )
    return texts


def _as_keywords(flags: str) -> str:
    def keyword(flag: re.Match[str]) -> str:
        value = not flag[1] if flag[3] is None else int(flag[3]) if flag[3].isdecimal() else flag[3]
        return f"`{flag[2].replace('-', '_')}={value!r}`"

    return re.sub(r"--(no-)?([a-z-]+)(?: (.+?)(?= --|$))?", keyword, flags)
