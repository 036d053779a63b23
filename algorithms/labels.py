"""Components are named by their smallest id, whichever vertex the method made their root."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf


def greatest(graph: vf.Graph, values_of: Callable[[slice], NDArray[Any]]) -> int:
    """The first index with the greatest value, given the values of each of `graph.spans()`."""

    def best(span: slice) -> tuple[Any, int]:
        values = values_of(span)
        return values[at := int(values.argmax())], span.start + at

    return max(map(best, graph.spans()), key=lambda pair: pair[0])[1]


def named_by_smallest(result: vf.Result, roots_of: Callable[[vf.Part], NDArray[Any]]) -> vf.Result:
    """The result with the field `component`, from the index of each vertex's root. -1 stands for its own."""

    def named(part: vf.Part) -> dict[str, NDArray[Any]]:
        roots, smallest = roots_of(part), part.indices.copy()
        roots = np.where(roots < 0, part.indices, roots)
        part.minimum_at(smallest, roots, part.indices)
        return {"component": result.graph.ids_at(part.take(smallest, roots))}

    return result.map_parts(named, order="id")
