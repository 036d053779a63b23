"""`merge=` gives the graph of the file as it would be with the final ids."""

from pathlib import Path

import networkx as nx
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import vertexflow as vf
from vertexflow.io.text import source

NAMINGS = [lambda n: n * 3, lambda n: f"https://a.org/{n}", lambda n: n if n % 4 else f"old{n}"]
NUMBERS = st.integers(1, 12)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(source, "BLOCK_BYTES", 64)


def saved(name, rows, header="source,target\n"):
    Path(name).write_text(header + "".join(",".join(map(str, row)) + "\n" for row in rows))
    return name


def contents(graph):
    return graph.ids.tolist(), sorted(graph.to_polars().rows())


def final(one, becomes, key):
    """By walking: the end of the chain, or the smallest id of the cycle that it reaches."""
    walked = []
    while one not in walked:
        walked.append(one)
        one = becomes.get(one, one)
    return one if walked[-1] == one else min(walked[walked.index(one) :], key=key)


@given(
    st.lists(st.tuples(NUMBERS, NUMBERS, NUMBERS), min_size=1, max_size=40),
    st.dictionaries(NUMBERS, NUMBERS),
    st.sampled_from(NAMINGS),
    st.fixed_dictionaries(dict.fromkeys(["undirected", "unweighted", "drop_self_loops"], st.booleans())),
)
@settings(max_examples=80)
def test_chains_and_cycles(edges, becomes, name, options):
    edges, becomes = (
        [(name(a), name(b), w) for a, b, w in edges],
        {name(a): name(b) for a, b in becomes.items()},
    )
    are_integers = all(isinstance(one, int) for a, b in becomes.items() if a != b for one in (a, b))
    clean = [(*(final(end, becomes, int if are_integers else str) for end in ends), w) for *ends, w in edges]
    header = "source,target,weight\n"
    expected = vf.read_graph(saved("clean.csv", clean, header), **options)
    found = vf.read_graph(saved("links.csv", edges, header), merge=saved("m.csv", becomes.items()), **options)
    assert contents(found) == contents(expected)


@pytest.mark.parametrize(
    "text",
    [
        "b,c\nc,d\n",
        "b c\nc d\nd d\n",
        "old_id\tnew_id\r\nb\tc\r\na\t\r\nc\td\r\nb\tc",
        "Type,Destination,Source,Status\nRedirect,c,b,301\nRedirect,d,c,301\n",
    ],
)
def test_files_as_people_save_them(text):
    Path("merge.txt").write_bytes(text.encode())
    graph = vf.read_graph(saved("links.csv", ["ab", "ac", "ba"]), merge="merge.txt")
    assert contents(graph) == (["a", "d"], [("a", "d"), ("d", "a")])
    assert "2 ids merged" in str(graph.summary) and "cycle" not in str(graph.summary)


def test_every_input_takes_every_form():
    theirs, becomes = nx.DiGraph([(1, 2), (3, 1), (3, 4)]), {2: 4, 9: 1}
    theirs.add_node(9)
    pairs = list(becomes.items())
    for merge in (
        becomes,
        pd.Series(becomes),
        pairs,
        pl.DataFrame(pairs, orient="row"),
        saved("m.csv", pairs, ""),
    ):
        graphs = [
            vf.Graph.from_networkx(theirs, merge=merge),
            vf.Graph.from_edges(*zip(*theirs.edges, strict=True), merge=merge, vertices=[2]),
            vf.partition(saved("links.csv", theirs.edges), "store", 2, merge=merge),
        ]
        assert all(contents(graph) == ([1, 3, 4], [(1, 4), (3, 1), (3, 4)]) for graph in graphs)
    grid = vf.Graph.from_networkx(nx.grid_2d_graph(1, 3), merge={(0, 2): (0, 0)})
    assert grid.ids.tolist() == [(0, 0), (0, 1)]


def test_the_summary_names_a_cycle_and_a_file_without_effect(cli):
    links = saved("links.csv", ["ab", "bc"])
    assert "cycle through 'b'" in cli("wcc", links, "--merge", saved("m.csv", ["cb", "bc"]))[2]
    for rows in [], ["xy"]:
        assert "m.csv changed no id" in cli("wcc", links, "--merge", saved("m.csv", rows))[2]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a,b\na,c\n", "'a' cannot become both 'b' and 'c'"),
        ("Address,Status Code,Redirect URL\na,301,b\n", "head them `from` and `to`"),
        ("a\nb\n", "at least one more column"),
    ],
)
def test_refusals(cli, text, cause):
    Path("m.csv").write_text(text)
    status, _, err = cli("wcc", saved("links.csv", ["ab"]), "--merge", "m.csv")
    assert status == 2 and cause in err
