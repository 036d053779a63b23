"""Under mpiexec: the same answers and counts as on one machine, and errors that end every rank."""

import json
import sys
from pathlib import Path

import pytest
from processes import VERTEXFLOW, finished, mpiexec

import vertexflow as vf
from vertexflow import generate, plugins


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    path = tmp_path_factory.mktemp("mpi") / "store"
    vf.partition(generate.web(1000, weighted=True), path, 3, "hash")
    return path


# Hypothesis draws on the constants in whichever modules are imported. A rank that compiles imports more than
# one that finds the code cached, so both import everything first, or they would draw different graphs.
PYTEST = """
import importlib, pkgutil, sys, pytest, vertexflow
for module in pkgutil.walk_packages(vertexflow.__path__, "vertexflow."):
    importlib.import_module(module.name)
sys.exit(pytest.main(["-xq", "-pno:cacheprovider", *sys.argv[1:]]))
"""


@pytest.mark.parametrize(
    "tests",
    [
        "test_algorithms.py",
        "model/test_phases.py::test_each_phase_is_a_run_from_the_fields_of_the_last",
        "test_components.py::test_scc_matches_networkx",
        "test_walks_and_communities.py::test_walks_follow_edges_to_a_dead_end_and_are_the_same_on_any_partition",
    ],
    ids=["algorithms", "phases", "lookups", "rows"],
)
def test_the_tests_pass_on_two_ranks(tests):
    status, output, error = finished(*mpiexec(2), sys.executable, "-c", PYTEST, Path(__file__).parent / tests)
    assert (status, output.count(" passed")) == (0, 2), output + error


@pytest.mark.parametrize("algorithm", ["pagerank", "lcc"])
def test_a_command_gives_the_same_rows_and_traffic(cli, store, tmp_path, algorithm):
    _, rows, _ = cli(algorithm, store, "--stats", tmp_path / "local.json")
    status, output, error = finished(
        *mpiexec(3), *VERTEXFLOW, algorithm, store, "--stats", tmp_path / "mpi.json"
    )
    assert (status, output, error.count("1,000 vertices")) == (0, rows, 1)
    local, ranks = (json.loads((tmp_path / name).read_text()) for name in ("local.json", "mpi.json"))
    assert ranks["traffic"] == local["traffic"]


EVERY_COMMAND = """
import json, sys
from vertexflow.cli import main
sys.exit(max(main(words) for words in json.loads(sys.argv[1])))
"""
NEEDED = {
    "start": ["bfs", "sssp"],
    "id": ["contributions", "explain"],
    "seed": ["ppr", "related"],
    "length": ["random_walks"],
}


def test_every_algorithm_gives_the_rows_of_a_store_from_a_plain_file(cli, tmp_path):
    links, store = tmp_path / "links.csv", tmp_path / "store"
    generate.edges("web", 200, urls=False, weighted=True).to_polars().write_csv(links)
    vf.partition(links, store, 2)
    commands, names = [], plugins.names("algorithms")
    for name in names:
        options = [f"--{option}=5" for option, users in NEEDED.items() if name in users]
        options += ["--alpha=1e-4"] * (name == "katz")
        assert cli(name, store, *options, "--output", tmp_path / f"{name}-local.csv")[0] == 0
        commands.append([name, str(links), *options, "--output", f"{tmp_path}/{name}-mpi.csv"])
    status, _, error = finished(*mpiexec(2), sys.executable, "-c", EVERY_COMMAND, json.dumps(commands))
    assert status == 0, error
    for name in names:
        assert (tmp_path / f"{name}-mpi.csv").read_text() == (tmp_path / f"{name}-local.csv").read_text(), (
            name
        )


def test_a_command_reports_an_error_once(store):
    status, output, error = finished(*mpiexec(2), *VERTEXFLOW, "pagerank", store)
    assert (status, output, error.count("the store has 3 shards: use mpiexec -n 3")) == (2, "", 1)


SCRIPT = """
import sys
from mpi4py import MPI
import vertexflow as vf
from vertexflow import generate
from vertexflow.algorithms import pagerank
from vertexflow.runtime.transport import wire

rank = MPI.COMM_WORLD.rank

class Failing(vf.Program):
    value = vf.State(float)

    def compute(self, v):
        if self.superstep == 2 and v.index == 99:
            raise ValueError("out of luck")

def tell(work):
    try:
        text = work()
    except vf.VertexflowError as error:
        text = error
    with open(f"{sys.argv[1]}/{rank}", "a") as file:
        print(text, file=file)

graph = generate.grid(100)
alone = pagerank(graph, workers=1).values
wire.PIECE_BYTES = 16
with vf.Engine(graph) as engine:
    tell(lambda: engine.run(Failing(), interpreted=True))
    tell(lambda: (engine.workers, bool(abs(pagerank(engine).values - alone).sum() < 2e-9)))
    tell(lambda: pagerank(engine, damping=0.5 + rank / 10))
    tell(lambda: pagerank(generate.grid(100, seed=rank)))
    if rank == 0:
        tell(lambda: pagerank(engine))
"""


def test_every_rank_of_a_script_gets_the_result_or_the_error(tmp_path):
    assert finished(*mpiexec(2), sys.executable, "-c", SCRIPT, tmp_path) == (0, "", "")
    first, second = ((tmp_path / rank).read_text().splitlines() for rank in "01")
    expected = ["at vertex 99", "(2, True)", "different programs or", "different graphs", "Rank 1 has exited"]
    assert all(part in line for part, line in zip(expected, first, strict=True)), first
    assert second == first[:-1]


@pytest.mark.parametrize("words", ["-", "/dev/stdin", "{store} --seed-weights -"])
def test_standard_input_is_refused_at_once(store, words):
    status, output, error = finished(*mpiexec(3), *VERTEXFLOW, "pagerank", *words.format(store=store).split())
    assert (status, output, error.count("reaches only one")) == (2, "", 1)


def test_the_terminal_that_open_mpi_gives_a_rank_gets_every_row(cli, store, monkeypatch):
    monkeypatch.setenv("OMPI_COMM_WORLD_SIZE", "1")
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert cli("pagerank", store)[1].count("\t") == 1 + 1000
