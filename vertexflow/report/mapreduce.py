"""What one PageRank round of MapReduce would shuffle, as a yardstick for a superstep's traffic.

MapReduce keeps nothing between rounds. So each mapper emits a share of rank for every link, and also every
vertex's list of links, which the next round needs again.
"""

from __future__ import annotations

import numpy as np

from vertexflow.graph import Graph

_ID, _LENGTH, _FLOAT = 4, 4, 8  # bytes, in the tightest fixed-width encoding


def shuffle(graph: Graph, mappers: int, combiner: bool) -> dict[str, int]:
    """The records that the mappers emit, and the values and bytes that reach the reducers.

    Each mapper takes an equal run of the vertices. A combiner leaves one share for each mapper and target.
    """
    sources, targets, _ = graph.edges()
    links = shares = len(sources)
    if combiner and links:
        pairs = targets.astype(np.int64) * mappers + sources.astype(np.int64) * mappers // graph.num_vertices
        pairs.sort()
        shares = 1 + int(np.count_nonzero(np.diff(pairs)))
    lists = graph.num_vertices * (_ID + _LENGTH) + links * (_ID + _FLOAT * graph.weighted)
    return {
        "messages": links + graph.num_vertices,
        "values": shares + links,
        "bytes": shares * (_ID + _FLOAT) + lists,
    }
