"""The numbers and arrays on which the loops work."""

from typing import Any

import numpy as np

from vertexflow.compile.view import Buffer, Scalar, View

CACHE_LINE = 64  # bytes

# What Python asks of `Loop.enter`.
COMPUTE, PULL_EXPORTS, PUSH_BROADCASTS, IMPORT, QUEUE_AWAKE, MERGE_LETTERS, DELIVER_LETTERS, CLEAR = range(8)

# A row's status bits.
AWAKE = 1  # it has not voted to halt
QUEUED = 2
MAIL = 4  # its inbox holds something
TOUCHED = 8  # it has run, so its state must be collected and reset
LATER = 16  # it is listed to run in the next superstep
RETIRED = 32  # no message reaches it

# Whose broadcasts wait to be pulled.
NOBODY, SOME, EVERYONE = range(3)


class Registers(View):
    operation = Scalar(int)
    superstep = Scalar(int)
    size = Scalar(int)  # the vertices that this worker owns
    early = Scalar(bool)
    in_place = Scalar(bool)

    # The vertex that is running.
    slot = Scalar(int)
    fate = Scalar(int)  # AWAKE, RETIRED, or 0 once it has voted to halt
    has_mail = Scalar(bool)
    has_sent = Scalar(bool)
    has_read = Scalar(bool)
    has_cut = Scalar(bool)  # its broadcast has reached an export

    # Who runs.
    sweeping = Scalar(bool)
    status = Buffer(np.uint8)
    queue = Buffer(np.uint32)  # a ring, read from `head` to `tail`
    queue_mask = Scalar(int)
    head = Scalar(int)
    tail = Scalar(int)
    later = Buffer(np.uint32)
    touched = Buffer(np.uint32)
    touched_count = Scalar(int)
    retired = Scalar(int)

    # Broadcasts.
    sent = Buffer(np.uint8)  # beside `outbox`
    senders = Buffer(np.uint32)
    sender_count = Scalar(int)
    audible = Scalar(int)
    was_sent = Buffer(np.uint8)  # beside `heard`, the outbox that is being pulled from

    # The Links.
    row_starts = Buffer(np.uint32)
    row_edges = Scalar(int)
    lookahead = Scalar(int)  # edges: 0 where it would pass the last one
    row_columns = Buffer(np.uint32)
    row_weights = Buffer(float)
    column_starts = Buffer(np.uint32)
    column_rows = Buffer(np.uint32)
    column_weights = Buffer(float)
    degrees = Buffer(np.uint32)
    cut_degrees = Buffer(np.uint32)
    workers = Scalar(int)
    exports = Buffer(int)
    export_peers = Buffer(np.uint32)

    # Outgoing batches: each peer's part begins at its first export.
    batch_counts = Buffer(int)
    batch_slots = Buffer(np.uint32)

    # One incoming batch.
    arrived_count = Scalar(int)
    arrived_first = Scalar(int)
    arrived_slots = Buffer(np.uint32)

    # Letters: messages to a named vertex.
    letter_count = Scalar(int)
    letter_positions = Buffer(np.uint32)

    # Counted in each superstep.
    active = Scalar(int)
    awake = Scalar(int)
    fanout = Scalar(int)  # edges that broadcasts have yet to follow
    crossing = Scalar(int)  # messages on cut edges

    # Declared for each program, because their types are the program's.
    reads_in_place: bool
    sums: bool  # so combining with `nothing` leaves any message as it is, NaN too
    program: Any
    vertex: Any
    combine: Any
    nothing: Any
    message: Any
    main_field: Any
    streams: Any  # what a sweep reads or writes for every vertex
    outbox: Any
    heard: Any
    inbox: Any
    batch_values: Any
    arrived_values: Any
    letter_values: Any
