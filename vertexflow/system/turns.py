"""A re-entrant lock that serves threads in the order in which they ask.

Python's own locks let a thread that has just released one take it again before a waiting thread has woken, so
a busy thread can keep the others out for seconds. Here each thread holds a ticket, and first waits for the
ticket of the thread ahead of it.
"""

import threading
from collections.abc import Callable
from typing import TypeVar

_T = TypeVar("_T")


class Turns:
    """The tickets only give the order. `lock` alone keeps threads apart, and taking it jumps the queue."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self._last_ticket = threading.Lock()
        self._thread = threading.local()

    def take(self, work: Callable[[], _T]) -> _T:
        """Do the work once every thread that asked earlier has done its own.

        It is no context manager, because Ctrl-C can come between entering one of those and its block.
        """
        if getattr(self._thread, "has_ticket", False):
            with self.lock:
                return work()
        try:
            self._thread.has_ticket = True
            with (ticket := threading.Lock()):
                ahead, self._last_ticket = self._last_ticket, ticket
                with ahead, self.lock:
                    return work()
        finally:
            self._thread.has_ticket = False
