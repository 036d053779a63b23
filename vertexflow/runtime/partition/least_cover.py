"""The plan that sends the fewest values there can be, for partitions that are kept for many runs.

Take the remote senders on one side and the groups on the other, where a group is one receiver's edges from
one peer. Every cut edge joins a sender to a group, and a plan must cover it with one of the two. By König's
theorem, a maximum matching gives a least cover.
"""

import numpy as np

from vertexflow.edges.csr import CSR
from vertexflow.runtime.partition.partition_map import PAGE_BITS, PartitionMap
from vertexflow.system.shared_file import Array


def least_cover(cut: CSR, partition_map: PartitionMap) -> tuple[Array, Array]:
    """Whether each packed id is mirrored, and how many groups each peer then combines."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import breadth_first_order, maximum_bipartite_matching

    peers, size = len(partition_map.sizes), int(partition_map.firsts[-1])
    senders = cut.neighbors[: cut.offsets[-1]].astype(np.int32)
    receivers = np.repeat(np.arange(len(cut.offsets) - 1), cut.lengths)
    keys = receivers * peers + partition_map.page_owners[senders >> PAGE_BITS]
    names, groups = np.unique(keys, return_inverse=True)
    groups = groups.astype(np.int32)
    edges = csr_array((np.ones(len(senders), bool), (senders, groups)), shape=(size, len(names)))
    partners = maximum_bipartite_matching(edges, perm_type="row")  # by group: its sender, or -1

    # Follow alternating paths from the unmatched senders, which an added root leads to. The cover is the
    # groups that the paths reach, and the senders that they do not.
    is_unmatched = np.ones(size + 1, bool)
    is_unmatched[partners] = False  # -1 lands on the root
    unmatched, is_step = np.flatnonzero(is_unmatched), partners[groups] >= 0
    tails = np.append(senders[is_step], np.full(len(unmatched), size)).astype(np.int32)
    heads = np.append(partners[groups[is_step]], unmatched).astype(np.int32)
    steps = csr_array((np.ones(len(tails)), (tails, heads)), shape=(size + 1, size + 1))
    mirrored = np.ones(size + 1, bool)
    mirrored[breadth_first_order(steps, size, return_predecessors=False)] = False
    is_combined = np.zeros(len(names), bool)
    is_combined[groups[~mirrored[senders]]] = True
    return mirrored[:size], np.bincount(names[is_combined] % peers, minlength=peers)
