import functools
import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vertexflow.partitioners.balance import split_evenly

import vertexflow as vf
from vertexflow import generate
from vertexflow.partitioning import assign_owners, imbalance

BALANCED = ["range", "ldg", "metis", "host", "domain"]
CRAWLS = ["uic.csv.gz", "wb-cs-stanford.csv.gz"]


@functools.cache
def read(path):
    return vf.read_graph(path)


def owners_of(graph, workers, partitioner):
    return assign_owners(graph, workers, partitioner)[1]


def cut(graph, workers, partitioner):
    owners = owners_of(graph, workers, partitioner)
    sources, targets, _ = graph.edges()
    return np.count_nonzero(owners[sources] != owners[targets])


def loops(ids):
    """A graph in which every vertex has the same load."""
    return vf.Graph.from_edges(ids, ids)


def workers_holding(graph, owners, ids):
    return set(owners[graph.index_of(ids)].tolist())


@pytest.mark.parametrize("name", BALANCED)
@pytest.mark.parametrize("workers", [2, 3, 8, 32])
def test_a_generated_crawl_is_balanced(name, workers):
    graph = generate.web(5000, seed=workers)
    assert imbalance(graph, owners_of(graph, workers, name), workers) <= 1.05


@pytest.mark.parametrize("name", BALANCED)
@pytest.mark.parametrize("file", CRAWLS)
def test_real_crawls_are_balanced(shared, file, name):
    graph = read(shared / "data/graphs" / file)
    for workers in 2, 3, 8, 16:
        assert imbalance(graph, owners_of(graph, workers, name), workers) <= 1.05


@pytest.mark.parametrize("file", CRAWLS)
def test_host_cuts_at_most_a_quarter_of_what_hash_cuts(shared, file):
    graph = read(shared / "data/graphs" / file)
    assert cut(graph, 2, "host") <= cut(graph, 2, "hash") / 4


@pytest.mark.parametrize("name", ["ldg", "metis"])
def test_structure_is_found_behind_shuffled_ids(name):
    graph = generate.web(5000, urls=False, shuffled=True)
    assert cut(graph, 4, name) < cut(graph, 4, "range") / 2


@pytest.mark.parametrize("name", ["range", "ldg", "metis"])
def test_a_hub_on_the_border_does_not_spoil_the_balance(name):
    leaves = np.arange(1001)
    graph = vf.Graph.from_edges(leaves[:700], np.full(700, 500), vertices=leaves)
    assert imbalance(graph, owners_of(graph, 2, name), 2) <= 1.05


@given(st.lists(st.integers(1, 3000), max_size=8), st.integers(1, 6), st.randoms())
def test_light_items_make_up_for_heavy_ones(heavy, workers, random):
    loads = [*heavy, *[1] * (sum(heavy) + 100 * workers)]
    random.shuffle(loads)
    held = np.bincount(split_evenly(np.array(loads), workers), loads)
    assert held.max() <= max(1.05 * sum(loads) / workers, max(loads))


@given(st.lists(st.tuples(st.integers(0, 30), st.integers(0, 30)), min_size=1), st.integers(1, 40))
def test_any_graph_gets_repeatable_owners(edges, workers):
    graph = vf.Graph.from_edges(
        *([f"http://h{v % 4}.org/{v}" for v in end] for end in zip(*edges, strict=True))
    )
    for name in ["hash", *BALANCED[:-1]]:
        owners = owners_of(graph, workers, name)
        assert owners.tolist() == owners_of(graph, workers, name).tolist()
        assert set(owners) <= set(range(workers))


def test_metis_prints_nothing(capfd):
    for vertices in 2, 5, 20, 60, 300:
        star = vf.Graph.from_edges(np.arange(vertices), np.zeros(vertices, int))
        for workers in 2, 7, 16, 64:
            owners_of(star, workers, "metis")
            owners_of(generate.rmat(vertices), workers, "metis")
    assert capfd.readouterr() == ("", "")


def test_metis_says_what_to_install_when_it_is_missing(monkeypatch):
    monkeypatch.setitem(sys.modules, "pymetis", None)
    with pytest.raises(vf.InputError, match="pip install pymetis"):
        owners_of(generate.grid(100), 2, "metis")


def test_hash_depends_on_the_id_alone():
    ids = [f"page{number}" for number in range(40)]
    code = f"import vertexflow as vf; from vertexflow.partitioners import by_hash; ids = {ids}\n"
    code += "print(by_hash(vf.Graph.from_edges(ids, ids, vertices=['zz']), 5)[:-1].tolist())"
    printed = subprocess.check_output([sys.executable, "-c", code], env=os.environ | {"PYTHONHASHSEED": "7"})
    assert printed.decode().strip() == str(owners_of(loops(ids), 5, "hash").tolist())


def test_hash_spreads_patterned_ids():
    graph = loops(np.arange(-4000, 4000) * 1024)
    assert imbalance(graph, owners_of(graph, 4, "hash"), 4) < 1.1


def test_spellings_of_a_host_stay_together():
    forms = ["http://{}/a", "HTTPS://{}:8443/b", "{}/c", "//{}", "https://me@www.{}./d", "{}:80?q=x/y"]
    sites = [
        [form.format(host) for form in forms] + [f"http://{host.upper()}#top"]
        for host in ("a.org", "b.org", "c.io")
    ]
    graph = loops([url for site in sites for url in site])
    owners = owners_of(graph, 3, "host")
    assert sorted(sorted(workers_holding(graph, owners, site)) for site in sites) == [[0], [1], [2]]


def test_hosts_stay_whole_where_balance_allows():
    sites = [
        [f"http://{host}.org/{page}" for page in range(size)]
        for host, size in zip("abcd", [40, 40, 10, 10], strict=True)
    ]
    graph = loops([url for site in sites for url in site])
    owners = owners_of(graph, 2, "host")
    assert [len(workers_holding(graph, owners, site)) for site in sites] == [1, 1, 1, 1]
    assert imbalance(graph, owners, 2) == 1


def test_an_oversized_host_is_split_along_its_paths():
    folders = [
        [f"{scheme}://big.org/{folder}/{page}" for scheme in ("http", "https") for page in range(25)]
        for folder in "abcd"
    ]
    graph = loops([url for folder in folders for url in folder])
    owners = owners_of(graph, 4, "host")
    assert [workers_holding(graph, owners, folder) for folder in folders] == [{0}, {1}, {2}, {3}]


def test_domain_follows_the_public_suffix_list():
    sizes = {
        "a.one.co.uk": 30,
        "b.one.co.uk": 10,
        "two.co.uk": 30,
        "10.0.0.1": 10,
        "x.three.co.uk": 20,
        "y.three.co.uk": 20,
    }
    pages = {host: [f"http://{host}/{page}" for page in range(size)] for host, size in sizes.items()}
    graph = loops([url for urls in pages.values() for url in urls])
    owners = owners_of(graph, 3, "domain")
    one, two, three = (
        workers_holding(graph, owners, [u for u in graph.ids if f"{d}.co" in u])
        for d in ("one", "two", "three")
    )
    assert sorted([*one, *two, *three]) == [0, 1, 2]


@pytest.mark.parametrize("ids", [[1, 2, 3], ["ATL", "AKL"], ["ann@a.org", "bob@b.org"], ["1.5", "2.25"]])
def test_other_ids_are_refused_by_host_and_get_range_by_default(ids):
    with pytest.raises(vf.InputError, match="needs ids that are URLs"):
        owners_of(loops(ids), 2, "host")
    assert assign_owners(loops(ids), 2)[0] == "range"


def test_urls_get_host_by_default_despite_a_few_other_ids():
    assert assign_owners(loops(["http://a.org/", "b.org/x", "mailto:me@a.org"]), 2)[0] == "host"


def test_a_function_an_array_and_files_give_owners(tmp_path):
    graph = loops(["a", "b", "c"])
    (tmp_path / "mine.py").write_text("def last(graph, workers):\n    return graph.ids == 'c'\n")
    (tmp_path / "owners.csv").write_text("vertex,worker\nc,1\ngone,1\na,0\nb,0\n")
    for given_as in (
        [0, 0, 1],
        lambda g, n: np.arange(3) // n,
        f"{tmp_path}/mine.py:last",
        tmp_path / "owners.csv",
    ):
        assert owners_of(graph, 2, given_as).tolist() == [0, 0, 1]


@pytest.mark.parametrize(
    ("partitioner", "complaint"),
    [
        (lambda graph, workers: None, "but gave None"),
        (lambda graph, workers: {"a": 0}, "but gave a dict"),
        (lambda graph, workers: 1 // 0, r"ZeroDivisionError.*test_partitioners.py, line \d+"),
        ([0, 1], "each of the 3 vertices.*but gave 2 values"),
        ([0, 1, 2], "from 0 to 1.*gave 2 for vertex 'c'"),
        ([0, -1, 0], "gave -1 for vertex 'b'"),
        ([0, 0.5, 0], "gave 0.5 for vertex 'b'"),
        ([np.nan, 0, 0], "gave nan for vertex 'a'"),
        (["0", "1", "0"], "such as '0'"),
        ("hots", "unknown partitioner 'hots'.*host"),
        ("nowhere.py:f", "no such file"),
        ("mine.py", "expected path.py:Name"),
    ],
)
def test_a_wrong_partitioner_is_explained(partitioner, complaint):
    with pytest.raises(vf.InputError, match=complaint):
        owners_of(loops(["a", "b", "c"]), 2, partitioner)


@pytest.mark.parametrize(
    ("rows", "complaint"), [("a,0\n", "no owner for 1.*'b'"), ("a,0\nb,0\nb,1\n", "'b'")]
)
def test_a_wrong_owners_file_is_explained(tmp_path, rows, complaint):
    (tmp_path / "owners.csv").write_text("vertex,worker\n" + rows)
    with pytest.raises(vf.InputError, match=complaint):
        owners_of(loops(["a", "b"]), 2, tmp_path / "owners.csv")
