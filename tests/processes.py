"""Commands in processes of their own, for tests that signal them or look at what they leave."""

import contextlib
import os
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

VERTEXFLOW = [sys.executable, "-m", "vertexflow"]


@contextlib.contextmanager
def running(*command, **environment):
    """A process with pipes for its output. Whatever is left of it afterwards is killed."""
    words, pipe = list(map(str, command)), subprocess.PIPE
    with psutil.Popen(words, stdout=pipe, stderr=pipe, text=True, env=os.environ | environment) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(psutil.NoSuchProcess):
                for member in [*process.children(recursive=True), process]:
                    member.kill()


def finished(*command, **environment):
    """The exit status, standard output and standard error."""
    with running(*command, **environment) as process:
        output, error = process.communicate(timeout=120)
        return process.returncode, output, error


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited too long"
        time.sleep(0.005)
    return found


def assert_gone(processes):
    """Within 5 seconds. An orphan may linger as a zombie, which holds nothing."""

    def is_gone(process):
        try:
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(is_gone, processes)), 5)


def mpiexec(ranks):
    """The launcher that the `mpich` wheel puts beside Python, or that of the Open MPI at $OPEN_MPI."""
    pytest.importorskip("mpi4py")
    if prefix := os.environ.get("OPEN_MPI"):
        library, *_ = *Path(prefix).glob("lib*/libmpi.so.40"), *Path(prefix).glob("lib/*/libmpi.so.40")
        options = "--oversubscribe --bind-to none --mca pml ob1 --mca btl self,vader"
        options += " --allow-run-as-root" * (os.geteuid() == 0)
        return [Path(prefix, "bin/mpirun"), *options.split(), "-x", f"MPI4PY_LIBMPI={library}", "-n", ranks]
    launcher = Path(sys.executable).with_name("mpiexec")
    if not launcher.exists():
        pytest.skip("needs the mpich package")
    return [launcher, "-launcher", "fork", "-hosts", "127.0.0.1", "-n", ranks]
