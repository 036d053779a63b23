"""Moves per-vertex values between id order, which users see, and the workers' slots."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow.compile.kernel import kernel, prefetch
from vertexflow.compile.view import dtype_of
from vertexflow.errors import InputError
from vertexflow.program import State, VertexIndex
from vertexflow.runtime.loops.binding import Binding, storage_of
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.runtime.worker.job import Outcome, Start, Values
from vertexflow.system.shared_file import Array

if TYPE_CHECKING:
    from vertexflow.graph import Graph


def locate(indices: Array, directory: PartitionMap) -> list[tuple[Array, Array]]:
    """For each worker: which of `indices` it owns, and their slots."""
    positions = directory.positions[indices]
    order = positions.argsort(kind="stable")
    positions = positions[order]
    bounds = positions.searchsorted(directory.firsts).tolist()
    return [
        (order[begin:end], positions[begin:end] - first)
        for begin, end, first in zip(bounds, bounds[1:], directory.firsts.tolist(), strict=False)
    ]


def starts(start: Iterable[Any], binding: Binding, graph: Graph, directory: PartitionMap) -> list[Start]:
    """Each worker's part of the ids that run first, or of a dict of their first messages."""
    if not isinstance(start, Mapping):
        indices = np.sort(graph.index_of(start, "start vertex"))
        indices = indices[np.diff(indices, prepend=-1) > 0]
        return [Start(slots, None) for _, slots in locate(indices, directory)]
    messages = as_messages(list(start.values()), binding)
    indices = graph.index_of(list(start), "start vertex")
    return [Start(slots, messages[which]) for which, slots in locate(indices, directory)]


def as_messages(values: list[Any], binding: Binding) -> Array:
    if binding.message.item:
        raise InputError("A run cannot start with list messages")
    try:
        return np.fromiter(values, dtype_of(binding.moved))
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"A first message must be of type {binding.message.type.__name__}") from None


def scatter(name: str, field: State, given: Any, graph: Graph, directory: PartitionMap) -> list[Values]:
    """Each worker's part of a field's first values: an array in id order, a dict by id, or one for all."""
    by_id = isinstance(given, Mapping)
    values = list(given.values()) if by_id else given
    if field.type is VertexIndex:
        values = graph.index_of(values)
    shape = (len(given) if by_id else graph.num_vertices, *([field.size] if field.size else []))
    try:
        array = np.asarray(values)
        typed = array.astype(storage_of(field.type), copy=False)
        if array.dtype.kind not in "biuf" or (typed.dtype.kind != "f" and (typed != array).any()):
            raise ValueError
        array = np.broadcast_to(typed, shape)
    except (TypeError, ValueError):
        each = f"{field.size} values" if field.size else "one value"
        raise InputError(
            f"{name!r} needs {each} of type {field.type.__name__} for each vertex: a dict by id, "
            f"or an array aligned with graph.ids ({graph.num_vertices:,} vertices)"
        ) from None
    if by_id:
        return [
            Values(slots, array[which]) for which, slots in locate(graph.index_of(list(given)), directory)
        ]
    if not typed.ndim:
        return [Values(None, typed)] * len(directory.sizes)
    owned = (directory.indices[directory.span(worker)] for worker in range(len(directory.sizes)))
    return [Values(None, array.take(indices, axis=0)) for indices in owned]


def gather(
    outcomes: Sequence[Outcome],
    fields: Mapping[str, State],
    graph: Graph,
    directory: PartitionMap,
    sparse: bool,
) -> tuple[Array | None, dict[str, Array]]:
    """Indices and fields, in id order. The indices are None unless `sparse`."""
    owned = [directory.indices[directory.span(worker)] for worker in range(len(outcomes))]
    owned = [
        own if done.slots is None else own[done.slots] for own, done in zip(owned, outcomes, strict=True)
    ]
    count = sum(map(len, owned))
    indices, whole = None, {}
    if sparse:
        unsorted = np.concatenate(owned)
        order = unsorted.argsort()
        indices = unsorted[order]
        whole = {
            name: np.concatenate([done.fields[name] for done in outcomes])[order]
            for name in outcomes[0].fields
        }
    else:
        for name, first in outcomes[0].fields.items():
            whole[name] = values = np.empty((graph.num_vertices, *first.shape[1:]), first.dtype)
            if count < graph.num_vertices:
                values.fill(fields[name].initial)
            for own, done in zip(owned, outcomes, strict=True):
                _scatter(own, done.fields[name].reshape(-1), values.reshape(-1), fields[name].size or 1)
    return indices, {
        name: _ids(values, graph) if fields[name].type is VertexIndex else values
        for name, values in whole.items()
    }


@kernel
def _scatter(indices: Array, source: Array, target: Array, width: int) -> None:
    for item in range(width):
        for at in range(len(indices)):
            prefetch(source, at * width + 512)
            prefetch(indices, at + 1024)
            target[np.uint64(indices[at] * width + item)] = source[np.uint64(at * width + item)]


def _ids(indices: Array, graph: Graph) -> Array:
    """The id at each index, and None where there is no such vertex."""
    if not indices.size or (indices.min() >= 0 and indices.max() < graph.num_vertices):
        return graph.ids[indices]
    ids = graph.ids.take(indices, mode="clip").astype(object)
    ids[(indices < 0) | (indices >= graph.num_vertices)] = None
    return ids
