"""The benchmark's machinery. No time is asserted."""

import os
import subprocess
import sys
from pathlib import Path


def bench(cache, *arguments):
    environment = os.environ | {"VERTEXFLOW_BENCH_CACHE": str(cache)}
    command = [sys.executable, "-m", "bench", "--quick", *arguments]
    return subprocess.run(
        command, cwd=Path(__file__).parents[1], env=environment, capture_output=True, text=True
    )


def test_a_row_is_measured_and_a_wrong_answer_fails_it(tmp_path):
    done = bench(tmp_path, "commands top small")
    assert done.returncode == 0, done.stderr
    assert "| same top ten |" in done.stdout

    # The script counts a repeated row twice, and vertexflow once.
    [file] = tmp_path.glob("small-*.tsv")
    file.write_text(file.read_text() + "0\t1\n" * 50)
    done = bench(tmp_path, "commands top small")
    assert done.returncode == 1
    assert "**failed**: WrongAnswer" in done.stdout
