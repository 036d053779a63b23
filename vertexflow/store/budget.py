"""The memory that building a store may take. Vertices must fit in it; edges pass through in buckets."""

import re

import psutil

from vertexflow.errors import InputError
from vertexflow.peers import Peers
from vertexflow.system.machine import available_memory

DEFAULT = 4 * 10**9
_INTERPRETER = 100e6  # the interpreter's own memory, which counts against the budget
_PARTITIONING = 56  # bytes a vertex beside its id, at the peak, which the partitioner sets
_GROUPING = 8  # bytes a vertex while buckets are grouped
_PIECES = 100 * 10**6  # for the edges in hand
_LEAST_BUCKET, _MOST_BUCKET = 2**20, 2**25  # edges
_FEW_BUCKETS = 64  # ranks have smaller buckets than a lone process, unless that would make more than these


class Budget:
    def __init__(self, memory: int | str | None, peers: Peers) -> None:
        """For each rank. With None: DEFAULT, or more if the vertices need it and the machine has it."""
        free, self._ranks = available_memory() // peers.count_here, peers.count
        self._is_named = memory is not None
        self._limit = min(free, _bytes_in(memory)) if memory is not None else free
        self._process = psutil.Process()
        self._before = self._process.memory_info().rss - _INTERPRETER

    def check(self, more: int = 0) -> None:
        if (needed := self._used() + more) > self._limit:
            way_out = "raise `memory=`" if self._is_named else "use a machine with more"
            raise InputError(
                f"building this store needs at least {needed / 1e9:,.2f} GB of memory, mostly for its "
                f"vertices, and may use {self._limit / 1e9:,.2f} GB: {way_out}"
            )

    def check_vertices(self, count: int) -> None:
        self.check(count * _PARTITIONING + _PIECES)

    def bucket_edges(self, vertices: int, edges: int, weighted: bool, data_columns: int = 0) -> int:
        limit = self._limit if self._is_named else min(self._limit, DEFAULT)
        spare = limit - self._used() - vertices * _GROUPING - _PIECES
        each = 72 + 24 * data_columns if data_columns else 48 if weighted else 24
        share = min(_MOST_BUCKET, max(_MOST_BUCKET // self._ranks, edges // _FEW_BUCKETS))
        return max(_LEAST_BUCKET, min(share, spare // each))

    def _used(self) -> int:
        return int(self._process.memory_info().rss - self._before)


def _bytes_in(memory: int | str) -> int:
    match = re.fullmatch(r"(\d+\.?\d*) *(?:([kmgt])(i?))?b?", str(memory).strip().lower())
    if not match:
        raise InputError(f"memory must be a size such as 4GB or 512MiB, not {memory!r}")
    return int(float(match[1]) * (1024 if match[3] else 1000) ** " kmgt".index(match[2] or " "))
