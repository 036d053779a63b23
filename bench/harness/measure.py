"""Time and peak memory, for a whole command or for one call in a library's own process."""

import contextlib
import functools
import importlib
import multiprocessing
import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import vertexflow as vf
from bench.harness import graphs
from bench.harness.rows import Timing

VERTEXFLOW = str(Path(sys.executable).with_name("vertexflow"))
SLOW = 2.5  # seconds: a peer that takes longer runs once

_processes = {}


def command(name, arguments, environment=None, once=False):
    """Time a whole process. The answer is its standard output and standard error."""

    def run():
        start = time.perf_counter()
        done = subprocess.run(list(map(str, arguments)), capture_output=True, text=True, env=environment)
        if done.returncode:
            raise RuntimeError(f"{name} failed: {done.stderr.strip()}")
        return time.perf_counter() - start, (done.stdout, done.stderr)

    def processes():
        kept = {process.pid for _, root in _processes.values() for process in family(root)}
        return [process for process in psutil.Process().children(recursive=True) if process.pid not in kept]

    if once:
        seconds, answer = run()
        return Timing(name, seconds, None, answer)
    return Timing(name, *_best_run(run, processes, warm_up=True))


def long_command(name, arguments):
    """Time one run of a process that is too long to repeat, and watch its memory in the same run."""
    with watching(lambda: psutil.Process().children(recursive=True)) as samples:
        timing = command(name, arguments, once=True)
    return Timing(name, timing.seconds, max(samples), timing.answer)


@functools.cache
def call(library, graph, task, **arguments):
    """Time one method of a class in bench/libraries, in a process that holds only that library and graph."""
    pool, root = _process(library, graph)

    def run():
        return pool.submit(_perform, task, arguments).result()

    return Timing(library, *_best_run(run, lambda: family(root), warm_up=library == "vertexflow"))


def first_call(library, graph, task, **arguments):
    """Time a task as the first thing that a new process does, and then a few times more.

    The task must make its own graph each time. No memory is watched, because that would slow the first run.
    """
    if library == "vertexflow":  # another process fills the cache of compiled code on disk
        _process(library, graph)[0].submit(_perform, task, arguments).result()
    _end_process(library, graph)
    pool, times = _process(library, graph)[0], []
    while len(times) < 2 or (len(times) < (2 if graphs.settings.quick else 7) and sum(times) < SLOW):
        seconds, answer = pool.submit(_perform, task, arguments).result()
        times.append(seconds)
    _end_process(library, graph)
    return Timing(library, min(times), None, answer, first=times[0])


def _process(library, graph):
    if (library, graph) not in _processes:
        pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        root = psutil.Process(pool.submit(_load, library, graphs.path(graph)).result())
        _processes[library, graph] = pool, root
    return _processes[library, graph]


def _end_process(library, graph):
    if (library, graph) in _processes:
        pool, _ = _processes.pop((library, graph))
        with contextlib.suppress(Exception):  # its process may have died, which its row has reported
            pool.submit(_perform, "forget", {}).result()
        pool.shutdown()


def here(name, function, warm_up=False):
    """Time a call in this process, where the memory is not the callee's alone."""

    def run():
        start = time.perf_counter()
        answer = function()
        return time.perf_counter() - start, answer

    seconds, _, answer = _best_run(run, list, warm_up)
    return Timing(name, seconds, None, answer)


@functools.cache
def read(graph):
    """Time reading a graph's file into this process. The answer is the Graph."""
    file = graphs.edge_file(graph)
    return here("reading", lambda: vf.read_graph(file))


def release():
    """End the libraries' processes, and forget their answers."""
    for library, graph in list(_processes):
        _end_process(library, graph)
    call.cache_clear()
    read.cache_clear()


def _best_run(run, processes, warm_up):
    """The best time of a few runs. Only one is watched for memory, because watching costs time."""
    times = [run()[0]] if warm_up else []
    started = time.perf_counter()
    with watching(processes) as samples:
        seconds, answer = run()
    times.append(seconds)
    most = 2 if graphs.settings.quick else 9
    # A virtual machine may supply fresh pages slowly for a run or two, so quick calls get several.
    while len(times) < most and time.perf_counter() - started < (SLOW if len(times) < 4 else 1.2):
        times.append(run()[0])
    return min(times), max(samples), answer


@contextlib.contextmanager
def watching(processes):
    samples, done, started = [0], threading.Event(), time.perf_counter()

    def watch():
        while True:
            with contextlib.suppress(psutil.Error, OSError, KeyError):  # one ended while we looked
                samples.append(memory_of(processes()))
            if done.wait(min(0.05, 0.005 + (time.perf_counter() - started) / 100)):
                return

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def memory_of(processes):
    """Resident bytes. On Linux, shared pages count once, and so do files in memory that nobody maps."""
    if len(processes) == 1 or not psutil.LINUX:
        return sum(process.memory_info().rss for process in processes)
    total, in_memory = 0, {}
    for folder in (Path(f"/proc/{process.pid}") for process in processes):
        kilobytes = dict(line.split()[:2] for line in (folder / "smaps_rollup").read_text().splitlines())
        total += 1024 * (int(kilobytes["Pss:"]) - int(kilobytes["Pss_Shmem:"]))
        files = (file.stat() for file in (folder / "fd").iterdir() if os.readlink(file).startswith("/memfd:"))
        in_memory |= {file.st_ino: 512 * file.st_blocks for file in files}
    return total + sum(in_memory.values())


def family(root):
    return [root, *root.children(recursive=True)] if root.is_running() else []


def _load(library, path):
    global _library
    with np.load(path) as arrays:
        _library = importlib.import_module(f"bench.libraries.{library.lower()}").Library(arrays)
    return psutil.Process().pid


def _perform(task, arguments):
    answer = getattr(_library, task)(**arguments)
    return _library.seconds, answer
