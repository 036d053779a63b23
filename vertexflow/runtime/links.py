"""Links: the one sparse matrix over which a worker moves every broadcast, local or not.

    columns: the worker's vertices, then *imports*, the values that peers send it
    rows:    the worker's vertices, then *exports*, the values that it sends to peers

A mirrored sender is an export with one edge and an import with many. A combined receiver is an export with
many edges and an import with one. The single edges only relay a value, and have the weight RELAY. Both sides
agree on the order of these slots, so a full batch carries no ids.
"""

import functools
from dataclasses import dataclass

import numpy as np

from vertexflow.native.kernel import fetch_ahead, kernel
from vertexflow.runtime.routing import Routing, plan_routes, sum_by_owner
from vertexflow.runtime.rows import Rows
from vertexflow.runtime.shard import PAGE_BITS, PIECE_EDGES, Array, Directory, pieces
from vertexflow.runtime.transport import Transport, exchange_arrays

RELAY = -1.0
_MOVED = 2**32 - 1


@dataclass
class Links:
    rows: Rows
    imports: Array  # by peer: its first column, and then the end
    exports: Array  # by peer: its first row, and then the end
    degrees: Array  # by slot: the edges that its broadcast follows
    cut_degrees: Array  # by slot: those of them that leave this worker

    def __post_init__(self) -> None:
        self.edges = int(self.degrees.sum(dtype=np.int64))
        self.cut_edges = int(self.cut_degrees.sum(dtype=np.int64))
        self.export_peers = np.repeat(
            np.arange(len(self.exports) - 1, dtype=np.uint32), np.diff(self.exports)
        )

    @functools.cached_property
    def columns(self) -> Rows:
        """The same matrix by sender, for pushing. A run that only pulls never builds it."""
        return self.rows.transposed(self.imports[-1])


def build_links(
    senders: Rows,
    degrees: Array,
    weighted: bool,
    directory: Directory,
    transport: Transport,
    routing: Routing,
) -> Links:
    """Turn each vertex's `senders` (positions) into Links. All workers call it together."""
    size, own = len(degrees), directory.span(transport.worker)
    if transport.workers == 1:
        return Links(senders, np.full(2, size), np.full(2, size), degrees, np.zeros(size, np.uint32))

    plan = plan_routes(senders, directory, transport.worker, routing)
    moving = plan.edges * ~plan.mirrored
    moving[own] = 0
    moved_edges = sum_by_owner(moving, directory)
    del moving
    requests = np.stack([plan.values, plan.mirrors + moved_edges], axis=1)
    export_rows, export_edges = np.array(exchange_arrays(transport, [[request] for request in requests]))[
        :, 0
    ].T
    imports, exports = _firsts(size, plan.values), _firsts(size, export_rows)

    # A peer's exports to us are the senders that we mirror, then the receivers that it combines for.
    requested = Rows.allocate(int(plan.values.sum()), int(requests[:, 1].sum()), weighted)
    first_edges = _firsts(0, requests[:, 1])
    column_of = np.full(len(plan.edges), _MOVED, np.uint32)
    column_of[own] = np.arange(size, dtype=np.uint32)
    for peer in np.flatnonzero(plan.mirrors).tolist():
        slots = np.flatnonzero(plan.mirrored[directory.span(peer)])
        columns, edges = (
            imports[peer] + np.arange(len(slots)),
            slice(first_edges[peer], first_edges[peer] + len(slots)),
        )
        column_of[directory.firsts[peer] + slots] = columns
        requested.starts[columns - size] = np.arange(edges.start, edges.stop)
        requested.ends[edges] = slots
        requested.weights[edges] = RELAY
    requested.starts[-1] = len(requested.ends)

    kept_edges = len(senders.ends) - int(moved_edges.sum()) + int(plan.partials.sum())
    rows = Rows.allocate(exports[-1], kept_edges + int(export_edges.sum()), weighted)
    cursors = np.stack(
        [imports[:-1] + plan.mirrors, first_edges[:-1] + plan.mirrors, np.full(len(requests), -1)], 1
    )
    placing = column_of, directory.page_owners, directory.firsts, cursors, routing == "raw"
    for piece, _ in pieces(senders.starts, PIECE_EDGES, senders.ends):
        _split(piece.start, piece.stop, *senders, *rows, *requested, *placing)

    wanted = [
        requested.part(slice(first, end))
        for first, end in zip(imports - size, imports[1:] - size, strict=False)
    ]
    for row, (starts, ends, weights) in zip(exports, exchange_arrays(transport, wanted), strict=False):
        first = rows.starts.item(row)
        rows.starts[row : row + len(starts)] = starts + first
        rows.ends[first : first + len(ends)] = ends
        rows.weights[first : first + len(weights)] = weights
    return Links(rows, imports, exports, degrees, degrees - plan.edges[own])


def _firsts(first: int, counts: Array) -> Array:
    return np.cumsum(np.append(first, counts))


@kernel
def _split(
    first_slot: int,
    end_slot: int,
    starts: Array,
    senders: Array,
    weights: Array,
    kept_starts: Array,
    kept_columns: Array,
    kept_weights: Array,
    moved_starts: Array,
    moved_slots: Array,
    moved_weights: Array,
    column_of: Array,
    owners: Array,
    firsts: Array,
    cursors: Array,
    one_each: bool,
) -> None:
    """Keep the local and mirrored edges. Move the rest to their senders, and keep a relay for each group."""
    size, kept = len(starts) - 1, np.int64(kept_starts[first_slot])
    for slot in range(first_slot, end_slot):
        for edge in range(starts[slot], starts[slot + 1]):
            sender = fetch_ahead(column_of, senders, edge)
            column = column_of[sender]
            if column != _MOVED:
                kept_columns[np.uint64(kept)] = column
                if len(weights):
                    kept_weights[kept] = weights[edge]
                kept += 1
                continue
            peer = owners[sender >> PAGE_BITS]
            next_import, next_edge, last_slot = cursors[peer, 0], cursors[peer, 1], cursors[peer, 2]
            if last_slot != slot or one_each:
                kept_columns[kept] = next_import
                if len(weights):
                    kept_weights[kept] = RELAY
                kept += 1
                moved_starts[next_import - size] = next_edge
                cursors[peer, 0], cursors[peer, 2] = next_import + 1, slot
            moved_slots[next_edge] = sender - firsts[peer]
            if len(weights):
                moved_weights[next_edge] = weights[edge]
            cursors[peer, 1] = next_edge + 1
        kept_starts[slot + 1] = kept
