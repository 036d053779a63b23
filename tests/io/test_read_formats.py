import gzip

import networkx as nx
import numpy as np
import pytest
import scipy.io
from reading import links, read, read_in_blocks, write
from scipy import sparse

import vertexflow as vf

PUBLIC = [
    ("formats/wiki-Vote.txt", {}, 7115, 103689, "directed, unweighted"),
    ("formats/foodweb-baydry.konect", {}, 128, 2137, "directed, weighted"),
    ("formats/out.subelj_euroroad_euroroad", {}, 1174, 1417, "undirected, unweighted"),
    ("formats/karate.mtx", {}, 34, 78, "undirected, unweighted"),
    ("formats/Ragusa16.mtx", {}, 24, 81, "directed, weighted"),
    ("formats/polblogs.graph", {}, 1490, 16715, "undirected, unweighted"),
    ("formats/lesmis.graph", {}, 77, 254, "undirected, weighted"),
    ("formats/rome99-dedup.gr", {}, 3353, 4444, "directed, weighted"),
    ("formats/karate.adjlist", {"undirected": True}, 34, 78, "undirected, unweighted"),
    ("formats/all_inlinks.csv", {"where": "Type=Hyperlink"}, 58, 1463, "directed, unweighted"),
    ("formats/transport-relationships.csv", {}, 12, 15, "directed, unweighted"),
    ("formats/foras-citations-edges.parquet", {}, 11823, 75617, "directed, unweighted"),
    ("graphs/uic.csv.gz", {}, 7742, 98267, "directed, unweighted"),
    ("graphs/soc-Slashdot0902.txt.gz", {}, 82168, 948464, "directed, unweighted"),
    ("graphalytics/example/example-undirected.e", {}, 9, 12, "undirected, weighted"),
    ("openflights/routes.dat", {"source": 3, "target": 5}, 3425, 37595, "directed, unweighted"),
]


@pytest.mark.parametrize(("name", "options", "vertices", "edges", "kind"), PUBLIC)
def test_public_files_have_their_published_counts(shared, name, options, vertices, edges, kind):
    graph = vf.read_graph(shared / "data" / name, **options)
    assert graph.summary.lines()[0] == f"{vertices:,} vertices, {edges:,} edges, {kind}"


def test_routes_need_their_columns_named(shared):
    with pytest.raises(vf.InputError, match="`source=` and `target=`\n  1: 2B,410,AER"):
        vf.read_graph(shared / "data/openflights/routes.dat")


@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_matrix_market_agrees_with_scipy(tmp_path, symmetry):
    matrix = sparse.random_array((60, 60), density=0.02, rng=1)
    scipy.io.mmwrite(
        path := tmp_path / "m.mtx", matrix + matrix.T * (symmetry != "general"), symmetry=symmetry
    )
    graph = vf.read_graph(path)
    assert graph.directed == (symmetry == "general") and graph.ids.tolist() == list(range(1, 61))
    assert np.array_equal(graph.to_scipy().toarray(), scipy.io.mmread(path, spmatrix=False).toarray())


def test_adjacency_list_agrees_with_networkx(tmp_path):
    expected = nx.gnm_random_graph(80, 70, seed=2, directed=True)
    graph = read_in_blocks(
        tmp_path, "# made here\n" + "\n".join(nx.generate_adjlist(expected)), 64, "g.adjlist"
    )
    assert links(graph) == sorted(expected.edges) and graph.num_vertices == 80


def test_metis_across_blocks(tmp_path):
    expected = nx.gnm_random_graph(80, 70, seed=3)
    lines = [" ".join(f"{other + 1} {other + one}" for other in expected[one]) for one in expected]
    graph = read_in_blocks(tmp_path, "80 70 1\n" + "\n".join(lines) + "\n", 64, "g.graph")
    assert links(graph) == sorted((u + 1, v + 1, u + v) for u, v in expected.edges)


@pytest.mark.parametrize(
    ("name", "content", "options", "vertices", "directed", "expected"),
    [
        ("g.txt", "# Undirected graph: x\n# Nodes: 2 Edges: 1\n1\t2\n2\t1\n", {}, 2, False, [(1, 2)]),
        ("out.g", "% asym unweighted\n% 1 4 4\n1 2\t1 1700000000\n", {}, 4, True, [(1, 2)]),
        ("out.g", "% sym positive\n1 2 3\n% the end\n", {}, 2, False, [(1, 2, 3)]),
        ("out.g", "% asym signed\n1 2 -1\n", {"unweighted": True}, 2, True, [(1, 2)]),
        ("out.g", "% bip unweighted\n% 1 1 2\n1 1\n", {}, 3, False, [("left:1", "right:1")]),
        (
            "g.graph",
            "% c\r\n3 1 111 2\r\n1 5 5 2 9\r\n% c\r\n1 5 5 1 9\r\n1 5 5\r\n",
            {},
            3,
            False,
            [(1, 2, 9)],
        ),
        ("g.metis", "3 1\n2\n1\n\n\n", {"keep_duplicates": True}, 3, False, [(1, 2)]),
        ("g", "c x\np sp 3 2\nc y\na 1 2 5\n\nc 1 2 3\na 1 2 7\n", {}, 3, True, [(1, 2, 5), (1, 2, 7)]),
        ("g.col", "p edge 3 1\ne 2 1\n", {}, 3, False, [(1, 2)]),
        ("g.adj", "a b\nb a\nc\n", {"undirected": True, "keep_duplicates": True}, 3, False, [("a", "b")]),
    ],
)
def test_what_a_format_declares_is_honoured(tmp_path, name, content, options, vertices, directed, expected):
    graph = read(tmp_path, content, name, **options)
    assert (graph.num_vertices, graph.directed, links(graph)) == (vertices, directed, expected)


@pytest.mark.parametrize("given", ["g.e.gz", "g.v.gz"])
def test_graphalytics_reads_the_files_beside_it(tmp_path, given):
    write(tmp_path, gzip.compress(b"1 2 0.5\n"), "g.e.gz")
    write(tmp_path, gzip.compress(b"1\n2\n9\n"), "g.v.gz")
    write(tmp_path, "graph.g.directed = false\n", "g.properties")
    graph = vf.read_graph(tmp_path / given)
    assert (graph.ids.tolist(), graph.directed, links(graph)) == ([1, 2, 9], False, [(1, 2, 0.5)])
