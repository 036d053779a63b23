"""What a notebook offers: completion, help and a picture."""

import inspect
import subprocess
import sys
from xml.etree import ElementTree

import networkx as nx
import pytest

import vertexflow as vf

FUNCTIONS = {"run": vf.run} | {name: getattr(vf.algorithms, name) for name in vf.algorithms.__all__}
RUNNING = {name: one for name, one in FUNCTIONS.items() if "options" in inspect.get_annotations(one)}


def test_algorithms_load_on_first_use():
    code = (
        "import sys, vertexflow as vf; assert 'algorithms' in dir(vf) and 'numpy' not in sys.modules;"
        "vf.algorithms.pagerank, vf.generate.web"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", RUNNING)
def test_help_shows_every_option(name):
    for option in vf.RunOptions.__annotations__:
        assert option in inspect.signature(RUNNING[name]).parameters
        assert f"\n{option}: " in inspect.getdoc(RUNNING[name])


def test_the_defaults_that_help_shows_are_accepted():
    graph = vf.Graph.from_edges([1, 2], [2, 3])
    call = inspect.signature(vf.algorithms.pagerank).bind(graph)
    call.apply_defaults()
    assert vf.algorithms.pagerank(*call.args, **call.kwargs) == vf.algorithms.pagerank(graph)


def test_options_complete_in_ipython():
    jedi = pytest.importorskip("jedi")  # IPython's completer
    found = jedi.Interpreter("vf.algorithms.wcc(graph, work", [{"vf": vf}]).complete()
    assert "workers=" in [one.name for one in found]


def shapes(picture, kind):
    return list(ElementTree.fromstring(picture._repr_svg_()).findall(f"{{*}}{kind}"))


def test_a_picture_shows_the_top_vertices_and_their_best_neighbours():
    club = nx.Graph(nx.karate_club_graph().edges)
    scores = nx.pagerank(club, tol=1e-12)
    shown = sorted(club, key=scores.get, reverse=True)[:3]
    for best in shown[:3]:
        shown += sorted(set(club[best]) - set(shown), key=scores.get, reverse=True)[:2]
    picture = vf.draw(vf.algorithms.pagerank(vf.Graph.from_networkx(club)), top=3, neighbors=2)
    circles = {int(one[0].text.partition(":")[0]): one.attrib for one in shapes(picture, "circle")}
    assert list(circles) == shown and picture.graph.ids.tolist() == sorted(shown)

    def vertex_at(x, y):
        def from_rim(one):
            cx, cy, radius = (float(circles[one][key]) for key in ("cx", "cy", "r"))
            return abs(abs(complex(float(x) - cx, float(y) - cy)) - radius)

        return min(circles, key=from_rim)

    lines = [line.get("d")[1:].split("L") for line in shapes(picture, "path")]
    drawn = nx.Graph([[vertex_at(*end.split()) for end in line] for line in lines])
    assert nx.utils.edges_equal(drawn.edges, club.subgraph(shown).edges)


def test_text_in_a_picture_stays_text(tmp_path):
    ids = ["<b>bold</b>", "a & b", "</svg>", "bell\x07", "plain"]
    ranks = vf.algorithms.pagerank(vf.Graph.from_edges(ids, ids[1:] + ids[:1]))
    picture = vf.draw(ranks, labels={"plain": '"><i>'})
    assert {*ids[:3], "bell\\x07", '"><i>'} <= {text.text for text in shapes(picture, "text")}
    picture.save(tmp_path / "top.svg")
    tags = {one.tag.partition("}")[2] for one in ElementTree.parse(tmp_path / "top.svg").iter()}
    assert tags == {"svg", "marker", "path", "rect", "circle", "title", "text"}


def test_pictures_of_odd_results():
    lone, chain = vf.Graph.from_edges([1], [1]), vf.Graph.from_edges([1, 2, 7], [2, 3, 8])
    results = (
        vf.algorithms.pagerank(lone),
        vf.algorithms.bfs(chain, 1),
        vf.algorithms.personalized_pagerank(chain, [2]),
    )
    for result, count in zip(results, (1, 5, 3), strict=True):
        picture = vf.draw(result)
        assert len(shapes(picture, "circle")) == count and "nan" not in picture.svg
    with pytest.raises(vf.InputError, match="from 1 to 300"):
        vf.draw(result, top=1000)
