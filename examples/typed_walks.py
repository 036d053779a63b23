"""A walk over typed edges: how many ways lead from a vertex to each other one along a sequence of types.

With the types wrote, cites and written_by, it finds the authors whom an author cites, and how often.

    python examples/typed_walks.py FILE START TYPE...

FILE has the columns source, target and kind.
"""

import sys
from typing import NamedTuple

import vertexflow as vf


class Walks(NamedTuple):
    length: int
    number: int


def added(a, b):
    return Walks(a.length, a.number + b.number)


class TypedWalks(vf.Program):
    kinds: list[str]  # labels outside the run, and their codes inside

    kind = vf.EdgeInput(int)
    walks = vf.State(int)
    message = vf.Message(Walks, combine=added)

    def compute(self, v):
        if v.message.length < len(self.kinds):
            v.broadcast(v.message)
        else:
            v.walks = v.message.number
        v.vote_to_halt()

    def along(self, message, kind):
        if kind != self.kinds[message.length]:
            return None
        return Walks(message.length + 1, message.number)


def typed_walks(graph, start, kinds, **options):
    """The vertices at which such walks end, each with their number, the most first."""
    result = vf.run(graph, TypedWalks(kinds=kinds), start={start: Walks(0, 1)}, sparse=True, **options)
    return [(vertex, walks) for vertex, walks in result.top(len(result)) if walks]


if __name__ == "__main__":
    for vertex, walks in typed_walks(
        vf.read_graph(sys.argv[1], edge_data=["kind"]), sys.argv[2], sys.argv[3:]
    ):
        print(vertex, walks)
