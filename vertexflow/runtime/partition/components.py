"""A worker's vertices in *blocks*, so that a broadcast reaches only its own block and later ones.

The blocks are the strong components of the local matrix in topological order, found by Tarjan's algorithm.
All other workers together count as one more vertex, which hears the send rows and speaks through the ghosts.
Its component is the *shared* block: the vertices that may lie on a cycle through another worker. A matrix
whose edges mostly run both ways is left as one block.
"""

import weakref
from typing import NamedTuple

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.edges.csr import CSR
from vertexflow.runtime.partition.local_matrix import LocalMatrix
from vertexflow.system.shared_file import Array

# The kinds of block.
ACYCLIC = 0  # a run of vertices that lie on no cycle: each hears only earlier ones
CYCLIC = 1
SHARED = 2

_PLACED = 2**32 - 1  # the mark of a vertex whose component is complete
_LEAST_SORTED = 2048  # vertices: the CPU learns the branches of a smaller block in any order
_BACK_EDGE_SHARE = 8  # a block is nearly acyclic if under one edge in this many runs against its order
_THIN = 4  # edges a vertex, inside the block
_SAMPLE = 16  # those edges are counted at one vertex in this many
_MUTUAL_SHARE = 0.75
_SAMPLED_EDGES = 128
_GOLDEN = (5**0.5 - 1) / 2  # its multiples spread evenly, and keep in step with no pattern


class Blocks(NamedTuple):
    order: Array  # local ids, block by block
    offsets: Array  # by block: its first place in `order`, and then the end
    kinds: Array  # by block
    has_loop: Array  # by local id: whether it has an edge to itself


_known: weakref.WeakKeyDictionary[LocalMatrix, Blocks] = weakref.WeakKeyDictionary()


def blocks_of(matrix: LocalMatrix, is_shared: bool) -> Blocks:
    """`is_shared` says whether there are other workers."""
    if matrix not in _known:
        size = len(matrix.degrees)
        rows = matrix.rows.offsets[: size + 1], matrix.rows.neighbors
        if _is_mutual(*rows):  # one component then holds nearly every edge, and a search would not pay
            _find_loops(*rows, has_loop := np.empty(size, bool))
            whole = np.array([0, size], np.uint32), np.array([SHARED if is_shared else CYCLIC], np.uint8)
            _known[matrix] = Blocks(np.arange(size, dtype=np.uint32), *whole, has_loop)
        else:
            _known[matrix] = strong_components(matrix.rows, size, is_shared)
    return _known[matrix]


def _is_mutual(offsets: Array, columns: Array) -> bool:
    """Whether most edges inside this worker have one that runs back, judging by a sample."""
    edges = (np.arange(_SAMPLED_EDGES) * _GOLDEN % 1 * offsets[-1]).astype(np.uint32)
    return bool(
        offsets[-1] and _mostly_return(offsets, columns, edges, offsets.searchsorted(edges, "right") - 1)
    )


@kernel
def _mostly_return(offsets: Array, columns: Array, edges: Array, receivers: Array) -> int:
    tried = mutual = read = 0
    for at in range(len(edges)):
        sender = columns[edges[at]]
        if sender < len(offsets) - 1 and sender != receivers[at] and read < len(columns):
            row, found = columns[offsets[sender] : offsets[sender + 1]], False
            for column in row:
                found |= column == receivers[at]
            tried, mutual, read = tried + 1, mutual + found, read + len(row)
    return mutual > _MUTUAL_SHARE * tried


def strong_components(matrix: CSR, size: int, is_shared: bool) -> Blocks:
    (row_offsets, columns, _), has_loop = matrix, np.zeros(size + 1, bool)
    rows = np.append(row_offsets[: size + 1], row_offsets[-1])  # the send rows become one
    order, offsets, kinds = (
        np.empty(size, np.uint32),
        np.zeros(size + 2, np.uint32),
        np.empty(size + 1, np.uint8),
    )
    marks, stack, path = (
        np.zeros(size + 1, np.uint32),
        np.empty(size + 1, np.uint32),
        np.empty((size + 1, 3), np.uint32),
    )
    count = _tarjan(rows, columns, is_shared, order, offsets, kinds, has_loop, marks, stack, path)
    offsets, kinds = offsets[: count + 1].copy(), kinds[:count].copy()
    large = np.flatnonzero((np.diff(offsets) >= _LEAST_SORTED) & (kinds != ACYCLIC))
    _sort_blocks(rows, columns, order, offsets, large, marks, np.empty(len(large), np.int64))
    return Blocks(order, offsets, kinds, has_loop)


@kernel
def _find_loops(offsets: Array, columns: Array, has_loop: Array) -> None:
    for row in range(len(offsets) - 1):
        found = False
        for column in columns[offsets[row] : offsets[row + 1]]:
            found |= column == row
        has_loop[row] = found


@kernel
def _tarjan(
    rows: Array,
    columns: Array,
    is_shared: bool,
    order: Array,
    offsets: Array,
    kinds: Array,
    has_loop: Array,
    marks: Array,
    stack: Array,
    path: Array,
) -> int:
    """Search against the edges, so that a vertex finishes after those that it hears. Count the blocks.

    A vertex's mark is 0 until it is found, and then its number in the order of finding. `stack` holds the
    finished vertices whose components are incomplete, so each component is placed in finishing order.
    """
    others = np.uint32(len(order))  # the vertex that stands for the other workers
    found = height = placed = blocks = 0
    for root in range(len(order) + is_shared):
        if marks[root]:
            continue
        found += 1
        marks[root] = found
        vertex, edge, least, depth = np.uint32(root), np.uint64(rows[root]), np.uint32(found), 0
        while True:
            end, sender, mark, loops = np.uint64(rows[vertex + 1]), vertex, least, False
            while edge < end:
                sender = min(columns[edge], others)
                mark = marks[sender]
                edge += np.uint64(1)
                if not mark:
                    break
                least = min(least, mark)
                loops |= sender == vertex
            has_loop[vertex] |= loops
            if not mark:
                path[depth, 0], path[depth, 1], path[depth, 2] = vertex, edge, least
                depth, found = depth + 1, found + 1
                marks[sender] = found
                vertex, edge, least = sender, np.uint64(rows[sender]), np.uint32(found)
                continue

            stack[height] = vertex
            height += 1
            if least == marks[vertex]:  # nothing that it hears was found before it: its component is complete
                top = height
                while height and marks[stack[height - 1]] >= least:
                    height -= 1
                kind = CYCLIC if top - height > 1 or has_loop[vertex] else ACYCLIC
                for member in stack[height:top]:
                    marks[member] = _PLACED
                    if member == others:
                        kind = SHARED
                    else:
                        order[placed] = member
                        placed += 1
                blocks += not (blocks and kind == ACYCLIC and kinds[blocks - 1] == ACYCLIC)
                kinds[blocks - 1], offsets[blocks] = kind, placed
            if not depth:
                break
            depth -= 1
            vertex, edge, least = path[depth, 0], np.uint64(path[depth, 1]), min(least, path[depth, 2])
    return blocks


@kernel
def _sort_blocks(
    rows: Array, columns: Array, order: Array, offsets: Array, large: Array, places: Array, cursors: Array
) -> None:
    """Sort each large block by local id, which makes a sweep several times quicker.

    One that is thin and nearly acyclic keeps its order, or each sweep would go only a step along its chains.
    """
    size = len(order)
    for at in range(size):
        places[order[at]] = at
    for number in range(len(large)):
        first, end = offsets[large[number]], offsets[large[number] + 1]
        inner = back = 0
        for at in range(first, end, _SAMPLE):
            for column in columns[rows[order[at]] : rows[order[at] + 1]]:
                place = places[min(column, size)]
                inner += (place >= first) & (place < end)
                back += (place > at) & (place < end)
        is_thin = inner * _SAMPLE < _THIN * (end - first)
        cursors[number] = -1 if is_thin and back * _BACK_EDGE_SHARE < inner else first

    places[:] = _PLACED  # from here, each vertex's block among those to sort
    for number in range(len(large)):
        if cursors[number] >= 0:
            for local in order[offsets[large[number]] : offsets[large[number] + 1]]:
                places[local] = number
    for local in range(size):
        if places[local] != _PLACED:
            order[cursors[places[local]]] = local
            cursors[places[local]] += 1
