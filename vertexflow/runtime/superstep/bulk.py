"""Broadcasts that are too many for a batch, and go from the send buffer to the peers' ghosts piece by piece.

A batch is copied as it is encoded, moved and decoded. Once it outgrows the cache, those copies take as long
as the pull that follows. So a worker whose broadcasts fill a large send buffer leaves them out of its
batches, and adds one item to its header. Every worker sees that item, and so joins in streaming the values.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from vertexflow.runtime.loops.base import PULL_ALL
from vertexflow.runtime.superstep.frame import ProgramFrame
from vertexflow.runtime.superstep.mail import Mail
from vertexflow.runtime.transport.base import share, stream_arrays
from vertexflow.system.shared_file import Array

LEAST_BYTES = 2**22
_VALUES = 1  # the place of the broadcasts' values among a batch's arrays
_NOTHING = np.empty(0, np.uint8)


class Bulk:
    def __init__(self, frame: ProgramFrame, mail: Mail) -> None:
        self._frame, self._mail, self._transport = frame, mail, frame.topology.transport
        self._held_back: list[Array] = []  # by peer

    def hold_back(self, outgoing: list[list[Array]]) -> bool:
        """Take the broadcasts out of these arrays by peer, if they are bulk. Say whether they were."""
        self._held_back = []
        if self._mail.send_values.nbytes < LEAST_BYTES or not self._fills_every_ghost():
            return False
        for arrays in outgoing:
            self._held_back.append(arrays[_VALUES] if len(arrays) > _VALUES else _NOTHING)
            if len(arrays) > _VALUES:
                arrays[_VALUES] = _NOTHING
        return True

    def stream(self, have_bulk: Sequence[bool], fields: Sequence[list[Any]]) -> list[int]:
        """Complete the `fields` from each worker, and return the bytes sent to each. All call it at once."""
        transport, mail = self._transport, self._mail
        outgoing = self._held_back or [_NOTHING] * transport.workers
        incoming = [
            mail.outbox.values[first:end].view(np.uint8) if has_bulk else _NOTHING
            for has_bulk, (first, end) in zip(have_bulk, pairwise(mail.matrix.ghost_offsets), strict=True)
        ]
        stream_arrays(transport, outgoing, incoming)
        if transport.shares_memory:
            share(transport, None)  # a peer may still be reading the last piece from our send buffer
        for arrays, ghosts in zip(fields, incoming, strict=True):
            if len(ghosts):
                arrays[_VALUES] = ghosts.data  # `Mail.take_ghosts` finds them in their place already
        return [values.nbytes for values in outgoing]

    def _fills_every_ghost(self) -> bool:
        return self._frame.loop.pull_mode == PULL_ALL and not self._frame.binding.message.item
