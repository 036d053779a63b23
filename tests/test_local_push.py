"""Local push, alone and in batches."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from oracles import dense_pagerank, error
from strategies import cases
from vertexflow.algorithms import pagerank, personalized_pagerank, related

import vertexflow as vf
from vertexflow import generate


@given(cases(), st.data())
@settings(max_examples=40)
def test_push_keeps_its_bound(case, data):
    seeds = data.draw(st.dictionaries(st.integers(0, case.size - 1), st.sampled_from([1, 3]), min_size=1))
    damping = data.draw(st.sampled_from([0.85, 0.99, 0.7, 0]))
    truth = dense_pagerank(case, damping, seeds)
    with case.engine() as engine:
        for asked in (
            {"epsilon": 0.1},
            {"epsilon": 1e-3, "interpreted": True},
            {},
            {"tol": 0.01},
            {"tol": 1e-10},
        ):
            result = personalized_pagerank(engine, seeds, damping=damping, **asked)
            assert error(result, truth) <= result.error_bound <= asked.get("tol", 2.001)
            assert result.values.sum() == pytest.approx(1, abs=1e-11)
            assert result.values.min() > 0
            assert truth[result.ids].min() > 1e-17, "it scored a vertex that the seeds cannot reach"


@given(cases(), st.booleans())
def test_a_batch_gives_what_single_queries_give(case, include_seed):
    with case.engine() as engine:
        answers = related(engine, top=3, include_seed=include_seed, epsilon=1e-4)
        singles = [personalized_pagerank(engine, [seed], epsilon=1e-4) for seed in range(case.size)]
    for seed, single in enumerate(singles):
        best = [(vertex, score) for vertex, score in single.top(4) if include_seed or vertex != seed][:3]
        assert [score for _, score in answers[seed]] == [score for _, score in best]
        assert all(single[vertex] == score for vertex, score in answers[seed])
        assert answers.error_bounds[seed] == single.error_bound
    assert answers.stats["seeds_reaching_nothing"] == sum(len(single) == 1 for single in singles)
    assert answers.stats["traffic"]["values"] == sum(single.stats["traffic"]["values"] for single in singles)


@given(cases(workers=(1, 2)))
@settings(max_examples=8)
def test_a_batch_can_guarantee_an_error(case):
    seeds = list(range(min(case.size, 4)))
    with case.engine() as engine:
        answers = related(engine, seeds, top=case.size, include_seed=True, tol=1e-9)
    for seed in seeds:
        found = dict(answers[seed])
        distance = np.abs(
            [found.get(v, 0) for v in range(case.size)] - dense_pagerank(case, seeds={seed: 1})
        ).sum()
        assert distance <= answers.error_bounds[seed] <= 1e-9


def test_a_query_stays_local_and_is_not_disturbed_by_other_runs():
    graph = generate.grid(90_000)
    with vf.Engine(graph, workers=2, partitioner="hash") as engine:
        first = personalized_pagerank(engine, [45_150])
        personalized_pagerank(engine, [45_151], epsilon=1e-13)
        within_tol = personalized_pagerank(engine, [45_150], tol=0.05)
        again = personalized_pagerank(engine, [45_150])
        truth = pagerank(engine, seeds=[45_150], tol=1e-11).values
    assert first.to_dict() == again.to_dict()
    assert 100 < len(first) < 3000 > len(within_tol)
    assert error(first, truth) <= first.error_bound < 0.01
    assert 0 < first.stats["traffic"]["values"] < first.stats["traffic"]["messages"]


def test_more_seeds_than_one_group_holds():
    ring = vf.Graph.from_edges(np.arange(2500), (np.arange(2500) + 1) % 2500)
    seen = []
    answers = related(
        ring, top=2, epsilon=1e-2, workers=2, progress=lambda step: seen.append(step["queries"])
    )
    assert answers.to_polars()["vertex"].to_list() == [
        (seed + hop) % 2500 for seed in range(2500) for hop in (1, 2)
    ]
    assert seen == [1024, 2048, 2500]


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"seeds": ["a", "zz"]}, "unknown seed 'zz'"),
        ({"seeds": []}, "at least one seed"),
        ({"seeds": ["a"], "epsilon": 0}, "epsilon"),
        ({"seeds": ["a"], "epsilon": 1e-3, "tol": 1e-3}, "either"),
        ({"seeds": ["a"], "tol": 1e-18}, "float64"),
    ],
)
@pytest.mark.parametrize("run", [personalized_pagerank, related])
def test_bad_settings_are_named(run, asked, message):
    with pytest.raises(vf.InputError, match=message):
        run(vf.Graph.from_edges(["a", "b"], ["b", "a"]), **asked)
