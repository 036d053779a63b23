"""Components are named by their smallest id, whichever vertex the method made their root."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf


def named_by_smallest(result: vf.Result, roots: NDArray[Any]) -> vf.Result:
    """The result with the field `component`, from the index of each vertex's root. -1 stands for its own."""
    indices = np.arange(len(roots), dtype=np.int32)
    roots, smallest = np.where(roots < 0, indices, roots), indices.copy()
    np.minimum.at(smallest, roots, indices)
    return replace(result, fields={"component": result.graph.ids[smallest[roots]]}, order="id")
