"""Runs each recipe of the manual as it is written there, and compares it with networkx or igraph."""

import asyncio
import csv
import os
import random
import re
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import networkx as nx
import openpyxl
import polars as pl
import pytest

import vertexflow as vf

PAGE = (Path(__file__).parents[2] / "docs" / "recipes.md").read_text()
SECTIONS = dict(re.findall(r"^## (.*?)\n(.*?)(?=^## |\Z)", PAGE, re.MULTILINE | re.DOTALL))
RECIPES = {
    title: found.groups()
    for title, text in SECTIONS.items()
    if (found := re.search(r"```(\w+)\n(.*?)```", text, re.DOTALL))
}
HOME = "https://example.org/"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cook(title, home=HOME, **variables):
    """Run a recipe. One in Python gives its variables."""
    language, code = RECIPES[title]
    if language == "python":
        exec(code, names := {})
        return names
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    subprocess.run(
        ["sh", "-ec", code.replace(HOME, home)], env=os.environ | variables | {"PATH": path}, check=True
    )


def save(name, header, rows):
    with open(name, "w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows] if header else rows)


def sheet(name):
    return list(openpyxl.load_workbook(name).active.values)[1:]


def ranks(graph, **settings):
    return nx.pagerank(graph, tol=1e-14, max_iter=1000, **settings)


def close(expected):
    return pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("title", RECIPES)
def test_a_recipe_is_short_and_needs_no_other_library(title):
    language, code = RECIPES[title]
    lines = list(filter(None, code.replace("\\\n", "").splitlines()))
    assert len(lines) <= {"sh": 3, "python": 10}[language] and not re.search("pandas|scipy", code)


def check_site(home, becomes):
    site = nx.DiGraph()
    with open("all_inlinks.csv", encoding="utf-8-sig") as file:
        for row in csv.DictReader(file):
            ends = row["Source"], row["Destination"]
            if (row["Type"], row["Follow"]) == ("Hyperlink", "true") and all(
                one.startswith(home) for one in ends
            ):
                site.add_edge(*(becomes.get(one, one) for one in ends))
    site.remove_edges_from(list(nx.selfloop_edges(site)))
    cook("A site's internal PageRank", home)
    rows, depths = sheet("pages.xlsx"), nx.shortest_path_length(site, home)
    assert {page: rank for page, rank, *_ in rows} == close(ranks(site))
    assert {page: rest for page, _, *rest in rows} == {
        page: [depths.get(page, "inf"), site.in_degree[page]] for page in site
    }


def test_a_site():
    chance, pages = random.Random(1), [HOME, *(f"{HOME}{n}" for n in range(40))]
    rows = [
        (
            chance.choice(["Hyperlink"] * 4 + ["Image"]),
            chance.choice(pages),
            chance.choice([*pages, *["https://social.example/", "https://example.org.other.example/"] * 5]),
            chance.choice(["true"] * 4 + ["false"]),
        )
        for _ in range(250)
    ]
    save("all_inlinks.csv", "Type Source Destination Follow", rows)
    save("redirects.csv", "Address Redirect", [pages[1:3], pages[2:4], (pages[4], HOME)])
    check_site(HOME, {pages[1]: pages[3], pages[2]: pages[3], pages[4]: HOME})


def test_a_real_site(shared):
    shutil.copy(shared / "data" / "formats" / "all_inlinks.csv", ".")
    save("redirects.csv", "Source Destination", [])
    check_site(pl.read_csv("all_inlinks.csv")["Source"].min(), {})


def test_recommendations():
    igraph = pytest.importorskip("igraph")
    chance = random.Random(2)
    ratings = [
        (user, film, chance.randint(2, 5)) for user in range(25) for film in chance.sample(range(40), 9)
    ]
    save("ratings.csv", "userId movieId rating", ratings)
    save("movies.csv", "movieId title", [(film, f"Film {film}") for film in range(40)])
    cook("Recommendations")
    for name, least, side, top in ("for_users.csv", 0, "left", 10), ("similar_films.csv", 4, "right", 5):
        liked = igraph.Graph.TupleList(
            (f"left:{u}", f"right:{f}") for u, f, stars in ratings if stars >= least
        )
        rows, ids = pl.read_csv(name), liked.vs["name"]
        assert rows["title"].to_list() == [one.replace("right:", "Film ") for one in rows["vertex"]]
        for seed in (one for one in ids if one.startswith(side)):
            scores = dict(zip(ids, liked.personalized_pagerank(reset_vertices=seed), strict=True))
            known = {seed, *liked.vs[liked.neighbors(seed)]["name"]}
            films = {
                one: score for one, score in scores.items() if one.startswith("right") and one not in known
            }
            found = [films[one] for one in rows.filter(seed=seed)["vertex"]]
            assert found == pytest.approx(sorted(films.values(), reverse=True)[:top], rel=1e-2)


@pytest.fixture
def facts():
    chance, entities = (
        random.Random(3),
        ["Marie Curie", "M. Curie", "radium", *(f"entity {n}" for n in range(20))],
    )
    subjects = entities + [f"passage:{n}" for n in range(15)]
    rows = [(chance.choice(subjects), "about", chance.choice(entities), chance.random()) for _ in range(150)]
    save("facts.csv", "subject predicate object weight", rows)
    save("aliases.csv", "", [("M. Curie", "Marie Curie")])
    return nx.MultiGraph((subject, other, {"weight": weight}) for subject, _, other, weight in rows)


def assert_top(found, scores, count):
    best = sorted(scores, key=scores.get, reverse=True)[:count]
    assert found == [(one, pytest.approx(scores[one], abs=1e-4)) for one in best]


def test_retrieval(facts):
    merged = nx.relabel_nodes(facts, {"M. Curie": "Marie Curie"})
    scores = ranks(merged, alpha=0.5, personalization={"Marie Curie": 2, "radium": 1})
    passages = {one: score for one, score in scores.items() if one.startswith("passage:")}
    assert_top(cook("Retrieval from a knowledge graph")["passages"], passages, 5)


def test_serving(facts):
    server, new = cook("Serving while the graph changes"), [("radium", f"new {n}", 1.0 + n) for n in range(4)]

    async def learn_and_answer():
        await asyncio.gather(*(asyncio.to_thread(server["learn"], server["engine"], [row]) for row in new))
        return await server["answer"](["radium"])

    facts.add_weighted_edges_from(new)
    with server["engine"]:
        assert_top(asyncio.run(learn_and_answer()), ranks(facts, personalization={"radium": 1}), 10)


def test_trustrank():
    web = nx.gnm_random_graph(50, 130, seed=4, directed=True)
    save("links.csv", "source target", web.edges)
    web = nx.DiGraph(web.edges)
    save("good.txt", "", [[1], [2], [999]])
    save("spam.txt", "", [[7], [8]])
    cook("TrustRank, both ways")
    rows = pl.read_csv("suspects.csv")
    assert rows["distrust"].is_sorted(descending=True)
    assert dict(rows["vertex", "trust"].rows()) == close(ranks(web, personalization={1: 1, 2: 1}))
    assert dict(rows["vertex", "distrust"].rows()) == close(
        ranks(web.reverse(), personalization={7: 1, 8: 1})
    )
    assert dict(rows["vertex", "pagerank"].rows()) == close(ranks(web))


def test_a_daily_pipeline():
    chance, countries = random.Random(5), {f"{n:04}": ["NO", "NA", "SE"][n % 3] for n in range(80)}
    payments = [
        (*chance.sample(list(countries), 2), chance.randint(1, 99), f"2024-05-0{chance.randint(1, 4)}")
        for _ in range(120)
    ]
    save("payments.csv", "from to amount day", payments)
    save("accounts.csv", "account country", countries.items())
    for since in "2024-05-02", "2024-05-03":
        cook("A daily pipeline", SINCE=since)
        recent = nx.MultiDiGraph((a, b, {"weight": amount}) for a, b, amount, day in payments if day >= since)
        expected = ranks(recent.subgraph(max(nx.weakly_connected_components(recent), key=len)))
        assert dict(pl.read_parquet("ranks.parquet").rows()) == close(expected)
        totals = sum((Counter({countries[account]: rank}) for account, rank in expected.items()), Counter())
        assert {country: total for country, _, total in sheet("countries.xlsx")} == close(totals)


@pytest.mark.parametrize(
    ("theirs", "ours"),
    re.findall(r"^\| `(.*)` \| `(.*)` \|$", SECTIONS["Coming from networkx"], re.MULTILINE),
)
def test_coming_from_networkx(theirs, ours):
    chance = random.Random(6)
    G = nx.relabel_nodes(nx.gnm_random_graph(12, 30, seed=6, directed=True), dict(enumerate("abcdefghijkl")))
    nx.add_path(G, "abdc")
    nx.set_edge_attributes(G, {edge: 1 + chance.random() for edge in G.edges}, "weight")
    U = nx.Graph(list(G.edges))
    names = {
        "nx": nx,
        "vf": vf,
        "G": G,
        "U": U,
        "g": vf.Graph.from_networkx(G),
        "u": vf.Graph.from_networkx(U),
    }
    expected, found = (eval(code, names | vars(vf.algorithms)) for code in (theirs, ours))
    if isinstance(expected, nx.Graph):
        assert dict(found.to_networkx().adj) == dict(expected.adj)
    elif isinstance(expected, dict):
        assert dict(found) == pytest.approx(expected, abs=1e-4)
    else:
        assert found == expected
