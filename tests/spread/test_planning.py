"""A worker plans routes and turns edges in memory that follows its share, with the same outcome."""

import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import numpy as np
import pytest

from vertexflow.edges.csr import CSR
from vertexflow.runtime.partition import balancing, compacting
from vertexflow.runtime.partition.local_matrix import build_local_matrix
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.turning import turned


def together(workers, work):
    """`work(transport)` on each of some threads."""
    barrier, sent = threading.Barrier(workers, timeout=60), {}

    class Transport:
        shares_memory, workers_here = True, workers

        def __init__(self, worker):
            self.worker, self.workers = worker, workers

        def exchange(self, batches):
            sent[self.worker] = [bytes(one) if isinstance(one, memoryview) else one for one in batches]
            barrier.wait()
            received = [sent[peer][self.worker] for peer in range(workers)]
            barrier.wait()
            return received

        def release(self):
            pass

    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, map(Transport, range(workers))))


def shards(sizes, edges, weighted, seed=0):
    """A partition map, and each worker's rows. Their edges come from a few vertices anywhere, many twice."""
    random, sizes = np.random.default_rng(seed), np.array(sizes)
    firsts = np.append(0, np.cumsum(-(-sizes // 256) * 256))
    packed_ids = np.concatenate([np.arange(size) + first for size, first in zip(sizes, firsts, strict=False)])
    senders, rows = random.choice(packed_ids, 60), []
    for size, count in zip(sizes, edges, strict=True):
        receivers = random.choice(random.integers(size, size=40), count) if count else np.empty(0, int)
        offsets = np.append(0, np.cumsum(np.bincount(receivers, minlength=size))).astype(np.uint32)
        neighbors = random.choice(senders, count).astype(np.uint32)
        rows.append(CSR(offsets, neighbors, random.random(count * weighted)))
    return PartitionMap(firsts, sizes, None, None), rows


def matrices(partition_map, rows, weighted, routing):
    def build(transport):
        own = rows[transport.worker]
        made = build_local_matrix(own, own.lengths, weighted, partition_map, transport, routing)
        arrays = *made.rows, made.ghost_offsets, made.send_offsets, made.cut_degrees
        return [array.tolist() for array in arrays], made.work, made.remote_senders

    return together(len(rows), build)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("routing", get_args(Routing))
def test_compacting_changes_no_matrix(monkeypatch, routing, weighted):
    partition_map, rows = shards([3000, 0, 700, 5001], [600, 0, 0, 90], weighted)
    expected = matrices(partition_map, rows, weighted, routing)
    monkeypatch.setattr(compacting, "_LEAST_VERTICES", 0)
    assert matrices(partition_map, rows, weighted, routing) == expected


def test_compacting_changes_no_balanced_matrix(monkeypatch):
    partition_map, rows = shards([3000, 3000, 3001], [900, 30, 0], False)
    monkeypatch.setattr(balancing, "LIMIT", 1.0)
    expected = matrices(partition_map, rows, False, "auto")
    assert expected != matrices(partition_map, rows, False, "greedy")
    monkeypatch.setattr(compacting, "_LEAST_VERTICES", 0)
    assert matrices(partition_map, rows, False, "auto") == expected


def test_a_plan_takes_no_room_for_the_vertices_of_others():
    sizes = np.array([10, 2**28])
    partition_map = PartitionMap(np.array([0, 256, 256 + 2**28]), sizes, None, None)
    cut = CSR(np.array([0, 3], np.uint32), np.array([2**28, 300, 301, 0], np.uint32), np.empty(0))
    compacting.compact(cut._replace(neighbors=cut.neighbors.copy()), partition_map)  # which may compile
    tracemalloc.start()
    compacted = compacting.compact(cut, partition_map)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 100_000
    assert compacted.partition_map.firsts.tolist() == [0, 0, 256]
    assert cut.neighbors[:3].tolist() == [8, 4, 5]


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(
    ("sizes", "edges"), [([300, 0, 70, 501], [600, 0, 0, 90]), ([30, 50], [600, 700])], ids=["thin", "thick"]
)
def test_turned_edges_are_in_the_order_of_their_other_ends(sizes, edges, weighted):
    partition_map, rows = shards(sizes, edges, weighted)

    def listed(parts):
        return [
            (first + local, int(part.neighbors[edge]), part.weights[edge : edge + 1].tolist())
            for first, part in zip(partition_map.firsts.tolist(), parts, strict=False)
            for local in range(len(part.offsets) - 1)
            for edge in range(part.offsets[local], part.offsets[local + 1])
        ]

    found = together(len(rows), lambda transport: turned(rows[transport.worker], partition_map, transport))
    expected = [(other, own, weight) for own, other, weight in listed(rows)]
    assert listed(found) == sorted(expected, key=lambda edge: edge[:2])
