"""Folders, compressed streams, matrices, and the formats that other libraries write."""

import bz2
import decimal
import lzma
import sys
import uuid
from importlib import import_module

import igraph
import networkx as nx
import numpy as np
import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import scipy.io
from reading import links, read, write
from scipy import sparse

import vertexflow as vf

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")


@pytest.mark.parametrize("codec", [bz2, lzma, zstd])
def test_every_compressed_stream_is_read_or_refused(tmp_path, codec):
    first, second = codec.compress(b"1 2\n"), codec.compress(b"2 3\n")
    assert links(read(tmp_path, first + bytes(8) + second + bytes(4))) == [(1, 2), (2, 3)]
    for damaged in b"?" + second[1:], second[:-3]:
        with pytest.raises(vf.InputError, match="truncated or damaged"):
            read(tmp_path, first + damaged)


def test_zstd_with_a_long_window(tmp_path):
    packer = zstd.ZstdCompressor(options={zstd.CompressionParameter.window_log: 28})
    assert links(read(tmp_path, packer.compress(b"1 2\n") + packer.flush())) == [(1, 2)]


def test_a_name_may_start_with_a_tilde(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write(tmp_path, "1 2\n", "~links.txt")
    assert links(vf.read_graph("~links.txt")) == [(1, 2)]
    with pytest.raises(vf.InputError, match="No such file"):
        vf.read_graph("~absent.txt")


@pytest.mark.parametrize("name", ["nodes.csv", "z.csv"])
@pytest.mark.parametrize("edges", ["from,to\n1,2\n", "1,2\n"])
@pytest.mark.parametrize("vertices", ["Id,Label\n1,x\n2,y\n", "person,age\n1,30\n2,40\n"])
def test_a_table_of_vertices_is_no_part_of_the_edges(tmp_path, name, edges, vertices):
    write(tmp_path, edges, "links.csv")
    write(tmp_path, vertices, name)
    with pytest.raises(vf.InputError, match=name):
        vf.read_graph(tmp_path)


def test_a_delta_table_is_refused(tmp_path):
    (tmp_path / "_delta_log").mkdir()
    pq.write_table(pa.table({"src": [1], "dst": [2]}), tmp_path / "part-0.parquet")
    with pytest.raises(vf.InputError, match="Delta table"):
        vf.read_graph(tmp_path)


def test_hive_keys_are_columns(tmp_path):
    table = pa.table({"src": [1, 2, 3], "dst": [2, 3, 4], "year": [9, 10, 10], "to do": ["a/b", "c", "c"]})
    pq.write_to_dataset(table, tmp_path / "one", partition_cols=["year", "to do"])
    assert links(vf.read_graph(tmp_path / "one", where="year>9")) == [(2, 3), (3, 4)]
    assert links(vf.read_graph(tmp_path / "one", where="to do=a/b", weight="year")) == [(1, 2, 9)]
    pq.write_to_dataset(table, tmp_path / "two", partition_cols=["src"])
    assert links(vf.read_graph(tmp_path / "two")) == [(1, 2), (2, 3), (3, 4)]
    for day in 1, 2:
        (folder := tmp_path / "text" / f"day={day}").mkdir(parents=True)
        write(folder, f"{day},7\n")
    assert links(vf.read_graph(tmp_path / "text", where="day=2")) == [(2, 7)]


def test_typed_ids_in_parquet_and_arrow(tmp_path):
    one = uuid.UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479")
    table = pa.table(
        {
            "src": pa.array([one.bytes], pa.uuid()),
            "dst": pa.array([decimal.Decimal(10**20)], pa.decimal128(30, 2)),
            "seen": pa.array([0], pa.timestamp("ms", "-03:30")),
        }
    )
    pq.write_table(table, path := tmp_path / "g.parquet")
    for graph in (
        vf.read_graph(path),
        vf.Graph.from_frame(table),
        vf.read_graph(path, where="seen<2000-01-01"),
    ):
        assert links(graph) == [(str(one), str(10**20))] and one in graph


MTX = "%%MatrixMarket matrix coordinate real general\n"
SIDES = [("left:1", "right:3", 2)]


@pytest.mark.parametrize(
    ("name", "content", "options", "expected"),
    [
        ("g.col", "c x\n p  edges  3  4\nn 1 7\ne  1 2\n e 2  3 \n", {}, [(1, 2), (2, 3)]),
        ("g.col", "p edge 2 1\ne 1 2 5\n", {}, [(1, 2, 5)]),
        ("g.graph", "2 1 10 0\n7 2\n7 1\n", {}, [(1, 2)]),
        ("g.adj", "1 2 3 #no 4\n#2 1\n", {}, [(1, 2), (1, 3)]),
        ("g.adj", "a #b # and c\n", {}, [("a", "#b")]),
        ("out.g", "% asym positive\n1 2\n1 2\n", {}, [(1, 2), (1, 2)]),
        ("out.g", "% asym positive\n1 2\n1 2\n", {"unweighted": True}, [(1, 2)]),
        ("g", "1,2,{'weight': np.float64(2.5), 'a': 'b, c'}\n2,3,{}\n", {}, [(1, 2, 2.5), (2, 3, 1)]),
        ("g", "a b {'km': 4}\n", {"weight": "km", "reverse": True}, [("b", "a", 4)]),
        ("g.mtx", MTX + "2 2 3\n1 2 1.0D+00\n2 1 5\n1 2 2\n", {}, [(1, 2, 3), (2, 1, 5)]),
        ("g.mtx", MTX + "2 2 3\n1 2 4\n2 1 5\n1 2 2\n", {"undirected": True}, [(1, 2, 6)]),
        ("g.mtx", MTX + "2 3 1\n1 3 2\n", {}, SIDES),
        ("m", ";b;a\na;1,5;0\nb;;2\n", {"format": "matrix"}, [("a", "b", 1.5), ("b", "a", 2)]),
        ("m", '"a" "b"\n"a" 0 1\n"b" 3 0\n', {"format": "matrix", "directed": False}, [("a", "b", 3)]),
        ("m", ",a,b,\na,0,1,\n,,,\nb,0,0,\n", {"format": "matrix"}, [("a", "b", 1)]),
        ("m", "a,b\n0,1\n0,0\n", {"format": "matrix"}, [("a", "b", 1)]),
        ("m", "a,0,1\nb,0,0\n", {"format": "matrix"}, [("a", "b", 1)]),
        ("m", ",0,1\n0,0,4\n1,0,0\n", {"format": "matrix"}, [(0, 1, 4)]),
        ("m", "id,7,8\n7,0,4\n8,0,0\n", {"format": "matrix"}, [(7, 8, 4)]),
        ("m", "0 0 2\n0 0 0\n", {"format": "matrix", "bipartite": True}, SIDES),
        (
            "g.net",
            '*Vertices 3\n1 "a"\n2 "b"\n3 "c"\n*Arcs\n1 2 4\n*Edges\n2 3\n',
            {},
            [("a", "b", 4), ("b", "c", 1), ("c", "b", 1)],
        ),
        ("g.paj", "*Partition p\n*Vertices 2\n1\n1\n*Network n\n*Vertices 2\n*Arcs\n2 1\n", {}, [(2, 1)]),
        ("g.net", "*Vertices 3\n*Arcs\n*Edgeslist\n1 2 3\n", {}, [(1, 2), (1, 3)]),
        (
            "g",
            "graph [ directed 1 node [ id 1 ] node [ id 2 ]" + " edge [ source 1 target 2 ]" * 2 + " ]",
            {},
            [(1, 2), (1, 2)],
        ),
    ],
)
def test_formats_as_they_are_published(tmp_path, name, content, options, expected):
    graph = read(tmp_path, content, name, **options)
    assert links(graph) == expected
    assert links(vf.partition(tmp_path / name, tmp_path / "store", 2, **options)) == expected


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_matrix_market_arrays_agree_with_scipy(tmp_path, symmetry):
    matrix = sparse.random_array((9, 9), density=0.3, rng=4).toarray()
    matrix = matrix + matrix.T * (symmetry != "general")
    scipy.io.mmwrite(path := tmp_path / "m.mtx", matrix, symmetry=symmetry)
    assert np.array_equal(vf.read_graph(path).to_scipy().toarray(), matrix)


@pytest.mark.parametrize("kind", [nx.Graph, nx.MultiDiGraph])
@pytest.mark.parametrize("save", [nx.write_graphml, nx.write_gexf, nx.write_gml, nx.write_pajek])
def test_exchange_formats_are_known_by_content(tmp_path, kind, save):
    theirs = kind()
    theirs.add_weighted_edges_from([("Ann Lee", "b", 2.0), ("b", "c", 0.5), ("b", "c", 4.0)])
    theirs.add_node("z")
    save(theirs, path := tmp_path / "graph")
    graph = vf.read_graph(path)
    assert links(graph) == sorted(theirs.edges(data="weight")) and "z" in graph
    assert graph.directed == theirs.is_directed()


def test_numbers_under_another_name_are_pointed_out(tmp_path):
    theirs = igraph.Graph([(0, 1)], edge_attrs={"value": [3]})
    theirs.write_gml(str(path := tmp_path / "g.gml"))
    assert vf.read_graph(path).summary.unused_column == "value"
    assert links(vf.read_graph(path, weight="value")) == [(0, 1, 3)]


def test_a_missing_library_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "networkx", None)
    with pytest.raises(vf.InputError, match=r"vertexflow\[formats\]"):
        read(tmp_path, "<graphml></graphml>")


def test_a_workbook_is_read_as_its_table(tmp_path):
    book, path = openpyxl.Workbook(), tmp_path / "g.xlsx"
    for row in ["Links of May"], [], ["From", "To", "Weight"], [1, 2, 1e-12], [2, 3, 4]:
        book.active.append(row)
    book.create_sheet("empty")
    book.save(path)
    assert links(vf.read_graph(path)) == [(1, 2, 1e-12), (2, 3, 4)]
    book.create_sheet("More").append([5, 6])
    book.save(path)
    with pytest.raises(vf.InputError, match="'More'; name one with `sheet=`"):
        vf.read_graph(path)
    assert links(vf.read_graph(path, sheet="more")) == [(5, 6)]
