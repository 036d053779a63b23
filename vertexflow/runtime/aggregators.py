"""Aggregators: each worker adds to its part, and every worker folds all the parts in worker order."""

import functools
import math
from typing import Any

import numpy as np

from vertexflow.native.view import Frame, Scalar, Vector, View
from vertexflow.program import Aggregator
from vertexflow.runtime.messages import REDUCTIONS, identity

BLOCK = 32


class _Number(View):
    combine: Any
    part: Any

    def add(self, amount: Any) -> None:
        self.part = self.combine(self.part, amount)


class _FloatSum(View):
    """Plain sums of short blocks, added up with their rounding error carried along.

    The relative error of a sum of same-signed amounts stays below BLOCK + 4 roundings, however many there are.
    """

    part: Any
    block: Any
    lost: Any
    count: Any

    def add(self, amount: float) -> None:
        self.block += amount
        self.count += 1
        if self.count % BLOCK == 0:
            total = self.part + self.block
            kept = total - self.part
            self.lost += (self.part - (total - kept)) + (self.block - kept)
            self.part, self.block = total, 0.0


class _Vector(View):
    _checked = True
    combine: Any
    part: Any

    def add(self, amounts: Any) -> None:
        if len(amounts) != len(self.part):
            raise ValueError("the vector has another length than the aggregator")
        for item in range(len(self.part)):
            self.add_at(item, amounts[item])

    def add_at(self, item: int, amount: Any) -> None:
        self.part[item] = self.combine(self.part[item], amount)


def aggregator_view(name: str, declared: Aggregator) -> type[View]:
    kind, combine = declared.type, staticmethod(REDUCTIONS[declared.reduce])
    if declared.size:
        part = Vector(kind, f"{name}.part", declared.size)
        return _Vector.extended(
            combine=combine, part=part, value=Vector(kind, f"{name}.value", declared.size, writable=False)
        )
    shared = {"part": Scalar(kind, f"{name}.part"), "value": Scalar(kind, f"{name}.value", writable=False)}
    if (declared.reduce, kind) != ("sum", float):
        return _Number.extended(combine=combine, **shared)
    kinds = {"block": float, "lost": float, "count": np.uint32}
    return _FloatSum.extended(**shared, **{part: Scalar(kinds[part], f"{name}.{part}") for part in kinds})


class Total:
    """One aggregator, as the superstep loop sees it."""

    def __init__(self, name: str, declared: Aggregator, frame: Frame) -> None:
        self.name, self.is_vector, self._cumulative = name, declared.size > 0, declared.cumulative
        self._nothing = identity(declared.reduce, declared.type)
        self._combine: Any = REDUCTIONS[declared.reduce]
        keys = [f"{name}.part", f"{name}.value"]
        if declared.size:
            frame.bind(**{key: np.zeros(declared.size, declared.type) for key in keys})
            self._combine = {"sum": np.add, "min": np.minimum, "max": np.maximum}[declared.reduce]
        self._part, self.value = [(frame.arrays if declared.size else frame.scalars)[key] for key in keys]
        self._carried = [
            frame.scalars[key]
            for part in ("block", "lost", "count")
            if (key := f"{name}.{part}") in frame.scalars
        ]

    def reset(self) -> None:
        self.take_part()
        self.value[:] = self._nothing

    def take_part(self) -> Any:
        """This worker's part, which then starts again."""
        part = self._part.tolist() if self.is_vector else self._part.item()
        self._part.fill(self._nothing)
        if self._carried:
            block, lost, count = self._carried
            part += block.item() + (lost.item() if math.isfinite(part) else 0.0)
            block[0] = lost[0] = count[0] = 0
        return part

    def fold(self, parts: tuple[Any, ...]) -> Any:
        """Set the value from every worker's part, and return it unless it is a vector."""
        if self._cumulative:
            parts = (self.value if self.is_vector else self.value.item(), *parts)
        self.value[:] = total = functools.reduce(self._combine, parts)
        return None if self.is_vector else total
