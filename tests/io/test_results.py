import csv
import io
import os
from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reading import write

import vertexflow as vf
from vertexflow.io.write import write_table, write_tsv
from vertexflow.system.files import atomic


def result_of(values, **options):
    graph = vf.Graph.from_edges(list(values), list(values))
    return vf.Result(graph, {"score": np.array([values[one] for one in graph.ids.tolist()])}, {}, **options)


@pytest.mark.parametrize("order", ["descending", "ascending"])
@pytest.mark.parametrize("k", [0, 1, 7, 9000, 50_000])
@pytest.mark.parametrize("kind", [float, np.uint32])
def test_top_ranks_with_ties_in_id_order(order, k, kind):
    values = dict(enumerate(np.random.default_rng(0).integers(0, 5000, 20_000).astype(kind)))
    expected = sorted(values.items(), key=lambda item: item[1], reverse=order == "descending")
    assert result_of(values, order=order).top(k) == expected[:k]


def test_lookups_and_conversions():
    result = result_of({"7": 0.25, "b": 0.75})
    assert result[7] == 0.25 and result.to_dict() == {"7": 0.25, "b": 0.75}
    assert result.to_polars().rows() == [("b", 0.75), ("7", 0.25)]
    assert result.to_pandas().to_dict("list") == {"vertex": ["b", "7"], "score": [0.75, 0.25]}
    with pytest.raises(KeyError):
        result["zz"]


def test_sparse_vector_and_label_fields():
    whole = result_of({"a": 1.0, "b": 2.0, "c": 3.0})
    fields = {"score": np.array([2.0]), "at": np.array([[4, 5]]), "label": whole.ids[:1]}
    sparse = replace(whole, fields=fields, indices=np.array([1]))
    assert [sparse[one] for one in "abc"] == [0, 2, 0] and sparse.ids.tolist() == ["b"]
    assert sparse.to_polars().to_dicts() == [{"vertex": "b", "score": 2, "at_0": 4, "at_1": 5, "label": "a"}]
    assert sparse.to_polars(0).dtypes == sparse.to_polars().dtypes


def test_ids_are_shown_as_text():
    result = result_of({"\x1b[2J<script>": 1.0})
    assert "\x1b" not in repr(result) and r"\x1b[2J<script>" in repr(result)
    assert "<script>" not in result._repr_html_() and "&lt;script&gt;" in result._repr_html_()


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet"])
@given(st.dictionaries(st.text("a07'=-@,;\" \t\n#", min_size=1, max_size=4), st.floats(0, 1e308), min_size=1))
def test_a_saved_result_reads_back_exactly(tmp_path, suffix, values):
    result_of(values).save(path := tmp_path / f"out{suffix}")
    ids, numbers = vf.read_id_table(path)
    assert dict(zip(map(str, ids), numbers, strict=True)) == values


def test_csv_guards_formulas_and_tsv_is_exact(tmp_path):
    ids = ["=1+1", "@x", "-x", "+1-2", " =x", "-5", "+1e3", 'say "a"']
    frame = pl.DataFrame({"vertex": ids})
    path = tmp_path / "out.csv"
    assert write_table(frame, path) == 5
    cells = [cell for [cell] in csv.reader(path.read_text().splitlines()[1:])]
    assert cells == ["'" + one for one in ids[:5]] + ids[5:]
    write_tsv(frame[:4].vstack(frame[5:]), stream := io.BytesIO())
    assert stream.getvalue().decode().splitlines()[1:] == ids[:4] + ids[5:]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    path = write(tmp_path, "old")
    with pytest.raises(vf.RunError, match="No space"), atomic(path) as temporary:
        temporary.write_text("half")
        raise OSError(28, "No space left on device")
    assert path.read_text() == "old" and os.listdir(tmp_path) == [path.name]


def test_replacing_keeps_permissions_and_links(tmp_path):
    (path := write(tmp_path, "old")).chmod(0o600)
    (link := tmp_path / "link.csv").symlink_to(path)
    result_of({1: 1.0}).save(link)
    assert path.read_text() == "vertex,score\n1,1.0\n" and path.stat().st_mode & 0o777 == 0o600


def test_a_closed_pipe_is_reported_as_one():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb", buffering=0) as pipe, pytest.raises(BrokenPipeError):
        write_tsv(pl.DataFrame({"vertex": [1]}), pipe)


@pytest.mark.parametrize(("name", "cause"), [("out.json", "must end in"), ("no/out.csv", "no folder")])
def test_bad_output_paths(tmp_path, name, cause):
    with pytest.raises(vf.InputError, match=cause):
        result_of({1: 1.0}).save(tmp_path / name)


@pytest.mark.parametrize(
    "content",
    [
        "a,3\nb,0.5\n",
        "My seeds\n\nPage;Weight\na;3\nb;0,5\n",
        "# id n\na 3\nb .5",
        "vertex,hub,x\na,3,1\nb,.5,\n",
    ],
)
def test_id_tables(tmp_path, content):
    ids, numbers = vf.read_id_table(write(tmp_path, content))
    assert (list(ids), list(numbers)) == (["a", "b"], [3, 0.5])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,1\na,2\n", "line 2: the id 'a' is listed twice"),
        ("a,1\nb,-2\n", "line 2: the value '-2' is negative"),
        ("a,oops\nb,2\n", "line 1: cannot tell whether this row is a header"),
        ("a\nb\n", "two columns"),
        ("vertex,weight\n", "no ids"),
    ],
)
def test_bad_id_tables(tmp_path, content, message):
    with pytest.raises(vf.InputError, match=message):
        vf.read_id_table(write(tmp_path, content))


@pytest.mark.parametrize(
    ("content", "ids"),
    [
        ("c\n", ["c"]),
        ('# seeds\nParis, TX\n\n"a,b"\n #ml \n', ["Paris, TX", "a,b", "#ml"]),
        ("ID\r\nx\r\n", ["x"]),
        ("paper\n5\n6\n", [5, 6]),
        ("node 1\nnode 2\n", ["node 1", "node 2"]),
        ("name,group\nz,1\n", ["z"]),
        ("node_id\nz\n", ["z"]),
        ("Paris, TX\nRome, GA\n", ["Paris, TX", "Rome, GA"]),
        ('"0,0"\n"0,1"\n', ["0,0", "0,1"]),
        ("vertex\n0,0\n0,1\n", ["0,0", "0,1"]),
        ("Id,Label\n'=x,y\n", ["=x"]),
    ],
)
def test_id_lists(tmp_path, content, ids):
    assert list(vf.read_id_list(write(tmp_path, content))) == ids


@pytest.mark.parametrize("content", ["9,x\n10,y\n", "1\t5\n9\t6\n", "airport;city\nATL;Atlanta\n"])
def test_rows_of_a_table_never_become_ids(tmp_path, content):
    with pytest.raises(vf.InputError, match="one id a line"):
        vf.read_id_list(write(tmp_path, content))


@given(st.lists(st.sampled_from([0.0, -0.0, 1.0, 2.5, np.inf, np.nan]), min_size=1, max_size=300))
def test_ties_rank_in_id_order(values):
    graph = vf.Graph.from_edges([0], [0], vertices=range(len(values)))
    ranked = vf.Result(graph, {"x": np.array(values)}, {}).to_polars()["vertex"]
    assert ranked.to_list() == np.argsort(-np.array(values), kind="stable").tolist()


def test_a_table_written_in_pieces_has_one_header_and_every_guard(tmp_path, monkeypatch):
    monkeypatch.setattr("vertexflow.io.write._ROWS", 2)
    frame = pl.DataFrame({"vertex": ["a", "b", "=c", "d,e", "\u00a0@f"]})
    assert write_table(frame, tmp_path / "ids.csv") == 2
    assert (tmp_path / "ids.csv").read_text() == "vertex\na\nb\n'=c\n\"d,e\"\n'\u00a0@f\n"
    write_table(frame.clear(), tmp_path / "ids.csv")
    assert (tmp_path / "ids.csv").read_text() == "vertex\n"
