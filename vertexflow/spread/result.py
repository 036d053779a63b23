"""A Result whose rows stay in parts. A top or a look-up fetches only its own rows."""

from __future__ import annotations

import dataclasses
import os
from collections.abc import Callable
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np

from vertexflow.graph import Graph
from vertexflow.part import Fields, Part
from vertexflow.result import Result
from vertexflow.spread import rows
from vertexflow.spread.on_ranks import OnRanks, by_owner
from vertexflow.system.shared_file import Array

_T = TypeVar("_T")
_FREE_LOOK_UPS, _VERTICES_A_LOOK_UP = 100, 1000  # a caller that goes on looking is better off gathering


class SpreadResult(Result):
    """Whatever reads `fields` gathers them, for this process alone."""

    _parts: OnRanks

    def __new__(cls, **given: Any) -> Any:
        return Result(**given)  # for `dataclasses.replace`, which has gathered the fields

    @classmethod
    def of(cls, parts: OnRanks, graph: Graph, **members: Any) -> Result:
        result = object.__new__(cls)
        vars(result).update(_facts(Result(graph, {}, **members)), _parts=parts, _look_ups=0)
        return result

    @cached_property
    def fields(self) -> Fields:
        parts = (self._parts.ask(rows.chosen, [worker])[0] for worker in range(self._parts.count))
        return rows.assembled(parts, len(self))

    def each_part(self, function: Callable[[Part], _T]) -> list[_T]:
        return self._parts.each(function, self._gathered)

    def map_parts(self, function: Callable[[Part], Fields], **changes: Any) -> Result:
        return SpreadResult.of(self._parts.map(function, self._gathered), **_facts(self) | changes)

    def save_parts(self, path: str | os.PathLike[str]) -> None:
        from vertexflow.spread.saving import save_parts

        save_parts(map(self._holding, self._parts.by_ranking(self.order, self._gathered)), path)

    def __len__(self) -> int:
        return self.graph.num_vertices

    def __reduce__(self) -> Any:
        return partial(Result, fields=self.fields, **_facts(self)), ()

    @property
    def _gathered(self) -> Fields | None:
        return vars(self).get("fields")

    @property
    def _has_fields(self) -> bool:
        return True

    def _around(self, index: int) -> Result:
        vars(self)["_look_ups"] += 1
        if self._gathered or vars(self)["_look_ups"] > _FREE_LOOK_UPS + len(self) // _VERTICES_A_LOOK_UP:
            return self
        question = partial(rows.among, indices=np.array([index]))
        return self._holding(*self._parts.ask(question, [int(self._parts.owners[index])]))

    def _leading(self, top: int | None, among: Array | None = None) -> Result:
        if self._gathered or top is None or top >= len(self):
            return self
        parts, question = self._parts, partial(rows.best, order=self.order, top=top)
        if among is None:
            return self._holding(rows.joined(parts.ask(question, range(parts.count))))
        groups = enumerate(by_owner(among, parts.owners, parts.count))
        found = [parts.ask(partial(question, indices=among[group]), [worker])[0] for worker, group in groups]
        return self._holding(rows.joined(found))

    def _holding(self, part: Part) -> Result:
        return dataclasses.replace(Result(fields=part.fields, **_facts(self)), indices=part.indices)


def _facts(result: Result) -> dict[str, Any]:
    return {one.name: getattr(result, one.name) for one in dataclasses.fields(Result) if one.name != "fields"}
