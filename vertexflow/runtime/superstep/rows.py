"""The rows that a program's vertices have added to its `vf.Output` on one worker."""

import numpy as np

from vertexflow.compile.view import dtype_of
from vertexflow.runtime.superstep.frame import ProgramFrame
from vertexflow.system import machine
from vertexflow.system.shared_file import Array

_COPIES = 5  # of a row, by the time that it has been sent to the caller, sorted and split into columns


class OutputRows:
    def __init__(self, frame: ProgramFrame) -> None:
        assert frame.binding.output
        self._frame, self._count = frame, frame.scalars["rows.count"]
        self._dtype = dtype_of(frame.binding.output.type)
        share = machine.available_memory() // frame.topology.transport.workers_here
        frame.scalars["rows.most"][0] = share // (_COPIES * (4 + self._dtype.itemsize))

    def reset(self) -> None:
        self._count[0] = 0
        self._restored = [(np.empty(0, np.int32), np.empty(0, self._dtype))]

    def restore(self, vertices: Array, values: Array) -> None:
        """Add rows from a checkpoint."""
        self._restored.append((vertices, values.view(self._dtype)))

    def arrays(self) -> list[Array]:
        """Each row's vertex, and the rows. Those of one vertex are in the order in which it added them."""
        added = (self._frame.grown(key)[: self._count.item()] for key in ("rows.vertices", "rows.values"))
        return [
            np.concatenate(parts, dtype=parts[0].dtype) for parts in zip(*self._restored, added, strict=True)
        ]
