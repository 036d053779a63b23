"""The CPUs and memory that this process may really use, inside a container too."""

import ctypes
import functools
import math
import os
import re
import resource
import sys
from collections.abc import Iterator
from pathlib import Path

_GROUPS = Path("/sys/fs/cgroup")
_MEMBERSHIPS = Path("/proc/self/cgroup")


def available_cpus() -> int:
    """The least of the CPU affinity and the cgroups' quotas."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min([cpus, *_cpu_quotas()])


@functools.cache  # every call of an algorithm asks
def _cpu_quotas() -> list[int]:
    quotas = (
        _numbers(group / "cpu.max")
        or _numbers(group / "cpu.cfs_quota_us") + _numbers(group / "cpu.cfs_period_us")
        for group in _groups("cpu")
    )
    return [math.ceil(quota[0] / quota[1]) for quota in quotas if len(quota) == 2]


def available_memory() -> int:
    """Bytes that can still be allocated without swapping or passing the cgroup's limit."""
    import psutil

    free: int = psutil.virtual_memory().available
    for group in _groups("memory"):
        if limit := _numbers(group / "memory.max") or _numbers(group / "memory.limit_in_bytes"):
            # What the whole group holds and cannot give back: our workers count, and cached files do not.
            held = re.findall(r"^(?:anon|shmem|total_rss) (\d+)", _read(group / "memory.stat"), re.M)
            free = min(free, limit[0] - sum(map(int, held)))
    return max(0, free)


def peak_memory() -> int:
    """The most bytes that this process has had resident."""
    if sys.platform != "linux":
        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    # On Linux that figure starts at the parent's peak, and psutil knows no peak at all.
    with open("/proc/self/status", "rb", buffering=0) as status:
        return 1024 * int(status.read(4096).partition(b"VmHWM:")[2].split(None, 1)[0])


def reuse_memory() -> None:
    """Have buffers of a few megabytes reused, which saves their page faults.

    glibc keeps up to twice the largest allocation that it has seen freed.
    """
    import numpy as np

    np.empty(8 << 20, np.uint8)


def trim_memory() -> None:
    """Give freed memory back to the system. glibc would keep what arrays of up to 32 MB have taken."""
    if trim := getattr(ctypes.CDLL(None), "malloc_trim", None):
        trim(0)


def mpi_ranks() -> int:
    """The size of the MPI job that this process is a rank of, as its launcher says; else 1."""
    names = ["PMI_SIZE", "OMPI_COMM_WORLD_SIZE", *["SLURM_STEP_NUM_TASKS"] * ("PMIX_RANK" in os.environ)]
    sizes = [int(os.environ[name]) for name in names if os.environ.get(name, "").isdigit()]
    return sizes[0] if sizes and os.environ.get("VERTEXFLOW_MPI") != "0" else 1


def _numbers(file: Path) -> list[int]:
    """The positive numbers in a cgroup file: "max" and -1, which mean no limit, are left out."""
    return [int(word) for word in _read(file).split() if word.isdigit()]


def _groups(controller: str) -> Iterator[Path]:
    """This process's cgroup and those above it. A batch system sets a job's limit on one of them."""
    for controllers, path in re.findall(r"^\d+:(.*?):/(.*)", _read(_MEMBERSHIPS), re.M):
        if not controllers or controller in controllers.split(","):  # version 2 names none
            yield from (_GROUPS / controllers / group for group in (Path(path), *Path(path).parents))


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""
