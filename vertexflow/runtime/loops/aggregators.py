"""Aggregators: each worker adds to its part, and every worker folds all the parts in worker order."""

import functools
import math
from typing import Any

import numpy as np

from vertexflow.compile.view import Frame, Scalar, Vector, View
from vertexflow.program import Aggregator
from vertexflow.runtime.loops.messages import REDUCTIONS, identity


class _Number(View):
    _checked = True
    combine: Any
    part: Any

    def add(self, amount: Any) -> None:
        self.part = self.combine(self.part, amount)


class _FloatSum(View):
    """Carries each addition's rounding error along, so a long sum is off by little more than its terms are.

    Dekker's two-sum is exact when the amount is the smaller. Otherwise it misses one rounding of the amount.
    """

    part: Any
    lost: Any

    def add(self, amount: float) -> None:
        total = self.part + amount
        self.lost += amount - (total - self.part)
        self.part = total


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
    return _FloatSum.extended(lost=Scalar(float, f"{name}.lost"), **shared)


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
        self._lost = frame.scalars.get(f"{name}.lost")

    def reset(self) -> None:
        self._part.fill(self._nothing)
        self.take_part()
        self.value[:] = self._nothing

    def take_part(self) -> Any:
        """This worker's part, which then starts again."""
        part = self._part.tolist() if self.is_vector else self._part.item()
        if self.is_vector and part.count(self._nothing) == len(part):
            return None  # an unused vector stays off the wire
        self._part.fill(self._nothing)
        if self._lost is not None:
            part += self._lost.item() if math.isfinite(part) else 0.0
            self._lost[0] = 0
        return part

    def folded(self, parts: tuple[Any, ...]) -> Any:
        """The new value in plain numbers, from every worker's part. None if nobody added to a vector."""
        if self.is_vector:
            parts = self._nothing, *(part for part in parts if part)
            if len(parts) == 1:
                return None
        if self._cumulative:
            parts = (self.value if self.is_vector else self.value.item(), *parts)
        total = functools.reduce(self._combine, parts)
        return total.tolist() if self.is_vector else total

    def accept(self, folded: Any) -> Any:
        """Set the value, and return it unless it is a vector."""
        if folded is not None:
            self.value[:] = folded
        elif not self._cumulative:
            self.value[:] = self._nothing
        return None if self.is_vector else folded
