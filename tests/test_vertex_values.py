"""Values by id mean the same in every argument, and no result shows a sentinel or a false 0."""

import math
import pickle
from collections import Counter

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from oracles import dense_pagerank, error
from strategies import Case
from vertexflow.algorithms import hits, lcc, pagerank, personalized_pagerank, related, topic_pagerank, wcc

import vertexflow as vf
from vertexflow import errors

SIZE = 12
CASE = Case(SIZE, [(at, (at + 1) % SIZE) for at in range(SIZE)] + [(7, 2), (9, 2)], None, True, [], 1, "auto")
RING = CASE.graph()
NAMED = vf.Graph.from_edges(["DE", "FR", "IT"], ["FR", "US", "DE"])
FRAME = pd.DataFrame({"account": [4, 9], "weight": [3.0, 1.0]})

WEIGHTS = {
    "dict": {4: 3, 9: 1},
    "text keys": {"9": 1, "4": 3},
    "pair": ([9, 4], [1, 3]),
    "pair of tuples": ((9, 4), (1, 3)),
    "pair of columns": (FRAME.account, FRAME.weight),
    "pair of polars columns": (pl.Series([4, 9]), pl.Series([3, 1])),
    "Series": pd.Series({9: 1.0, 4: 3.0}),
    "indexed column": FRAME.set_index("account").weight,
    "grouped": pd.DataFrame({"account": [4, 9, 4, 4]}).groupby("account").size(),
    "sparse result": vf.Result(RING, {"x": np.array([3.0, 1.0])}, {}, np.array([4, 9], np.uint32)),
    "other graph's result": vf.Result(vf.Graph.from_edges([4], [9]), {"x": np.array([3.0, 1.0])}, {}),
}
IDS = {
    "list with a repeat": [9, 4, 9],
    "tuple": (4, 9),
    "set": {4, 9},
    "array": np.array([4, 9]),
    "column": FRAME.account,
    "column of floats": FRAME.account.astype(float),
    "column of text": FRAME.account.astype(str),
    "filtered column": pd.DataFrame({"account": [4, 9]}, index=[50, 70]).account,
    "networkx nodes": nx.path_graph([4, 9]).nodes,
    "index": pd.Index([4, 9]),
    "polars column": pl.Series([4, 9]),
}


class Hold(vf.Program):
    held = vf.State(float, default=-5)
    message = vf.Message(float, combine="sum")

    def compute(self, v):
        if v.has_message:
            v.held = v.message
        v.vote_to_halt()


class Shapes(vf.Program):
    pair = vf.State(float, size=2, default=math.inf)
    parent = vf.State(vf.VertexIndex)

    def compute(self, v):
        v.vote_to_halt()


def run(program, graph=RING, **options):
    return vf.run(graph, program, interpreted=True, **options)


def stopped(algorithm, *arguments, **options):
    with pytest.raises(vf.NotConverged) as caught:
        algorithm(*arguments, **options)
    return caught.value.result


@pytest.mark.parametrize("given", WEIGHTS.values(), ids=WEIGHTS)
def test_every_argument_reads_values_by_id_alike(given):
    plain = {4: 3, 9: 1}
    truth = dense_pagerank(CASE, seeds=plain)
    assert error(pagerank(RING, seeds=given), truth) < 1e-9
    assert error(personalized_pagerank(RING, given, tol=1e-9), truth) < 1e-9
    assert error(topic_pagerank(RING, {"one": given})["one"], truth) < 1e-9
    assert run(Hold(held=given)) == run(Hold(), start=given) == dict.fromkeys(range(SIZE), -5) | plain
    first = stopped(pagerank, RING, warm_start=given, max_iterations=0)
    assert first[4] - first[0] == pytest.approx(3 * (first[9] - first[0])) and first[9] > first[0]
    with pytest.raises(vf.InputError, match="id alone"):
        related(RING, given)


@pytest.mark.parametrize("given", IDS.values(), ids=IDS)
def test_every_argument_reads_ids_alike(given):
    assert error(pagerank(RING, seeds=given), dense_pagerank(CASE, seeds={4: 1, 9: 1})) < 1e-9
    assert list(run(Hold(), start=given, sparse=True)) == sorted(related(RING, given)) == [4, 9]


@pytest.mark.parametrize(
    ("given", "complaint"),
    [
        (pd.Series([4, 9]), "cannot tell"),
        (pd.DataFrame({"account": [1, 4, 9]}).account[1:], "cannot tell"),
        (pd.DataFrame({"account": [4, 99]}).account, "unknown .* '99'"),
        (pd.Series([0.5, 0.25], index=[4, 4]), "'4' is given more than one value"),
        ({4: 1, "4": 2}, "more than one value"),
        (([*range(SIZE)] * 20, [1] * 20 * SIZE), "more than one value"),
        (([4, 9], [1]), "2 ids and 1 values"),
        (FRAME, "which column"),
        (np.eye(SIZE)[4], "ids or values"),
    ],
)
def test_what_is_ambiguous_is_refused(given, complaint):
    for use in (
        lambda: pagerank(RING, seeds=given),
        lambda: run(Hold(), start=given),
        lambda: personalized_pagerank(RING, given),
    ):
        with pytest.raises(vf.InputError, match=complaint):
            use()


def test_a_column_of_first_values_is_in_id_order():
    graph = vf.Graph.from_edges([1, 2], [2, 3])
    for column in [7, 8, 9], pd.Series([7, 8, 9]), pl.Series([7, 8, 9]):
        assert run(Hold(held=column), graph) == {1: 7, 2: 8, 3: 9}


@pytest.mark.parametrize("first", [{"pair": {1: 0.5, 2: 0.25}}, {"pair": [1.0]}, {"parent": [3]}])
def test_first_values_of_the_wrong_shape_are_not_spread(first):
    with pytest.raises(vf.InputError, match="for each vertex"):
        run(Shapes(**first))


def test_a_first_message_is_not_rounded():
    class Whole(Hold):
        message = vf.Message(int, combine="sum")

    with pytest.raises(vf.InputError, match="type int"):
        run(Whole(), start={4: 0.5})


@pytest.mark.parametrize(("graph", "one", "other"), [(RING, 0, 4), (NAMED, "DE", "US")])
def test_vectors_and_vertices_go_out_and_in_again(graph, one, other):
    first = run(Shapes(pair={one: [1, 2]}, parent={one: other}), graph)
    parents = vf.Result(graph, {"parent": first.fields["parent"]}, {})
    again = run(Shapes(pair=first, parent=parents), graph)
    assert again.to_polars().rows()[:2] == [(one, 1, 2, other), (graph.ids[1], math.inf, math.inf, None)]


def test_an_omitted_vertex_has_the_value_that_it_began_with():
    for program in Hold(), Hold(held=2), Hold(held={3: 8}), Hold(held=np.arange(SIZE)), Shapes(parent=5):
        sparse, whole = run(program, start=[4], sparse=True), run(program, start=[4])
        assert [sparse[vertex] for vertex in whole] == whole.values.tolist()
        assert sparse.dense().to_polars().equals(whole.to_polars())
        assert (list(sparse), 3 in sparse, sparse.get(3, "none")) == ([4], False, "none")


def test_a_result_is_a_dict_to_other_libraries():
    ranks = pagerank(NAMED)
    plain = dict(zip(NAMED.ids, ranks.fields["score"], strict=True))
    assert dict(ranks) == {**ranks} == Counter(ranks) == pd.Series(ranks).to_dict() == plain == ranks
    assert pd.Series(["US", "DE"]).map(ranks).tolist() == [plain["US"], plain["DE"]]
    assert (max(ranks, key=ranks.get), ranks.get("XX")) == ("US", None)
    assert sum(ranks.values()) == pytest.approx(1)
    nx.set_node_attributes(links := nx.path_graph(["DE", "FR"]), ranks, "rank")
    assert links.nodes["FR"]["rank"] == plain["FR"]
    assert dict(related(NAMED, ["FR"])).keys() == {"FR"}


def test_a_results_values_are_still_an_array():
    values = pagerank(NAMED).values
    plain = np.array(values.tolist())
    assert repr(values) == repr(plain) and isinstance(values.sum(), float)
    assert type(values * 2) is type(pickle.loads(pickle.dumps(values))) is np.ndarray
    assert pd.DataFrame({"id": NAMED.ids}).assign(rank=values)["rank"].tolist() == plain.tolist()
    assert pl.Series(values).to_list() == plain.tolist()


@pytest.mark.parametrize("cap", range(1, 15))
def test_a_ranking_cut_short_is_normalised_and_within_its_bound(cap):
    for algorithm, asked in (pagerank, {"tol": 1e-12}), (personalized_pagerank, {"epsilon": 1e-12}):
        partial = stopped(algorithm, RING, seeds=[4], max_supersteps=cap, workers=2, **asked)
        assert (list(partial.fields), partial.stats["converged"]) == (["score"], False)
        assert partial.values.sum() == pytest.approx(1, abs=1e-12)
        assert error(partial, dense_pagerank(CASE, seeds={4: 1})) <= partial.error_bound


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("cap", [1, 2, 3])
def test_components_cut_short_are_labelled_with_connected_ids(cap, sparse):
    graph = vf.Graph.from_edges(list("abcdxy"), list("bcdeyz"))
    partial = stopped(wcc, graph, max_supersteps=cap, sparse=sparse)
    assert all(partial[one] <= one and (partial[one] < "x") == (one < "x") for one in graph.ids)
    assert wcc(graph, sparse=sparse) == dict.fromkeys("abcde", "a") | dict.fromkeys("xyz", "x")


@pytest.mark.parametrize("cap", [1, 2])
def test_clustering_and_hits_cut_short_show_no_false_zero(cap):
    assert np.isnan(stopped(lcc, RING, max_supersteps=cap).values).all()
    for scores in stopped(hits, RING, max_supersteps=cap).fields.values():
        assert scores.min() > 0 and scores.sum() == pytest.approx(1)


@pytest.mark.parametrize("scale", [5e-324, 1e-200, 1e-49, 1e49, 1e200, 3e307])
def test_hits_is_the_same_at_any_scale(scale):
    matrix = np.array([[0, 3, 2], [0, 0, 1], [1, 0, 0]], float)
    hubs, _, authorities = map(abs, np.linalg.svd(matrix))
    scores = hits(vf.Graph.from_edges(*matrix.nonzero(), matrix[matrix > 0] * scale))
    assert scores.values == pytest.approx(authorities[0] / authorities[0].sum(), abs=1e-8)
    assert scores.fields["hub"] == pytest.approx(hubs[:, 0] / hubs[:, 0].sum(), abs=1e-8)


def test_hits_without_links_is_all_zero():
    assert not np.any([*hits(vf.Graph.from_edges([1], [2], [0])).fields.values()])


def test_errors_survive_pickling():
    for kind in errors.InputError, errors.CompileError, errors.NotApplicable, errors.RunError:
        copy = pickle.loads(pickle.dumps(kind("why")))
        assert (type(copy), str(copy)) == (kind, "why")
    copy = pickle.loads(pickle.dumps(vf.NotConverged("why", ranks := pagerank(NAMED))))
    assert (str(copy), copy.result) == ("why", ranks)


def test_row_labels_and_masks_are_not_mistaken_for_values():
    class Keep(vf.Program):
        x = vf.State(float)

        def compute(self, v):
            v.vote_to_halt()

    graph = vf.Graph.from_edges([0, 1, 2], [1, 2, 3])
    with pytest.raises(vf.InputError, match="only numbers its rows"):
        vf.by_id(graph, pd.DataFrame({"account": [3, 2]}).rename_axis("row").account)
    column = pd.DataFrame({"id": [3, 2, 1, 0], "x": [0.3, 0.2, 0.1, 0.0]}).sort_values("id").x
    with pytest.raises(vf.InputError, match="only numbers its rows"):
        vf.run(graph, Keep(x=column), interpreted=True)
    with pytest.raises(vf.InputError, match="not a mask"):
        vf.run(graph, Keep(), start=pd.Series({0: True, 2: False}), interpreted=True)
