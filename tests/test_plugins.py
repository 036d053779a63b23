import sys

import pytest
from processes import VERTEXFLOW, finished

import vertexflow as vf
from vertexflow import plugins


@pytest.fixture(autouse=True)
def own_path(monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))


def test_an_edited_file_is_read_again(tmp_path):
    for value in 1, 2:
        (tmp_path / "mine.py").write_text(f"def answer():\n    return {value}\n")
        assert plugins.load_from_file(f"{tmp_path}/mine.py:answer")() == value


def test_a_file_imports_its_neighbours_and_skips_its_main_block(tmp_path):
    (tmp_path / "a_neighbour.py").write_text("LIMIT = 3\n")
    (tmp_path / "mine.py").write_text("from a_neighbour import LIMIT\nassert __name__ != '__main__'\n")
    assert plugins.load_from_file(f"{tmp_path}/mine.py:LIMIT") == 3


@pytest.mark.parametrize(
    ("source", "complaint"),
    [("x = 1", "defines no 'Name'"), ("\nx = y", "NameError.*line 2"), ("\n\ndef (", "SyntaxError.*line 3")],
)
def test_a_broken_file_is_explained(tmp_path, source, complaint):
    (tmp_path / "mine.py").write_text(source)
    with pytest.raises(vf.InputError, match=complaint):
        plugins.load_from_file(f"{tmp_path}/mine.py:Name")


def test_another_packages_code_wins_its_name_and_flushes_its_files(tmp_path):
    (tmp_path / "theirs-1.dist-info").mkdir()
    (tmp_path / "theirs-1.dist-info/METADATA").write_text("Name: theirs\n")
    (tmp_path / "theirs-1.dist-info/entry_points.txt").write_text(
        "[vertexflow.partitioners]\nhash = theirs:odd\n"
    )
    (tmp_path / "theirs.py").write_text(
        f"log = open({str(tmp_path / 'log')!r}, 'w')\n"
        "def odd(graph, workers):\n    log.write('used')\n    return graph.ids % 2\n"
    )
    (tmp_path / "links.csv").write_text("1,2\n")
    status, _, error = finished(
        *VERTEXFLOW, "wcc", tmp_path / "links.csv", "--partitioner=hash", PYTHONPATH=tmp_path
    )
    assert (status, (tmp_path / "log").read_text()) == (0, "used"), error
