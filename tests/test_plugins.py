import sys

import pytest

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
