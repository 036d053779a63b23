"""The largest component as a function, as a command and as an option of the others."""

import json

import networkx as nx
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from strategies import cases
from vertexflow.algorithms import largest_component

import vertexflow as vf


@given(cases(), st.booleans())
def test_agrees_with_networkx(case, strong):
    theirs = case.networkx()
    components = nx.strongly_connected_components if strong else nx.weakly_connected_components
    expected = sorted(max(components(theirs), key=lambda ids: (len(ids), -min(ids))))
    with case.engine() as engine:
        found = largest_component(engine, strong)
    assert (found.ids.tolist(), found.directed) == (expected, case.directed)
    assert (found.to_scipy().toarray() == nx.to_numpy_array(theirs)[expected][:, expected]).all()


@pytest.fixture
def links(tmp_path):
    (tmp_path / "links.csv").write_text("source,target,weight,kind\na,b,1,x\nd,c,2,y\nd,e,3,x\ne,d,4,z\n")
    return tmp_path / "links.csv"


def test_the_command_lists_each_edge_once(cli, links, tmp_path):
    outputs = "--stats", tmp_path / "stats.json", "--report", tmp_path / "report.html"
    _, out, err = cli("largest_component --undirected --edge-data kind", links, *outputs)
    rows = ["source,target,weight,kind", "c,d,2.0,y", "d,e,3.0,x", "d,e,4.0,z"]
    assert out.replace("\t", ",").split() == rows, err
    assert json.loads(outputs[1].read_text())["vertices"] == 5
    assert cli("largest_component --strong --unweighted", links)[1].split()[2:] == list("edde")


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_component_without_edges_has_no_rows(cli, tmp_path, suffix):
    (tmp_path / "in.csv").write_text("source,target,kind\n1,2,u\n2,3,v\n")
    saved = tmp_path / f"out.{suffix}"
    assert cli("largest_component --strong --edge-data kind --output", saved, tmp_path / "in.csv")[0] == 0
    rows = getattr(pl, f"read_{suffix}")(saved)
    assert (rows.columns, len(rows)) == (["source", "target", "kind"], 0)


def test_any_command_can_run_on_it(cli, links, tmp_path):
    _, out, err = cli("wcc --largest-component --workers 2", links)
    assert out.split()[2:] == list("ccdcec") and "largest component has 3 vertices, 3 edges" in err
    assert cli("partition --largest-component --workers 2 --output", tmp_path / "store", links)[0] == 0
    assert vf.read_graph(tmp_path / "store").ids.tolist() == list("cde")
    assert cli("wcc --largest-component", tmp_path / "store")[1] == out


@pytest.mark.parametrize("command", ["katz --alpha 0.01", "eigenvector"])
def test_the_centralities_are_commands(cli, links, command):
    assert cli(command, links, "--largest-component", "--top", 1)[1].split()[:3] == ["vertex", "score", "d"]
