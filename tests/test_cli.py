import csv
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path
from typing import Any

import polars as pl
import pytest

from vertexflow import generate, plugins
from vertexflow.cli import main
from vertexflow.cli.options import Command
from vertexflow.cli.parameters import arguments_for, options_of, parse_settings
from vertexflow.cli.progress import Progress

COMMAND = [sys.executable, "-m", "vertexflow"]
EDGES = "source,target\na,b\na,c\nb,c\nc,a\nd,c\n"
PROGRAMS = """
import vertexflow as vf

class Count(vf.Program):
    until: int = 3
    step: float = 1.0

    total = vf.State(float)
    message = vf.Message(float, combine="sum")

    def compute(self, v):
        v.total += self.step
        if self.superstep + 1 >= self.until:
            v.vote_to_halt()

class Broken(Count):
    def compute(self, v):
        raise ValueError("no good")
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text(EDGES)
    Path("mine.py").write_text(PROGRAMS)
    return tmp_path


def table(text):
    return list(csv.reader(text.splitlines(), delimiter="\t"))


def test_every_case_with_a_known_answer(shared, cli, subtests):
    for case in json.loads((shared / "cases/pagerank.json").read_text()):
        with subtests.test(case["name"]):
            for name, text in case["files"].items():
                Path(name).write_text(text)
            status, out, err = cli(*case["args"])
            if "error_mentions" in case:
                assert (status, out) == (1 if case["error_mentions"] == "converge" else 2, "")
                assert case["error_mentions"] in err.lower()
            else:
                scores = {vertex: float(score) for vertex, score in table(out)[1:]}
                assert scores.keys() == case["scores"].keys()
                assert sum(abs(scores[vertex] - case["scores"][vertex]) for vertex in scores) <= 1e-8


def test_the_published_top_ten_airports(shared, cli):
    options = ["--source", "3", "--target", "5", "--drop-self-loops", "--workers", "2", "--top", "10"]
    _, out, err = cli("pagerank", shared / "data/openflights/routes.dat", *options)
    assert " ".join(row[0] for row in table(out)[1:]) == "ATL IST ORD DEN DFW DME CDG FRA PEK AMS"
    assert "3,425 vertices" in err
    assert "error bound" in err


def test_output_and_stats_files(cli):
    status, out, _ = cli(
        "pagerank edges.csv --partitioner hash --output ranks.csv --top 3 --stats stats.json"
    )
    assert (status, out) == (0, "")
    assert pl.read_csv("ranks.csv")["vertex"].to_list() == ["c", "a", "b"]
    stats = json.loads(Path("stats.json").read_text())
    assert (stats["vertices"], stats["edges"], stats["workers"], stats["partitioner"]) == (4, 5, 2, "hash")
    assert cli("pagerank edges.csv --warm-start ranks.csv --output ranks.csv")[0] == 0


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("bfs --start a", {"a": 0, "b": 1, "c": 1, "d": float("inf")}),
        ("sssp --start d --interpreted", {"d": 0, "c": 1, "a": 2, "b": 3}),
        ("kcore --undirected", {"a": 2, "b": 2, "c": 2, "d": 1}),
        ("pagerank --iterations 0 --solver power --routing raw", dict.fromkeys("abcd", 0.25)),
        ("run --program mine.py:Count --set until=4 --set step=0.5", dict.fromkeys("abcd", 2)),
    ],
)
def test_commands_pass_their_options_on(cli, command, expected):
    _, out, _ = cli(f"{command} edges.csv")
    assert [(row[0], float(row[1])) for row in table(out)[1:]] == list(expected.items())


def test_a_repeated_start_arrives_as_a_list():
    def search(graph, start: Any, **options):
        pass

    command = Command("search", params=options_of(search))
    for words, start in ("--start a,b", "a,b"), ("--start a --start b", ["a", "b"]):
        assert arguments_for(search, command.make_context("", words.split()).params) == {"start": start}
    assert parse_settings(["start=a", "start=b"], {"start": Any}) == {"start": ["a", "b"]}


def test_set_gives_a_field_its_first_values_from_a_table(cli):
    Path("totals.csv").write_text("vertex,value\nb,10\n")
    assert table(cli("run edges.csv --program mine.py:Count --set total=totals.csv --top 2")[1])[1:] == [
        ["b", "13.0"],
        ["a", "3.0"],
    ]


def test_ppr_for_one_seed_and_for_each(cli):
    assert [row[0] for row in table(cli("ppr edges.csv --seed a")[1])] == ["vertex", "a", "c", "b"]
    Path("seeds.txt").write_text("a\nd\n")
    rows = table(cli("ppr edges.csv --each seeds.txt --top 1")[1])
    assert [row[:2] for row in rows] == [["seed", "vertex"], ["a", "c"], ["d", "c"]]
    assert len(table(cli("ppr edges.csv --each all --top 2")[1])) == 1 + 4 * 2


@pytest.mark.parametrize(
    ("command", "status", "complaint"),
    [
        ("pagerank missing.csv", 2, "missing.csv"),
        ("pagerank edges.csv --workers 0", 2, "--workers"),
        ("pagerank edges.csv --partitioner host", 2, "URLs"),
        ("pagerank edges.csv --seed a --seed-weights edges.csv", 2, "not both"),
        ("pagerank edges.csv --output edges.csv", 2, "would overwrite an input"),
        ("pagerank edges.csv --output ranks.json", 2, ".parquet"),
        ("pagerank edges.csv --report nowhere/page.html", 2, "nowhere"),
        ("pagerank edges.csv --max-iterations 1", 1, "converge"),
        ("pagerank edges.csv --damping 0.5 --damping=0.9", 2, "--damping takes one value"),
        ("pagerank edges.csv --vertices edges.csv --vertices mine.py", 2, "more than once"),
        ("pagerank edges.csv --header --no-header", 2, "not both"),
        ("run edges.csv --program mine.py:Count --set step=1 --set step=2", 2, "more than once"),
        ("ppr edges.csv", 2, "--each"),
        ("bfs edges.csv", 2, "--start"),
        ("bfs edges.csv --start zz", 2, "zz"),
        ("run edges.csv --program mine.py:vf", 2, "not a subclass"),
        ("run edges.csv --program mine.py:Count --set until=soon", 2, "until"),
        ("run edges.csv --program mine.py:Count --set speed=1", 2, "until, step"),
        ("run edges.csv --program mine.py:Count --max-supersteps 2", 1, "2 supersteps"),
        ("run edges.csv --program mine.py:Broken", 1, "no good"),
    ],
)
def test_a_failure_is_explained_and_writes_nothing(cli, folder, command, status, complaint):
    name, *rest = command.split()
    output = [] if "--output" in rest else ["--output", "out.csv"]
    found, out, err = cli(name, *output, "--stats", "stats.json", *rest)
    assert (found, out) == (status, "")
    assert complaint in err
    assert sorted(path.name for path in folder.iterdir()) == ["edges.csv", "mine.py"]
    assert Path("edges.csv").read_text() == EDGES


def test_a_terminal_gets_a_short_table_of_plain_text(capsys, monkeypatch):
    ids = ["[bold]x[/bold]", "\x1b[2Jy", ":smile:", "[/z]"]
    Path("odd.csv").write_text("source,target\n" + "".join(f"v{n},{ids[n % 4]}\n" for n in range(40)))
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    assert main(["pagerank", "odd.csv"]) == 0
    out, err = capsys.readouterr()
    assert all(text in out for text in ["[bold]x[/bold]", r"\x1b[2Jy", ":smile:", "[/z]"])
    assert "\x1b[2J" not in out
    assert "24 more rows" in err


def test_generate_writes_what_the_library_makes(cli):
    assert cli("generate web --vertices 300 --seed 4 --weighted --output web.parquet")[0] == 0
    assert pl.read_parquet("web.parquet").equals(generate.edges("web", 300, 4, weighted=True).to_polars())
    assert table(cli("generate grid --vertices 2")[1]) == [["source", "target"], ["0", "1"], ["1", "0"]]


def test_another_package_gets_a_command(folder):
    Path("extra.py").write_text(
        "from typing import Annotated, Literal\n"
        "from vertexflow.algorithms import bfs\n"
        "def hops(graph, source: str, scale: Annotated[int, 'Stretch.'] = 1,\n"
        "         sign: Literal['+', '-'] = '+', **options):\n"
        "    'Scaled hops.'\n"
        "    result = bfs(graph, source, **options)\n"
        "    result.values[:] *= int(f'{sign}{scale}')\n"
        "    return result\n"
    )
    Path("extra-1.dist-info").mkdir()
    Path("extra-1.dist-info/METADATA").write_text("Name: extra\nVersion: 1\n")
    Path("extra-1.dist-info/entry_points.txt").write_text(
        "[vertexflow.algorithms]\nhops = extra:hops\nbad = gone:f\n"
    )

    def printed(arguments):  # `python -m` finds packages in the working folder
        return subprocess.check_output([*COMMAND, *arguments.split()], text=True)

    assert re.search(r"hops +Scaled hops", printed("--help"))
    assert table(printed("hops edges.csv --with-source d --scale 2 --sign - --top 1"))[1] == ["b", "-6.0"]


@pytest.mark.parametrize("name", [*plugins.names("algorithms"), "run", "compare", "generate", "demo"])
def test_every_command_has_help(cli, name):
    assert re.search(rf"^  {name} +\w", cli("--help")[1], re.MULTILINE)
    status, out, _ = cli(name, "--help")
    assert status == 0
    assert out.startswith(f"Usage: vertexflow {name}")


def test_help_imports_no_heavy_library():
    imports = subprocess.run(
        [sys.executable, "-X", "importtime", *COMMAND[1:], "--help"], capture_output=True, text=True
    )
    assert "click" in imports.stderr
    assert not re.findall(r"\| +(polars|numba|scipy|rich|plotly)$", imports.stderr, re.MULTILINE)


def test_a_closed_pipe_ends_quietly():
    arguments = [*COMMAND, "generate", "grid", "--vertices", "100000"]
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_ctrl_c_ends_the_run_and_writes_nothing():
    Path("loud.py").write_text(PROGRAMS.replace("v.total += self.step", "print('running', flush=True)"))
    arguments = "run edges.csv --program loud.py:Count --set until=999999 --interpreted --output out.csv"
    with subprocess.Popen(
        [*COMMAND, *arguments.split(), "--workers=2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        start_new_session=True,
    ) as process:
        process.stdout.readline()
        os.killpg(process.pid, signal.SIGINT)
        _, err = process.communicate(timeout=30)
    assert process.returncode == 130
    assert err.endswith(b"Interrupted.\n")
    assert b"Traceback" not in err
    assert not Path("out.csv").exists()


def test_sssp_stops_at_a_column_that_may_hold_lengths(cli):
    Path("roads.csv").write_text("src,dst,cost\na,b,5\n")
    status, out, err = cli("sssp", "roads.csv", "--start", "a")
    assert (status, out) == (2, "") and "--weight" in err and "--unweighted" in err


@pytest.mark.parametrize(
    "words",
    [
        "pagerank edges.csv --warm-start table.csv --stats table.csv",
        "pagerank edges.csv --partitioner table.csv --output table.csv",
        "compare edges.csv --workers 2 --partitioner table.csv --stats table.csv",
        "run edges.csv --program mine.py:Count --report mine.py",
        "run edges.csv --program mine.py:Count --set total=table.csv --output table.csv",
        "pagerank parts --output parts/ranks.csv",
        "pagerank edges.csv --stats -",
        "related edges.csv --seed-weights table.csv",
    ],
)
def test_a_slip_in_the_options_changes_no_file(cli, folder, words):
    Path("table.csv").write_text("a,0\nb,1\nc,0\nd,1\n")
    Path("parts").mkdir()
    Path("parts/1.csv").write_text(EDGES)

    def files():
        return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}

    before = files()
    status, _, err = cli(*words.split())
    assert status == 2 and "vertices" not in err and files() == before


def test_progress_counts_queries():
    progress = Progress("Starting")
    progress.superstep({"queries": 2048, "superstep": 7, "active": 0})
    assert progress.text == "Answered 2,048 queries"


@pytest.mark.parametrize(
    ("command", "missing"),
    [("run x.csv", "--program"), ("compare x.csv", "--workers"), ("generate web", "--vertices")],
)
def test_a_required_option_is_asked_for(cli, command, missing):
    status, _, error = cli(command)
    assert status == 2 and f"Missing option '{missing}'" in error
