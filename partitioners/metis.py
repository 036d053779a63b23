"""METIS, the multilevel partitioner: usually the smallest cut, and slow to find."""

from __future__ import annotations

import numpy as np

import vertexflow as vf

from .balance import Owners, rebalanced, split_evenly, vertex_loads
from .neighbours import neighbour_matrix


def by_metis(graph: vf.Graph, workers: int) -> Owners:
    """Minimise the cut edges with METIS's k-way method. Needs the `metis` extra."""
    try:
        import pymetis
    except ImportError:
        raise vf.NotApplicable("the metis partitioner needs pymetis: pip install pymetis") from None

    matrix, loads = neighbour_matrix(graph), vertex_loads(graph)
    # METIS complains on standard output when one vertex outweighs a part, or a part would be empty.
    weights = np.minimum(loads, max(1, loads.sum() // (4 * workers)))
    if workers == 1 or matrix.nnz == 0 or weights.sum() < 2 * workers * weights.max():
        return split_evenly(loads, workers)
    index = pymetis.zero_copy_dtype()
    partition = pymetis.part_graph(
        workers,
        pymetis.CSRAdjacency(matrix.indptr.astype(index), matrix.indices.astype(index)),
        vweights=weights.astype(index),
        eweights=matrix.data.astype(index),
        recursive=False,
        options=pymetis.Options(seed=0),
    )
    return rebalanced(np.asarray(partition.vertex_part, np.int32), loads, workers)
