"""python -m bench.trials.checkpoints [--folder DIR]

What checkpoints cost at the intervals that the engine chooses, on the 25M-edge web graph with 2 workers.
"""

import tempfile
import time
from pathlib import Path

import click
from vertexflow.algorithms import pagerank

import vertexflow as vf
from bench.harness.rows import require
from vertexflow import generate

STEPS = 1200


@click.command()
@click.option("--folder", help="Where to save them.")
def main(folder):
    def timed(**options):
        began = time.perf_counter()
        pagerank(engine, iterations=STEPS, **options)
        return time.perf_counter() - began

    with vf.Engine(generate.web(2_100_000, seed=1, urls=False), workers=2) as engine:
        pagerank(engine, iterations=2)
        plain, saving = [], []
        for _ in range(2):
            with tempfile.TemporaryDirectory(dir=folder) as scratch:
                plain.append(timed())
                saving.append(timed(checkpoint=scratch))
                require(any(Path(scratch).iterdir()), "the run was too short to save anything")
    extra = min(saving) / min(plain) - 1
    print(f"{STEPS} supersteps: {min(plain):.2f} s, and {min(saving):.2f} s with checkpoints ({extra:+.1%})")


if __name__ == "__main__":
    main()
