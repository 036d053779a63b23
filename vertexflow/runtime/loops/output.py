"""Rows of output, and questions to other vertices: the lists that `compute` adds them to."""

from typing import Any

import numpy as np

from vertexflow.compile.view import Buffer, Growing, Scalar, View
from vertexflow.runtime.loops.messages import doubled


class Rows(View):
    """`self.name` for a `vf.Output`."""

    count = Scalar(int, "rows.count")
    most = Scalar(int, "rows.most")
    room = Scalar(int, "rows.values.length")
    vertex_room = Scalar(int, "rows.vertices.length")
    vertices = Growing(np.int32, "rows.vertices")
    values: Any
    local = Scalar(int)
    indices = Buffer(np.int32)

    def add(self, row: Any) -> None:
        if self.count == self.most:
            raise MemoryError("the rows of output do not fit in memory")
        if self.count == self.room:
            self.vertices = self.values = doubled(self.count + 1, self.most)
        self.values[self.count], self.vertices[self.count] = row, self.indices[self.local]
        self.count += 1


class Asking(View):
    """Behind `v.ask`. A vertex has at most one question in a superstep, its latest."""

    count = Scalar(int, "asking.count")
    askers = Buffer(np.uint32, "asking.askers")
    asked = Buffer(np.uint32, "asking.asked")  # by vertex: 1 + the index that it asks about, or 0
    local = Scalar(int)
    num_vertices = Scalar(int)

    def ask(self, index: int) -> None:
        if not 0 <= index < self.num_vertices:
            raise IndexError("it asked a vertex that does not exist")
        self.askers[self.count] = self.local
        self.count += self.asked[self.local] == 0
        self.asked[self.local] = index + 1
