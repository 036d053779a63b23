"""The order in which a vertex's messages are added up, and the rounding error that follows from it.

`Pulling` adds a short row term by term. It cuts a long one into blocks of about sqrt(length) terms, adds each
block in interleaved lanes, and then adds the blocks. Where a row is tiled, its partials are added up first,
each term by term, and they are then the row's terms. PageRank's error bound rests on this order.
"""

import math

from vertexflow.runtime.partition.tiles import PARTIAL_EDGES

BLOCK = 32  # the longest row that is added term by term
LEAST_BLOCK = 256  # terms in a block of a longer row
LANES = 4  # `Pulling.pull_long` is unrolled for this many


def sum_roundings(in_degree: int) -> float:
    """The most roundings that one term of `v.message` undergoes, for a sum over up to `in_degree` edges.

    It holds in a superstep after one in which every vertex broadcast. If no term is negative, the sum's
    relative error is at most about this many times 2**-53.

    >>> sum_roundings(10), sum_roundings(1_000_000)
    (10, 3144.0)
    """
    tiled = PARTIAL_EDGES + _row_roundings(math.ceil(in_degree / PARTIAL_EDGES))
    one_row = max(_row_roundings(in_degree), tiled)
    return min(in_degree, 2 * one_row)  # a cut edge's term is added in two rows, one on each worker


def _row_roundings(terms: int) -> float:
    # A term passes along its lane, into its block's total, past the later blocks and past the row's last
    # few terms. Each part is rounded up.
    in_blocks = (1 + 2 / LANES) * math.sqrt(terms) + (max(BLOCK, LEAST_BLOCK / LANES) + 2 * LANES)
    return min(terms, in_blocks)
