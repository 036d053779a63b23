"""No output, signal or closed stream costs a user a file."""

import json
import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from processes import VERTEXFLOW, finished

import vertexflow as vf
from vertexflow.system import files

EDGES = "source,target\na,b\nb,a\n"
ROWS = "vertex\tscore\na\t0.5\nb\t0.5\n"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("edges.csv").write_text(EDGES)
    Path("log").write_text("earlier\n")


def shell(line):
    """Run `vertexflow` with the shell's redirections."""
    return finished("bash", "-c", f"set -o pipefail; {shlex.join(VERTEXFLOW)} {line}")


def contents():
    return {str(path): path.read_bytes() for path in Path().rglob("*") if path.is_file()}


def path_of(size):
    return vf.Graph.from_edges(range(size - 1), range(1, size))


@pytest.mark.parametrize("stream", ["/dev/stdout", "/dev/fd/3 3>&1", "link"])
def test_a_stream_is_appended_to(stream):
    Path("link").symlink_to("/dev/fd/1")
    assert shell(f"pagerank edges.csv >> log --output /dev/stdout --stats {stream}")[0] == 0
    stats = Path("log").read_text().removeprefix("earlier\n").removesuffix(ROWS)
    assert Path("log").read_text() == f"earlier\n{stats}{ROWS}" and json.loads(stats)["vertices"] == 2


def test_the_null_device_takes_every_output(cli):
    assert cli("pagerank edges.csv --output /dev/null --stats /dev/null")[:2] == (0, "")


@pytest.mark.parametrize(
    "line",
    [
        "pagerank - --output edges.csv < edges.csv",
        "pagerank /dev/stdin --stats edges.csv < edges.csv",
        "pagerank edges.csv --seed-weights - --output seeds.csv < seeds.csv",
        "pagerank edges.csv --stats /dev/stdin < log",
        "pagerank edges.csv --stats /dev/stdout >> edges.csv",
        "pagerank edges.csv --stats /dev/fd/77",
        "pagerank edges.csv --stats log >> log",
        "pagerank g.e --stats g.v",
        "pagerank g.v --report g.e",
        "compare g.e --workers 2 --stats g.properties",
    ],
)
def test_an_output_that_would_damage_a_file_is_refused(line):
    for name, text in {
        "g.e": "1 2\n",
        "g.v": "1\n2\n3\n",
        "g.properties": "#\n",
        "seeds.csv": "a,1\n",
    }.items():
        Path(name).write_text(text)
    before = contents()
    status, _, error = shell(line)
    assert status == 2 and ("would overwrite" in error or "not open for writing" in error)
    assert contents() == before


@pytest.mark.parametrize("closed", ["<&- 2>&-", "2>/dev/full", "--workers 2 <&- 2>&-"])
def test_rows_arrive_whatever_has_become_of_the_other_streams(closed):
    assert shell(f"pagerank edges.csv {closed}")[:2] == (0, ROWS)


def test_a_closed_standard_input_is_an_empty_one():
    status, _, error = shell("pagerank - <&-")
    assert status == 2 and "no edges" in error


def test_workers_run_in_a_script_without_streams():
    script = (
        "import vertexflow as vf; from vertexflow.algorithms import pagerank\n"
        "log = open('log', 'a')\n"
        "pagerank(vf.read_graph('edges.csv'), workers=2).save('ranks.tsv')"
    )
    assert finished("bash", "-c", f"{sys.executable} -c {shlex.quote(script)} <&- >&- 2>&-")[0] == 0
    assert (Path("ranks.tsv").read_text(), Path("log").read_text()) == (ROWS, "earlier\n")


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGHUP])
def test_a_signal_leaves_nothing_half_written(number):
    script = f"""
import signal
from vertexflow.system import files
signal.signal({number:d}, signal.SIG_DFL)
with files.open_output("log") as file, files.atomic_folder("store", "it") as new:
    file.write(b"half")
    (new / "half").touch()
    signal.raise_signal({number:d})
"""
    before = contents()
    assert finished(sys.executable, "-c", script) == (-number, "", "")
    assert contents() == before and sorted(os.listdir()) == ["edges.csv", "log"]


def test_a_programs_own_handler_is_left_alone():
    heard = []
    before = signal.signal(signal.SIGTERM, lambda number, frame: heard.append(number))
    try:
        with files.open_output("log") as file:
            signal.raise_signal(signal.SIGTERM)
            file.write(b"whole")
    finally:
        signal.signal(signal.SIGTERM, before)
    assert (heard, Path("log").read_text()) == ([signal.SIGTERM], "whole")


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failed_rename_puts_the_old_store_back(monkeypatch, failure):
    vf.partition(path_of(3), "store", 1)
    rename = Path.rename

    def fail_on_the_new_one(source, target):
        if source.name == "new":
            raise failure
        rename(source, target)

    monkeypatch.setattr(files, "_exchange", lambda *paths: False)
    monkeypatch.setattr(Path, "rename", fail_on_the_new_one)
    with pytest.raises((vf.RunError, KeyboardInterrupt)):
        vf.partition(path_of(4), "store", 1)
    assert vf.read_graph("store").num_vertices == 3 and sorted(os.listdir()) == ["edges.csv", "log", "store"]


KILLED_AFTER_A_RENAME = """
import os, sys
from vertexflow.system import files

def then_die(step):
    return lambda *paths: (step(*paths) is False) or os._exit(9)

if sys.argv[1] == "exchange":
    files._exchange = then_die(files._exchange)
else:
    files._exchange, files.Path.rename = lambda *paths: False, then_die(files.Path.rename)
with files.atomic_folder("store", "it") as new:
    (new / "new").touch()
"""


@pytest.mark.parametrize(("way", "kept"), [("exchange", "new"), ("two renames", "old")])
def test_a_kill_during_the_swap_loses_no_folder(way, kept):
    Path("store").mkdir()
    Path("store/old").touch()
    if subprocess.run([sys.executable, "-c", KILLED_AFTER_A_RENAME, way]).returncode == 0:
        pytest.skip("this file system cannot exchange two paths")
    with pytest.raises(ZeroDivisionError), files.atomic_folder("store", "it"):
        raise ZeroDivisionError
    assert os.listdir("store") == [kept] and sorted(os.listdir()) == ["edges.csv", "log", "store"]
