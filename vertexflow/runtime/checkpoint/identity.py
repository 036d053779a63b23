"""Fingerprints, by which a checkpoint is matched to its run.

Those of the graph and of values by vertex are sums of hashes, one for each edge or value. Each worker adds up
its own, and the total is the same under any partition.
"""

import weakref
from collections.abc import Iterable
from typing import Any

import numpy as np
import xxhash

from vertexflow.compile.kernel import kernel
from vertexflow.edges.csr import pieces
from vertexflow.runtime.checkpoint.files import as_bytes
from vertexflow.runtime.job import Job
from vertexflow.runtime.partition.edge_slots import EdgeSlots
from vertexflow.runtime.partition.local_matrix import LocalMatrix
from vertexflow.runtime.partition.shard import PIECE_EDGES
from vertexflow.runtime.partition.topology import Topology
from vertexflow.runtime.transport.base import share
from vertexflow.system.shared_file import Array, drop_pages

_PIECE_BYTES = 2**24
_graphs: weakref.WeakKeyDictionary[Topology, bytes] = weakref.WeakKeyDictionary()
_layouts: weakref.WeakKeyDictionary[LocalMatrix, bytes] = weakref.WeakKeyDictionary()


def settings_of(job: Job, topology: Topology) -> dict[str, bytes]:
    """Fingerprints of the parameters, first values, edge data and start. All workers call it together."""
    by_vertex: dict[str, tuple[Array | None, Any]] = dict(job.inputs)
    if job.start:
        by_vertex["start vertices"] = job.start
    own = {name: _sum_of_values(topology, *values) for name, values in by_vertex.items()}
    for name, field in job.binding.edges.inputs.items():
        own[f"edge data {name}"] = _sum_of_column(topology, field.column or name)
    sums = _added_up(topology, list(own.values()))
    settings = job.settings | job.uniform_inputs | dict(zip(own, sums, strict=True))
    return {name: digest([value]) for name, value in settings.items()}


def graph_of(topology: Topology) -> bytes:
    """All workers call it together."""
    if topology not in _graphs:
        [edges] = _added_up(topology, [_sum_of_edges(topology)])
        _graphs[topology] = digest([topology.directed, len(topology.partition_map.packed_ids), edges])
    return _graphs[topology]


def _added_up(topology: Topology, sums: list[int]) -> list[int]:
    return [sum(parts) % 2**64 for parts in zip(*share(topology.transport, sums), strict=True)]


def layout_of(topology: Topology, matrix: LocalMatrix) -> bytes:
    if matrix not in _layouts:
        _layouts[matrix] = digest([topology.indices, matrix.ghost_offsets, matrix.send_offsets, *matrix.rows])
    return _layouts[matrix]


def digest(values: Iterable[Any]) -> bytes:
    """A checksum of arrays and plain values, which keeps no more of a stored array in memory than a piece."""
    total = xxhash.xxh3_128()
    for value in values:
        is_array = isinstance(value, np.ndarray)
        total.update(repr((value.dtype.str, value.shape) if is_array else (value,)).encode())
        if is_array:
            raw = as_bytes(value)
            for first in range(0, len(raw), _PIECE_BYTES):
                total.update(raw[first : first + _PIECE_BYTES].data)
                drop_pages(value)
    return total.digest()


def _sum_of_edges(topology: Topology) -> int:
    (offsets, sources, weights), total = topology.adjacent("in", False), 0
    for rows, edges in pieces(offsets, PIECE_EDGES, sources, weights):
        targets = np.repeat(
            topology.indices[rows].astype(np.uint64), np.diff(offsets[rows.start : rows.stop + 1])
        )
        pairs = targets << 32 | topology.partition_map.indices.take(sources[edges]).view(np.uint32)
        total += _sum_of_hashes(pairs, as_bytes(weights[edges]))
    topology.drop_shard()
    return total % 2**64


def _sum_of_column(topology: Topology, name: str) -> int:
    """An edge is named by its target and its place among that vertex's slots."""
    slots = EdgeSlots.of(topology, simple=False)
    offsets = slots.offsets["in"].astype(np.int64)
    keys = np.repeat((topology.indices.astype(np.int64) << 32) - offsets[:-1], np.diff(offsets))
    keys += np.arange(len(keys))
    return _sum_of_hashes(keys.view(np.uint64), as_bytes(slots.column(name)[: len(keys)])) % 2**64


def _sum_of_values(topology: Topology, local_ids: Array | None, values: Array | None) -> int:
    indices = topology.indices if local_ids is None else topology.indices[local_ids]
    if values is None:
        values = np.empty(0)
    elif not values.ndim:
        values = np.broadcast_to(values, len(indices))
    elif values.dtype.names:  # a record's padding may hold anything
        values = np.stack([values[name].astype(float) for name in values.dtype.names], axis=1)
    return _sum_of_hashes(indices.astype(np.uint64), as_bytes(values)) % 2**64


@kernel
def _sum_of_hashes(keys: Array, values: Array) -> int:
    """The sum of a hash of each key with its equal share of the bytes in `values`."""
    total, width = np.uint64(0), len(values) // max(1, len(keys))
    for at in range(len(keys)):
        mixed = _mix(keys[at] + np.uint64(1))
        for byte in values[at * width : (at + 1) * width]:
            mixed = (mixed ^ np.uint64(byte)) * np.uint64(0x100000001B3)
        total += _mix(mixed)
    return np.int64(total)  # type: ignore[return-value]


def _mix(word: Any) -> Any:
    word = (word ^ word >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return (word ^ word >> np.uint64(29)) * np.uint64(0xBF58476D1CE4E5B9)
