"""The GAP benchmark suite, as binaries that someone has built. Its own clock times each kernel."""

import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from bench.harness import graphs
from bench.harness.rows import Timing
from bench.libraries import Base

THREADS = 2
BUCKET_WIDTHS = 2, 8, 32, 128, 512

folder = None  # of the binaries, if it was given


def bfs(graph):
    return _timed("bfs", graph, r"Tree has (\d+) nodes", "-r", _arrays(graph).start)


def sssp(graph):
    start = _arrays(graph).start

    def run(width, trials):
        return _timed("sssp", graph, r"Tree reaches (\d+) nodes", "-r", start, "-d", width, trials=trials)

    return run(min(BUCKET_WIDTHS, key=lambda width: run(width, 2).seconds), 5)


def wcc(graph):
    return _timed("cc", graph, r"There are (\d+) components")


def superstep(graph, steps):
    whole = _timed("pr_spmv", graph, r"(\d+) directed edges", "-i", steps, "-t", 0, trials=3)
    return Timing(whole.name, whole.seconds / steps, None, whole.answer)


def _timed(kernel, graph, count, *options, trials=9):
    """The best trial. The answer is the number that the pattern `count` finds in the kernel's report."""
    report = _run(kernel, "-f", _serialized(graph, weighted=kernel == "sssp"), "-n", trials, "-a", *options)
    seconds = min(map(float, re.findall(r"Trial Time: +(\S+)", report)))
    return Timing("GAP", seconds, None, int(re.search(count, report)[1]))


def _serialized(graph, weighted):
    def write(file):
        edges = _arrays(graph)
        columns = [edges.sources, edges.targets, *([edges.lengths().astype(np.int32)] if weighted else [])]
        with tempfile.TemporaryDirectory(dir=file.parent) as scratch:
            text = Path(scratch, "edges.wel" if weighted else "edges.el")
            pl.DataFrame(columns).write_csv(text, separator=" ", include_header=False)
            _run("converter", "-f", text, "-wb" if weighted else "-b", file)

    return graphs.cached(graph, ".wsg" if weighted else ".sg", write)


def _arrays(graph):
    with np.load(graphs.path(graph)) as arrays:
        return Base(arrays)


def _run(binary, *arguments):
    command = [folder / binary, *map(str, arguments)]
    environment = os.environ | {"OMP_NUM_THREADS": str(THREADS)}
    return subprocess.run(command, capture_output=True, text=True, check=True, env=environment).stdout
