"""`related` and `personalized_pagerank` when they choose their own method, and filtered tops."""

import igraph
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import dense_pagerank, error, sparse_pagerank
from strategies import cases
from vertexflow.algorithms import iterations_needed, personalized_pagerank, related
from vertexflow.algorithms.pagerank.sweeps import LANES, Sweeps, sweeps, visits_and_bound

import vertexflow as vf
from vertexflow import generate


def truths(graph, seeds):
    teleports = np.zeros((graph.num_vertices, len(seeds)))
    teleports[seeds, np.arange(len(seeds))] = 1
    return sparse_pagerank(*graph.edges()[:2], graph.num_vertices, teleports).T


@given(cases(workers=(2, 1)), st.data())
@settings(max_examples=20)
def test_filtered_tops_are_certain(case, data):
    among = data.draw(st.none() | st.lists(st.integers(0, case.size - 1), min_size=1))
    exclude, include_seed = data.draw(st.booleans()), data.draw(st.booleans())
    damping, top = data.draw(st.sampled_from([0.85, 0.9, 0.3, 0])), data.draw(st.sampled_from([3, 1, 50]))
    with case.engine() as engine:
        answers = related(
            engine,
            range(min(case.size, 6)),
            top=top,
            among=among,
            exclude_neighbors=exclude,
            include_seed=include_seed,
            damping=damping,
        )
    for seed, found in answers.items():
        truth, bound = dense_pagerank(case, damping, {seed: 1}), answers.error_bounds[seed]
        barred = {b for a, b, _ in case.arcs() if a == seed and exclude} | (set() if include_seed else {seed})
        allowed = set(range(case.size) if among is None else among) - barred
        assert len(found) <= top and dict(found).keys() <= allowed
        assert sum(abs(score - truth[vertex]) for vertex, score in found) <= bound
        assert all(truth[vertex] > 1e-17 for vertex, _ in found), (
            "it listed a vertex that the seed cannot reach"
        )
        last = truth[found[-1][0]] + 0.01 * found[-1][1] if len(found) == top else 0
        assert max(truth[list(allowed - dict(found).keys())], default=0) <= last + 1e-9


@given(cases(workers=(2, 1)), st.sampled_from([0.85, 0.95, 0.2]), st.sampled_from([0.3, 1e-3, 1e-10]))
@settings(max_examples=20)
def test_sweeps_keep_their_bound_in_every_lane(case, damping, tol):
    seeds = list(range(min(case.size, LANES + 2)))
    with case.engine() as engine:
        found = engine.run_each(sweeps(Sweeps, engine.graph, damping, tol), seeds, message=1.0, top=case.size)
    for seed, total, bound in zip(seeds, *visits_and_bound(found.final), strict=True):
        visits = dict(found[seed])
        scores = np.array([visits[vertex] for vertex in range(case.size)]) / total
        assert np.abs(scores - dense_pagerank(case, damping, {seed: 1})).sum() <= bound <= tol


def test_sweeps_survive_one_way_chains_on_which_an_overshoot_grows():
    size = 20_000
    steps, jumps = np.arange(size), np.random.default_rng(0).integers(size, size=(2, size // 20))
    graph = vf.Graph.from_edges(np.r_[steps, jumps[0]], np.r_[(steps + 1) % size, jumps[1]])
    # Beside a large clique, nearly all edges run both ways, and the sweeps overshoot from the start.
    clique = [(size + a, size + b) for a in range(400) for b in range(400) if a != b]
    for ring in graph, graph.reverse(), graph.with_edges(add=clique):
        with vf.Engine(ring) as engine:
            found = engine.run_each(sweeps(Sweeps, engine.graph, 0.85, 1e-9), [0, 7], message=1.0, top=1)
        totals, bounds = visits_and_bound(found.final)
        assert np.abs(found.values / totals - truths(ring, [0, 7]).max(axis=1)).max() <= bounds.max() <= 1e-9
        assert found.stats["supersteps"] < 1.3 * iterations_needed(0.85, 1e-9)


@pytest.mark.parametrize("workers", [1, 2])
def test_a_small_world_is_swept_and_a_grid_is_pushed(workers):
    pairs = np.random.default_rng(0).integers(3000, size=(2, 20_000))
    for graph, method in (
        (vf.Graph.from_edges(*pairs, directed=False), "sweeps"),
        (generate.grid(250_000), "push"),
    ):
        seeds = np.arange(40) * (graph.num_vertices // 41)
        with vf.Engine(graph, workers) as engine:
            answers, single = related(engine, seeds), personalized_pagerank(engine, [seeds[3]])
        [truth] = truths(graph, seeds[3:4])
        assert single.stats["method"] == method
        assert error(single, truth) <= single.error_bound <= (1e-4 if method == "sweeps" else 1e-2)
        assert answers.stats["seeds_swept"] == (40 if method == "sweeps" else 0)
        truth[seeds[3]] = 0
        assert truth[list(dict(answers[seeds[3]]))].tolist() == pytest.approx(
            np.sort(truth)[:-11:-1], rel=0.01
        )


@pytest.mark.parametrize(("workers", "damping"), [(1, 0.85), (1, 0.6), (2, 0.85)])
def test_a_few_seeds_that_are_not_local_are_filtered_too(workers, damping):
    pairs = np.random.default_rng(0).integers(3000, size=(2, 20_000))
    graph, theirs = vf.Graph.from_edges(*pairs), igraph.Graph(3000, pairs.T, True).simplify(loops=False)
    is_even = graph.ids % 2 == 0
    with vf.Engine(graph, workers) as engine:
        answers = related(
            engine, graph.ids < 2, among=is_even, exclude_neighbors=True, ignore_unknown=True, damping=damping
        )
    assert answers.stats["seeds_swept"] == 2 and answers.get(2) is None
    for seed in 0, 1:
        truth = is_even * theirs.personalized_pagerank(damping=damping, reset_vertices=[seed])
        truth[[seed, *theirs.successors(seed)]] = 0
        found, scores = map(list, zip(*answers.get(seed), strict=True))
        assert np.abs(truth[found] - scores).sum() <= answers.error_bounds[seed]
        assert truth[found] == pytest.approx(np.sort(truth)[:-11:-1], rel=0.01)


def test_candidates_beyond_the_first_push_are_found():
    graph = generate.grid(40_000)
    [truth], far = truths(graph, [20_100]), [20_100 + 16, 20_100 + 17, 20_100 + 18]
    assert not related(graph, [20_100], among=far, epsilon=1e-7)[20_100]
    assert dict(related(graph, [20_100], among=far, top=2)[20_100]) == pytest.approx(
        {vertex: truth[vertex] for vertex in far[:2]}, abs=1e-9
    )


@pytest.fixture
def ratings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pairs = np.unique((np.random.default_rng(0).random((900, 2)) ** 2 * (60, 150)).astype(int), axis=0)
    (tmp_path / "ratings.csv").write_text("userId,movieId\n" + "".join(f"{a},{b}\n" for a, b in pairs))
    (tmp_path / "films.txt").write_text("right:0\nright:1\nright:2\nright:9999\n")
    return [(f"left:{a}", f"right:{b}") for a, b in pairs]


def test_each_user_gets_the_unrated_films_that_igraph_ranks_first(ratings, cli):
    status, out, _ = cli("related ratings.csv --bipartite --from left --among right --exclude-neighbors")
    rows, theirs = [line.split("\t") for line in out.splitlines()[1:]], igraph.Graph.TupleList(ratings)
    assert status == 0
    for user in {user for user, _ in ratings}:
        scores = dict(
            zip(theirs.vs["name"], theirs.personalized_pagerank(reset_vertices=[user]), strict=True)
        )
        unrated = {film for _, film in ratings} - {film for other, film in ratings if other == user}
        ours = [film for seed, film, _ in rows if seed == user]
        assert set(ours) <= unrated
        assert [scores[film] for film in ours] == pytest.approx(
            sorted(map(scores.get, unrated))[:-11:-1], rel=0.01
        )


def test_sets_of_vertices_on_the_command_line(ratings, cli):
    command = "related ratings.csv --bipartite --from left:3 --among films.txt --among right:5"
    assert "unknown candidate 'right:9999'" in cli(command)[2]
    _, out, said = cli(command, "--ignore-unknown")
    assert {line.split("\t")[1] for line in out.splitlines()[1:]} == {
        f"right:{film}" for film in (0, 1, 2, 5)
    }
    assert "Candidates ignored" in said
    assert "overwrite an input" in cli(command, "--stats", "films.txt")[2]
    assert "--bipartite" in cli("related ratings.csv --no-bipartite --from left")[2]
    assert "needs --each" in cli("ppr ratings.csv --bipartite --seed left:3 --among right")[2]
    assert "'left:3' or 'right:3'" in cli("related ratings.csv --bipartite --from 3")[2]
    assert "not both" in cli(command, "--seed", "left:4")[2]


def test_answers_show_as_a_table_of_text():
    answers = related(vf.Graph.from_edges(["<b>", "x"], ["x", "<b>"]))
    assert "<td>&lt;b&gt;</td><td>x</td>" in answers._repr_html_()
    assert repr(answers).splitlines()[1].split() == ["seed", "vertex", "score"]
    assert "0 rows" in repr(related(vf.Graph.from_edges(["a"], ["b"]), ["b"]))
