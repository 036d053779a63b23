"""Scatter vertices by a hash of their ids: needs no knowledge of the graph, and cuts the most edges."""

from __future__ import annotations

import zlib

import numpy as np

import vertexflow as vf

from .balance import ALONE, Owners


def by_hash(graph: vf.Graph, workers: int, peers: vf.Peers = ALONE) -> Owners:
    """A vertex's owner depends on its id alone, in every process and on every machine."""
    if graph.has_text_ids:
        encoded = map(str.encode, map(str, graph.ids.tolist()))
        keys = np.fromiter(map(zlib.crc32, encoded), np.uint64, graph.num_vertices)
    else:
        keys = graph.ids.astype(np.uint64)
    # SplitMix64's finaliser, so that patterned ids (all even, say) still spread evenly.
    for shift, multiplier in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        keys ^= keys >> np.uint64(shift)
        keys *= np.uint64(multiplier)
    return ((keys >> np.uint64(32)) % np.uint64(workers)).astype(np.int32)
