"""The largest component of a graph, as a graph of its own."""

import copy
from typing import Annotated, Unpack

import numpy as np

import vertexflow as vf

from .partial import algorithm
from .scc import scc
from .wcc import wcc


@algorithm
def largest_component(
    graph: vf.Graph | vf.Engine,
    strong: Annotated[bool, "Take the largest strong component instead of the weak one."] = False,
    **options: Unpack[vf.RunOptions],
) -> vf.Graph:
    """Keep the component with the most vertices. Among equals, it is the one with the smallest id.

    >>> largest_component(vf.Graph.from_edges([1, 5, 6], [2, 6, 7])).ids.tolist()
    [5, 6, 7]
    """
    components = (scc if strong else wcc)(graph, **options)
    labels = components.graph.find(np.asarray(components.values))
    is_kept = labels == np.bincount(labels).argmax()
    # A whole graph shares its arrays, and a store stays on disk.
    kept = copy.copy(components.graph) if is_kept.all() else components.graph.subgraph(is_kept)
    kept.stats = components.stats
    return kept
