"""A store and checkpoints written in each format version still open, and give the right answers.

If a change fails these tests, users' files would fail too: give the format a new version and a migration, and
add a sample of it with `python tests/test_formats.py tests/formats/NAME.zip`.
"""

import contextlib
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from formats import saved_programs
from vertexflow.algorithms import bfs, cdlp, hits, kcore, lcc, pagerank, personalized_pagerank, sssp, wcc

import vertexflow as vf
from vertexflow import generate

FOLDER = Path(__file__).with_name("formats")
SAMPLES = sorted(FOLDER.glob("version-?.zip"))
RUNS = {  # with the superstep after which each was stopped
    "pagerank": (pagerank, 6),
    "power": (partial(pagerank, solver="power"), 3),
    "push": (partial(personalized_pagerank, seeds=["v0"], epsilon=1e-12), 3),
    "bfs": (partial(bfs, start="v0"), 2),
    "sssp": (partial(sssp, start="v0"), 2),
    "wcc": (wcc, 2),
    "cdlp": (cdlp, 3),
    "lcc": (lcc, 2),
    "kcore": (kcore, 2),
    "hits": (hits, 3),
}


def write_sample(archive):
    edges = generate.edges("web", 60, urls=False, weighted=True).to_polars()
    rows = "".join(f"v{source},v{target},{weight}\n" for source, target, weight in edges.rows())
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "edges.csv").write_text("source,target,weight\n" + rows)
        with vf.Engine(vf.partition(Path(folder, "edges.csv"), Path(folder, "store"), 2, "hash")) as engine:
            for name, (run, cap) in RUNS.items():
                with contextlib.suppress(vf.NotConverged):
                    run(engine, checkpoint=Path(folder, name), checkpoint_every=cap, max_supersteps=cap)
        shutil.make_archive(Path(archive).with_suffix(""), "zip", folder)


@pytest.fixture(scope="module", params=SAMPLES, ids=lambda sample: sample.stem)
def sample(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("sample")
    shutil.unpack_archive(request.param, folder)
    with vf.Engine(vf.read_graph(folder / "store")) as engine:
        yield folder, engine, vf.read_graph(folder / "edges.csv")


def test_the_store_holds_its_edges(sample):
    _, engine, graph = sample
    assert engine.graph.ids.tolist() == graph.ids.tolist()
    assert (engine.graph.to_scipy() != graph.to_scipy()).nnz == 0


@pytest.mark.parametrize("name", RUNS)
def test_the_checkpoint_resumes(sample, tmp_path, name):
    (folder, engine, graph), (run, cap) = sample, RUNS[name]
    saved = shutil.copytree(folder / name, tmp_path / name)  # because a slow run saves newer checkpoints
    resumed, expected = run(engine, checkpoint=saved), run(graph)
    assert resumed.stats["resumed_from"] == cap
    if expected.values.dtype.kind == "f":
        np.testing.assert_allclose(resumed.values, expected.values, atol=1e-8)
    else:
        assert resumed.to_dict() == expected.to_dict()


def test_a_checkpoint_resumes_under_a_higher_cap_on_iterations(sample):
    folder, engine, graph = sample
    ranks = pagerank(
        engine, solver="power", max_iterations=500, checkpoint=folder / "power", checkpoint_every=999
    )
    assert ranks.stats["resumed_from"] == RUNS["power"][1]
    np.testing.assert_allclose(ranks.values, pagerank(graph).values, atol=1e-8)


@pytest.mark.skipif(
    sys.version_info[:2] != (3, 11), reason="the sample knows its programs by Python 3.11's bytecode"
)
@pytest.mark.parametrize("name", saved_programs.RUNS)
def test_a_users_checkpoint_of_version_1_resumes(sample, tmp_path, name):
    (program, start, cap), graph = saved_programs.RUNS[name], sample[2]
    shutil.unpack_archive(FOLDER / "version-1-programs.zip", tmp_path)
    with vf.Engine(graph, 2) as engine:
        resumed = engine.run(program, start=start, checkpoint=tmp_path / name, interpreted=True)
        expected = engine.run(program, start=start, interpreted=True)
    assert resumed.stats["resumed_from"] == cap
    assert (resumed.values.tolist(), resumed.final) == (expected.values.tolist(), expected.final)


@pytest.mark.parametrize("partitioner", ["range", "host"])
@pytest.mark.parametrize("name", ["pagerank", "power", "wcc"])
def test_version_1_resumes_where_the_default_owners_have_changed(tmp_path, partitioner, name):
    """The sample was saved by 3 workers with default options, on graphs that gave them uneven work."""
    shutil.unpack_archive(FOLDER / "version-1-uneven.zip", tmp_path)
    graph, run = vf.read_graph(tmp_path / f"{partitioner}.csv"), RUNS[name][0]
    expected = run(graph, workers=3)
    resumed = run(graph, workers=3, checkpoint=tmp_path / f"{partitioner}-{name}")
    assert (resumed.stats["resumed_from"], resumed.stats["partitioner"]) == (2, partitioner)
    assert resumed.stats["cut_edges"] != expected.stats["cut_edges"]
    assert resumed.to_dict() == pytest.approx(expected.to_dict(), abs=1e-8)


def test_version_1_resumes_under_a_users_partitioner_that_has_a_built_in_name(sample, tmp_path):
    def by_range(graph, workers):
        return sample[1].owners

    saved = shutil.copytree(sample[0] / "wcc", tmp_path / "wcc")
    resumed = wcc(sample[2], workers=2, partitioner=by_range, checkpoint=saved)
    assert resumed.stats["resumed_from"] == RUNS["wcc"][1]


def test_a_refused_checkpoint_of_version_1_leaves_the_engine_as_it_was(tmp_path):
    shutil.unpack_archive(FOLDER / "version-1-uneven.zip", tmp_path)
    with vf.Engine(vf.read_graph(tmp_path / "range.csv"), 2) as engine:
        before = wcc(engine).stats
        with pytest.raises(vf.InputError, match="for 3 workers"):
            wcc(engine, checkpoint=tmp_path / "range-wcc")
        after = wcc(engine).stats
    assert (after["routing"], after["traffic"]) == ("auto", before["traffic"])


if __name__ == "__main__":
    write_sample(sys.argv[1])
