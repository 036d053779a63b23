"""Shortest paths with the way itself: each vertex also learns its parent, the vertex before it.

These are the programs of `bfs` and `sssp` under `paths=True`. A message is an offer to be the parent, and the
least offer wins, so the paths are the same on any partition.
"""

import math
import sys
from typing import NamedTuple

import numpy as np

import vertexflow as vf

TOO_FAR = sys.float_info.max  # a sum that overflows stops here, because `inf` means unreachable


class Offer(NamedTuple):
    distance: float = math.inf
    free_edges: np.int32 = np.int32(
        0
    )  # at the path's end, adding no distance; this keeps parents off a cycle
    parent: np.int32 = np.int32(-1)


def better(one: Offer, other: Offer) -> Offer:
    return one if one < other else other


class ShortestPathTree(vf.Program):
    order = "ascending"
    relaxed_order = True

    cutoff: float = math.inf

    distance = vf.State(float, default=math.inf)
    parent = vf.State(vf.VertexIndex)
    free_edges = vf.State(np.int32, output=False)
    message = vf.Message(Offer, combine=better)

    def compute(self, v: vf.Vertex) -> None:
        offer = v.message
        if offer.distance <= self.cutoff and offer < (v.distance, v.free_edges, v.parent):
            if (offer.distance, offer.free_edges) < (v.distance, v.free_edges):
                v.schedule(offer.distance)
            v.distance, v.free_edges, v.parent = offer
        if v.is_due:
            v.broadcast(Offer(v.distance, v.free_edges, np.int32(v.index)))
        v.vote_to_halt()

    def along(self, message: Offer, weight: float) -> Offer:
        distance = min(message.distance + weight, TOO_FAR)
        free_edges = message.free_edges + 1 if distance == message.distance else 0
        return Offer(distance, np.int32(free_edges), message.parent)


class BreadthFirstTree(ShortestPathTree):
    def along(self, message: Offer, weight: float) -> Offer:
        return Offer(message.distance + 1, message.free_edges, message.parent)
