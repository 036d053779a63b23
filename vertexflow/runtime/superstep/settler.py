"""The settler: it owns what `self.settle` needs between supersteps. Its loops are in `loops/settling.py`.

Each worker settles the blocks before the shared one by itself. Once all have arrived there, they sweep it
once a superstep, and add up their sums before they send anything, so that all mix alike and leave it
together.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from vertexflow.errors import InputError
from vertexflow.runtime.loops.anderson import CYCLE, JUMP, SWEEPS
from vertexflow.runtime.loops.base import Operation
from vertexflow.runtime.loops.frontier import SETTLING
from vertexflow.runtime.loops.settling import UNMEASURED
from vertexflow.runtime.partition.components import SHARED, blocks_of
from vertexflow.runtime.partition.topology import DIRECTIONS
from vertexflow.runtime.superstep.frame import ProgramFrame
from vertexflow.runtime.superstep.mail import Mail

BYTES_A_VERTEX = 4 * (JUMP + 1) + 4 + 4 + 1  # the history, the gains, the order and `has_loop`

# From this worker's place and sums to the least of all workers' places, and the totals of their sums.
AddUp = Callable[[int, list[float]], tuple[int, list[float]]]

_INTERRUPTED, _ON_THE_WAY, _AT_THE_SHARED_BLOCK, _DONE = range(4)  # where a worker stands
_LOWER = np.ravel_multi_index(np.tril_indices(SWEEPS), (SWEEPS, SWEEPS))
_SAVED_ARRAYS = "settling.gains", "anderson.history"


class Settler:
    def __init__(self, frame: ProgramFrame, mail: Mail) -> None:
        self._frame, self._loop, self._mail = frame, frame.loop, mail
        self._gram = np.zeros(SWEEPS * SWEEPS)
        frame.bind(**{"anderson.gram": self._gram, "anderson.shares": np.zeros(SWEEPS)})

    def reset(self) -> None:
        self._direction = -1  # in which settling is under way, if it is
        self._interruptions = 0  # supersteps in a row that were to settle, and could not
        self._frame.program._tolerance, self._frame.program._has_settled = 0.0, False

    def before_compute(self) -> bool:
        """Whether the master step has asked for this superstep to settle."""
        if not self._frame.program._tolerance:
            self._direction, self._interruptions = -1, 0
        elif self._direction != self._mail.direction:
            self._begin()
        return self._direction >= 0

    def after_compute(self, add_up: AddUp) -> None:
        """All workers call it together."""
        loop, program = self._loop, self._frame.program
        if loop.mode == SETTLING:
            loop.fanout = self._mail.matrix.edges  # every vertex's last broadcast stands
        if loop.mode == SETTLING and loop.all_have_arrived and loop.sweeps % CYCLE and not loop.is_near:
            loop.sweeps += 1  # there is nothing to decide
        else:
            self._decide(add_up)
        program._tolerance = 0.0  # until the master step asks again

    def _decide(self, add_up: AddUp) -> None:
        loop, own = self._loop, []
        has_swept = loop.all_have_arrived and loop.mode == SETTLING
        if has_swept:
            ends_cycle = loop.sweeps and loop.sweeps % CYCLE == 0
            own = [loop.movement, loop.magnitude, *(self._gram[_LOWER].tolist() if ends_cycle else ())]
        least_place, sums = add_up(self._place(), own)
        self._interruptions = self._interruptions + 1 if least_place == _INTERRUPTED else 0
        if self._interruptions > 1:
            raise InputError(
                f"{self._frame.binding.program.__name__} cannot settle, in superstep {loop.superstep}: "
                "every vertex must stay awake, and broadcast in every compute"
            )
        if self._interruptions:
            self._direction = -1
        elif has_swept:
            loop.movement, loop.magnitude, *gram = sums
            self._gram[_LOWER[: len(gram)]] = gram
            self._frame.call(Operation.CONCLUDE_SWEEP)
            loop.all_have_arrived = loop.sweeps > 0
        else:
            loop.all_have_arrived = least_place == _AT_THE_SHARED_BLOCK
        if least_place == _DONE and not loop.sweeps:
            self._direction, self._frame.program._has_settled = -1, True

    def _place(self) -> int:
        loop = self._loop
        if loop.mode != SETTLING:  # not every vertex had broadcast
            return _INTERRUPTED
        if loop.block + loop.all_have_arrived == loop.block_count:  # or will be, if this sweep was the last
            return _DONE
        return _AT_THE_SHARED_BLOCK if self._kinds[loop.block] == SHARED else _ON_THE_WAY

    def _begin(self) -> None:
        frame, loop, topology = self._frame, self._loop, self._frame.topology
        self._direction = self._mail.direction
        direction = DIRECTIONS[self._direction]
        blocks = blocks_of(self._mail.matrix, loop.workers > 1)
        self._kinds, longest = blocks.kinds, int(np.diff(blocks.offsets).max(initial=0))
        frame.bind(
            **{f"settling.{name}": getattr(blocks, name) for name in ("order", "offsets", "kinds")},
            **{
                "settling.gains": np.where(blocks.has_loop, np.float32(UNMEASURED), np.float32(1)),
                "anderson.history": np.zeros((JUMP + 1) * longest, np.float32),
            },
        )
        loop.anderson.row_length, loop.block_count = longest, len(blocks.kinds)
        loop.block = loop.sweeps = loop.setbacks = 0
        loop.all_have_arrived = False
        follows_out_edges = direction == "out" or not topology.directed
        loop.weighs_edges = frame.binding.weighted and frame.binding.steps_along_edges and follows_out_edges

    # For checkpoints, which go on with the same bits on the same workers.

    def state(self) -> dict[str, Any]:
        frame = self._frame
        saved = {key: value.item() for key, value in frame.scalars.items() if key.startswith("settling.")}
        return saved | {key: frame.arrays[key] for key in _SAVED_ARRAYS if self._direction >= 0}

    def restore(self, saved: dict[str, Any]) -> None:
        if _SAVED_ARRAYS[0] in saved:
            self._begin()
        for key, value in saved.items():
            (self._frame.arrays if key in _SAVED_ARRAYS else self._frame.scalars)[key][:] = value
