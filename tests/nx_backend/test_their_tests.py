"""Runs the tests of the installed networkx through the backend."""

import os
import subprocess
import sys
from pathlib import Path

from nx_vertexflow import FUNCTIONS

MODULES = [
    "centrality.tests.test_betweenness_centrality",
    "centrality.tests.test_eigenvector_centrality",
    "centrality.tests.test_katz_centrality",
    "community.tests.test_louvain",
    "components.tests.test_connected",
    "components.tests.test_strongly_connected",
    "components.tests.test_weakly_connected",
    "link_analysis.tests.test_hits",
    "link_analysis.tests.test_pagerank",
    "shortest_paths.tests.test_generic",
    "shortest_paths.tests.test_unweighted",
    "shortest_paths.tests.test_weighted",
    "tests.test_cluster",
    "tests.test_core",
    "tests.test_dag",
    "tree.tests.test_mst",
]


def test_networkx_passes_its_own_tests_and_every_function_answers_in_them(tmp_path):
    log = tmp_path / "answered.txt"
    environment = os.environ | {
        "NETWORKX_TEST_BACKEND": "vertexflow",
        "NETWORKX_FALLBACK_TO_NX": "True",
        "DISPATCH_LOG": str(log),
        "PYTHONPATH": str(Path(__file__).parent),
    }
    command = [
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "-p",
        "no:cacheprovider",
        "-p",
        "dispatch_log",
        "--pyargs",
    ]
    modules = [f"networkx.algorithms.{module}" for module in MODULES]
    done = subprocess.run([*command, *modules], cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr
    assert set(log.read_text().split()) == set(FUNCTIONS)
