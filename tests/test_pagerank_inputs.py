"""Seeds and warm starts in the forms that a service or a daily pipeline has them."""

import numpy as np
import pandas as pd
import pytest
from vertexflow.algorithms import pagerank, personalized_pagerank

import vertexflow as vf

LINKS = vf.Graph.from_edges(["a", "a", "b", "c", "d"], ["b", "c", "c", "a", "a"])


@pytest.mark.parametrize(
    ("given", "known"), [(["a", "zz", "d"], ["a", "d"]), ({"zz": 5, "a": 3, "d": 1}, {"a": 3, "d": 1})]
)
@pytest.mark.parametrize("rank", [pagerank, personalized_pagerank])
def test_unknown_seeds_are_ignored_only_on_request(rank, given, known):
    result = rank(LINKS, seeds=given, ignore_unknown=True)
    assert result.to_dict() == rank(LINKS, seeds=known).to_dict()
    assert "1 of 3" in result.notes[0]
    with pytest.raises(vf.InputError, match="unknown seed 'zz'"):
        rank(LINKS, seeds=given)
    with pytest.raises(vf.InputError, match="none of the seeds"):
        rank(LINKS, seeds=["zz"], ignore_unknown=True)


def test_a_warm_start_is_a_path_or_a_frame(tmp_path):
    ranks = pagerank(LINKS)
    ranks.save(tmp_path / "ranks.parquet")
    ranks.save(tmp_path / "ranks.csv")
    frame = ranks.to_pandas()
    for earlier in (
        tmp_path / "ranks.parquet",
        str(tmp_path / "ranks.csv"),
        ranks.to_polars(),
        ranks.to_polars().to_arrow(),
        frame.set_index("vertex"),
        frame.assign(name="x")[["name", "score", "vertex"]],
        frame.set_axis(["page", "yesterday"], axis=1),
    ):
        warm = pagerank(LINKS, warm_start=earlier, tol=1e-6, solver="power")
        assert warm.notes == ("warm start: 100.0% of the vertices matched",)
        assert warm.stats["supersteps"] < 4
    with pytest.raises(vf.InputError, match="'vertex' and 'score'"):
        pagerank(LINKS, warm_start=pd.DataFrame({"page": ["a"], "x": [1], "y": [2]}))


def test_a_warm_start_may_be_missing_but_not_broken(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "links.csv").write_text("source,target\na,b\nb,a\nb,c\n")
    daily = "pagerank links.csv --warm-start ranks.csv --output ranks.csv"
    status, _, said = cli(daily)
    assert status == 2 and "--missing-ok" in said
    for note in "started cold", "100.0% of the vertices matched":
        status, _, said = cli(daily, "--missing-ok")
        assert status == 0 and note in said
    (tmp_path / "ranks.csv").write_text("vertex,score\na,high\n")
    assert cli(daily, "--missing-ok")[0] == 2


def test_a_side_names_its_vertices():
    ratings = vf.Graph.from_edges([1, 1, 2], [1, 3, 3], bipartite=True)
    assert dict(pagerank(ratings, seeds="right")) == dict(pagerank(ratings, seeds=["right:1", "right:3"]))
    assert vf.by_id(ratings, "left").indices.tolist() == [0, 1]
    assert vf.by_id(vf.Graph.from_edges(["left"], ["left:1"]), "left").indices.tolist() == [0]
    for graph in LINKS, vf.Graph.from_edges([1], [2]):
        with pytest.raises(vf.InputError, match="bipartite"):
            pagerank(graph, seeds="left")


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".parquet", ".xlsx"])
def test_a_warm_start_finds_its_scores_among_labels_and_other_measures(tmp_path, suffix):
    ranks, path = pagerank(LINKS), tmp_path / f"ranks{suffix}"
    vf.table({"a": "Home, at last"}, links=LINKS.in_degree, pagerank=ranks, hops=LINKS.out_degree).save(path)
    ids, scores = vf.read_id_table(path, prefer=["score", "pagerank"])
    assert dict(zip(ids, scores, strict=True)) == pytest.approx(ranks.to_dict())
    assert pagerank(LINKS, warm_start=path).stats["supersteps"] == 2


def test_a_looser_tolerance_takes_no_more_supersteps_on_citations():
    citing = np.repeat(np.arange(1, 3000), 5)
    cited = (citing * np.random.default_rng(0).random(len(citing)) ** 0.1).astype(int)
    with vf.Engine(vf.Graph.from_edges(citing, cited)) as engine:
        steps = [pagerank(engine, seeds=[2999], tol=tol).stats["supersteps"] for tol in (1e-2, 1e-4, 1e-9)]
    assert steps == sorted(steps)
