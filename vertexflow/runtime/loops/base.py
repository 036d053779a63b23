"""What all the loops share: the running vertex, the message buffers, and the types that a program decides."""

import enum
from typing import Any

import numpy as np

from vertexflow.compile.view import Buffer, Scalar, View


class Operation(enum.IntEnum):
    """What Python can ask of the loops. Each is the Loop's method of the same name in lower case."""

    COMPUTE = 0
    QUEUE_AWAKE = 1
    WAKE_REACHED = 2
    FIND_LEAST_KEY = 3
    PULL_SENDS = 4
    PUSH_BROADCASTS = 5
    TAKE_GHOSTS = 6
    COMBINE_DIRECT = 7
    DELIVER_DIRECT = 8
    MAKE_ROOM = 9
    CONCLUDE_SWEEP = 10
    COMBINE_TILES = 11


# The pull mode: which columns of the local matrix hold a broadcast that its receivers have yet to pull.
PULL_NONE, PULL_SOME, PULL_ALL = range(3)


class Base(View):
    superstep = Scalar(int)
    size = Scalar(int)  # the number of vertices that this worker owns
    workers = Scalar(int)
    pull_mode = Scalar(int)
    all_active = Scalar(int)  # these two are the program's `self.active` and `self.idle`
    idle = Scalar(bool)

    # The vertex that is running.
    local = Scalar(int)
    running = Buffer(int)  # that plus 1, in the worker's beacon. The frame is a copy while the loops run
    has_mail = Scalar(bool)  # its inbox holds something
    has_sent = Scalar(bool)
    has_read = Scalar(bool)

    # Broadcasts. A vertex writes its value to `outbox`, and `sent` marks those that did.
    sent = Buffer(np.uint8)
    degrees = Buffer(np.uint32)  # by vertex: the edges that its broadcast follows
    cut_degrees = Buffer(np.uint32)  # those of them that lead to another worker
    # A vertex's place in those is its local id, masked by this. Broadcasts that are pushed at once all pass
    # through place 0, which spares two loads from memory.
    place_mask = Scalar(int)
    fanout = Scalar(int)  # edges that this superstep's broadcasts have yet to follow
    crossing = Scalar(int)  # this superstep's messages on cut edges

    # The send buffer. Peer p's part begins at `send_offsets[p] - send_offsets[0]`.
    send_offsets = Buffer(int)  # by peer: its first row in the local matrix, and then the end
    send_counts = Buffer(int)
    send_rows = Buffer(np.uint32)  # beside `send_values`: each value's row, counted from the peer's first

    # The binding declares these for each program, because their types depend on it.
    program: Any
    vertex: Any
    combine: Any
    nothing: Any  # what a vertex reads if it has no message
    outbox: Any
    inbox: Any  # by row: the messages pushed to it, combined
    send_values: Any
