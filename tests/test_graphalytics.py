"""All 24 validation outputs of LDBC Graphalytics."""

import math

import pytest
from vertexflow.algorithms import bfs, cdlp, lcc, pagerank, sssp, wcc

import vertexflow as vf

ALGORITHMS = {"bfs": bfs, "cdlp": cdlp, "lcc": lcc, "pr": pagerank, "sssp": sssp, "wcc": wcc}


def settings(name, directed, example):
    if name in ("bfs", "sssp"):
        return {"start": 2 if example and not directed else 1}
    if name == "cdlp":
        return {"iterations": 2 if example else 5}
    return {"iterations": 2 if example else 14 if directed else 26} if name == "pr" else {}


def files(folder, name, directed, example):
    if example:
        stem = folder / "example" / ("example-directed" if directed else "example-undirected")
        return f"{stem}.e", f"{stem}-{name.upper()}"
    stem = folder / name / ("dir" if directed else "undir")
    return f"{stem}-input{'.e' if name == 'sssp' else ''}", f"{stem}-output"


@pytest.mark.parametrize("workers", [1, 3])
@pytest.mark.parametrize("example", [False, True], ids=["validation", "example"])
@pytest.mark.parametrize("directed", [True, False], ids=["directed", "undirected"])
@pytest.mark.parametrize("name", ALGORITHMS)
def test_matches_the_published_output(shared, name, directed, example, workers):
    source, output = files(shared / "data" / "graphalytics", name, directed, example)
    layout = "graphalytics" if source.endswith(".e") else "adjlist"
    graph = vf.read_graph(source, format=layout, undirected=not directed, unweighted=name != "sssp")
    found = ALGORITHMS[name](graph, workers=workers, **settings(name, directed, example)).to_dict()
    with open(output) as lines:
        rows = [line.split() for line in lines if line.strip()]
    expected = {int(id): math.inf if value == str(2**63 - 1) else float(value) for id, value in rows}
    assert found == (pytest.approx(expected, rel=1e-4) if name in ("pr", "sssp", "lcc") else expected)
