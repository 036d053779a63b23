"""The `vertexflow` process. It starts and ends Python quickly, as on a small graph that is most of a run."""

import atexit
import contextlib
import gc
import os
import sys

from vertexflow import plugins
from vertexflow.system.streams import fill_closed_streams

INTERRUPTED = 130


def start() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the workers' CPUs
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    fill_closed_streams()
    for descriptor, name in enumerate(["stdin", "stdout", "stderr"]):
        if getattr(sys, name) is None:  # as Python leaves a stream that was closed when it started
            setattr(sys, name, os.fdopen(descriptor, "w" if descriptor else "r", errors="backslashreplace"))
    try:
        from vertexflow.cli import main

        status = main()
    except KeyboardInterrupt:
        with contextlib.suppress(OSError):
            print("Interrupted.", file=sys.stderr)
        status = INTERRUPTED
    if "mpi4py" in sys.modules or plugins.outside_code:
        sys.exit(status)  # MPI must be finalised, and a user's code may have left files to flush
    atexit._run_exitfuncs()
    with contextlib.suppress(OSError):
        sys.stdout.flush()  # `main` has flushed it already, unless it failed
    os._exit(status)  # this skips Python's slow teardown of every module


if __name__ == "__main__":
    start()
