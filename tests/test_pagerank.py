"""Global PageRank: every solver stays within the bound that it reports."""

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import dense_pagerank, error, google_matrix, vector
from strategies import Case, cases
from vertexflow.algorithms import exact_pagerank, iterations_needed, pagerank, topic_pagerank

import vertexflow as vf
from vertexflow import generate

LINKS = vf.Graph.from_edges(["a", "a", "b", "c", "c"], ["b", "c", "c", "a", "d"])


def weights_for(case):
    return st.dictionaries(
        st.integers(0, case.size - 1), st.sampled_from([1, 3, 0.01]), min_size=1, max_size=3
    )


@given(cases(), st.data())
@settings(max_examples=50)
def test_every_solver_keeps_its_bound(case, data):
    asked = {
        "damping": data.draw(st.sampled_from([0.85, 0.99, 0.5, 0])),
        "seeds": data.draw(st.none() | weights_for(case)),
        "dangling": data.draw(st.sampled_from(["teleport", "uniform"]) | weights_for(case)),
    }
    tol, truth = data.draw(st.sampled_from([1e-9, 1e-3, 1e-11])), dense_pagerank(case, **asked)
    warm = dict(enumerate(np.random.default_rng(case.size).random(case.size + 2)))
    with case.engine() as engine:
        results = [
            pagerank(engine, tol=tol, **asked),
            pagerank(engine, tol=tol, solver="power", **asked),
            pagerank(engine, tol=tol, warm_start=warm, **asked),
            exact_pagerank(engine, **asked),
        ]
    for result in results:
        assert error(result, truth) <= result.error_bound <= tol
        assert result.values.min() >= 0
        assert result.values.sum() == pytest.approx(1, abs=1e-12)


@given(cases(), st.integers(0, 6))
def test_iterations_are_synchronous_steps_and_their_traffic_is_the_cut(case, count):
    uniform = vector(case.size, None)
    expected = uniform
    for _ in range(count):
        expected = 0.85 * expected @ google_matrix(case, uniform) + 0.15 * uniform
    with case.engine() as engine:
        result, interpreted = (pagerank(engine, iterations=count, interpreted=how) for how in (False, True))
    assert error(result, expected) < 1e-14
    assert np.array_equal(result.values, interpreted.values)
    assert error(result, dense_pagerank(case)) <= result.error_bound

    owner = case.owners
    cut = [(source, target) for source, target, _ in case.arcs() if owner[source] != owner[target]]
    combined, mirrored = {(owner[a], b) for a, b in cut}, {(a, owner[b]) for a, b in cut}
    values = {"raw": len(cut), "combine": len(combined), "mirror": len(mirrored)}
    assert result.stats["cut_edges"] == len(cut) // (1 if case.directed else 2)
    assert result.stats["supersteps"] == count + 1
    for step in result.stats["traffic"]["by_superstep"]:
        assert step["messages"] == len(cut)
        if case.routing in ("auto", "least"):
            assert bool(cut) <= step["values"] <= min(values.values())
        else:
            assert step["values"] == values[case.routing]


@given(cases(), st.data())
def test_what_the_seeds_cannot_reach_scores_exactly_zero(case, data):
    seeds = data.draw(weights_for(case))
    links = nx.DiGraph([(a, b) for a, b, weight in case.arcs() if weight])
    links.add_nodes_from(range(case.size))
    reached = set(seeds).union(*(nx.descendants(links, seed) for seed in seeds))
    with case.engine() as engine:
        for warm_start in (None, pagerank(engine)):
            scores = pagerank(engine, seeds=seeds, warm_start=warm_start).to_dict()
            assert not any(score for vertex, score in scores.items() if vertex not in reached)


def test_a_warm_start_leaves_nothing_behind_an_edge_of_weight_zero():
    graph = vf.Graph.from_edges(["s", "s", "x"], ["s", "x", "x"], weights=[1, 0, 1])
    assert pagerank(graph, seeds=["s"], warm_start=pagerank(graph))["x"] == 0


@given(cases(workers=(1, 2)), st.data())
@settings(max_examples=15)
def test_a_mix_of_topics_equals_a_direct_run(case, data):
    seeds = {"art": data.draw(weights_for(case)), "law": data.draw(weights_for(case))}
    dangling = data.draw(st.sampled_from(["teleport", "uniform"]))
    teleport = 3 * vector(case.size, seeds["art"]) + vector(case.size, seeds["law"])
    with case.engine() as engine:
        mixed = topic_pagerank(engine, seeds, dangling=dangling).mix({"art": 3, "law": 1})
    truth = dense_pagerank(case, seeds=dict(enumerate(teleport)), dangling=dangling)
    assert error(mixed, truth) <= mixed.error_bound <= 1e-9


@pytest.mark.parametrize("solver", ["auto", "power"])
@pytest.mark.parametrize("workers", [1, 2, 3])
def test_a_large_star_at_high_damping(solver, workers):
    leaves, damping = 100_000, np.longdouble(0.99)
    star = vf.Graph.from_edges(np.zeros(leaves, int), np.arange(1, leaves + 1), directed=False)
    hub = (damping + (1 - damping) / (leaves + 1)) / (1 + damping)
    result = pagerank(star, damping=0.99, solver=solver, workers=workers)
    assert error(result, np.array([hub, *[(1 - hub) / leaves] * leaves])) <= result.error_bound <= 1e-9


@pytest.mark.parametrize("solver", ["auto", "power"])
@pytest.mark.parametrize("damping", [0.85, 0.99])
def test_the_least_tol_that_is_accepted_is_reached(solver, damping):
    ring = Case(30, [(at, (at + 1) % 29) for at in range(30)] + [(3, 17)], None, True, [], 1, "auto")
    with pytest.raises(vf.InputError, match="float64 cannot certify") as refusal:
        pagerank(ring.graph(), damping=damping, tol=1e-16)
    least = float(str(refusal.value).split()[5].rstrip(","))
    result = pagerank(ring.graph(), damping=damping, tol=least, solver=solver)
    assert error(result, dense_pagerank(ring, damping)) <= result.error_bound <= least


@pytest.mark.parametrize("cap", [0, 2, 5, 6, 9])
def test_hitting_the_cap_raises_with_a_true_partial_result(cap):
    ring = Case(30, [(at, (at + 1) % 29) for at in range(30)] + [(17, 3)], None, False, [], 1, "auto")
    with pytest.raises(vf.NotConverged, match=f"did not converge in {cap} iterations") as stopped:
        pagerank(ring.graph(), max_iterations=cap, tol=1e-12)
    partial = stopped.value.result
    assert error(partial, dense_pagerank(ring)) <= partial.error_bound
    assert (partial.stats["converged"], len(partial.stats["residuals"])) == (False, cap)


def test_the_default_solver_takes_fewer_sweeps_and_repeats_to_the_bit():
    graph = generate.web(5000)
    first, again, power = (pagerank(graph, workers=2, solver=solver) for solver in ("auto", "auto", "power"))
    assert np.array_equal(first.values, again.values)
    assert first.stats["supersteps"] < 0.7 * power.stats["supersteps"] < iterations_needed()


def test_a_run_that_is_stopped_while_it_settles_gives_scores_that_sum_to_one():
    with pytest.raises(vf.NotConverged) as stopped:
        pagerank(generate.web(5000), max_supersteps=8)
    partial = stopped.value.result
    assert partial.values.sum() == pytest.approx(1, abs=1e-12)
    assert error(partial, pagerank(partial.graph).values) <= partial.error_bound


@pytest.mark.parametrize("workers", [1, 3])
def test_a_deep_acyclic_graph_takes_a_few_supersteps_in_any_order(workers):
    path = np.arange(3000)[::-1]
    result = pagerank(vf.Graph.from_edges(path[:-1], path[1:]), workers=workers, damping=0.99)
    visits = (1 - 0.99 ** (np.arange(3000) + 1.0))[::-1]
    assert error(result, visits / visits.sum()) <= result.error_bound <= 1e-9
    assert result.stats["supersteps"] < 20


def test_dangling_rank_that_lands_apart_from_the_seeds_still_beats_power_iteration():
    graph, asked = generate.web(5000), {"dangling": "uniform", "damping": 0.95}
    auto, power = (pagerank(graph, seeds=graph.ids[:3], solver=how, **asked) for how in ("auto", "power"))
    assert error(auto, power.values) <= auto.error_bound + power.error_bound
    assert auto.stats["supersteps"] < 0.5 * power.stats["supersteps"]


def test_a_warm_start_survives_changes_to_the_graph():
    sources, targets = np.random.default_rng(0).integers(0, 2000, (2, 4000))
    before = pagerank(vf.Graph.from_edges(sources, targets))
    after = vf.Graph.from_edges([*map(str, sources[3:]), "new"], [*map(str, targets[3:]), "7"])
    cold, warm = pagerank(after, solver="power"), pagerank(after, solver="power", warm_start=before)
    assert error(warm, cold.values) <= cold.error_bound + warm.error_bound
    assert warm.stats["supersteps"] < cold.stats["supersteps"]
    assert warm.notes == (f"warm start: {1 - 1 / after.num_vertices:.1%} of the vertices matched",)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"seeds": ["zz"]}, "unknown seed 'zz'"),
        ({"seeds": {"a": 1, "b": -2}}, "seed 'b' has the weight -2"),
        ({"seeds": {"a": float("nan")}}, "seed 'a' has the weight nan"),
        ({"seeds": {"a": 0}}, "at least one seed"),
        ({"seeds": []}, "at least one seed"),
        ({"dangling": "nowhere"}, "dangling must be"),
        ({"damping": 1}, "damping"),
        ({"damping": float("nan")}, "damping"),
        ({"tol": float("nan")}, "tol"),
        ({"iterations": 3, "tol": 1e-3}, "cannot go with tol"),
        ({"iterations": -1}, "at least 0"),
        ({"solver": "magic"}, "solver"),
        ({"warm_start": ["a"]}, "warm start vertex needs a value"),
    ],
)
def test_bad_settings_are_named(asked, message):
    with pytest.raises(vf.InputError, match=message):
        pagerank(LINKS, **asked)


def test_weights_whose_shares_would_overflow_are_refused():
    with pytest.raises(vf.InputError, match="out-weights"):
        pagerank(vf.Graph.from_edges([1, 2], [2, 1], weights=[1e-320, 1]))
