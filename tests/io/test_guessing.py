"""A table is read rightly, or stops with advice that makes it read rightly."""

import pandas as pd
import pytest
from reading import links, read, read_in_blocks, write

import vertexflow as vf
from vertexflow.cli.options import FORMATS, with_flags
from vertexflow.io import stream

CHAIN = [(70, 80), (80, 90)]


@pytest.mark.parametrize(
    "content",
    [
        ":START_ID,year:int,:END_ID,:TYPE\n70,1999,80,KNOWS\n80,2003,90,KNOWS\n",
        "from,to,a:START_ID(P),b:END_ID(P)\n1999,2001,70,80\n2003,2004,80,90\n",
        "n,SourceID,Target Id\n1,70,80\n2,80,90\n",
        "id_from;id_to\n70;80\n80;90\n",
        "tail\trelation\thead\n80\tis\t70\n90\tis\t80\n",
        "Subject,Predicate,Object\n70,p,80\n80,p,90\n",
        "ORIGIN,carrier,DESTINATION\n70,x,80\n80,y,90\n",
        "cited,citing\n80,70\n90,80\n",
        '"from" "to"\n"4" 70 80\n"9" 80 90\n',
        "from,to,size,note\n70,80\n80,90,3\n",
        "70 80 1.5\n80 90\n",
        "70 80\n#80 70\n% 90\n80 90\n",
        "from,to\n#1,2\n70,80\n  #3,4\n80,90\n",
        "70 80 {}\n80 90 {'colour': 'dark red'}\n",
        "user,item\n70,80\n",
    ],
)
def test_what_needs_no_option(tmp_path, content):
    assert links(read(tmp_path, content)) == CHAIN[: 1 if "user" in content else 2]


ENDS = {"source": 2, "target": 3}
TRIANGLE = [(1, 2), (2, 3), (3, 1)]
RING = [(i, (i + 1) % 6) for i in range(6)]
ADVICE = [
    ("1 70 80\n2 80 90\n", "`source=` and `target=`", ENDS, CHAIN),
    ("0,1,2\n1,2,3\n2,3,1\n", "row numbers", ENDS, TRIANGLE),
    ("507,1,2\n311,2,3\n940,3,1\n", "row numbers", ENDS, TRIANGLE),
    ("time,userId,movieId\n5,70,90\n", "two kinds", ENDS, [(70, 90)]),
    ("id,a,b\n5,70,80\n70,80,90\n", "row numbers", ENDS, CHAIN),
    (",a,b\n0,70,80\n1,80,90\n", "row numbers", ENDS, CHAIN),
    ('"V1" "V2"\n"1" 70 80\n"2" 80 90\n', "row numbers", {"source": "V1", "target": "V2"}, CHAIN),
    ("from to\n1 70 80\n2 80 90\n", "one name fewer", ENDS, CHAIN),
    ("from,to\n70,80,1\n80,90,2\n", "one name fewer", {"source": 1, "target": 2}, CHAIN),
    ("70\tis\t80\n80\tis\t90\n", "column 3 shares ids", {"source": 1, "target": 3}, CHAIN),
    ("a,b,start,end\n70,80,1,2\n80,90,2,3\n", "columns 1 and 2 share", {"source": "a", "target": "b"}, CHAIN),
    ("start,end\nend,x\n", "header=False", {"header": False}, [("end", "x"), ("start", "end")]),
    ("2\n70 80 0\n80 90 1\n", "skip_rows=1", {"skip_rows": 1}, CHAIN),
    ("# sizes\n3 2\n70 80 5\n80 90 5\n", "skip_rows=2", {"skip_rows": 2}, CHAIN),
    ("6 6\n" + "".join(f"{u} {v}\n" for u, v in RING), "skip_rows=1", {"skip_rows": 1}, RING),
    ("70 80\n80 90 5\n80 90 6\n", "header=False", {"header": False}, CHAIN),
    ('70::80::5\n"80"::90::"a::b"\n', "separator=", {"separator": "::", "source": 1, "target": 2}, CHAIN),
    ("70^80\n80^90\n", "separator=", {"separator": "^"}, CHAIN),
    ("0,1,0\n0,0,1\n1,0,0\n", "format='matrix'", {"format": "matrix", "unweighted": True}, TRIANGLE),
    ("Customer,product_id\n1,1\n", "bipartite=True", {"bipartite": True}, [("left:1", "right:1")]),
    (":START_ID(A),:END_ID(B)\n70,80\n80,90\n", "bipartite=False", {"bipartite": False}, CHAIN),
    ("% sym dynamic\n80 70 +1 5\n80 90 +1 6\n80 90 -1 7\n", "where='3!=-1'", {"where": "3!=-1"}, CHAIN),
]


@pytest.mark.parametrize(("content", "advice", "options", "expected"), ADVICE)
def test_advice_leads_to_the_right_graph(tmp_path, content, advice, options, expected):
    with pytest.raises(vf.InputError) as refusal:
        read(tmp_path, content)
    message = str(refusal.value)
    assert advice in message and "adjlist" not in message and "--" not in message
    assert links(read(tmp_path, content, **options)) == expected


@pytest.mark.parametrize(
    "content",
    ["1 2 1500000000\n2 3 1500000009\n3 4 1500000010\n", "0 1 0.5\n1 2 1\n2 0 2\n", "1 2 1\n1 3 1\n"],
)
def test_an_ordinary_third_column_is_no_objection(tmp_path, content):
    assert read(tmp_path, content).summary.unused_column == 3


def test_a_relation_column_is_found_where_ids_repeat_seldom(tmp_path):
    rows = "".join(f"{3 * i}\t_r{i % 3}\t{3 * i + 1500}\n" for i in range(1000))
    with pytest.raises(vf.InputError, match="column 3 shares ids with column 1"):
        read(tmp_path, rows)


def test_two_kinds_are_found_anywhere_in_a_file_or_frame(tmp_path):
    rows = "".join(f"{user},{user + 1000}\n" for user in range(300)) + "1299,2000\n"
    with pytest.raises(vf.InputError, match="'1299'"):
        read_in_blocks(tmp_path, "userId,movieId\n" + rows, 200)
    frame = pd.read_csv(tmp_path / "edges.csv")
    with pytest.raises(vf.InputError, match="bipartite=True"):
        vf.Graph.from_frame(frame)
    graph = vf.Graph.from_frame(frame, bipartite=True)
    assert graph.num_vertices == 602 and not graph.directed


def test_short_rows_are_counted_and_must_hold_what_is_used(tmp_path):
    content = "from,to,km,note\n1,2,5\n2,3,6,x\n3,4\n"
    assert "2 short rows" in str(read(tmp_path, content).summary)
    with pytest.raises(vf.InputError, match="line 4: 2 cells"):
        read(tmp_path, content, weight="km")
    with pytest.raises(vf.InputError, match=r"line 4.*cut off"):
        read(tmp_path, content.rstrip())


@pytest.mark.parametrize("block_bytes", [40, 10**6])
def test_undirected_rows_among_directed_ones_run_both_ways(tmp_path, block_bytes):
    rows = "".join(f"{i},{i + 1},Undirected,{i}\n" for i in range(9)) + "9,9,Undirected,1\n9,0,Directed,1\n"
    graph = read_in_blocks(tmp_path, "Source,Target,Type,Weight\n" + rows, block_bytes)
    both_ways = [(i + way, i + 1 - way, i) for i in range(9) for way in (0, 1)]
    assert graph.directed and links(graph) == sorted([*both_ways, (9, 9, 1), (9, 0, 1)])
    assert links(vf.Graph.from_frame(pd.read_csv(tmp_path / "edges.csv"))) == links(graph)


TRIPS = """from,to,km,day,url
1,2,9,2024-01-31,HTTP://a/x
2,3,10,2024-02-01 08:30:00,http://b/
3,4,100.5,2024-02-01T23:30:00-02:00,ftp://a/
4,5,,,
"""


@pytest.mark.parametrize(
    ("where", "sources"),
    [
        ("km<10", [1]),
        ("km <= 10", [1, 2]),
        (["km>9", "km<1e2"], [2]),
        ("day>=2024-02-01", [2, 3]),
        ("day<=2024-02-01", [1, 2, 3]),
        ("day>2024-02-02T00:00Z", [3]),
        ("day<2024-02-01T09:00", [1, 2]),
        ("url^=http://", [1, 2]),
        (["url^=ftp", "url=http://b/"], [2, 3]),
    ],
)
def test_filters_compare_numbers_dates_and_prefixes(tmp_path, where, sources):
    from_file = read(tmp_path, TRIPS, where=where)
    from_frame = vf.Graph.from_frame(pd.read_csv(tmp_path / "edges.csv"), where=where)
    assert [source for source, _ in links(from_file)] == sources and links(from_frame) == links(from_file)


def test_filters_that_do_nothing_or_cannot_apply_say_so(tmp_path):
    summary = str(read(tmp_path, TRIPS, where=["url!=htp://b/", "km>9"]).summary)
    assert "'url!=htp://b/' dropped no row" in summary and "km>9" not in summary
    with pytest.raises(vf.InputError, match=r"line 2: 'HTTP://a/x' is not a number"):
        read(tmp_path, TRIPS, where="url>1")
    with pytest.raises(vf.InputError, match="a number or an ISO date"):
        read(tmp_path, TRIPS, where="day>1/2/2024")


@pytest.mark.parametrize(
    ("edges", "vertices", "alone"),
    [
        ("1,2\n", "1,Ann\n2,Bo\n3,Cy\n", 3),
        ("1,2\n", "3 Cy\n1 Ann Lee\n", 3),
        ("from,to\nATL,BOS\n", "ATL\tAtlanta\nORD\tChicago\n", "ORD"),
        ("from,to\n1 Elm St,x\n", "1 Elm St\n2 Elm St\n", "2 Elm St"),
    ],
)
def test_a_vertices_file_needs_no_header(tmp_path, edges, vertices, alone):
    graph = read(tmp_path, edges, vertices=write(tmp_path, vertices, "vertices.txt"))
    assert graph.num_vertices == 3 and alone in graph


def test_a_vertices_file_with_an_unknown_header_is_refused(tmp_path):
    with pytest.raises(vf.InputError, match="one id a line"):
        read(tmp_path, "from,to\nATL,BOS\n", vertices=write(tmp_path, "code;city\nATL;Atlanta\n", "v.csv"))


def test_long_padding_and_wide_lines(tmp_path):
    gap = " " * 200_000
    assert links(read(tmp_path, f"from,to\na{gap}b,{gap}c\n")) == [(f"a{gap}b", "c")]
    with pytest.raises(vf.InputError, match="limit of 65,536 columns"):
        read(tmp_path, "1," * 100_000)


def test_the_command_line_names_flags(tmp_path, cli):
    status, _, error = cli("wcc", write(tmp_path, "user,film\n1,1\n"))
    assert status == 2 and "--bipartite to" in error and "--no-bipartite if" in error and "`" not in error
    assert (
        with_flags("`where='a=b c'`, `skip_rows=2`, `source=`") == "--where 'a=b c', --skip-rows 2, --source"
    )
    assert list(stream.FORMATS) == FORMATS


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("\ufeff1,2\n\ufeff2,3\n", {}),
        ("| source | target |\n|---|:---|\n| 1 | 2 |\n| 2 | 3 |\n", {}),
        ("source  target\n------  ------\n1       2\n2       3\n", {}),
        ("1: 2\n2: 3\n", {"format": "adjlist"}),
    ],
)
def test_decoration_is_no_part_of_an_id(tmp_path, content, options):
    assert links(read(tmp_path, content, **options)) == [(1, 2), (2, 3)]


NESTED = """<graphml xmlns="http://graphml.graphdrawing.org/xmlns"><graph edgedefault="directed">
<node id="a"><graph><node id="x"/><node id="y"/><edge source="x" target="y"/></graph></node>
<node id="b"/><edge source="a" target="b"/></graph></graphml>"""


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("order_id,product_id\n1,1\n1,2\n", {}, "bipartite"),
        ("CustomerID,StockCode\n1,1\n1,2\n", {}, "bipartite"),
        ("900 1 2\n900 2 3\n920 3 1\n", {}, "column 2 and column 3 share their ids"),
        ("source,target\n1,2.0\n2,3.0\n3,1.0\n", {}, "save both as integers"),
        ("0,1\na,b\nb,c\n", {}, "header=True"),
        ("(1, 2)\n(2, 3)\n", {"header": False}, "brackets"),
        ("1 1\n2 {}\n2 0\n", {"format": "adjlist"}, "multiline"),
        (NESTED, {"format": "graphml"}, "nested"),
    ],
)
def test_what_would_give_another_graph_is_refused(tmp_path, content, options, cause):
    with pytest.raises(vf.InputError, match=cause):
        read(tmp_path, content, **options)
