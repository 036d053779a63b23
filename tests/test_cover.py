"""The partitioner that minimises the values sent."""

import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from strategies import cases

import vertexflow as vf
from vertexflow import generate
from vertexflow.partitioning import assign_owners

pytest.importorskip("mtkahypar")


def rows(graph, workers):
    return vf.compare(graph, workers, ["cover", "metis"], estimate=True).rows[:2]


@pytest.mark.parametrize("file", ["uic.csv.gz", "wb-cs-stanford.csv.gz"])
def test_it_sends_fewer_values_than_metis_on_real_crawls(shared, file):
    cover, metis = rows(vf.read_graph(shared / "data/graphs" / file), 8)
    assert 1.25 * cover["values"] <= metis["values"]
    assert cover["work_imbalance"] <= 1.10


def test_it_cuts_many_edges_to_send_few_values():
    """Pages lie on two rings, and link to five hubs that ignore the rings. Cutting at the hubs is cheap."""
    pages = np.arange(400)
    along = pages // 200 * 200 + (pages + 1) % 200
    hubs = [(page, 400 + page % 2 * 5 + hub) for page in pages for hub in range(5)]
    cover, metis = rows(vf.Graph.from_edges(*np.vstack([np.c_[pages, along], hubs]).T), 2)
    assert 10 * cover["values"] < metis["values"]
    assert cover["cut_edges"] > metis["cut_edges"]


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs to choose the CPUs")
def test_the_owners_are_the_same_on_any_number_of_cpus():
    code = (
        "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
        "from vertexflow import generate, partitioners\n"
        "print(partitioners.by_cover(generate.web(1500, urls=False), 4).tolist())"
    )
    cpus, graph = os.sched_getaffinity(0), generate.web(1500, urls=False)
    first, again = (assign_owners(graph, 4, "cover")[1].tolist() for _ in range(2))
    assert (
        subprocess.check_output([sys.executable, "-c", code], text=True).strip() == str(first) == str(again)
    )
    assert os.sched_getaffinity(0) == cpus  # or the workers that start next would share one CPU


@given(case=cases(workers=(1, 2, 3, 8, 50)))
def test_any_graph_gets_repeatable_owners(case):
    first, again = (assign_owners(case.graph(), case.workers, "cover")[1] for _ in range(2))
    assert first.tolist() == again.tolist()


def test_it_prints_nothing(capfd):
    leaves = np.arange(60)
    for graph in vf.Graph.from_edges(leaves, 0 * leaves), vf.Graph.from_edges(0 * leaves, leaves):
        for workers in 2, 30:
            assign_owners(graph, workers, "cover")
    assert capfd.readouterr() == ("", "")
