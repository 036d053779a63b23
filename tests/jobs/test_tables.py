"""One table of several measures, with labels and totals, in files in which text stays text."""

import csv
from collections import Counter
from pathlib import Path

import networkx as nx
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pytest
from vertexflow.algorithms import bfs, pagerank, personalized_pagerank, related, wcc

import vertexflow as vf
from vertexflow import plugins
from vertexflow.io import workbook

LINKS = nx.DiGraph([(1, 2), (1, 3), (2, 3), (3, 1), (4, 3), (3, 5), (5, 5), (6, 7)])
NAMES = {1: "Ann Lee", 2: "Bo", 3: "Cy, Jr.", 5: "007"}
AWKWARD = [
    *("=1+1", "+A1", "-2+3", "@SUM(A1)", "{=A1}", "007", "1e5", "12345678901234567890", "2024-01-02", "TRUE"),
    *(
        "http://a.org/",
        "#N/A",
        "<r><t>x</t></r>",
        "a&b",
        "_x000D_",
        "two\nlines",
        "bell\x07",
        " padded ",
        "é😀",
    ),
]


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("links.csv").write_text("source,target\n" + "".join(f"{a},{b}\n" for a, b in LINKS.edges))
    pl.DataFrame({"id": list(NAMES), "name": list(NAMES.values())}).write_csv("names.csv")


@pytest.fixture(scope="module")
def graph():
    return vf.Graph.from_networkx(LINKS)


@pytest.fixture
def printed(cli):
    def run(*words):
        status, out, err = cli(*words)
        assert status == 0, err
        return pl.read_csv(out.encode(), separator="\t", schema_overrides={"name": pl.String})

    return run


def by_vertex(rows, column):
    return dict(zip(rows["vertex"], rows[column], strict=True))


def test_rank_gives_each_measure_as_networkx_does(printed):
    rows = printed("rank links.csv --measure pagerank hits bfs in_degree degree --start 4 --labels names.csv")
    assert rows.columns == [
        *("vertex", "name", "pagerank", "hits_authority", "hits_hub", "bfs", "in_degree", "degree")
    ]
    assert rows["pagerank"].is_sorted(descending=True)
    assert by_vertex(rows, "pagerank") == pytest.approx(nx.pagerank(LINKS, tol=1e-13, max_iter=999), abs=1e-9)
    assert by_vertex(rows, "hits_hub") == pytest.approx(nx.hits(LINKS)[0], abs=1e-7)
    assert by_vertex(rows, "bfs") == {6: np.inf, 7: np.inf} | nx.shortest_path_length(LINKS, 4)
    assert by_vertex(rows, "in_degree") == dict(LINKS.in_degree)
    assert by_vertex(rows, "degree") == dict(LINKS.degree)
    assert by_vertex(rows, "name") == dict.fromkeys(LINKS) | NAMES
    undirected = printed("rank links.csv --undirected --measure degree")
    assert by_vertex(undirected, "degree") == dict(LINKS.to_undirected().degree)


@pytest.mark.parametrize(
    "words",
    [
        "links.csv --measure wcc --measure out_degree",
        "links.csv --measure=wcc,out_degree",
        "--measure wcc out_degree links.csv",
        "links.csv --workers 2 --measure wcc out_degree=Out-Degree",
    ],
)
def test_ways_to_list_measures(printed, words):
    assert printed(f"rank {words}").columns == ["vertex", "wcc", "out_degree"]


def test_options_reach_the_measures_that_they_are_meant_for(printed):
    own = "near_2=pagerank --seed 2 --damping 0.7"
    rows = printed("rank links.csv --damping 0.5 --seed 4 --tol 1e-10 --measure pagerank ppr", own)
    for column, damping, seeds in ("pagerank", 0.5, None), ("ppr", 0.5, {4: 1}), ("near_2", 0.7, {2: 1}):
        assert by_vertex(rows, column) == pytest.approx(
            nx.pagerank(LINKS, damping, seeds, tol=1e-13), abs=1e-9
        )


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("rank links.csv --measure pagerang", "'pagerang' is unknown"),
        ("rank links.csv --measure truss", "no single value"),
        ("rank links.csv --measure", "at least one name"),
        ("rank links.csv --measure bfs", "needs --start"),
        ("rank links.csv --measure wcc --damping 0.5", "--damping"),
        ("rank links.csv --measure wcc wcc", "two measures"),
        ("rank links.csv --measure pagerank louvain --seed 1", "different things"),
        ("rank links.csv --labels names.csv --output names.csv", "overwrite an input"),
        ("rank links.csv --labels nowhere.csv", "cannot read nowhere.csv"),
        ("rank links.csv --total-by host", "not URLs"),
        ("rank links.csv --total-by city --labels names.csv", "choose from 'name'"),
        ("truss links.csv --total-by name --labels names.csv", "a row for each vertex"),
    ],
)
def test_refusals(cli, words, cause):
    status, out, err = cli(words)
    assert (status, out) == (2, "") and cause in err


@pytest.mark.parametrize(
    ("command", "labelled"),
    [
        ("bfs --start 1", {"vertex": "name"}),
        ("ppr --seed 1 --top 3", {"vertex": "name"}),
        ("related --top 2", {"seed": "seed_name", "vertex": "name"}),
        ("truss", {"source": "source_name", "target": "target_name"}),
        ("largest_component", {"source": "source_name", "target": "target_name"}),
    ],
)
def test_labels_stand_beside_the_ids_and_change_nothing_else(printed, command, labelled):
    plain, rows = (printed(f"{command} links.csv {more}") for more in ("", "--labels names.csv"))
    assert rows.drop(labelled.values()).equals(plain)
    for ids, names in labelled.items():
        assert rows.columns.index(names) == rows.columns.index(ids) + 1
        assert rows[names].to_list() == [NAMES.get(one) for one in rows[ids]]


def test_every_algorithm_takes_labels(cli):
    assert all("--labels" in cli(name, "--help")[1] for name in [*plugins.names("algorithms"), "run", "rank"])


@pytest.mark.parametrize(
    ("text", "heading"),
    [
        ('1,Ann Lee\n2,Bo\n3,"Cy, Jr."\n5,007\n', "label"),
        ("9\tNobody\n1\tAnn Lee\n2\tBo\n3\tCy, Jr.\n4\n5\t007", "label"),
        ("# pages\n3 Cy, Jr.\n1   Ann Lee \n\n2 Bo\n5 007\n", "label"),
        ('1 "Ann Lee"\n2 "Bo"\n3 "Cy, Jr."\n5 "007"\n', "label"),
        ("1|Ann Lee|\n2|Bo|\n3|Cy, Jr.|\n5|007|\n1|Ann Lee|\n", "label"),
        ("\ufeffNr;Wer\r\n1;Ann Lee\r\n2;Bo\r\n3;Cy, Jr.\r\n4;\r\n5;007\r\n;\r\n", "Wer"),
        ("id name\n1 Ann Lee\n2 Bo\n3 Cy, Jr.\n5 007\n", "name"),
        ('People\n\nid,name\n1,Ann Lee\n2,Bo\n3,"Cy, Jr."\n5,007\n', "name"),
        (',id,name\n0,1,Ann Lee\n1,2,Bo\n2,3,"Cy, Jr."\n3,5,007\n', "name"),
        (',name\n1,Ann Lee\n2,Bo\n3,"Cy, Jr."\n5,007\n', "name"),
        ('id,links\n1,Ann Lee\n2,Bo\n3,"Cy, Jr."\n5,007\n', "links_2"),
    ],
)
def test_lists_of_names_as_people_save_them(graph, text, heading):
    Path("list.txt").write_bytes(text.encode())
    rows = vf.table("list.txt", links=wcc(graph)).to_polars()
    assert rows.columns == ["vertex", heading, "links"]
    assert by_vertex(rows, heading) == dict.fromkeys(LINKS) | NAMES


@pytest.mark.parametrize(
    ("first", "heading"), [("", "label"), ("code,city\n", "city"), ("ZZZ,Nowhere\n", "label")]
)
def test_the_header_of_a_list_of_text_ids(first, heading):
    Path("list.csv").write_text(first + "AMS,Amsterdam\nOSL,Oslo\n")
    rows = vf.table("list.csv", part=wcc(vf.Graph.from_edges(["AMS"], ["OSL"]))).to_polars()
    assert by_vertex(rows, heading) == {"AMS": "Amsterdam", "OSL": "Oslo"}


def test_labels_share_the_graphs_separator_and_encoding(printed):
    Path("links.dat").write_text("1::2\n2::3\n")
    Path("names.dat").write_text("1::Léon, le film::Crime|Drama\n", "latin-1")
    rows = printed("wcc links.dat --separator :: --encoding latin-1 --labels names.dat")
    assert rows.row(0) == (1, "Léon, le film", "Crime|Drama", 1)


def test_labels_from_memory_and_from_typed_files(graph):
    frame = pl.read_csv("names.csv", schema_overrides={"name": pl.Categorical})
    frame.write_parquet("names.parquet")
    vf.table(frame, part=wcc(graph)).save("names.xlsx")
    theirs = pd.DataFrame({"id": map(float, NAMES), "name": NAMES.values()})
    halves = [frame.head(2), frame.tail(2)]
    forms = NAMES, pd.Series(NAMES), frame, frame.to_arrow(), theirs, theirs.set_index("id"), halves
    for given in *forms, Path("names.parquet"), "names.xlsx":
        rows = vf.table(given, part=wcc(graph)).to_polars()
        assert by_vertex(rows, rows.columns[1]) == dict.fromkeys(LINKS) | NAMES


def test_long_integers_beside_a_gap_stay_exact():
    ids = [2**60 + 1, 2**60 + 2]
    frame = pd.DataFrame({"id": pd.array([*ids, None]), "parent": pd.array([None, ids[0], 1])})
    table = vf.table(frame, part=wcc(vf.Graph.from_edges(ids[:1], ids[1:])))
    assert list(table) == ["vertex", "parent", "part"] and table["parent"].tolist() == [None, ids[0]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1,Ann\n2,Bo\n1,Al\n", "'1' is listed twice"),
        ("a,Ann\nb,Bo\n", "names no vertex"),
        ("Ann\nBo\n", "at least one more column"),
        ("", "at least one more column"),
        ("id,name\n1,Ann\n2,Lee, Bo\n", "line 3: 3 cells"),
    ],
)
def test_bad_labels(graph, text, cause):
    Path("list.csv").write_text(text)
    with pytest.raises(vf.InputError, match=cause):
        vf.table("list.csv", part=wcc(graph))


def test_labels_of_one_side(cli, printed):
    Path("ratings.csv").write_text("userId,movieId\n1,1\n1,2\n2,2\n")
    Path("films.csv").write_text("movieId,name\n1,Up\n2,Jaws\n")
    Path("people.txt").write_text("id,name\n1,Ann\n2,Bo\n")
    rank = "rank ratings.csv --bipartite --measure degree --labels films.csv"
    films = {"right:1": "Up", "right:2": "Jaws"}
    assert by_vertex(printed(rank), "name") == films | {"left:1": None, "left:2": None}
    both = printed(rank, "--labels", "left=people.txt")
    assert by_vertex(both, "name") == films | {"left:1": "Ann", "left:2": "Bo"}
    status, _, err = cli(rank, "--labels", "people.txt")
    assert status == 2 and "left=people.txt or right=people.txt" in err


def test_results_are_matched_by_id(graph):
    later = graph.with_edges(add=[(0, 3)]).subgraph([0, 1, 2, 3])
    before, after, near = pagerank(graph), pagerank(later), personalized_pagerank(graph, [6])
    table = vf.table(after=after, before=before, near=near, links=later.in_degree, big={2: 2**60 + 1})
    rows = table.to_polars()
    assert rows["vertex"].to_list() == [*dict(after.top()), 4, 5, 6, 7]
    assert by_vertex(rows, "before") == {0: None} | before.to_dict()
    assert by_vertex(rows, "near") == {0: None} | near.dense().to_dict()
    assert by_vertex(rows.drop_nulls("links"), "links") == {0: 0, 1: 1, 2: 1, 3: 3}
    assert by_vertex(table, "big")[2] == table.to_pandas().set_index("vertex")["big"][2] == 2**60 + 1
    assert vf.table(near=near)["vertex"].tolist() == [6, 7]
    assert vf.table(NAMES, similar=related(graph, [2], top=1)).to_list()[0][:4] == (2, "Bo", 5, "007")


def test_top_among(graph):
    for result in pagerank(graph), bfs(graph, 1), personalized_pagerank(graph, [1]):
        expected = [pair for pair in result.top(99) if pair[0] in (2, 4, 5)][:2]
        assert result.top(2, among=[5, 4, 2]) == result.top(2, np.isin(graph.ids, [2, 4, 5])) == expected
        assert result.top(among=[]) == []
    ranks = pagerank(vf.Graph.from_edges([1, 1, 1, 2], [1, 2, 3, 2], bipartite=True))
    assert [vertex for vertex, _ in ranks.top(among="right")] == ["right:2", "right:1", "right:3"]


def test_totals(printed):
    pages = ["https://a.org/", "https://a.org/x/1", "http://A.org/x/2?to=/y/", "https://b.org/x", "mailto:me"]
    site = nx.relabel_nodes(nx.path_graph(5, nx.DiGraph), dict(enumerate(pages)))
    vf.Graph.from_networkx(site).to_polars().write_csv("site.csv")
    Path("kinds.csv").write_text(f"url,kind\n{pages[1]},post\n{pages[3]},post\n")
    ranks = nx.pagerank(site, tol=1e-13)
    for by, groups in {
        "host": ["a.org", "a.org", "a.org", "b.org", None],
        "folder": ["a.org/", "a.org/x/", "a.org/x/", "b.org/", None],
        "kind": [None, "post", None, "post", None],
    }.items():
        rank = "rank site.csv --labels kinds.csv --measure pagerank bfs wcc"
        rows = printed(rank, "--start", pages[0], "--total-by", by)
        assert rows.columns == [by, "vertices", "pagerank", "bfs"] and rows["pagerank"].is_sorted(
            descending=True
        )
        assert len(rows) == len(set(groups))
        for group, count, total, depth in rows.iter_rows():
            assert (count, depth) == (Counter(groups)[group], groups.index(group))
            assert total == pytest.approx(
                sum(ranks[p] for p, g in zip(pages, groups, strict=True) if g == group)
            )
    assert printed("wcc links.csv --total-by component").rows() == [(1, 5), (6, 2)]


@pytest.fixture
def awkward():
    ring = vf.Graph.from_edges(AWKWARD, AWKWARD[1:] + AWKWARD[:1])
    return vf.table(pl.DataFrame({"id": AWKWARD, "=name": AWKWARD}), hops=bfs(ring, AWKWARD[0]))


@pytest.mark.filterwarnings("ignore:The default load_merged_cells")
def test_text_stays_text_in_a_workbook(awkward):
    awkward.save("out.xlsx")
    rows = list(map(list, pd.read_excel("out.xlsx", header=None, engine="calamine", na_filter=False).values))
    assert rows == [["vertex", "=name", "hops"], *([text, text, hops] for hops, text in enumerate(AWKWARD))]
    cells = list(openpyxl.load_workbook("out.xlsx").active.iter_rows(max_col=2))
    assert {(cell.data_type, cell.hyperlink) for row in cells for cell in row} == {("s", None)}


def test_text_stays_text_in_the_other_files(awkward):
    for suffix in "csv", "tsv", "parquet":
        awkward.save(f"out.{suffix}")
    assert pl.read_parquet("out.parquet")["=name"].to_list() == AWKWARD
    assert pl.read_csv("out.tsv", separator="\t")["=name"].to_list() == AWKWARD
    with open("out.csv", newline="") as file:
        names = [row[1] for row in csv.reader(file)]
    assert names == ["'" * (text[0] in "=+-@") + text for text in ["=name", *AWKWARD]]


def test_numbers_in_a_workbook():
    for first, shown in (7, 7), (2**53 + 1, str(2**53 + 1)):
        bfs(vf.Graph.from_edges([first], [first + 1]), first + 1).save("out.xlsx")
        assert list(openpyxl.load_workbook("out.xlsx").active.values)[2] == (shown, "inf")


def test_what_a_workbook_cannot_hold_is_refused(cli, graph, monkeypatch):
    Path("out.xlsx").write_text("earlier")
    with pytest.raises(vf.InputError, match="32,767 characters"):
        vf.table({1: "x" * 32_768}, part=wcc(graph)).save("out.xlsx")
    with pytest.raises(vf.InputError, match="holds 1,048,575 rows, and this table has 1,048,576"):
        vf.Table(graph, {"n": np.arange(2**20)}).save("out.xlsx")
    monkeypatch.setattr(workbook, "MOST_ROWS", 6)
    status, _, err = cli("rank links.csv --output out.xlsx")
    assert status == 2 and "holds 6 rows" in err and "Ran" not in err
    assert Path("out.xlsx").read_text() == "earlier"
    assert cli("rank links.csv --output out.xlsx --top 6")[0] == 0
