"""Choosing and joining the rows of parts. Ranks send each other these functions as questions."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

import numpy as np

from vertexflow.part import Fields, Part
from vertexflow.ranking import ranked_rows
from vertexflow.system.shared_file import Array, drop_pages


def chosen(part: Part, rows: Array | slice = slice(None)) -> Part:
    return Part({name: values[rows] for name, values in part.fields.items()}, part.indices[rows])


def rows_of(part: Part, indices: Array) -> Array:
    """Where each of these vertices is, or would be."""
    return part.indices.searchsorted(indices.astype(part.indices.dtype, copy=False))


def among(part: Part, indices: Array) -> Part:
    """The rows of these vertices, which the part holds."""
    return chosen(part, rows_of(part, indices))


def best(part: Part, order: str, top: int, indices: Array | None = None) -> Part:
    """The `top` first rows, or those among some vertices that the part holds."""
    part = part if indices is None else among(part, indices)
    return chosen(part, ranked_rows(part.values, order, top))


def assembled(parts: Iterable[Part], count: int, room: Callable[..., Array] = np.empty) -> Fields:
    """The fields of all `count` vertices, in arrays from `room(shape, dtype)`."""
    whole: Fields = {}
    for part in parts:
        for name, values in part.fields.items():
            if name not in whole:
                whole[name] = room((count, *values.shape[1:]), values.dtype)
            # Ids are objects only in the parts that lack one.
            whole[name] = whole[name].astype(np.result_type(whole[name], values), copy=False)
            whole[name][part.indices] = values
            drop_pages(whole[name])
    return whole


def joined(parts: Sequence[Part]) -> Part:
    """All their rows, in id order."""
    indices = np.concatenate([part.indices for part in parts])
    rows = indices.argsort()
    fields = {name: np.concatenate([part.fields[name] for part in parts])[rows] for name in parts[0].fields}
    return Part(fields, indices[rows])
