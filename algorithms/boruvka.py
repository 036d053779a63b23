"""Borůvka's method: every tree hooks onto another by its lightest edge, until each spans a component.

A round at least halves the trees that can still grow. Its stages are a superstep each, apart from the last:

1. ASK. Each vertex asks its parent for the tree's root.
2. ANNOUNCE. It takes that as its parent, and tells its neighbours.
3. OFFER. It sends the root its lightest edge to another tree. With no such edge, it is never needed again.
4. HOOK. A root takes the tree across the lightest of those edges as its parent.
5. JUMP. The old roots jump to their grandparents, until each has found the new root.

Ties go to the tree with the smaller root. So the only cycles that hooking makes are of two trees that chose
each other, and the smaller of those stays a root.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

ASK, ANNOUNCE, OFFER, HOOK, JUMP = range(5)
Index: Any = np.int32  # which a type checker would not let an int stand for


class Edge(NamedTuple):
    weight: float
    tree: Index  # the root of its far end
    far: Index
    near: Index  # -1 in a broadcast, whose near end is its receiver


class Boruvka(vf.Program):
    """A root that hooks records the edge in `near`, `far` and `weight`."""

    direction = "both"

    STARTS_ALONE = True  # each first tree is one vertex, so the first round needs no offers

    stage: int = ANNOUNCE

    parent = vf.State(np.int32, default=-1)
    near = vf.State(np.int32)
    far = vf.State(np.int32)
    weight = vf.State(float)
    grandparent = vf.Lookup(parent)
    message = vf.Message(Edge)

    def first_parent(self, v: vf.Vertex) -> int:
        return v.index

    def compute(self, v: vf.Vertex) -> None:
        if self.stage == ASK:
            v.ask(v.parent)
        elif self.stage == ANNOUNCE:
            v.parent = v.grandparent if self.superstep else self.first_parent(v)
            v.broadcast(Edge(1.0, v.parent, v.index, -1))
        elif self.stage == OFFER:
            self.offer(v)
        elif self.stage == HOOK:
            self.hook(v)
        else:
            self.jump(v)

    def along(self, message: Edge, weight: float) -> Edge:
        return Edge(weight, message.tree, message.far, message.near)

    def offer(self, v: vf.Vertex) -> None:
        edge = lightest(v)
        if edge.tree >= 0:
            v.send(v.parent, Edge(edge.weight, edge.tree, edge.far, v.index))
        if v.parent == v.index:
            return
        v.vote_to_halt()
        if edge.tree < 0:
            v.retire()

    def hook(self, v: vf.Vertex) -> None:
        edge = lightest(v)
        if edge.tree < 0:
            v.retire()
        else:
            v.parent, v.far, v.weight = edge.tree, edge.far, edge.weight
            v.near = edge.near if edge.near >= 0 else v.index
            v.ask(v.parent)

    def jump(self, v: vf.Vertex) -> None:
        if v.grandparent == v.index and v.index < v.parent:
            v.parent = v.index
            v.vote_to_halt()
        elif v.grandparent == v.index or v.grandparent == v.parent:
            v.vote_to_halt()
        else:
            v.parent = v.grandparent
            v.ask(v.parent)

    def master(self) -> None:
        if self.superstep == 0 and self.STARTS_ALONE:
            self.stage = HOOK
        elif self.stage == JUMP and self.idle:
            self.stage = ASK
            self.wake_all()
        elif self.stage != JUMP:
            self.stage += 1


def lightest(v: vf.Vertex) -> Edge:
    """The least of a vertex's messages that leads to another tree. Its `tree` is -1 if there is none."""
    own, weight, tree, far, near = v.parent, math.inf, -1, -1, -1
    for edge in v.messages:
        if edge.tree == own or edge.weight > weight:
            continue
        if edge.weight < weight or (edge.tree, edge.far, edge.near) < (tree, far, near):
            weight, tree, far, near = edge.weight, edge.tree, edge.far, edge.near
    return Edge(weight, tree, far, near)


def is_root(part: vf.Part) -> NDArray[np.bool_]:
    """A run that was cut short may have left vertices without a parent, and pairs that chose each other."""
    parents, indices = part.fields["parent"], part.indices
    grandparents = part.take(parents, np.maximum(parents, 0))
    found: NDArray[np.bool_] = (parents < 0) | ((grandparents == indices) & (indices <= parents))
    return found


def roots_of(part: vf.Part) -> NDArray[Any]:
    """Each vertex's root. A vertex that has retired has only an earlier root of its tree as its parent."""
    parents = np.where(is_root(part), part.indices, part.fields["parent"])
    while part.any((grandparents := part.take(parents, parents)) != parents):
        parents = grandparents
    return parents
