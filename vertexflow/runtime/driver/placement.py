"""Moves per-vertex values between id order, which users see, and the workers' local ids."""

from __future__ import annotations

import typing
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.compile.prefetching import prefetch
from vertexflow.compile.view import dtype_of
from vertexflow.errors import InputError
from vertexflow.program import Program, State, VertexIndex
from vertexflow.runtime.job import Outcome, Start, Values
from vertexflow.runtime.loops.binding import Binding, storage_of
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.system import machine
from vertexflow.system.shared_file import Array, drop_pages, on_disk
from vertexflow.vertex_values import ById, FirstValues, by_id, ids_or_none, is_by_id

if TYPE_CHECKING:
    from vertexflow.graph import Graph

_PIECE = 2**18  # vertices


def locate(indices: Array, partition_map: PartitionMap) -> list[tuple[Array, Array]]:
    """For each worker: which of `indices` it owns, and their local ids."""
    packed_ids = partition_map.packed_ids[indices]
    order = packed_ids.argsort(kind="stable")
    packed_ids = packed_ids[order]
    bounds = packed_ids.searchsorted(partition_map.firsts).tolist()
    return [
        (order[begin:end], packed_ids[begin:end] - first)
        for begin, end, first in zip(bounds, bounds[1:], partition_map.firsts.tolist(), strict=False)
    ]


def starts(start: Iterable[Any], binding: Binding, graph: Graph, partition_map: PartitionMap) -> list[Start]:
    """Each worker's part of the ids that run first, or of their first messages by id."""
    indices, values = by_id(graph, start, "start vertex")
    if (
        values is not None
        and binding.message.type not in (bool, np.bool_)
        and len(values)
        and isinstance(values[0], bool | np.bool_)
    ):
        raise InputError("start takes ids or first messages, not a mask: give the ids that are true in it")
    messages = None if values is None else as_messages(values, binding)
    return [
        Start(local_ids, None if messages is None else messages[which])
        for which, local_ids in locate(indices, partition_map)
    ]


def as_messages(values: Sequence[Any], binding: Binding) -> Array:
    if binding.message.item:
        raise InputError("A run cannot start with list messages")
    try:
        dtype = dtype_of(binding.moved)
        if isinstance(values, np.ndarray) and values.dtype == dtype and values.ndim == 1:
            return values
        items = np.fromiter(values, dtype[0] if binding.message.size else dtype)
        if items.dtype.kind in "biu" and (items != values).any():
            raise ValueError
        messages = items.reshape(-1).view(dtype)
    except (TypeError, ValueError, OverflowError):
        raise InputError(f"A first message must be of type {binding.message.type.__name__}") from None
    return messages


def scatter(name: str, field: State, given: Any, graph: Graph, partition_map: PartitionMap) -> list[Values]:
    """Each worker's part of a field's first values: values by id, an array in id order, or one for all."""
    indices, values = _first_values(name, field, given, graph)
    if indices is not None:
        return [Values(local_ids, values[which]) for which, local_ids in locate(indices, partition_map)]
    if not values.ndim:
        return [Values(None, values)] * len(partition_map.sizes)
    values = np.broadcast_to(values, (graph.num_vertices, *_shape(field)))
    spans = list(map(partition_map.span, range(len(partition_map.sizes))))
    if machine.mpi_ranks() == len(spans) > 1:  # every rank has the values, and takes only its own
        from vertexflow.runtime.transport.mpi import ranks

        spans = [span if worker == ranks().worker else slice(0) for worker, span in enumerate(spans)]
    return [Values(None, values.take(partition_map.indices[span], axis=0)) for span in spans]


def omitted(program: Program, fields: Mapping[str, State], graph: Graph) -> dict[str, FirstValues]:
    """What each output field holds at the vertices that never ran."""
    return {
        name: _before_run(name, field, vars(program).get(name), graph)
        for name, field in fields.items()
        if field.output
    }


def _before_run(name: str, field: State, given: Any, graph: Graph) -> FirstValues:
    default, own = storage_of(field.type)(field.initial), None
    if given is not None:
        indices, values = _first_values(name, field, given, graph)
        if indices is None and values.shape in ((), _shape(field)):
            default = values
        else:
            indices = np.arange(graph.num_vertices) if indices is None else indices
            own = ById(indices, _shown(values.copy(), field, graph))
    if field.type is VertexIndex:
        default = _shown(np.array([default]), field, graph)[0, ...]
    return FirstValues(default, own)


def _first_values(name: str, field: State, given: Any, graph: Graph) -> tuple[Array | None, Array]:
    """The indices of the vertices that are given values, and those values in the field's type.

    The indices are None if there is a value for every vertex, in id order, or one value for them all.
    """
    indices, values, shape = None, given, _shape(field)
    shapes = [(), shape, (graph.num_vertices, *shape)]
    if is_by_id(graph, given, f"vertex of {name!r}"):
        indices, values = by_id(graph, given, f"vertex of {name!r}", expect="values")
        shapes = [(len(indices), *shape)]
        if not len(indices):
            return indices, np.empty(shapes[0], storage_of(field.type))
    if field.type is VertexIndex:
        values = _indices(values, field, graph)
    try:
        array = np.asarray(values)
        if array.dtype == object:
            array = np.array(array.tolist())  # a pandas column may hold numbers or vectors as objects
        if array.dtype.kind not in "biuf" or array.shape not in shapes:
            raise ValueError
        with np.errstate(invalid="ignore"):
            typed = array.astype(storage_of(field.type), copy=False)
        if typed.dtype.kind != "f" and (typed != array).any():
            raise ValueError
    except (TypeError, ValueError):
        each = f"{field.size} values" if field.size else "one value"
        raise InputError(
            f"{name!r} needs {each} of type {field.type.__name__} for each vertex: a dict by id, "
            f"or an array aligned with graph.ids ({graph.num_vertices:,} vertices)"
        ) from None
    return indices, typed


def _shape(field: State) -> tuple[int, ...]:
    return (field.size,) if field.size else ()


def _indices(ids: Any, field: State, graph: Graph) -> Array:
    """The index of each id, in an array of the same shape, and -1 for None."""
    is_flat_list = isinstance(ids, list) and not field.size  # whose ids may be tuples
    if not isinstance(ids, np.ndarray):
        ids = np.fromiter(ids, object) if is_flat_list else np.asarray(ids, object)
    indices, is_set = np.full(ids.shape, -1), np.not_equal(ids, None)  # type: ignore[call-overload]
    indices[is_set] = graph.index_of(ids[is_set])
    return indices


def gather(
    outcomes: Sequence[Outcome],
    fields: Mapping[str, State],
    graph: Graph,
    partition_map: PartitionMap,
    sparse: bool,
    in_files: bool = False,
) -> tuple[Array | None, dict[str, Array]]:
    """Indices and fields, in id order. The indices are None unless `sparse`.

    in_files: keep the fields of a result with every vertex in temporary files, and little of them in memory.
    """
    owned = [partition_map.indices[partition_map.span(worker)] for worker in range(len(outcomes))]
    owned = [
        own if done.local_ids is None else own[done.local_ids]
        for own, done in zip(owned, outcomes, strict=True)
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
            shape, width = (graph.num_vertices, *first.shape[1:]), fields[name].size or 1
            whole[name] = values = (on_disk if in_files else np.empty)(shape, first.dtype)
            if count < graph.num_vertices:
                for span in graph.spans():
                    values[span] = fields[name].initial
                    drop_pages(values)
            for own, done in zip(owned, outcomes, strict=True):
                for at in range(0, len(own), _PIECE):  # local ids are nearly in id order
                    theirs = done.fields[name][at : at + _PIECE]
                    _scatter(own[at : at + _PIECE], theirs.reshape(-1), values.reshape(-1), width)
                    if in_files:
                        drop_pages(own, theirs, values)
    return indices, {name: _shown(values, fields[name], graph) for name, values in whole.items()}


def part_of(
    outcomes: Sequence[Outcome],
    worker: int,
    fields: Mapping[str, State],
    graph: Graph,
    partition_map: PartitionMap,
) -> tuple[dict[str, Array], Array]:
    """The fields and the indices of all one worker's vertices, in id order."""
    done, indices = outcomes[worker], partition_map.indices[partition_map.span(worker)]
    order, part = indices.argsort(), {}
    for name, values in done.fields.items():
        if done.local_ids is not None:
            ran, values = values, np.full((len(order), *values.shape[1:]), fields[name].initial, values.dtype)
            values[done.local_ids] = ran
        part[name] = _shown(values[order], fields[name], graph)
    indices = indices[order]
    drop_pages(partition_map.indices)
    return part, indices


@kernel
def _scatter(indices: Array, source: Array, target: Array, width: int) -> None:
    for item in range(width):
        for at in range(len(indices)):
            prefetch(source, at * width + 512)
            prefetch(indices, at + 1024)
            target[np.uint64(indices[at] * width + item)] = source[np.uint64(at * width + item)]


def _shown(values: Array, field: State, graph: Graph) -> Array:
    """A field's values as users see them: a VertexIndex is an id, or None where there is no such vertex."""
    return ids_or_none(graph, values) if field.type is VertexIndex else values


def gather_rows(parts: Sequence[Sequence[Array]], record: Any) -> tuple[dict[str, Array], tuple[str, ...]]:
    """The workers' rows of output as columns, in the order of their vertices, and the columns of indices."""
    vertices, rows = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
    order, kinds = np.argsort(vertices, kind="stable"), typing.get_type_hints(record)
    columns = {"vertex": vertices[order]} | {name: rows[name][order] for name in kinds}
    return columns, ("vertex", *(name for name, kind in kinds.items() if kind is VertexIndex))
