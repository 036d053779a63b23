"""A large result of a store's worker processes. It waits in temporary files, and is read a span at a time."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any, NoReturn, TypeVar

import numpy as np

from vertexflow.part import Fields, Part
from vertexflow.result import Result
from vertexflow.spread import rows
from vertexflow.system.shared_file import Array, drop_pages, on_disk

LEAST_VERTICES = 2**22  # a smaller result takes less memory than the process does
_T = TypeVar("_T")


class FiledResult(Result):
    """Its fields are ordinary arrays over the files. Each of the graph's spans is a part."""

    def each_part(self, function: Callable[[Part], _T]) -> list[_T]:
        with contextlib.suppress(_NeedsAllRows):
            return list(map(function, self._spans()))
        return super().each_part(function)

    def map_parts(self, function: Callable[[Part], Fields], **changes: Any) -> Result:
        with contextlib.suppress(_NeedsAllRows):
            parts = (Part(function(part), part.indices) for part in self._spans())
            return replace(self, fields=rows.assembled(parts, len(self), on_disk), **changes)
        return super().map_parts(function, **changes)

    def _leading(self, top: int | None, among: Array | None = None) -> Result:
        if top is None or top > len(self) // 16 or among is not None or self.indices is not None:
            return self
        found = rows.joined([rows.best(part, self.order, top) for part in self._spans()])
        return replace(self, fields=found.fields, indices=found.indices)

    def _spans(self) -> Iterator[Part]:
        """They are copies, so that a function can be given all the rows after it has changed some."""
        if self.indices is not None:
            raise _NeedsAllRows
        for span in self.graph.spans():
            fields = {name: values[span].copy() for name, values in self.fields.items()}
            drop_pages(*self.fields.values())
            yield _Span(fields, np.arange(span.start, span.stop, dtype=np.int32))


class _NeedsAllRows(BaseException):
    """A function has reached beyond its span. No handler of its own errors may take this for one."""


class _Span(Part):
    def _beyond(self, *_: Any, **__: Any) -> NoReturn:
        raise _NeedsAllRows

    any = take = minimum_at = _beyond
