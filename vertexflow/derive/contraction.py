"""Contraction: the vertices that share a label become one vertex, and parallel edges become one edge."""

from __future__ import annotations

from typing import Any

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import fetch_ahead, prefetch
from vertexflow.derive.contents import Contents
from vertexflow.edges.builder import numbered
from vertexflow.edges.csr import CSR
from vertexflow.edges.data import EdgeData
from vertexflow.edges.grouping import group_by_target
from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids, ids_for_nodes, is_missing
from vertexflow.system.shared_file import Array


def contracted(graph: Contents, indices: Array, labels: Any) -> Contents:
    """`labels` are those of the distinct vertices `indices`."""
    if (lacking := len(graph.ids) - len(indices)) > 0:
        first = graph.ids[int(np.setdiff1d(np.arange(len(indices) + 1), indices)[0])]
        raise InputError(f"each vertex needs a label; {str(first)!r} has none, of {lacking:,} in all")
    ids, nodes, places = _vertices_for(labels, may_be_nodes=graph.nodes is not None)
    groups = np.empty(len(indices), np.uint32)
    groups[indices] = places
    members = group_by_target(len(ids), np.arange(len(groups), dtype=np.uint32), groups, None, False, True)
    most = len(graph.rows.neighbors)
    rows = CSR(np.zeros(len(ids) + 1, np.int64), np.empty(most, np.uint32), np.empty(most))
    _add_up(*graph.rows, graph.directed, groups, *members[:2], np.full(len(ids), -1), *rows)
    sources, weights = rows.neighbors[: rows.offsets[-1]], rows.weights[: rows.offsets[-1]]
    if weights.max(initial=0) == np.inf:
        raise InputError("the weights of merged edges add up to more than a float holds; scale them down")
    merged = Contents(ids, nodes, CSR(rows.offsets, sources, weights), graph.directed, True, EdgeData({}, {}))
    if graph.directed:
        return merged
    return merged._replace(rows=group_by_target(len(ids), sources, merged.targets(), weights, True, True))


def _vertices_for(labels: Any, may_be_nodes: bool) -> tuple[Ids, Array | None, Array]:
    """The new ids, their nodes if the labels are another library's, and the index that each label has."""
    if (
        not may_be_nodes
        or getattr(labels, "dtype", object) != np.dtype(object)
        or any(map(is_missing, labels))
    ):
        ids, places = numbered(as_ids(labels, "label"))
        return ids, None, places
    distinct = list(dict.fromkeys(labels))
    given, are_own_ids = ids_for_nodes(distinct)
    ids, places = numbered(given)
    nodes = None if are_own_ids else np.fromiter(distinct, object)[np.argsort(places)]
    index_of = dict(zip(distinct, places.tolist(), strict=True))
    return ids, nodes, np.fromiter(map(index_of.__getitem__, labels), np.uint32)


@kernel
def _add_up(
    offsets: Array,
    sources: Array,
    weights: Array,
    directed: bool,
    groups: Array,
    member_offsets: Array,
    members: Array,
    last_place: Array,
    new_offsets: Array,
    new_sources: Array,
    new_weights: Array,
) -> None:
    """An undirected edge is taken one way only, so that it counts once and both ways get the same sum."""
    end, last = 0, len(members) - 1
    for group in range(len(new_offsets) - 1):
        first = end
        for member in range(member_offsets[group], member_offsets[group + 1]):
            prefetch(offsets, members[min(member + 16, last)])
            prefetch(sources, offsets[members[min(member + 8, last)]])
            target = members[member]
            for edge in range(offsets[target], offsets[target + 1]):
                other = groups[fetch_ahead(groups, sources, edge)]
                if not directed and (other > group or (other == group and sources[edge] > target)):
                    continue
                weight = weights[edge] if len(weights) else 1.0
                if last_place[other] >= first:
                    new_weights[last_place[other]] += weight
                else:
                    new_sources[end], new_weights[end], last_place[other] = other, weight, end
                    end += 1
        new_offsets[group + 1] = end
