"""Renumbers a worker's remote senders, so that its routes are planned without an array over all vertices.

A plan has arrays by packed id. Where a worker hears from few of the graph's vertices, it keeps only the short
*runs* of packed ids that hold a sender, and plans as if the graph had no others. The senders keep their
order, their owners and their places within a run, so the plan is the same.
"""

from typing import NamedTuple

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.edges.csr import CSR
from vertexflow.runtime.partition.partition_map import PAGE_BITS, PartitionMap
from vertexflow.system.shared_file import Array

RUN_BITS = 3
_IN_RUN = (1 << RUN_BITS) - 1
_LEAST_VERTICES = 2**16  # arrays over fewer cost less than renumbering does


class Compacted(NamedTuple):
    partition_map: PartitionMap  # to plan with. It has only `firsts` and `sizes`
    runs: list[Array] | None  # by peer: the first local id of each run that is kept. None if all are

    def restore(self, local_ids: Array, bounds: Array) -> None:
        """Turn local ids of the new numbering into the peers' own. Those of peer `p` begin at `bounds[p]`."""
        for peer, runs in enumerate(self.runs or ()):
            part = local_ids[bounds[peer] : bounds[peer + 1]]
            part[:] = runs[part >> RUN_BITS] | part & _IN_RUN


def compact(cut: CSR, partition_map: PartitionMap) -> Compacted:
    """Renumber the senders of `cut` in place, unless it has enough edges to fill every run."""
    senders, firsts = cut.neighbors[: cut.offsets[-1]], partition_map.firsts
    if firsts[-1] < max(_LEAST_VERTICES, len(senders) << RUN_BITS):
        return Compacted(partition_map, None)
    keys = senders.astype(np.uint64) << 32
    keys |= np.arange(len(senders), dtype=np.uint32)
    keys.sort()
    new_firsts, counts = np.zeros_like(firsts), np.zeros_like(partition_map.sizes)
    runs = np.empty(len(senders), np.uint32)
    _renumber(keys, firsts, senders, new_firsts, counts, runs)
    none = np.empty(0, np.uint32)
    small = PartitionMap(new_firsts, counts << RUN_BITS, none, none)
    return Compacted(small, np.split(runs[: counts.sum()].copy(), np.cumsum(counts[:-1])))


@kernel
def _renumber(
    keys: Array, firsts: Array, senders: Array, new_firsts: Array, counts: Array, runs: Array
) -> None:
    """Each of the sorted `keys` holds a sender, and below it the place of its edge in `senders`."""
    at = kept = 0
    for peer in range(len(counts)):
        count = 0
        while at < len(keys) and np.int64(keys[at] >> np.uint64(32)) < firsts[peer + 1]:
            local = np.int64(keys[at] >> np.uint64(32)) - firsts[peer]
            if not count or runs[kept - 1] != local & ~_IN_RUN:
                runs[kept] = local & ~_IN_RUN
                kept, count = kept + 1, count + 1
            senders[np.uint32(keys[at])] = new_firsts[peer] + ((count - 1) << RUN_BITS) + (local & _IN_RUN)
            at += 1
        counts[peer] = count
        new_firsts[peer + 1] = new_firsts[peer] + (-(-(count << RUN_BITS) >> PAGE_BITS) << PAGE_BITS)
