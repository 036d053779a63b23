"""Why a vertex ranks: `explain`, `contributions`, and which way rankings are compared."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from oracles import dense_pagerank, error, google_matrix, vector
from strategies import cases
from vertexflow.algorithms import (
    bfs,
    compare_rankings,
    contributions,
    exact_pagerank,
    explain,
    pagerank,
    personalized_pagerank,
    topic_pagerank,
)

import vertexflow as vf
from vertexflow import generate

LINKS = vf.Graph.from_edges(["a", "a", "b", "c", "d"], ["b", "c", "c", "a", "c"])


def settings_for(case, data):
    vertices = st.integers(0, case.size - 1)
    seeds = data.draw(st.none() | st.dictionaries(vertices, st.sampled_from([1, 3]), min_size=1))
    return data.draw(vertices), data.draw(st.sampled_from([0.85, 0.95, 0])), seeds


@given(cases(workers=(1,)), st.data())
def test_links_and_restarts_make_up_the_rank(case, data):
    target, damping, seeds = settings_for(case, data)
    truth, links = dense_pagerank(case, damping, seeds), google_matrix(case, np.zeros(case.size))
    why = explain(case.graph(), target, damping=damping, seeds=seeds)
    supplies = {
        source: damping * truth[source] * links[source, target] for source in links[:, target].nonzero()[0]
    }
    assert {vertex: amount for vertex, amount, _ in why.to_list()} == pytest.approx(supplies, abs=1e-9)
    assert (np.diff(why.column("supplies")) <= 0).all()
    jumps = 1 - damping + damping * truth[~links.any(axis=1)].sum()
    assert why.restarts * why.rank == pytest.approx(jumps * vector(case.size, seeds)[target], abs=2e-9)
    assert why.restarts + why.column("share").sum() == pytest.approx(1 if why.rank else 0)


@given(cases(), st.data())
def test_contributions_keep_their_bound(case, data):
    target, damping, seeds = settings_for(case, data)
    links = google_matrix(case, np.zeros(case.size)).astype(float)
    visits = vector(case.size, seeds)[:, None] * np.linalg.inv(np.eye(case.size) - damping * links)
    truth, rank = visits[:, target] / visits.sum(), dense_pagerank(case, damping, seeds)[target]
    assert truth.sum() == pytest.approx(rank, abs=1e-13)
    with case.engine() as engine:
        for tol in None, 0.05, 1e-8:
            found = contributions(engine, target, damping=damping, seeds=seeds, tol=tol)
            assert error(found, truth) - 1e-15 <= found.error_bound <= (tol or 1e-3 * rank + 1e-10)


def test_contributions_stay_near_their_target():
    graph = generate.grid(90_000)
    found = contributions(graph, 45_150)
    assert len(found) < 5000 and found.top(1)[0][0] == 45_150
    assert abs(found.values.sum() - pagerank(graph)[45_150]) <= found.error_bound + 1e-9


def test_any_pagerank_can_be_explained_and_nothing_else():
    for ranks in (
        pagerank(LINKS, seeds=["a"], damping=0.5),
        exact_pagerank(LINKS, seeds=["a"], damping=0.5),
        personalized_pagerank(LINKS, ["a"], damping=0.5),
        topic_pagerank(LINKS, {"t": ["a"]}, damping=0.5).mix({"t": 1}),
    ):
        assert explain(ranks, "c").column("share").tolist() == pytest.approx([2 / 3, 1 / 3, 0], abs=1e-5)
    for wrong, complaint in (
        (lambda: explain(bfs(LINKS, "a"), "c"), "only a PageRank"),
        (lambda: explain(ranks, "c", damping=0.9), "already fixes"),
        (lambda: explain(ranks, "zz"), "unknown vertex 'zz'"),
        (lambda: contributions(LINKS, "zz"), "unknown target 'zz'"),
        (lambda: contributions(LINKS, "c", tol=1e-17), "float64"),
    ):
        with pytest.raises(vf.InputError, match=complaint):
            wrong()


def test_both_are_commands(tmp_path, cli):
    (file := tmp_path / "links.csv").write_text("source,target\na,b\na,c\nb,c\nc,a\n")
    status, out, said = cli("explain", file, "--id", "c")
    assert status == 0 and [line.split()[0] for line in out.splitlines()] == ["vertex", "b", "a"]
    assert "12.6% of it from restarts" in said
    status, out, _ = cli("contributions", file, "--id", "c", "--report", tmp_path / "page.html")
    assert status == 0
    assert sum(float(line.split()[1]) for line in out.splitlines()[1:]) == pytest.approx(0.3974, abs=1e-3)


def test_moves_go_from_the_baseline():
    old, new = (pagerank(vf.Graph.from_edges(["a", "b", "c"], [hub] * 3)) for hub in "ac")
    for compared in compare_rankings(before=old, after=new), compare_rankings(new, old):
        assert compared.movers(1) == [("c", 3, 1)]
        assert "rose" in repr(compared.movers(1)) and "as the baseline" in repr(compared)
    assert compare_rankings(new).baseline == "in-degree"
    with pytest.raises(vf.InputError, match="before=old, after=new"):
        compare_rankings(old, after=new)


def test_the_baseline_may_be_scores_by_id():
    new = pagerank(vf.Graph.from_edges(["a", "b", "c"], ["c"] * 3))
    compared = compare_rankings(before={"gone": 9.0, "c": 0.1, "b": 0.2, "a": 0.7}, after=new)
    assert compared.movers(1) == [("c", 3, 1)] and compared.before.tolist() == [0.7, 0.2, 0.1]
    with pytest.raises(vf.InputError, match="must be a Result"):
        compare_rankings(new.to_dict())


@pytest.mark.parametrize("last", [0, 9], ids=["a ring", "a dead end"])
def test_contributions_that_are_cut_short_are_lower_bounds(last):
    graph = vf.Graph.from_edges(range(9), [*range(1, 9), last])
    with pytest.raises(vf.NotConverged, match=r"^contributions did") as stopped:
        contributions(graph, 8, max_supersteps=3)
    partial, whole = stopped.value.result, contributions(graph, 8)
    assert list(partial.fields) == ["contribution"] and len(partial) == (0 if last else 3)
    assert all(0 < part <= whole[vertex] for vertex, part in partial.items())
