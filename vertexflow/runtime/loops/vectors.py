"""Vector messages. The loops move and combine one as a single value, so it is routed as a number is."""

from typing import Any

import numpy as np

from vertexflow.compile.prefetching import CACHE_LINE, prefetch
from vertexflow.runtime.loops.loop import Loop

RECEIVED, SENDING = range(2)  # the places in `staged`


def _least(a: Any, b: Any) -> Any:
    return np.minimum(a, b)


def _greatest(a: Any, b: Any) -> Any:
    return np.maximum(a, b)


REDUCTIONS = {"min": _least, "max": _greatest}  # where they differ from those of numbers


class Vectors(Loop):
    """`compute` sees arrays. They lie in `staged`, which the loops read and write as whole vectors."""

    staged: Any
    received: Any  # the items of `staged[RECEIVED]`
    sending: Any  # and of `staged[SENDING]`
    previous_bytes: Any

    def hold(self, value: Any) -> None:
        self.staged[RECEIVED] = value

    def held(self) -> Any:
        return self.received

    def stored(self, value: Any) -> Any:
        if len(value) != len(self.received):
            raise ValueError("the vector has another length than the message")
        for at in range(len(self.received)):
            self.sending[at] = value[at]
        return self.staged[SENDING]

    def fetched(self, edge: int) -> Any:
        """Prefetch every line of a vector, and for a nearer edge, because each edge takes longer."""
        column = self.row_columns[edge + self.lookahead // 8]
        for values, size in self.previous_bytes:
            for line in range(0, size, CACHE_LINE):
                prefetch(values, column * size + line)
        return self.carried(edge)
