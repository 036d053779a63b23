import gzip
import re

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import read, read_in_blocks, write

import vertexflow as vf

MTX = "%%MatrixMarket matrix coordinate real general\n"
BAD = [
    ("source,target\na,b\nc\nd,e\n", {}, "line 3: 1 cell where the table has 2"),
    ("1,2\n2,3\n3,4,5\n", {}, "line 3: 3 cells"),
    ("1,2,3\n2,3\n3,4\n", {}, "`source=` and `target=`"),
    ("a\na,b\nb,c\n", {}, "line 1: 1 cell"),
    ("a b,c\nd e,f,g\nc,d e\n", {}, "line 2: 3 cells"),
    ("source,target,note\na,b,\nb,c", {}, "line 3: 2 cells"),
    ('source,target\n"a\nb",c\nd,\n', {}, "line 4: the target id is empty"),
    ('source,target\na,b\n"",c\n', {}, "line 3: the source id is empty"),
    (",1\n,2\n", {}, "line 1: the source id is empty"),
    ('source,target\na,b\nb,"c\nc,d\n', {}, "line 3: a quoted cell is never closed"),
    ("1 2 3\n2 1\n3 1\n", {}, "column 3 shares ids with column 1"),
    ("a\nb\n", {}, "one column"),
    (
        "u,v\nx,y\n",
        {},
        "line 1: cannot tell whether this row is a header; give `header=True` or `header=False`",
    ),
    ("1,2\n\nfrom,to\n5,6\n", {}, "line 3: this looks like a header"),
    (",2\n3,4\n", {}, "line 1: an id is empty"),
    ("Report,May\nsource,target\nx,y\n", {}, "header=True"),
    ("a,b,c\nb,a,d\n", {}, "`source=` and `target=`\n  1: a,b,c"),
    (",u,v\n0,1,2\n", {"header": True}, "`source=` and `target=`"),
    (
        "source,target\na,b\n",
        {"weight": "km"},
        "`weight='km'` is not a column: the columns are 'source', 'target'",
    ),
    ("source,target\na,b\n", {"source": 0}, "positions run from 1 to 2"),
    ("source,target\na,b\n", {"source": 1, "target": 1}, "different columns"),
    ("from,to,weight\n\na,b,-1\n", {}, "line 3: the weight '-1' is negative"),
    ("from,to,weight\na,b,NaN\n", {}, "line 2: the weight 'NaN' is not a number"),
    ("from,to,weight\na,b,1e999\n", {}, "line 2: the weight '1e999' is infinite"),
    ("from,to,weight\na,b,heavy\n", {}, "line 2: the weight 'heavy' is not a number"),
    ("a\tb\t1\nb\tc\t\n", {"weight": 3}, "line 2: the weight is missing"),
    ("from\tto\tweight\na\tb\t1,234\n", {}, "line 2: the comma in the weight '1,234'"),
    ("from,to,Type\na,b,Image\n", {"where": "Type=Link"}, "column 'Type' holds 'Image'"),
    ("", {}, "no edges"),
    ("source,target\n", {}, "no edges"),
    ("# only a comment\n", {}, "no edges"),
    (
        b"source,target\na,b\nz\xfcrich,a\n",
        {},
        "line 3: the text is not UTF-8; name its encoding with `encoding=`",
    ),
    ("a,b\nb,a\n".encode("utf-16"), {}, "encoding="),
    (b"\x7fELF\x02\x00\x00", {}, "binary file"),
    (b"PK\x03\x04\x14\x00", {}, "workbook"),
    (b"PAR1\x15\x04\x15", {}, "truncated or damaged"),
    ('<?xml version="1.0"?>\n<graphml>\n', {}, "cannot be read as GraphML"),
    ('<?xml version="1.0"?>\n<svg/>\n', {}, "XML"),
    (gzip.compress(b"1,2\n" * 1000, mtime=0)[:-10], {}, "truncated or damaged"),
    (b"\x28\xb5\x2f\xfd\x20\x40\x01\x02", {}, "truncated or damaged"),
    ("# Nodes: 3 Edges: 3\n1\t2\n", {}, "line 1: the header declares 3 edges, but the file has 1"),
    (MTX + "3 3 2\n1 2 1\n", {}, "line 2: the header declares 2 edges, but the file has 1"),
    (MTX + "3 3 1\n1 4 1\n", {}, "line 3: vertex '4' is not one of the 3"),
    (MTX + "3 3 1\n1 2\n", {}, "line 3: 2 cells"),
    (MTX + "3 4 1\n4 2 1\n", {}, "line 3: vertex '4' is not one of the 3"),
    (MTX + "3 3 0\n", {}, "no edges"),
    (MTX + "3000000000 3000000000 1\n1 2 1\n", {}, "the limit is 2,147,483,647 vertices"),
    (MTX + f"3 3 {10**15}\n1 2 1\n", {}, "GB of memory"),
    (MTX, {}, "expected the header"),
    ("% sym unweighted\n% 2 3 3\n1 2\n", {}, "line 2: the header declares 2 edges"),
    ("p sp 2 1\na 1 2 3\nv 1 2 3\n", {}, "line 3: expected a line that starts with `a`"),
    ("p sp 2 1\na 0 2 3\n", {}, "line 2: vertex '0'"),
    ("3 1\n2\n1\n", {"format": "metis"}, "line 1: the header declares 3 vertices"),
    ("2 1\n2\n1\n1\n", {"format": "metis"}, "line 4: the header declares only 2 vertices"),
    ("2 2\n2\n1\n", {"format": "metis"}, "line 1: the header declares 2 edges"),
    ("3 1\n2\n\n1\n", {"format": "metis"}, "only one of its ends"),
    ("2 1\n2\nx\n", {"format": "metis"}, "line 3: vertex 'x'"),
    ("2 1 1\n2 5\n1\n", {"format": "metis"}, "line 3: a neighbour has no weight"),
    ("1 2\n", {"format": "adjlist", "weight": 3}, "has no columns"),
]


@pytest.mark.parametrize(("content", "options", "message"), BAD)
def test_bad_input_names_the_file_and_the_cause(tmp_path, content, options, message):
    with pytest.raises(vf.InputError, match=r"(?s)edges\.csv.*" + re.escape(message)):
        read(tmp_path, content, **options)


@pytest.mark.parametrize(
    "options",
    [{"format": "dot"}, {"encoding": "klingon"}, {"where": "Type"}, {"weight": 3, "unweighted": True}],
)
def test_bad_options_are_named(tmp_path, options):
    with pytest.raises(vf.InputError, match=next(iter(options)) + "="):
        read(tmp_path, "1,2,3\n", **options)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(vf.InputError, match=r"absent\.csv: No such file"):
        vf.read_graph(tmp_path / "absent.csv")


@pytest.mark.parametrize("bad", [b"5", b"5,", b"5,6,7", b"\xff,6", b"5,\x00"])
def test_line_numbers_hold_across_blocks(tmp_path, bad):
    with pytest.raises(vf.InputError, match="line 902:"):
        read_in_blocks(tmp_path, b"from,to\r\n" + b"1,2\r\n\r\n3,4\r\n" * 300 + bad + b"\r\n1,2\r\n", 256)


def test_escape_codes_in_a_preview_are_spelled_out(tmp_path):
    with pytest.raises(vf.InputError) as error:
        read(tmp_path, "\x1b[2Ju,v\nx,y\n")
    assert "\x1b" not in str(error.value) and r"\x1b[2Ju" in str(error.value)


PIECES = [
    *'12a,;\t "#%\n\n\r-.',
    "from",
    "to",
    "weight",
    "Type",
    "1 2\n",
    "a,b\n",
    "p sp 2 1\n",
    MTX,
    "% sym x\n",
    " {}\n",
]


@settings(max_examples=300)
@given(
    st.lists(st.sampled_from(PIECES), max_size=16).map("".join),
    st.sampled_from(
        [None, None, None, "metis", "adjlist", "graphalytics", "dimacs", "matrix", "edgelist", "mtx"]
    ),
    st.sampled_from([None, True, False]),
)
def test_any_text_gives_a_graph_or_an_input_error(tmp_path, content, format, header):
    try:
        graph = read(tmp_path, content, format=format, header=header)
    except vf.InputError as error:
        assert "edges.csv" in str(error)
    else:
        assert (graph.num_edges > 0 or format == "matrix") and "" not in graph


def test_habits_from_pandas_get_a_message(tmp_path):
    path = write(tmp_path, "u,v\na,b\n")
    with pytest.raises(vf.InputError, match="header must be True"):
        vf.read_graph(path, header=0)
    with path.open() as file:
        for data in file, pd.read_csv(path), None, [(1, 2)]:
            with pytest.raises(vf.InputError, match="takes paths"):
                vf.read_graph(data)
