"""Vertices, and values for them, as users give them. Every argument that names vertices is parsed here."""

from __future__ import annotations

import bisect
from collections.abc import Mapping, Set
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vertexflow.errors import InputError
from vertexflow.vertices import Vertices

Expected = Literal["ids", "values", "either"]

_FEW = 100  # up to this many, a set finds repeats sooner than a sort


class ById(NamedTuple):
    """The indices of distinct vertices, in the order given, and a value for each unless only ids were."""

    indices: NDArray[np.int64]
    values: Any  # a list or an array, as given, or None


def by_id(
    graph: Vertices, given: Any, role: str = "vertex", *, expect: Expected = "either", strict: bool = True
) -> ById:
    """Read an argument that names vertices of `graph`, with or without a value for each.

    given: ids, as one id or a list, set, array or column of them; or values by id, as a dict, a Result, a
        pandas Series indexed by id, or a pair `(ids, values)`. An id may have only one value. "left" and
        "right" name the two sides of a bipartite graph, unless they are ids.
    role: what an error calls one of the vertices, such as "seed".
    expect: "ids" refuses values, and takes a boolean array in id order too. "values" takes a list, array or
        column as values aligned with `graph.ids`.
    strict: if False, an id that the graph lacks has the index -1 instead of raising InputError.

    >>> import vertexflow as vf
    >>> graph = vf.Graph.from_edges(["a", "b"], ["b", "c"])
    >>> by_id(graph, {"c": 3, "a": 1})
    ById(indices=array([2, 0]), values=[3, 1])
    """
    if isinstance(given, Mapping) and getattr(given, "graph", None) is graph and expect != "ids":
        result: Any = given  # a Result of this graph has its indices already
        indices = np.arange(graph.num_vertices) if result.indices is None else result.indices
        return ById(indices.astype(np.int64, copy=False), np.asarray(result.values))
    if isinstance(given, str) and given in ("left", "right") and expect != "values" and given not in graph:
        return ById(_side(graph, given), None)
    if expect == "ids" and str(getattr(given, "dtype", "")).lower() in ("bool", "boolean"):
        indices, mask = by_id(graph, given, role, expect="values", strict=strict)
        return ById(indices[np.asarray(mask, bool)], None)
    ids, values = _split(graph, given, role, expect)
    if values is None and expect == "values":
        return _aligned(graph, ids, role)
    if values is not None and expect == "ids":
        raise InputError(f"give each {role} by its id alone, without a weight or other value")
    indices = graph.index_of(ids, role) if strict else graph.find(ids)
    if values is not None and len(values) != len(indices):
        raise InputError(
            f"each {role} needs one value: there are {len(indices):,} ids and {len(values):,} values"
        )
    repeats = _repeats(indices)
    if len(repeats) and values is not None:
        twice = graph.ids_at(indices[repeats[:1]]).tolist()[0]
        raise InputError(f"{role} {str(twice)!r} is given more than one value: add them up, or keep one")
    return ById(np.delete(indices, repeats) if len(repeats) else indices, values)


def chosen_indices(graph: Vertices, given: Any) -> NDArray[np.int64]:
    """The ascending indices of some vertices, given as ids or as a boolean array or column in id order."""
    return np.sort(by_id(graph, given, expect="ids").indices)


def is_by_id(graph: Vertices, given: Any, role: str = "vertex") -> bool:
    """Whether an argument that must hold values says whose they are, as a dict does and an array does not."""
    return _split(graph, given, role, "values")[1] is not None


def _side(graph: Vertices, side: str) -> NDArray[np.int64]:
    """The vertices whose ids begin with `left:` or `right:`. In id order they lie together."""
    first, end = (
        bisect.bisect_left(range(graph.num_vertices), side + mark, key=lambda at: str(graph.ids_at([at])[0]))
        for mark in ":;"
    )
    if first == end:
        raise InputError(f"the graph has no vertex or side called {side!r}: for sides, use `bipartite=True`")
    return np.arange(first, end)


def _split(graph: Vertices, given: Any, role: str, expect: Expected) -> tuple[Any, Any]:
    """The ids and the values, or `given` and None if it is a single column or item."""
    if isinstance(given, list | Set):  # the nodes of a networkx graph are a Set that also has items
        return given, None
    if hasattr(given, "columns"):
        raise InputError(
            f"a whole table does not say which column holds each {role}: "
            "give table[ids], or the pair (table[ids], table[values])"
        )
    if hasattr(given, "iloc"):  # a pandas Series
        if _is_plain_column(graph, given, role, expect):
            return given.to_numpy(), None
        return given.index.to_numpy(), given.to_numpy()
    if hasattr(given, "items"):
        pairs = list(given.items())
        return [key for key, _ in pairs], [value for _, value in pairs]
    if isinstance(given, tuple) and len(given) == 2 and all(_is_column(graph, part) for part in given):
        ids, values = given
        return ids, np.asarray(values) if hasattr(values, "__array__") else list(values)
    has_every_vertex = getattr(given, "shape", None) == (graph.num_vertices,)
    if expect == "either" and has_every_vertex and np.asarray(given).dtype.kind == "f":
        raise InputError(
            f"a float for each vertex could be ids or values: give each {role} by its id, "
            "as a list of ids, a dict of values, or the pair (graph.ids, values)"
        )
    return given, None


def _is_column(graph: Vertices, part: Any) -> bool:
    """Whether half of a pair holds many items. A tuple may instead be one id."""
    if isinstance(part, tuple):
        return part not in graph
    return hasattr(part, "__len__") and not isinstance(part, str | bytes | frozenset)


def _is_plain_column(graph: Vertices, series: Any, role: str, expect: Expected) -> bool:
    """Whether the index of a pandas Series is to be ignored, because it only numbers the rows of a frame."""
    index, is_numeric = series.index, series.infer_objects().dtype.kind in "biuf"
    if expect != "values" and not is_numeric:
        return True
    if index.dtype.kind not in "iu":
        return False
    rows = np.arange(len(index))
    counts_rows, has_every_vertex = np.array_equal(index, rows), len(series) == graph.num_vertices
    if index.name is not None:  # which names the ids, unless it only counts the rows of a column of ids
        may_be_ids = expect != "values" and counts_rows and series.dtype.kind in "iu" and not has_every_vertex
        if may_be_ids and (graph.find(series.to_numpy()) >= 0).all():
            raise _ambiguous(role, "ids")
        return False
    if expect == "values":
        is_shuffled = has_every_vertex and not counts_rows and np.array_equal(np.sort(index), rows)
        if is_shuffled and series.name is not None:  # as the column of a frame that has been sorted is
            raise _ambiguous(role, "values in the order of graph.ids")
        return counts_rows and has_every_vertex

    # The index is of unnamed integers, so both it and the numbers may be ids. A frame's column has a name.
    numbers, is_named = series.to_numpy(float, na_value=0), series.name is not None
    if series.dtype.kind == "b" or (numbers != numbers.round()).any():
        return False
    if series.dtype.kind == "f" and not (is_named or counts_rows):
        return False
    if expect == "ids" or (is_named and counts_rows and not has_every_vertex):
        return True
    if (is_named or counts_rows) and (graph.find(index.to_numpy()) < 0).any():
        return True
    raise _ambiguous(role, "ids")


def _ambiguous(role: str, plain: str) -> InputError:
    return InputError(
        f"cannot tell whether the index of this Series names each {role}, or only numbers its rows: "
        f"give series.tolist() for {plain}, or series.to_dict() for values by id"
    )


def _aligned(graph: Vertices, values: Any, role: str) -> ById:
    values = np.asarray(values) if hasattr(values, "__array__") else values
    if not isinstance(values, np.ndarray | list | tuple | range) or getattr(values, "ndim", 1) == 0:
        values = ()
    if len(values) != graph.num_vertices:
        raise InputError(
            f"each {role} needs a value: give a dict by id, a Result, a pair (ids, values), "
            f"or an array aligned with graph.ids ({graph.num_vertices:,} vertices)"
        )
    return ById(np.arange(graph.num_vertices), values)


def _repeats(indices: NDArray[np.int64]) -> NDArray[np.intp]:
    """The places at which a vertex comes again. Unknown ids, which are all -1, do not count."""
    if len(set(indices.tolist())) == len(indices) if len(indices) <= _FEW else (np.diff(indices) > 0).all():
        return indices[:0]
    is_repeat = indices >= 0
    is_repeat[np.unique(indices, return_index=True)[1]] = False
    return np.flatnonzero(is_repeat)


class FirstValues(NamedTuple):
    """What a field holds before a run, and so at each vertex that the run never reaches."""

    default: Any  # a number, a vector, or for a field of vertices an id or None
    given: ById | None = None  # the vertices that begin with a value of their own

    def of(self, index: int) -> Any:
        """The value of one vertex."""
        if self.given and len(places := np.flatnonzero(self.given.indices == index)):
            return self.given.values[places[0]]
        return self.default


def ids_or_none(graph: Vertices, indices: NDArray[Any]) -> NDArray[Any]:
    """The id at each index, and None where there is no such vertex."""
    is_vertex = (indices >= 0) & (indices < graph.num_vertices)
    if is_vertex.all():
        return graph.ids_at(indices)
    ids = np.full(indices.shape, None)
    ids[is_vertex] = graph.ids_at(indices[is_vertex]).astype(object)
    return ids
