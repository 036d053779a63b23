"""How Ctrl-C, or another thread, ends compiling and compiled code.

Python handles a signal only between its own instructions, so machine code that loops for ever would never
notice one. A program's loops therefore call back about every 50 ms (see `semantics.back_edges`).
Compiling has the opposite trouble: Numba is Python, and an exception at an arbitrary instruction leaves its
tables half filled. So Ctrl-C is put off there until the next safe point.
"""

import contextlib
import functools
import signal
import threading
from collections.abc import Callable, Iterator
from typing import TypeVar

_T = TypeVar("_T")

THREAD_SYMBOL = "vertexflow_thread"  # machine code knows `thread` by this name


class _Thread(threading.local):
    """Machine code calls `poll`, and leaves in `raised` any exception from it or from a signal handler."""

    check: Callable[[], object] = staticmethod(lambda: None)
    raised: BaseException | None = None
    postponed: Callable[[], object] | None = None  # the handler of a Ctrl-C that has been put off

    def poll(self) -> None:
        if self.raised is not None:  # the program's own `except` has caught it
            raise self.raised
        self.check()


thread = _Thread()


def polling(check: Callable[[], object], work: Callable[[], _T]) -> _T:
    """Do the work, while long loops in this thread's compiled programs call `check` now and then.

    An exception from `check` ends the compiled code and propagates from the call to it. In nested calls,
    every `check` is called. This is no context manager, because Ctrl-C could leave one of those entered.
    """
    outer = thread.check
    try:
        thread.check = lambda: (outer(), check())
        return work()
    finally:
        thread.check = outer


def take_raised() -> BaseException:
    """The exception that has ended this thread's compiled code, marked for `came_from_outside`."""
    error, thread.raised = thread.raised, None
    assert error is not None
    vars(error)["_came_from_outside"] = True
    return error


def came_from_outside(error: BaseException) -> bool:
    """Whether a `check` or a signal handler raised it, so that it is no failure of the program."""
    return "_came_from_outside" in vars(error)


@contextlib.contextmanager
def postponed() -> Iterator[None]:
    """Put Ctrl-C off until the next `safe_point`, or the end of the block."""
    handler = signal.getsignal(signal.SIGINT)
    is_main = threading.current_thread() is threading.main_thread()
    if not (is_main and callable(handler)) or getattr(handler, "func", None) is _postpone:
        yield  # no signal can raise here, or an outer block has put it off already
        return
    try:
        signal.signal(signal.SIGINT, functools.partial(_postpone, handler))
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        safe_point()


def _postpone(handler: Callable[[int, None], object], number: int, _: object) -> None:
    thread.postponed = functools.partial(handler, number, None)


def safe_point() -> None:
    """Handle a Ctrl-C that was put off."""
    if handle := thread.postponed:
        thread.postponed = None
        handle()
