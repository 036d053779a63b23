"""The best few vertices of each lane of a field, found in one pass. The order is that of `ranking.py`."""

import numpy as np

from vertexflow.compile.kernel import kernel
from vertexflow.system.shared_file import Array

_SIGNS = {"descending": 1, "ascending": -1, "id": 0}


def best_of_lanes(
    values: Array, indices: Array, candidates: Array, barred: Array, top: int, order: str
) -> tuple[Array, Array]:
    """The lane and the local id of each lane's `top` best candidates, in no particular order.

    values: a row for each local id, and a column for each lane.
    indices: by local id. They break ties.
    candidates: distinct local ids.
    barred: ascending, `local id * lanes + lane` for each candidate that a lane may not have.
    """
    lanes, top = values.shape[1], min(top, len(candidates))
    heaps, counts = np.empty((lanes, top), np.int64), np.zeros(lanes, np.int64)
    worst = np.empty(lanes, values.dtype)
    _select(
        values, indices, candidates.astype(np.uint32, copy=False), barred, _SIGNS[order], heaps, counts, worst
    )
    is_filled = np.arange(top) < counts[:, None]
    return is_filled.nonzero()[0], heaps[is_filled]


@kernel
def _select(
    values: Array,
    indices: Array,
    candidates: Array,
    barred: Array,
    sign: int,
    heaps: Array,
    counts: Array,
    worst: Array,
) -> None:
    """Keep a heap for each lane, with the worst at its root. `worst` has that value once the heap is full."""
    lanes, top = heaps.shape
    unfilled = lanes
    for local in candidates:
        if not unfilled and sign:  # most candidates beat no lane's worst, and this loop finds that with SIMD
            beaten = 0
            for lane in range(lanes):
                beaten += values[local, lane] < worst[lane] if sign > 0 else values[local, lane] > worst[lane]
            if beaten == lanes:
                continue
        for lane in range(lanes):
            at = counts[lane]
            if at == top and not _precedes(values, indices, lane, local, heaps[lane, 0], sign):
                continue
            if _holds(barred, np.int64(local) * lanes + lane):
                continue
            if at < top:
                counts[lane] += 1
                unfilled -= at + 1 == top
                while at and _precedes(values, indices, lane, heaps[lane, (at - 1) // 2], local, sign):
                    heaps[lane, at], at = heaps[lane, (at - 1) // 2], (at - 1) // 2
            else:
                at = 0
                while 2 * at + 1 < top:
                    child = 2 * at + 1
                    if child + 1 < top:
                        child += _precedes(
                            values, indices, lane, heaps[lane, child], heaps[lane, child + 1], sign
                        )
                    if _precedes(values, indices, lane, heaps[lane, child], local, sign):
                        break
                    heaps[lane, at], at = heaps[lane, child], child
            heaps[lane, at] = local
            worst[lane] = values[heaps[lane, 0], lane]


def _precedes(values: Array, indices: Array, lane: int, one: int, other: int, sign: int) -> bool:
    a, b = values[one, lane], values[other, lane]
    if not sign or a == b or (a != a and b != b):
        return bool(indices[one] < indices[other])
    return bool(b != b or (a > b if sign > 0 else a < b))


def _holds(ascending: Array, wanted: np.int64) -> bool:
    first, end = 0, len(ascending)
    while first < end:
        middle = (first + end) // 2
        first, end = (middle + 1, end) if ascending[middle] < wanted else (first, middle)
    return bool(first < len(ascending) and ascending[first] == wanted)
