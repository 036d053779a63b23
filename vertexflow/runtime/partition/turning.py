"""Turns every worker's edges round, so that each worker gets those whose other end it owns.

A worker that has more edges than the graph has vertices transposes them in one go, which is quickest.
Otherwise the cut edges travel as lists. Either way its memory follows its own edges, and the result is the
same.
"""

from itertools import pairwise

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.edges.csr import CSR, count_into, fetch_place, joined
from vertexflow.runtime.partition.partition_map import PAGE_BITS, PartitionMap
from vertexflow.runtime.transport.base import Transport, exchange_arrays, share
from vertexflow.system.shared_file import Array


def turned(rows: CSR, partition_map: PartitionMap, transport: Transport) -> CSR:
    """`rows` lists packed ids for each local id, and so does the result. All workers call it together.

    A row of the result is in the order of those packed ids, and repeated edges keep their order.
    """
    if min(share(transport, len(rows.neighbors))) < partition_map.firsts[-1]:
        return _by_lists(rows, partition_map, transport)
    by_end = rows.transposed(partition_map.firsts[-1], partition_map.span(transport.worker).start)
    parts = [by_end.part(partition_map.span(peer)) for peer in range(transport.workers)]
    return joined([CSR(*part) for part in exchange_arrays(transport, parts)])


def _by_lists(rows: CSR, partition_map: PartitionMap, transport: Transport) -> CSR:
    own, weighted = partition_map.span(transport.worker), len(rows.weights) > 0
    size, firsts, owners = own.stop - own.start, partition_map.firsts, partition_map.page_owners
    cursors, places = np.zeros(size, np.uint32), np.zeros(transport.workers + 1, np.int64)
    _count(rows.neighbors, own.start, owners, cursors, places[1:])
    bounds = np.cumsum(places)
    ends, sources = np.empty((2, bounds[-1]), np.uint32)
    cut = ends, sources, np.empty(bounds[-1] * weighted)
    if bounds[-1]:
        _list_cut(*rows, own.start, owners, firsts, bounds.copy(), *cut)
    outgoing = [[array[first:end] for array in cut] for first, end in pairwise(bounds)]
    arrived = exchange_arrays(transport, outgoing)

    edges = len(rows.neighbors) - int(bounds[-1]) + sum(len(part[0]) for part in arrived)
    result = CSR.allocate(size, edges, weighted or any(len(part[2]) for part in arrived))
    for part in arrived:
        count_into(part[0], cursors)
    np.cumsum(cursors, out=result.offsets[1:])
    cursors[:] = result.offsets[:-1]
    for peer, part in enumerate(arrived):
        if peer == transport.worker:
            _place_own(*rows, own.start, cursors, *result[1:])
        else:
            _place_listed(*part, cursors, *result[1:])
    return result


@kernel
def _count(neighbors: Array, first: int, owners: Array, by_local_id: Array, by_peer: Array) -> None:
    for neighbor in neighbors:
        if np.uint64(neighbor - first) < np.uint64(len(by_local_id)):
            by_local_id[np.uint64(neighbor - first)] += 1
        else:
            by_peer[owners[neighbor >> PAGE_BITS]] += 1


@kernel
def _list_cut(
    offsets: Array,
    neighbors: Array,
    weights: Array,
    first: int,
    owners: Array,
    firsts: Array,
    places: Array,
    ends: Array,
    sources: Array,
    cut_weights: Array,
) -> None:
    """Group the cut edges by the owner of their other end, which becomes a local id of that owner."""
    for local in range(len(offsets) - 1):
        for edge in range(offsets[local], offsets[local + 1]):
            neighbor = neighbors[np.uint64(edge)]
            if np.uint64(neighbor - first) >= np.uint64(len(offsets) - 1):
                peer = owners[neighbor >> PAGE_BITS]
                at = np.uint64(places[peer])
                places[peer] += 1
                ends[at], sources[at] = neighbor - firsts[peer], first + local
                if len(weights):
                    cut_weights[at] = weights[np.uint64(edge)]


@kernel
def _place_own(
    offsets: Array,
    neighbors: Array,
    weights: Array,
    first: int,
    cursors: Array,
    new_neighbors: Array,
    new_weights: Array,
) -> None:
    for local in range(len(cursors)):
        for edge in range(offsets[local], offsets[local + 1]):
            end = np.uint64(neighbors[np.uint64(edge)] - first)
            if end < np.uint64(len(cursors)):
                at = cursors[end]
                cursors[end], new_neighbors[at] = at + 1, first + local
                if len(weights):
                    new_weights[at] = weights[np.uint64(edge)]


@kernel
def _place_listed(
    ends: Array, sources: Array, weights: Array, cursors: Array, new_neighbors: Array, new_weights: Array
) -> None:
    for edge in range(len(ends)):
        end = fetch_place(new_neighbors, new_weights, cursors, ends, edge)
        at = cursors[end]
        cursors[end], new_neighbors[at] = at + 1, sources[edge]
        if len(weights):
            new_weights[at] = weights[edge]
