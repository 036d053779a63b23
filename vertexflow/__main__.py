"""The `vertexflow` process. On a small graph, starting and ending Python is most of the wait."""

import gc
import os
import sys

INTERRUPTED = 130


def start() -> None:
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads would spin on the workers' CPUs
    gc.set_threshold(20_000)  # imports make many objects and no garbage
    try:
        from vertexflow.cli import main

        status = main()
    except KeyboardInterrupt:
        print("Interrupted.", file=sys.stderr)
        status = INTERRUPTED
    gc.freeze()  # spares a last collection, which would free nothing that exiting does not
    sys.exit(status)


if __name__ == "__main__":
    start()
