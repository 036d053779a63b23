"""python -m bench.trials.soak [--kills 100] [--seed 0]

Run commands over and over while SIGKILL hits a worker, or now and then the parent, at random moments. Every
answer must have the bits of an undisturbed run, nothing may hang, and no worker may be left after 5 s.
"""

import collections
import contextlib
import json
import random
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import click
import psutil

import vertexflow as vf
from bench.harness.measure import VERTEXFLOW
from bench.harness.rows import require
from vertexflow import generate

COMMANDS = [
    "pagerank",
    "pagerank --solver power",
    "sssp --start 0",
    "wcc",
    "kcore",
    "cdlp",
    "hits --tol 1e-4",
]
SAVING = [
    "",
    "--checkpoint saved",
    "--checkpoint saved --checkpoint-every 1",
    "--checkpoint saved --checkpoint-every 4",
]
HANG_SECONDS = 60


@click.command()
@click.option("--kills", default=100)
@click.option("--seed", default=0)
def main(kills, seed):
    chance, counts, began = random.Random(seed), collections.Counter(), time.perf_counter()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        vf.partition(generate.web(50_000, seed, urls=False, weighted=True), folder / "store", 3, "hash")
        expected = {command: run(command, folder, [], chance, counts) for command in COMMANDS}
        while counts["workers killed"] + counts["parents killed"] < kills:
            command = chance.choice(COMMANDS)
            answer, seconds = expected[command]
            saving, found = chance.choice(SAVING), None
            shutil.rmtree(folder / "saved", ignore_errors=True)
            while not found:
                delays = [chance.uniform(0, 1.2 * seconds) for _ in range(chance.randint(1, 4))]
                found = run(f"{command} {saving}", folder, delays, chance, counts)
            require(found[0] == answer, f"{command} {saving} gave another answer")
            counts["answers checked"] += 1
            click.echo(f"{time.perf_counter() - began:.0f} s: {command} {saving}", err=True)
    told = ", ".join(f"{count} {name}" for name, count in sorted(counts.items()))
    print(f"{told}; no wrong answer, hang or orphan in {time.perf_counter() - began:.0f} s")


def run(command, folder, delays, chance, counts):
    """The rows and traffic with the workers' seconds, or None if the parent was killed."""
    words = [VERTEXFLOW, *command.split(), "store", "--output", "rows.tsv", "--stats", "stats.json"]
    with psutil.Popen(words, cwd=folder, stderr=subprocess.PIPE, text=True) as parent:
        try:
            for delay in delays:
                workers_of(parent)
                time.sleep(delay)
                workers = workers_of(parent)
                if workers and chance.random() < 0.2:
                    parent.kill()
                    counts["parents killed"] += 1
                    require(all_end(workers), "a worker outlived its parent")
                    return None
                with contextlib.suppress(psutil.NoSuchProcess, IndexError):
                    chance.choice(workers).kill()
                    counts["workers killed"] += 1
            said = parent.communicate(timeout=HANG_SECONDS)[1]
        finally:
            if parent.poll() is None:
                parent.kill()
    require(parent.returncode == 0, said)
    stats = json.loads((folder / "stats.json").read_text())
    counts.update(
        {"recoveries": stats["recoveries"], "runs resumed from a checkpoint": stats["resumed_from"] > 0}
    )
    seconds = stats["seconds"]["start"] + stats["seconds"]["compute"]
    return ((folder / "rows.tsv").read_bytes(), stats["traffic"]), seconds


def workers_of(parent):
    """Wait for the parent to have workers, or to end."""
    while parent.poll() is None:
        if workers := parent.children():
            return workers
        time.sleep(0.005)
    return []


def all_end(workers):
    deadline = time.monotonic() + 5
    for worker in workers:
        with contextlib.suppress(psutil.NoSuchProcess):
            while worker.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                time.sleep(0.01)
    return time.monotonic() < deadline


if __name__ == "__main__":
    main()
