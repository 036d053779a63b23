"""The superstep loop: compute, route, exchange, master. Every worker runs it, on any transport.

A header carries each worker's counts and aggregator parts (`batches.py`), so the exchange is also the
barrier. Every worker learns the same totals and draws the same conclusions from them.
"""

import functools
import math
import operator
import time
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from vertexflow.compile import interrupts
from vertexflow.errors import RunError
from vertexflow.runtime.superstep.batches import Batches, Header
from vertexflow.runtime.superstep.buckets import Report
from vertexflow.runtime.superstep.bulk import Bulk
from vertexflow.runtime.superstep.workspace import Workspace
from vertexflow.runtime.transport.base import share

_NO_KEYS = Report(math.inf)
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

    _batches = Batches

    def __init__(self, space: Workspace) -> None:
        self.space, self.loop, self.program = space, space.loop, space.program
        self.transport = space.topology.transport
        self.batches = self._batches(self.transport)
        self._bulk = Bulk(space.frame, space.mail)
        self.steps: list[Step] = []
        # How each item of the workers' headers is folded: the check and whether there is work, the count of
        # active vertices, the aggregators, whether there are questions, and the report on keys.
        self._folds: list[Callable[[Any], Any]] = [max, sum, *(total.folded for total in space.totals)]
        self._folds += [any] if space.lookups else []
        self._folds += [Report.of_all] if space.frontier.buckets else []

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
            self.transport.beacon.mark(len(self.steps))
            bytes_before = sum(self.batches.bytes_to)
            has_turned = self.program._direction != mail.direction  # so the waiting broadcasts go another way
            self.turn()
            settles = bool(settler and settler.before_compute())
            mail.before_compute(frontier.choose_mode(settles and not has_turned))
            frontier.run()
            if settler and settles:
                settler.after_compute(self._add_up)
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
                self.transport.beacon.mark(-1)
                return True
            if wake_all:
                self.wake_all()
            if frontier.buckets:
                frontier.buckets.advance(keys, has_work or wake_all)
            if between:
                between(self)
        self.transport.beacon.mark(-1)
        return False

    def turn(self) -> None:
        self.space.mail.turn(self.program._direction)

    def wake_all(self) -> None:
        self.space.frontier.wake_all()

    def _exchange(self, bytes_before: int) -> tuple[bool, Report]:
        """Swap batches and fold aggregators. Return whether any vertex has work, and the report on keys."""
        loop, space, buckets = self.loop, self.space, self.space.frontier.buckets
        outgoing, values = space.exchange.collect()
        has_work = bool(values or loop.fanout or loop.direct_count or space.frontier.has_work)
        header = [space.master.checksum & _CHECK_BITS | has_work, loop.active]
        header += [total.take_part() for total in space.totals]
        if space.lookups:
            header.append(space.lookups.has_questions)
        if buckets:
            header.append(buckets.report(space.mail.matrix))
        if self._bulk.hold_back(outgoing):
            header.append(None)
        (flags, loop.all_active, *totals), fields = self.batches.swap(header, outgoing, self._fold)
        if len(totals) > len(self._folds) - 2:
            self._stream(totals.pop(), fields)
        space.exchange.distribute(fields)
        keys = Report(*totals.pop()) if buckets else _NO_KEYS
        messages = loop.crossing
        if space.lookups and totals.pop():
            questions, answers = space.lookups.answer(self.batches.swap_arrays)
            messages, values = messages + 2 * questions, values + answers
        has_work = bool(flags & 1)
        loop.idle = not has_work and keys.least_waiting == math.inf
        aggregators = [total.accept(value) for total, value in zip(space.totals, totals, strict=True)]
        sent = sum(self.batches.bytes_to) - bytes_before
        self.steps.append(Step(loop.active, messages, values, sent, aggregators))
        return has_work, keys

    def _fold(self, headers: Sequence[Header]) -> Header:
        """Their total, item by item. If any has the extra item that announces bulk, a list says which."""
        self._check_alike(headers, ~1)
        total = [fold(items) for fold, items in zip(self._folds, zip(*headers, strict=False), strict=False)]
        if max(map(len, headers)) > len(total):
            total.append([len(header) > len(total) for header in headers])
        return total

    def _stream(self, have_bulk: list[bool], fields: Sequence[Any]) -> None:
        began = time.perf_counter()
        for peer, size in enumerate(self._bulk.stream(have_bulk, fields)):
            self.batches.bytes_to[peer] += size
        self.batches.waiting_seconds += time.perf_counter() - began

    def _add_up(self, place: int, sums: list[float]) -> tuple[int, list[float]]:
        """The least of the workers' places, and their sums. These precede the header, so carry a check."""

        def fold(headers: Sequence[Header]) -> Header:
            self._check_alike(headers, ~0)
            _, places, *parts = zip(*headers, strict=False)
            return [min(places), [functools.reduce(operator.add, part) for part in parts]]

        check = -1 - self.space.master.checksum % 32  # one byte, which no header begins with
        place, sums = self.batches.swap([check, place, *sums], [[]] * self.transport.workers, fold)[0]
        return place, sums

    def _check_alike(self, headers: Sequence[Header], bits: int) -> None:
        for header in headers:
            if not header or (header[0] ^ headers[0][0]) & bits:
                raise self._disagreement()

    def confirm_decisions(self) -> None:
        """Check that the master step has decided alike on all workers.

        A superstep's header does that in passing. This must come before any other exchange, and at the end of
        the run, or a worker that has decided to go on would wait for ever. The checksum is sent as a negative
        number, so that it differs from any header.
        """
        own = [-1 - self.space.master.checksum]
        if (
            self.transport.workers > 1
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
