"""The benchmark's machinery. No time is asserted."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest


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
    assert "Target" not in done.stdout

    # The script counts a repeated row twice, and vertexflow once.
    [file] = tmp_path.glob("small-*.tsv")
    file.write_text(file.read_text() + "0\t1\n" * 50)
    done = bench(tmp_path, "commands top small")
    assert done.returncode == 1
    assert "**failed**: WrongAnswer" in done.stdout


def test_a_folder_adds_its_graphs_to_the_headline(tmp_path):
    pytest.importorskip("igraph")
    (folder := tmp_path / "more").mkdir()
    np.savetxt(folder / "ring.txt", [(page, (page + 1) % 50) for page in range(50)], "%d")
    (folder / "README.md").write_text("Not a graph.")
    done = bench(tmp_path, "--graphs", folder, "headline ring", "headline readme")
    assert done.returncode == 0, done.stderr
    assert "| In a new process |" in done.stdout
    assert done.stdout.endswith("| --- |\n| ring | 50 | 50 |\n")
