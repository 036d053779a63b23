"""Communities by synchronous label propagation, as LDBC Graphalytics defines it.

Every vertex starts with its own id as its label. In each later superstep, all vertices at once take the
commonest label among their neighbours. Ties go to the smallest label and the number of rounds is fixed, so
the answer is repeatable, although labels may swap back and forth for ever. A commonest label cannot be
combined pairwise, so each vertex reads all its messages and sorts them.
"""

from typing import Any, Unpack

import numpy as np

import vertexflow as vf

from .partial import algorithm


def shell_sort(labels: Any) -> None:
    """Sort in place. In compiled code `labels.sort()` allocates, which costs more than a short sort."""
    gap = len(labels)
    while gap > 1:
        gap = gap // 3 | 1 if gap > 24 else 1
        for end in range(gap, len(labels)):
            label, at = labels[end], end
            while at >= gap and labels[at - gap] > label:
                labels[at] = labels[at - gap]
                at -= gap
            labels[at] = label


def commonest(labels: Any) -> Any:
    """The most frequent label, and the smallest of those on a tie."""
    shell_sort(labels)
    best, best_count, count = labels[0], 0, 0
    for at in range(len(labels)):
        count = count + 1 if labels[at] == labels[at - 1] else 1
        if count > best_count:
            best, best_count = labels[at], count
    return best


class LabelPropagation(vf.Program):
    direction = "both"  # so a mutual neighbour counts twice
    simple = True
    order = "id"

    iterations: int = 10

    community = vf.State(vf.VertexIndex)
    message = vf.Message(np.int32)

    def compute(self, v: vf.Vertex) -> None:
        if self.superstep == 0:
            v.community = v.index
        elif v.has_message:
            v.community = commonest(v.messages)
        if self.superstep < self.iterations:
            v.broadcast(v.community)
        else:
            v.vote_to_halt()


@algorithm
def cdlp(graph: vf.Graph | vf.Engine, iterations: int = 10, **options: Unpack[vf.RunOptions]) -> vf.Result:
    """Find communities: each vertex repeatedly takes the commonest label among its neighbours.

    graph: a Graph, or an Engine that holds one.
    iterations: the exact number of rounds.
    options: those of any run, such as `workers`: see `vf.RunOptions`.

    >>> triangles = vf.Graph.from_edges([1, 2, 3, 3, 4, 5, 6], [2, 3, 1, 4, 5, 6, 4], directed=False)
    >>> cdlp(triangles).to_dict()
    {1: 1, 2: 1, 3: 1, 4: 3, 5: 3, 6: 3}
    """
    if iterations < 0:
        raise vf.InputError(f"iterations must be at least 0, not {iterations}")
    return vf.run(graph, LabelPropagation(iterations=iterations), **options)
