"""The superstep loop. Every worker runs this same loop and the same master step, on any transport."""

import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from vertexflow.errors import InputError
from vertexflow.runtime.loops import registers as step
from vertexflow.runtime.partition.local_matrix import Links
from vertexflow.runtime.superstep.exchange import Post
from vertexflow.runtime.superstep.failure import program_failed
from vertexflow.runtime.superstep.workspace import Workspace
from vertexflow.runtime.transport import wire
from vertexflow.system.shared_file import Array

_NO_FIELDS: list[bytes] = []
_PUSH_COST = 6  # of an edge, against pulling along it
_SWEEP_SHARE = 8  # sweep when more than one vertex in this many has work


class Step(NamedTuple):
    """What one worker did in one superstep."""

    active: int
    messages: int
    values: int
    bytes: int
    aggregators: list[Any]


class Supersteps:
    """One run on a prepared workspace."""

    def __init__(self, space: Workspace, post: Post) -> None:
        self.space, self.post, self.loop, self.program = space, post, space.loop, space.program
        self.transport = space.topology.transport
        self._peers = [peer for peer in range(self.transport.workers) if peer != self.transport.worker]
        self.outbox = 0  # which of the two outboxes took the latest broadcasts
        self.swept = False
        self.steps: list[Step] = []
        self.bytes_to = [0] * self.transport.workers
        self.waiting_seconds = 0.0
        self.checkpoint: Callable[[], None] | None = None  # called between supersteps

    def run(self, max_supersteps: int | None, after_each: Callable[["Supersteps"], None] | None) -> bool:
        """Run to the end, and say whether the program finished before the cap."""
        while self.loop.superstep != max_supersteps:
            self.transport.mark(len(self.steps))
            links = self.turn()
            self._compute()
            self._route(links)
            self._exchange(links)
            busy = self._master()
            self.loop.superstep += 1
            if after_each:
                after_each(self)
            if not busy:
                return True
            if self.checkpoint:
                self.checkpoint()
        return False

    def turn(self) -> Links:
        """The Links in the direction that this superstep's broadcasts take."""
        return self.space.next_links()

    def _compute(self) -> None:
        loop, space = self.loop, self.space
        if space.binding.message.combine is None and (loop.early or self.program.in_place):
            raise InputError("Early and in-place delivery need a vf.Message with a combiner")
        if loop.audible != step.NOBODY:
            loop.sweeping = True
            # In place, a silent vertex would take back a broadcast that some have yet to hear.
            self.outbox ^= not (self.program.in_place and loop.audible == step.EVERYONE)
        else:
            loop.sweeping = (
                not loop.early and max(loop.awake, loop.tail - loop.head) * _SWEEP_SHARE > loop.size
            )
        if loop.sweeping:
            self.swept = True
        else:
            space.prepare_to_push()
        outbox, sent = space.outboxes[self.outbox]
        space.frame.bind(outbox=outbox, sent=sent)
        if space.binding.message.item:
            space.frame.bind(items=space.frame.arrays["heard_items"], heard_items=space.frame.arrays["items"])
            loop.item_count = 0
        space.call(step.COMPUTE)
        if space.binding.message.combine is None:
            loop.note_count = 0

    def _route(self, links: Links) -> None:
        """Choose between pull and push, and fill the exports."""
        loop, space, fanout = self.loop, self.space, self.loop.fanout
        everyone = fanout == links.edges
        pull_cost = loop.size + links.edges * (1 - loop.retired / (loop.size or 1))
        dense = fanout * _PUSH_COST > pull_cost or (everyone and loop.awake == loop.size)
        if dense and not loop.early:
            loop.audible = step.EVERYONE if everyone else step.SOME
            loop.crossing = links.cut_edges if everyone else 0
            space.prepare_to_pull(self.outbox)
            space.call(step.PULL_EXPORTS)
        else:
            loop.audible = step.NOBODY
            space.prepare_to_push()
            space.call(step.PUSH_BROADCASTS)

    def _exchange(self, links: Links) -> None:
        """Swap batches and fold the aggregators."""
        loop, totals = self.loop, self.space.totals
        outgoing, values = self.post.collect(links)
        busy = bool(values or loop.awake or loop.fanout or loop.letter_count or loop.head < loop.tail)
        header = [busy, loop.active, *[total.take_part() for total in totals]]
        headers, fields, size = self.swap(header, outgoing)
        busy_workers, active, *parts = zip(*headers, strict=True)
        self.post.distribute(links, fields)
        self.program.active, self.program.idle = sum(active), not any(busy_workers)
        folded = [total.fold(part) for total, part in zip(totals, parts, strict=True)]
        self.steps.append(Step(loop.active, loop.crossing, values, size, folded))

    def swap(
        self, header: list[Any], outgoing: list[list[Array]]
    ) -> tuple[Sequence[Any], Sequence[Any], int]:
        """Send each peer its batch. Return every worker's header and fields, and the bytes sent."""
        batches: list[wire.Batch] = [b""] * len(outgoing)
        size = 0
        for peer in self._peers:
            batches[peer] = batch = wire.encode(header, outgoing[peer])
            self.bytes_to[peer] += len(batch)
            size += len(batch)

        began = time.perf_counter()
        received = self.transport.exchange(batches)
        self.waiting_seconds += time.perf_counter() - began

        headers, fields = [header] * len(received), [_NO_FIELDS] * len(received)
        for peer in self._peers:
            headers[peer], fields[peer] = wire.decode(received[peer])
        return headers, fields, size

    def _master(self) -> bool:
        """Run the master step, and say whether the run goes on."""
        program = self.program
        try:
            program.master()
        except Exception as error:
            raise program_failed(error, self.loop.superstep, "master") from error
        if program._waking:
            program._waking = False
            self.wake_all()
            return not program._stopping
        return not (program.idle or program._stopping)

    def wake_all(self) -> None:
        self.space.wake_all()
        self.swept = True
        if self.loop.early and self.loop.audible == step.NOBODY:
            self.space.call(step.QUEUE_AWAKE)
