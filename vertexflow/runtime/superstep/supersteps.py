"""The superstep loop: compute, route, exchange, master. Every worker runs it, on any transport.

There is no coordinator. Each batch's header carries its sender's counts and aggregator parts, so the exchange
is also the barrier, and every worker learns the same totals and draws the same conclusions from them.
"""

import math
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from vertexflow.compile import interrupts
from vertexflow.errors import RunError
from vertexflow.runtime.superstep.buckets import Report
from vertexflow.runtime.superstep.bulk import Bulk
from vertexflow.runtime.superstep.workspace import Workspace
from vertexflow.runtime.transport import wire
from vertexflow.runtime.transport.base import share
from vertexflow.system.shared_file import Array

_NO_FIELDS: list[bytes] = []
_CHECK_BITS = 0x7E  # of the master's checksum. With the lowest bit, they fill the header's first byte


class Step(NamedTuple):
    """What one worker did in one superstep."""

    active: int
    messages: int
    values: int
    bytes: int
    aggregators: list[Any]


Hook = Callable[["Supersteps"], None]


class Supersteps:
    """One run on a workspace that has been reset."""

    def __init__(self, space: Workspace) -> None:
        self.space, self.loop, self.program = space, space.loop, space.program
        self.transport = space.topology.transport
        self._peers = [peer for peer in range(self.transport.workers) if peer != self.transport.worker]
        self._bulk = Bulk(space.frame, space.mail)
        self.steps: list[Step] = []
        self.bytes_to = [0] * self.transport.workers
        self.waiting_seconds = 0.0

    def run(
        self, max_supersteps: int | None, after_each: Hook | None = None, between: Hook | None = None
    ) -> bool:
        """Run to the end, and say whether the program finished before the cap.

        `after_each` is called after every superstep, and `between` after all but the last.
        """
        frontier, mail, master = self.space.frontier, self.space.mail, self.space.master
        settler = self.space.settler
        while self.loop.superstep != max_supersteps:
            interrupts.thread.check()
            self.transport.mark(len(self.steps))
            bytes_before = sum(self.bytes_to)
            has_turned = self.program._direction != mail.direction  # so the waiting broadcasts go another way
            self.turn()
            settles = bool(settler and settler.before_compute())
            mail.before_compute(frontier.choose_mode(settles and not has_turned))
            frontier.run()
            if settler and settles:
                settler.after_compute(self._swap_sums)
            mail.route()
            has_work, keys = self._exchange(bytes_before)
            stop, wake_all, _ = master.step()
            self.loop.superstep += 1
            goes_on = not stop and (wake_all or not self.loop.idle)
            turns = self.program._direction != mail.direction
            if not goes_on or turns or self.loop.superstep == max_supersteps:
                self.confirm_decisions()
            if after_each:
                after_each(self)
            if not goes_on:
                return True
            if wake_all:
                self.wake_all()
            if frontier.buckets:
                frontier.buckets.advance(keys, has_work or wake_all)
            if between:
                between(self)
        return False

    def turn(self) -> None:
        self.space.mail.turn(self.program._direction)

    def wake_all(self) -> None:
        self.space.frontier.wake_all()

    def _exchange(self, bytes_before: int) -> tuple[bool, list[Report]]:
        """Swap batches and fold aggregators. Return whether any vertex has work, and the key reports."""
        loop, space, buckets = self.loop, self.space, self.space.frontier.buckets
        outgoing, values = space.exchange.collect()
        has_work = bool(values or loop.fanout or loop.direct_count or space.frontier.has_work)
        check = space.master.checksum & _CHECK_BITS
        header = [check | has_work, loop.active, *[total.take_part() for total in space.totals]]
        if space.lookups:
            header.append(space.lookups.has_questions)
        if buckets:
            header.append(buckets.report(space.mail.matrix))
        headers, fields = self.swap([*header, None] if self._bulk.hold_back(outgoing) else header, outgoing)
        for theirs in headers:
            if theirs[0] & ~1 != check:
                raise self._disagreement()
        if max(map(len, headers)) > len(header):
            self._stream([len(theirs) > len(header) for theirs in headers], fields)
            headers = [theirs[: len(header)] for theirs in headers]
        flags, active, *parts = zip(*headers, strict=True)
        space.exchange.distribute(fields)
        keys = [Report(*report) for report in parts.pop()] if buckets else []
        messages = loop.crossing
        if space.lookups and any(parts.pop()):
            questions, answers = space.lookups.answer(lambda outgoing: self.swap([], outgoing)[1])
            messages, values = messages + 2 * questions, values + answers
        step = Step(loop.active, messages, values, sum(self.bytes_to) - bytes_before, [])
        has_work = max(flags) > check
        loop.all_active = sum(active)
        loop.idle = not has_work and all(report.least_waiting == math.inf for report in keys)
        step.aggregators.extend([total.fold(part) for total, part in zip(space.totals, parts, strict=True)])
        self.steps.append(step)
        return has_work, keys

    def _stream(self, have_bulk: list[bool], fields: Sequence[Any]) -> None:
        began = time.perf_counter()
        for peer, size in enumerate(self._bulk.stream(have_bulk, fields)):
            self.bytes_to[peer] += size
        self.waiting_seconds += time.perf_counter() - began

    def _swap_sums(self, sums: list[Any]) -> list[Any]:
        """Every worker's sums. They come before the superstep's header, so they carry a check too."""
        check = -1 - self.space.master.checksum % 32  # one byte, which no header begins with
        headers, _ = self.swap([check, *sums], [[]] * self.transport.workers)
        if any(theirs[0] != check for theirs in headers):
            raise self._disagreement()
        return [theirs[1:] for theirs in headers]

    def swap(self, header: list[Any], outgoing: list[list[Array]]) -> tuple[Sequence[Any], Sequence[Any]]:
        """Send each peer its batch. Return every worker's header and fields."""
        batches: list[wire.Batch] = [b""] * len(outgoing)
        for peer in self._peers:
            batches[peer] = batch = wire.encode(header, outgoing[peer])
            self.bytes_to[peer] += len(batch)

        began = time.perf_counter()
        received = self.transport.exchange(batches)
        self.waiting_seconds += time.perf_counter() - began

        headers, fields = [header] * len(received), [_NO_FIELDS] * len(received)
        for peer in self._peers:
            headers[peer], fields[peer] = wire.decode(received[peer])
        return headers, fields

    def confirm_decisions(self) -> None:
        """Check that the master step has decided alike on all workers.

        A superstep's header does that in passing. This must come before any other exchange, and at the end of
        the run, or a worker that has decided to go on would wait for ever. The checksum is sent as a negative
        number, so that it differs from any header.
        """
        own = [-1 - self.space.master.checksum]
        if (
            self._peers
            and self.space.master.exists
            and any(theirs != own for theirs in share(self.transport, own))
        ):
            raise self._disagreement()

    def _disagreement(self) -> RunError:
        return RunError(
            f"{self.space.binding.program.__name__}.master decided differently on two workers, by superstep "
            f"{self.loop.superstep - 1}. Every worker runs it, so it may depend only on parameters and "
            "aggregators: not on the clock, unseeded random numbers, files or global variables"
        )
