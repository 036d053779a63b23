"""What a forked child may do with polars.

A fork copies polars' thread pools without their threads, so a child that hands them work waits for ever.
Code that needs polars calls `require_polars` first, and code that can do without asks `polars_works`.
Our own thread pools last only as long as one call, so a child never inherits one.
"""

import os
import re
import sys
from collections.abc import Callable
from typing import Any

from vertexflow.errors import RunError

_pools_were_running = False  # in this process, when it last forked
_pools_are_lost = False


def polars_works() -> bool:
    return not _pools_are_lost


def require_polars(task: str) -> None:
    """Raise, rather than hang, if this process cannot use polars. `task` says what needs it."""
    if _pools_are_lost:
        raise RunError(
            f"{task} cannot work in a forked process, because polars loses its threads in a fork. Do it in "
            "the parent, or start processes with spawn: multiprocessing.get_context('spawn')"
        )


def polars_is_running() -> bool:
    """Whether polars has started a pool here. Where threads cannot be listed, importing it counts."""
    if "polars" not in sys.modules or _pools_are_lost:
        return False
    try:
        for thread in os.listdir("/proc/self/task"):
            with open(f"/proc/self/task/{thread}/comm", "rb") as name:
                if re.match(rb"polars-\d|tokio|async-executor", name.read()):
                    return True
    except OSError:
        return True
    return False


def in_new_process(function: Callable[..., Any], *arguments: Any) -> Any:
    """Call an importable function in a new interpreter, where polars works, and return or raise as it does.

    This avoids `multiprocessing`, which does not let the workers of a Pool have children.
    """
    import pickle
    import subprocess

    script = (
        "import pickle, sys; sys.path[:] = pickle.load(sys.stdin.buffer); "
        f"import {__name__} as forks; forks._serve()"
    )
    request = pickle.dumps(sys.path) + pickle.dumps((function, arguments))
    reply = subprocess.run([sys.executable, "-c", script], input=request, stdout=subprocess.PIPE, check=True)
    outcome = pickle.loads(reply.stdout)
    if isinstance(outcome, Exception):
        raise outcome
    return outcome


def _serve() -> None:
    import pickle

    reply, sys.stdout = sys.stdout.buffer, sys.stderr
    function, arguments = pickle.load(sys.stdin.buffer)
    try:
        outcome = function(*arguments)
    except Exception as error:
        outcome = error
    pickle.dump(outcome, reply)


def _before_fork() -> None:
    global _pools_were_running
    _pools_were_running = polars_is_running()


def _in_child() -> None:
    global _pools_are_lost
    _pools_are_lost |= _pools_were_running


os.register_at_fork(before=_before_fork, after_in_child=_in_child)
