import bz2
import csv
import gzip
import io
import lzma
import sys
from importlib import import_module

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import links, read, read_in_blocks, write

import vertexflow as vf
from vertexflow.io.options import ReadOptions
from vertexflow.io.stream import EdgeStream

zstd = import_module("compression.zstd" if sys.version_info >= (3, 14) else "backports.zstd")

PLAIN = [("a", "b"), ("b", "c"), ("c", "a")]
SAVED_WAYS = {
    "no header": "a,b\nb,c\nc,a",
    "tabs": "From\tTo\na\tb\nb\tc\nc\ta\n",
    "semicolons": "SRC;DST\na;b\nb;c\nc;a\n",
    "bars": "a|b\nb|c\nc|a\n",
    "runs of spaces": "  a   b \nb\tc\n\nc a\n",
    "BOM and CRLF": "\ufeffsource,target\r\na,b\r\nb,c\r\nc,a\r\n",
    "CR": "source,target\ra,b\rb,c\rc,a\r",
    "CR CR LF": "source,target\r\r\na,b\r\r\nb,c\r\r\nc,a\r\r\n",
    "padding": "source , target\n a, b\nb ,\tc\n  \nc,a \n",
    "padded quotes": '"source", "target"\n"a", "b"\n "b" ,c \nc,"a"\n',
    "blank rows": "\n,\nsource,target\n\na,b\n,\n , \nb,c\nc,a\n\n\n",
    "title": "My links,\nExported 2 May,\nsource,target\na,b\nb,c\nc,a\n",
    "title as wide as the table": "Exported,2024\n\nsource,target\na,b\nb,c\nc,a\n",
    "title with a comma": "My export, May 2024\nsource,target\na,b\nb,c\nc,a\n",
    "title with usual words": "Links from here to there\n\nsource,target\na,b\nb,c\nc,a\n",
    "title with usual words and no header": "Links from here to there\n\na b\nb c\nc a\n",
    "title and no header": "My links\n\na,b\nb,c\nc,a\n",
    "separator line": "sep=;\na;b\nb;c\nc;a\n",
    "comments": "# one, two\n% it's,\"odd\na,b\n# later\nb,c\n# padded,\n%x,y,z\nc,a\n",
    "comment below the header": "source,target\n# one, two\na,b\nb,c\nc,a\n",
    "header in a comment": "# made today\n# target source\nb\ta\nc\tb\na\tc\n",
    "trailing separators": "a,b,\nb,c,\nc,a,\n",
    "trailing separators below the header": "source,target\na,b,\nb,c,\nc,a,\n",
    "trailing separator in the header": "source,target,\na,b\nb,c\nc,a\n",
    "empty first column": ",a,b\n,b,c\n,c,a\n",
    "row numbers": ",source,target\n0,a,b\n1,b,c\n2,c,a\n",
    "crawler": 'Target,Source,Destination,Anchor\n_blank,a,b,"x,\ny"\n,b,c,\n,c,a,5" disk\n',
    "empty last cells": 'source,target,note\na,b,\nb,c,"x,y"\nc,a,\n',
    "two files joined": "source,target\na,b\nsource,target\nb,c\nc,a\n",
}


@pytest.mark.parametrize("way", SAVED_WAYS)
def test_every_way_of_saving_gives_the_same_graph(tmp_path, way):
    assert links(read(tmp_path, SAVED_WAYS[way])) == PLAIN


@pytest.mark.parametrize("codec", [gzip, zstd, bz2, lzma])
def test_compression_is_known_by_content(tmp_path, monkeypatch, codec):
    packed = codec.compress(b"a,b\nb,c\n") + codec.compress(b"c,a\n")
    assert links(read(tmp_path, packed)) == PLAIN
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    assert links(vf.read_graph("-")) == PLAIN
    assert not sys.stdin.closed


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16", "utf-8-sig"])
def test_named_encoding(tmp_path, encoding):
    graph = read(tmp_path, "source,target\r\nzürich,é\r\n".encode(encoding), encoding=encoding)
    assert links(graph) == [("zürich", "é")]


@pytest.mark.parametrize("odd", ["007", "+7", "-0", "7.0", "1e3", "NA", "9223372036854775808", '" 7"'])
@pytest.mark.parametrize("row", [0, 300])
def test_one_odd_id_makes_all_ids_text(tmp_path, odd, row):
    rows = ["7,0"] * 300
    rows.insert(row, f"{odd},7")
    assert links(read_in_blocks(tmp_path, "\n".join(rows), 400)) == sorted(
        [("7", "0"), (odd.strip('"'), "7")]
    )


def test_plain_integers_give_integer_ids(tmp_path):
    graph = read(tmp_path, f'10, 9\n"-5",{2**63 - 1}\n0,{-(2**63)}\n')
    assert graph.ids.tolist() == [-(2**63), -5, 0, 9, 10, 2**63 - 1]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("u,v\n1,2\n", [(1, 2)]),
        ("Title\nu,v\n1,2\n", [(1, 2)]),
        ("x,1\ny,z\n", [("x", "1"), ("y", "z")]),
        ("go,from\nfrom,to\nto,go\n", [("from", "to"), ("go", "from"), ("to", "go")]),
        ("from,to\nfrom,to\nto,go\n", [("from", "to"), ("to", "go")]),
        ("#python,#ml\n#ml,#ai\n", [("#ml", "#ai"), ("#python", "#ml")]),
        ("# tags\n#python,#ml\nai,#ml\n", [("#python", "#ml"), ("ai", "#ml")]),
        ("source,target\n#python,ml\n%41,a#b\n", [("#python", "ml"), ("%41", "a#b")]),
        ("#1,2\n2,3\n", [(2, 3)]),
        ("#source,target\nx,y\n", [("x", "y")]),
        ("Smith, J\tDoe, K\nDoe, K\tx\n", [("Doe, K", "x"), ("Smith, J", "Doe, K")]),
        ("new york,los angeles\nlos angeles,x\n", [("los angeles", "x"), ("new york", "los angeles")]),
        ('from\tto\n"Al" and "Bo"\t"x\n', [('"Al" and "Bo"', '"x')]),
        ('"a b"  c\nc  "a b"\n', [("a b", "c"), ("c", "a b")]),
        ('from,to\n" a ", b \n', [(" a ", "b")]),
        ("from,to\nx^a,b\n", [("x^a", "b")]),
        ("a;1,b\nb,a;1\n", [("a;1", "b"), ("b", "a;1")]),
        ("My graph\n1\t2\n", [(1, 2)]),
        ("# from one to another\n1 2 3 4\n", [(1, 2)]),
        ("1 2 0,5\n", [(1, 2)]),
        ("1\t\t2\n30\t\t1\n", [(1, 2), (30, 1)]),
        ("1 2\t5\n30 1\t6\n", [(1, 2), (30, 1)]),
    ],
)
def test_headers_comments_and_separators(tmp_path, content, expected):
    assert links(read(tmp_path, content)) == expected


def test_the_first_row_is_judged_on_the_whole_file(tmp_path):
    numbers = "".join(f"{i},{i + 1}\n" for i in range(500))
    assert read_in_blocks(tmp_path, f"u,v\n{numbers}", 100).num_edges == 500
    assert ("u", "v") in links(read_in_blocks(tmp_path, f"u,v\n{numbers}v,1\n", 100))
    with pytest.raises(vf.InputError, match="`header=True` or `header=False`"):
        read_in_blocks(tmp_path, f"u,v\n{numbers}w,1\n", 100)


def test_header_option_settles_a_doubt(tmp_path):
    assert links(read(tmp_path, "u,v\nx,y\n", header=True)) == [("x", "y")]
    assert links(read(tmp_path, "from,to\nx,y\n", header=False)) == [("from", "to"), ("x", "y")]
    assert links(read(tmp_path, "# u v\n1 2\n", header=True)) == [(1, 2)]


def test_a_skipped_line_that_may_be_an_edge_is_shown(tmp_path):
    summary = str(read(tmp_path, "#x,y\na,b\nb,a\n").summary)
    assert "1 line skipped" in summary and "#x,y" in summary


def test_columns_by_name_or_position(tmp_path):
    content = "km,To city,From city\n5,x,y\n"
    assert links(read(tmp_path, content, source="from city", target="To city", weight="1")) == [("y", "x", 5)]
    assert links(read(tmp_path, "source,target\nx,y\n", source="target")) == [("y", "x")]


@pytest.mark.parametrize(
    ("cells", "weights"),
    [
        ([";1,5", ";1,234"], [1.5, 1.234]),
        (["\t0,5", "\t1,234"], [0.5, 1.234]),
        ([",1.5D+02", ",1e-3"], [150, 0.001]),
        ([" 0.1", "   .30000000000000004"], [0.1, 0.30000000000000004]),
    ],
)
def test_weights_as_people_write_them(tmp_path, cells, weights):
    content = "".join(f"a{cell[0]}{target}{cell}\n" for target, cell in zip("bc", cells, strict=True))
    assert [link[2] for link in links(read(tmp_path, content, weight=3))] == weights


def test_an_unnamed_third_column_stays_unused(tmp_path):
    graph = read(tmp_path, "1 2 1700000000\n")
    assert not graph.weighted and graph.summary.unused_column == 3 and "weight=3" in str(graph.summary)
    assert read(tmp_path, "1 2 1700000000\n", unweighted=True).summary.unused_column is None


def test_repeats_and_self_loops(tmp_path):
    content = "a,b\nb,a\na,b\na,a\n"
    assert read(tmp_path, content, undirected=True).summary.lines() == [
        "2 vertices, 2 edges, undirected, unweighted",
        "2 repeats merged, 1 self-loop",
    ]
    assert read(tmp_path, content, keep_duplicates=True, drop_self_loops=True).num_edges == 3
    assert links(read(tmp_path, "from,to,WEIGHT\na,b,1\na,b,4\n")) == [("a", "b", 1), ("a", "b", 4)]


CRAWL = "Type,Source,Destination,Status\nHyperlink,a,b,200\nHyperlink,b,c,404\nImage,a,i,200\nCSS,a,,200\n"


@pytest.mark.parametrize(
    ("where", "targets"),
    [
        ("type=HYPERLINK", "bc"),
        (["Type=Image", "Type=Hyperlink", "4=200"], "bi"),
        (["Type!=CSS", "Type!=Image"], "bc"),
        ({"Status": 404}, "c"),
    ],
)
def test_filters_come_before_checks(tmp_path, where, targets):
    graph = read(tmp_path, CRAWL, where=where)
    assert sorted(link[1] for link in links(graph)) == list(targets)
    assert f"{4 - len(targets)} rows filtered out" in str(graph.summary)


def test_type_column(tmp_path):
    assert "where='Type=Hyperlink'" in str(read(tmp_path, CRAWL.replace(",,", ",s,")).summary)
    assert not read(tmp_path, "Source,Target,Type\na,b,Undirected\nb,c,undirected\n").directed
    assert read(tmp_path, "Source,Target,Type\na,b,Undirected\nb,c,Directed\n").directed


def test_parts_make_one_graph(tmp_path):
    texts = ["to,from,weight\n2,1,1\n", "x,2,2\n", "", "from;to;weight\nx;1;3\n"]
    parts = [write(tmp_path, text, f"part-{i}.csv") for i, text in enumerate(texts)]
    write(tmp_path, "", "_SUCCESS")
    expected = [("1", "2", 1), ("2", "x", 2), ("x", "1", 3)]
    assert links(vf.read_graph(parts)) == links(vf.read_graph(tmp_path)) == expected
    with pytest.raises(vf.InputError, match="lacks weights"):
        vf.read_graph([parts[0], write(tmp_path, "from,to\n1,2\n")])


def test_parquet(tmp_path):
    frame = pl.DataFrame({"dst": [2.0, 3.0, None], "src": ["1", "2", "3"], "Weight": [1, 2, 3]})
    frame.write_parquet(path := tmp_path / "edges[1].parquet")
    assert links(vf.read_graph(path, where="src!=3")) == [(1, 2, 1), (2, 3, 2)]
    with pytest.raises(vf.InputError, match="row 3: the target id is empty"):
        read(tmp_path, gzip.compress(path.read_bytes()), "unnamed")


def test_vertices_file_adds_isolated_vertices(tmp_path):
    graph = read(tmp_path, "1,2\n", vertices=write(tmp_path, "2\nnew york\n", "vertices.txt"))
    assert graph.ids.tolist() == ["1", "2", "new york"]


def test_a_stream_comes_in_bounded_batches(tmp_path, monkeypatch):
    monkeypatch.setattr("vertexflow.io.text.source.BLOCK_BYTES", 1000)
    stream = EdgeStream(write(tmp_path, "# Undirected graph\n" + "1 2\n" * 5000), ReadOptions())
    sizes = [len(edges.sources) for edges in stream]
    assert sum(sizes) == 5000 and max(sizes) <= 251 and not stream.directed


TEXT_IDS = st.text('ab7 0,;"\t\n#é', min_size=1, max_size=4).filter(str.strip)
IDS = st.sampled_from([TEXT_IDS, st.integers(-20, 20).map(str), st.integers().map(str)])


@settings(max_examples=120)
@given(
    IDS.flatmap(lambda ids: st.lists(st.tuples(ids, ids, st.floats(0, 1e300)), min_size=1, max_size=20)),
    st.sampled_from(",;\t"),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from([40, 10**6]),
)
def test_what_the_csv_module_writes_reads_back(tmp_path, rows, separator, end, block_bytes):
    padded = any(one != one.strip(" \t") or one[0] == "#" for row in rows for one in row[:2])
    quoting = csv.QUOTE_NONNUMERIC if padded else csv.QUOTE_MINIMAL
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=end, quoting=quoting)
    writer.writerows([("source", "target", "weight"), *rows])
    graph = read_in_blocks(tmp_path, text.getvalue(), block_bytes)
    assert sorted((str(source), str(target), weight) for source, target, weight in links(graph)) == sorted(
        rows
    )


@pytest.mark.parametrize(
    ("content", "options", "unused"),
    [
        ("source,target,kind,cost\na,b,road,5\n", {}, "cost"),
        ("source,target,\na,b,5\n", {}, 3),
        ("x 1 2 5\n", {"source": 2, "target": 3}, 4),
        (",source,target\n0,a,b\n", {}, None),
        ("~id,~from,~to,dist\n0,a,b,5\n", {}, "dist"),
        ("source,target,year\na,b,2020\n", {"where": "year=2020"}, None),
        ("source,target,cost\na,b,5\n", {"unweighted": True}, None),
        ("source,target,cost,year\na,b,5,2020\n", {"weight": "cost"}, None),
    ],
)
def test_numbers_that_may_be_weights_are_not_left_silently(tmp_path, content, options, unused):
    assert read(tmp_path, content, **options).summary.unused_column == unused


@pytest.mark.parametrize(
    ("content", "note", "plain"),
    [
        ("u,v,w\n1,10,20\n", "from column 'u' to column 'v'", "from,to\n10,20\n"),
        ("a 2\n# end\n", "'#' is a vertex", "1 2\n#end 2\n"),
        ("a,2\n% so, what\n", "'% so' is a vertex", "a,b\nb,a\n% so\n"),
    ],
)
def test_the_summary_shows_a_reading_that_may_surprise(tmp_path, content, note, plain):
    assert note in str(read(tmp_path, content).summary)
    assert not read(tmp_path, plain).summary.facts.notes


def test_a_first_row_that_proves_to_be_data_names_no_column(tmp_path):
    content = "a,b,5\n" + "".join(f"x{i},y{i},1\n" for i in range(300)) + "b,a,1\n"
    summary = read(tmp_path, content).summary
    assert summary.unused_column == 3 and len(summary.facts.notes) == 1


@pytest.mark.parametrize("before", ["", "a,b,c\n"])
@pytest.mark.parametrize("text", ["one\ntwo", "one\ntwo, three, four"])
def test_a_tag_may_open_a_row_with_a_quoted_line_break(tmp_path, before, text):
    graph = read(tmp_path, f'source,target,text\n{before}#py,#ml,"{text}"\nx,y,z\n')
    assert links(graph) == [("#py", "#ml"), *[("a", "b")] * bool(before), ("x", "y")]


@pytest.mark.parametrize("before", ["", "x,y\n"])
def test_a_comment_never_swallows_rows(tmp_path, before):
    with pytest.raises(vf.InputError, match="opens a quote that a later line closes"):
        read(tmp_path, f'source,target\n{before}# one,two,"three\na,b\nc,5"\nd,e\n')


@pytest.mark.parametrize("block_bytes", range(40, 110, 3))
def test_a_stray_quote_does_not_move_a_block_border_into_a_cell(tmp_path, block_bytes):
    rows = [f'u{row},v,"one\ntwo"\n' for row in range(9)]
    graph = read_in_blocks(tmp_path, 'source,target,text\na,b,27" monitor\n' + "".join(rows), block_bytes)
    assert links(graph) == [("a", "b"), *((f"u{row}", "v") for row in range(9))]


@pytest.mark.parametrize(
    ("separator", "first", "later", "weights"),
    [
        ("\t", "2,5", "1,250", {2.5, 1.25}),
        (";", "7", "1,5", {7, 1.5}),
    ],
)
def test_weights_keep_one_notation_from_block_to_block(tmp_path, separator, first, later, weights):
    rows = [
        ("source", "target", "weight"),
        ("a", "b", first),
        *[("a", "b", "3")] * 20,
        *[("b", "c", later)] * 20,
    ]
    content = "".join(separator.join(row) + "\n" for row in rows)
    for graph in read(tmp_path, content), read_in_blocks(tmp_path, content, 50):
        assert set(graph.in_weights) == {3, *weights}


@pytest.mark.parametrize(("first", "later"), [("1.250", "2,5"), ("1,250", "1,250.5"), ("0.5", "2,5")])
def test_a_later_block_cannot_change_what_earlier_weights_meant(tmp_path, first, later):
    content = f"source;target;weight\na;b;{first}\n" + "a;b;3\n" * 20 + f"b;c;{later}\n"
    with pytest.raises(vf.InputError, match="decimal points only"):
        read_in_blocks(tmp_path, content, 50)
