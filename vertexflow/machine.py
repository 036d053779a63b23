"""The CPUs and memory that this process may really use, inside a container too."""

import math
import os
from pathlib import Path


def available_cpus() -> int:
    """The smaller of the CPU affinity and the cgroup's quota."""
    cpus = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quota = _cgroup("cpu.max") or _cgroup("cpu/cpu.cfs_quota_us") + _cgroup("cpu/cpu.cfs_period_us")
    return min(cpus, math.ceil(quota[0] / quota[1])) if len(quota) == 2 else cpus


def available_memory() -> int:
    """Bytes that can still be allocated without swapping or passing the cgroup's limit."""
    import psutil

    free: int = psutil.virtual_memory().available
    limit = _cgroup("memory.max") or _cgroup("memory/memory.limit_in_bytes")
    return min(free, max(0, limit[0] - int(psutil.Process().memory_info().rss))) if limit else free


def _cgroup(name: str) -> list[int]:
    """The positive numbers in a cgroup file: "max" and -1, which mean no limit, are left out."""
    try:
        return [int(word) for word in Path("/sys/fs/cgroup", name).read_text().split() if word.isdigit()]
    except OSError:
        return []
