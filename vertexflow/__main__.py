"""The `vertexflow` process. On a small graph, starting and ending Python is most of the wait."""

import atexit
import contextlib
import gc
import os
import sys

from vertexflow import plugins

INTERRUPTED = 130


def start() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the workers' CPUs
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    sys.stdout = sys.stdout or open(os.devnull, "w")  # noqa: SIM115 (it is None if the shell has closed it)
    try:
        from vertexflow.cli import main

        status = main()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        status = INTERRUPTED
    if "mpi4py" in sys.modules or plugins.outside_code:
        sys.exit(status)  # MPI must be finalised, and a user's code may have left files to flush
    atexit._run_exitfuncs()
    with contextlib.suppress(OSError):
        sys.stdout.flush()  # `main` has, unless it failed
    os._exit(status)  # taking the modules apart would free nothing that exiting does not


if __name__ == "__main__":
    start()
