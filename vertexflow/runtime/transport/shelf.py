"""Values that stay on their MPI ranks, and that any one rank can ask about without the others' scripts.

A script may look at a result on one rank only, while the others compute, wait or exit. So a thread on each
rank answers the questions, and a rank that exits stays until all do.
"""

from __future__ import annotations

import atexit
import functools
import itertools
import os
import threading
import time
import weakref
from collections.abc import Callable, Iterable
from typing import Any

from vertexflow.errors import RunError
from vertexflow.runtime.failure import portable
from vertexflow.runtime.transport.mpi import ranks

_LONGEST_NAP = 0.02  # seconds


class Shelved:
    """A value on every rank. They are all freed once no rank holds this."""

    def __init__(self, number: int, own: Any) -> None:
        self.number, self.own = number, own


class Shelf:
    def __init__(self) -> None:
        from mpi4py import MPI
        from mpi4py.util import pkl5

        self._questions, self._answers = (pkl5.Intracomm(MPI.COMM_WORLD.Dup()) for _ in range(2))
        self._status, self._process = MPI.Status(), os.getpid()
        self._numbers = itertools.count()
        self._values: dict[int, Any] = {}
        self._held: weakref.WeakValueDictionary[int, Shelved] = weakref.WeakValueDictionary()
        self._asking, self._closed = threading.Lock(), threading.Event()
        self._last_used = time.monotonic()
        self._thread = threading.Thread(target=self._answer, name="vertexflow-shelf", daemon=True)
        self._thread.start()
        atexit.register(self._close)
        # This is how MPI tells a library that the script has called MPI.Finalize.
        MPI.COMM_SELF.Set_attr(MPI.Comm.Create_keyval(delete_fn=lambda *_: self._close()), True)

    def put(self, value: Any) -> Shelved:
        """Every rank calls this at the same point, with its own value."""
        shelved = Shelved(number := next(self._numbers), value)
        self._values[number], self._held[number] = value, shelved
        held = set().union(*ranks().gather(set(self._held)))
        self._values = {number: kept for number, kept in self._values.items() if number in held}
        self._last_used = time.monotonic()
        return shelved

    def ask(self, shelved: Shelved, question: Callable[[Any], Any], whom: Iterable[int]) -> list[Any]:
        """`question(value)` from each of these ranks, in ascending order. It travels as a pickle."""
        if self._closed.is_set() or os.getpid() != self._process:
            raise RunError(
                "This result lies on the MPI ranks, which a fork or the code after MPI.Finalize cannot "
                "reach. Read its `values` before that, which gathers it"
            )
        whom = sorted(whom)  # were answers taken in different orders, two askers could block each other
        with self._asking, ranks().or_abort():
            self._last_used = time.monotonic()
            sending = [self._questions.isend((shelved.number, question), rank) for rank in whom]
            answers = [self._receive(rank) for rank in whom]
            for request in sending:
                request.wait()
        for error, _ in answers:
            if error:
                raise error
        return [answer for _, answer in answers]

    def _receive(self, rank: int) -> Any:
        began = time.monotonic()
        while not self._answers.iprobe(rank):
            time.sleep(_nap(began))
        return self._answers.recv(source=rank)

    def _answer(self) -> None:
        while not self._closed.is_set():
            if not self._questions.iprobe(status=self._status):
                time.sleep(_nap(self._last_used))
                continue
            with ranks().or_abort():
                asker = self._status.source
                self._answers.send(self._answer_to(*self._questions.recv(source=asker)), asker)
            self._last_used = time.monotonic()

    def _answer_to(self, number: int, question: Callable[[Any], Any]) -> tuple[BaseException | None, Any]:
        try:
            return None, question(self._values[number])
        except Exception as error:
            return portable(error, f"Rank {ranks().worker}"), None

    def _close(self) -> None:
        if self._closed.is_set() or os.getpid() != self._process:
            return
        ranks().leave()  # first, or a rank that makes another call would wait for this one for ever
        everyone = self._questions.Ibarrier()
        while not everyone.Test():
            time.sleep(_LONGEST_NAP / 10)
        self._closed.set()
        self._thread.join()


def _nap(since: float) -> float:
    """A blocking MPI call spins on a CPU, so threads poll: often while questions come, and else seldom."""
    return min(_LONGEST_NAP, (time.monotonic() - since) / 10)


@functools.cache
def shelf() -> Shelf | None:
    """Every rank first calls this at the same point. None if MPI was started without support for threads."""
    from mpi4py import MPI

    return Shelf() if MPI.Query_thread() == MPI.THREAD_MULTIPLE else None
