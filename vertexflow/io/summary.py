"""`graph.summary`, and what the readers record for it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from vertexflow.edges.data import kind_of
from vertexflow.io.display import printable


@dataclass
class LoadFacts:
    """What cannot be seen in the finished graph. Readers fill it in as they go."""

    edges_given: int | None = None
    self_loops_dropped: int = 0
    rows_filtered: int = 0
    lines_skipped: int = 0
    weight_column: str | None = None
    unused_column: int | str | None = None
    sides: list[str] = field(default_factory=list)  # a bipartite table's two column names, in lower case
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if (text := printable(text)) not in self.notes:
            self.notes.append(text)


@dataclass(frozen=True)
class Summary:
    """What loading found and did, for the user to check against what they expected."""

    graph: Any  # a Graph
    facts: LoadFacts

    @property
    def unused_column(self) -> int | str | None:
        """The name, or else the position from 1, of a column that may hold weights and was left unused."""
        return self.facts.unused_column

    @property
    def repeats_merged(self) -> int:
        given = self.facts.edges_given
        return 0 if given is None else given - self.facts.self_loops_dropped - int(self.graph.num_edges)

    def size(self) -> str:
        graph, facts = self.graph, self.facts
        weights = f"weights from {facts.weight_column}" if facts.weight_column else "weighted"
        size = [
            counted(graph.num_vertices, "vertex", "vertices"),
            counted(graph.num_edges, "edge"),
            "directed" if graph.directed else "undirected",
            weights if graph.weighted else "unweighted",
        ]
        return ", ".join(size)

    def lines(self) -> list[str]:
        graph, facts = self.graph, self.facts
        leaving = graph.out_weight if graph.weighted else graph.out_degree
        dangling = graph.num_vertices - sum(int(np.count_nonzero(leaving[span])) for span in graph.spans())
        counts = [
            (self.repeats_merged, "repeat merged", "repeats merged"),
            (graph.num_self_loops, "self-loop", "self-loops"),
            (facts.self_loops_dropped, "self-loop dropped", "self-loops dropped"),
            (dangling, "dangling vertex", "dangling vertices"),
            (facts.rows_filtered, "row filtered out", "rows filtered out"),
            (facts.lines_skipped, "line skipped", "lines skipped"),
        ]
        found = [counted(*count) for count in counts if count[0]]
        data = ", ".join(f"{name!r} ({kind_of(dtype)})" for name, dtype in graph.edge_types.items())
        lines = self.size(), ", ".join(found), data and f"edge data: {data}", *facts.notes
        return [line for line in lines if line]

    def __str__(self) -> str:
        return "\n".join(self.lines())

    __repr__ = __str__


def counted(count: int, one: str, many: str | None = None) -> str:
    return f"{count:,} {one if count == 1 else many or one + 's'}"
