"""The graph as a cut sees it: a cut edge costs the same in either direction, and a self-loop is never cut."""

from __future__ import annotations

from typing import Any

import numpy as np

import vertexflow as vf


def neighbour_matrix(graph: vf.Graph) -> Any:
    """A symmetric SciPy CSR array that counts the edges between each two distinct vertices."""
    from scipy.sparse import csr_array

    sources, targets, _ = graph.edges()
    counts = (sources != targets).astype(np.int32)
    inward = csr_array((counts, sources, graph.in_offsets), shape=(graph.num_vertices,) * 2)
    return inward + inward.T  # the sum merges repeats and drops the zeros
