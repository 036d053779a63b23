"""The traffic of a superstep in which every vertex broadcasts, from the routing plans alone."""

from __future__ import annotations

from typing import Any

import numpy as np

from vertexflow.graph import Graph
from vertexflow.partitioning import imbalance, over_the_mean
from vertexflow.runtime.cluster.cluster import MAX_WORKERS
from vertexflow.runtime.driver.dry_run import plan_all
from vertexflow.runtime.driver.stats import busiest
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.transport import wire
from vertexflow.runtime.transport.base import FEW
from vertexflow.system.shared_file import Array

MESSAGE_BYTES = 8  # PageRank's float64
_AGGREGATORS = [0.0, 0.0]  # the header is sized as PageRank's is


def estimate_superstep(
    graph: Graph, owners: Array, workers: int, routing: Routing, message_bytes: int
) -> dict[str, Any]:
    """The statistics that a run of that one superstep would have, without times or memory."""
    counts = plan_all(graph, owners, workers, routing)
    stats = superstep_stats(graph, counts.values, counts.work, counts.cut_edges, message_bytes)
    return stats | {
        "routing": routing,
        "cut_edges": counts.cut_edges // (1 if graph.directed else 2),
        "imbalance": imbalance(graph, owners, workers),
        "replication": 1 + counts.remote_senders / max(1, graph.num_vertices),
    }


def superstep_stats(
    graph: Graph, values: Array, work: Array, messages: int | None, message_bytes: int
) -> dict[str, Any]:
    """Statistics from the `values` that each worker (row) sends to each (column), and each one's work."""
    workers = len(work)
    payloads, header = values * message_bytes, [True, graph.num_vertices // workers, *_AGGREGATORS]
    sent = _batch_bytes(payloads, header if workers <= FEW else None)
    if workers > FEW:  # the headers go to worker 0, and their total comes back
        sent[:, 0] = _batch_bytes(payloads[:, 0], header)
        sent[0] += len(wire.encode([True, graph.num_vertices, *_AGGREGATORS]))
    np.fill_diagonal(sent, 0)
    step, matrix = (
        {"messages": messages, "values": int(values.sum()), "bytes": int(sent.sum())},
        sent.tolist(),
    )
    traffic = {**step, "busiest": busiest(matrix), "by_superstep": [step]}
    return {
        "vertices": graph.num_vertices,
        "edges": graph.num_edges,
        "workers": workers,
        "estimated": True,
        "supersteps": 1,
        "work_imbalance": over_the_mean(work.tolist()),
        "traffic": traffic | ({"matrix": matrix} if workers <= MAX_WORKERS else {}),
        "by_worker": [{"work": own} for own in work.tolist()],
        "seconds": {"read": graph.read_seconds},
    }


def _batch_bytes(payloads: Array, header: list[Any] | None) -> Array:
    def framing(payload: int) -> int:
        arrays: list[Array] = [np.zeros(0, np.uint32), np.zeros(payload, np.uint8)] if payload else []
        return len(wire.encode(header, arrays)) - payload if header or arrays else 0

    # msgpack frames any longer payload as it frames this one.
    sizes, which = np.unique(np.minimum(payloads, 2**16), return_inverse=True)
    return np.asarray(payloads + np.array([*map(framing, sizes.tolist())])[which].reshape(payloads.shape))
