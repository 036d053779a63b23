"""However many ranks build a store, it is the one that a single process builds, and so are the errors."""

import gzip
import tempfile
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from strategies import cases
from thread_ranks import contents, on_ranks

import vertexflow as vf
from vertexflow import generate
from vertexflow.io.shared_stream import SharedStream
from vertexflow.io.stream import EdgeStream
from vertexflow.store import build

NAMINGS = [str, lambda v: str(v + 1), lambda v: str(3 * v), lambda v: str(v * 10**12 - 5), "page{}".format]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("vertexflow.io.text.source.BLOCK_BYTES", 128)
    monkeypatch.setattr("vertexflow.io.formats.parquet._BATCH_ROWS", 16)
    monkeypatch.setattr("vertexflow.store.disk_array.PIECE", 50)
    monkeypatch.setattr("vertexflow.store.numbering.RUN_IDS", 10)
    monkeypatch.setattr("vertexflow.store.budget.Budget.bucket_edges", lambda *_: 60)


def outcome(work, store):
    try:
        work()
    except vf.InputError as error:
        return str(error)
    return contents(store)


def compare(files, ranks=3, workers=3, partitioner=None, **options):
    """What one process and the ranks both give, and whether the ranks shared the reading."""
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        store, lone_readers = Path(folder, "store"), []

        def work(*_):
            vf.partition(files, store, workers, partitioner, together=True, **options)

        expected = outcome(work, store)
        patch.setattr(build, "EdgeStream", lambda *a, **k: lone_readers.append(1) or EdgeStream(*a, **k))
        assert outcome(lambda: on_ranks(ranks, work), store) == expected
        return expected, not lone_readers


@given(cases(), st.permutations(NAMINGS), st.integers(2, 5), st.data())
@settings(max_examples=30)
def test_any_graph_on_any_ranks(case, namings, ranks, data):
    rows = [*zip(case.edges, case.weights or [None] * len(case.edges), strict=True)]
    rows.append(((0, 0), case.weights and 1))
    options = {name: data.draw(st.booleans()) for name in ("keep_duplicates", "drop_self_loops", "reverse")}
    options |= {"undirected": not case.directed, "weight": 3 if case.weights else None, "header": False}
    mixed, parts = data.draw(st.booleans()), min(len(rows), data.draw(st.integers(1, 3)))
    with tempfile.TemporaryDirectory() as folder:
        for part in range(parts):
            name = namings[part * mixed]
            lines = [[name(a), name(b), *[str(w)] * (w is not None)] for (a, b), w in rows[part::parts]]
            Path(folder, f"{part}.csv").write_text("".join(",".join(line) + "\n" for line in lines))
        partitioner = data.draw(st.sampled_from(["hash", "range"]))
        store, is_shared = compare(folder, ranks, case.workers, partitioner, **options)
    assert is_shared and "shard-0.bin" in store


@pytest.mark.parametrize(
    ("kind", "partitioner", "workers"),
    [
        ("web", "host", 4),
        ("web", None, 23),
        ("web", "domain", 2),
        ("rmat", "range", 8),
        ("rmat", "range", 40),
    ],
)
def test_the_ranks_choose_the_same_owners(tmp_path, monkeypatch, kind, partitioner, workers):
    monkeypatch.undo()
    edges = generate.edges(kind, 4000).to_polars()
    edges.write_parquet(tmp_path / "links.parquet")
    store, _ = compare(tmp_path / "links.parquet", 4, workers, partitioner)
    assert store["vertexflow-store.json"]["partitioner"] == (partitioner or "host")


def lines(form, count=150, **changes):
    """Rows of an edge's two ends and its number. `at_70="..."` replaces one."""
    rows = [changes.get(f"at_{i}", form.format(i % 23 + 1, i * 7 % 31 + 1, i)) for i in range(count)]
    return "".join(row + "\n" for row in rows)


NAMES, NUMBERS = "source,target\n", "source,target,weight\n"
SHARED = {
    "comments": ("# Undirected graph\n# Nodes: 31 Edges: 140\n" + lines("{} {}", at_99="# late"), {}),
    "a header that may be an edge": ("a,b\n" + lines("v{},v{}", at_140="v1,a"), {}),
    "a header that is none": ("a,b\n" + lines("{},{}"), {}),
    "line ends": (NAMES + lines("{},{}\r", at_60="1,2\r3,4"), {"vertices": [500]}),
    "filters": ("source,target,day\n" + lines("{},{},{}"), {"where": ["day>100", "day!=x"]}),
    "kinds": ("source,target,type\n" + lines("{},{},link", at_120="1,2,image"), {}),
    "undirected rows": ("source,target,type\n" + lines("{},{},Undirected"), {}),
    "mixed rows": ("source,target,type\n" + lines("{},{},Undirected", at_0="1,2,Directed"), {}),
    "decimal commas": ("source;target;weight\n" + lines("{};{};{},5"), {}),
    "edge data": ("source,target,tag,n\n" + lines("{0},{1},t{2},{2}"), {"edge_data": ["tag", "n"]}),
    "merges": (NAMES + lines("v{},v{}", at_130="old,v2"), {"merge": {"old": "v1", "v3": "v4"}}),
    "two kinds": ("user,item\n" + lines("u{},i{}"), {}),
    "bipartite": ("user,item\n" + lines("{},{}"), {"bipartite": True}),
    "konect": ("% sym positive\n% 150 40 40\n" + lines("{} {} {}"), {}),
    "dimacs": ("p sp 40 150\n" + lines("a {} {} {}"), {}),
    "matrix": ("%%MatrixMarket matrix coordinate real general\n31 31 800\n" + lines("{} {} 0.{}", 800), {}),
    "adjacency": (lines("{} {} {}"), {"format": "adjlist"}),
}
IN_ORDER = {
    "quoted lines": (NAMES + lines("v{},v{}", at_70='"' + "a,b\n" * 300 + '",v1'), {}),
    "a late float": ("source,target,n\n" + lines("{},{},{}", at_70="1,2,0.5"), {"edge_data": "n"}),
    "a late directed row": ("source,target,type\n" + lines("{},{},Undirected", at_70="1,2,Directed"), {}),
}
WRONG = {
    "line 142: 1 cell": (NAMES + lines("{},{}", at_140="7"), {}),
    "line 72: the weight 'x'": (NUMBERS + lines("{},{},{}", at_70="1,2,x", at_140="7"), {}),
    "line 143: the target id is empty": (NAMES + lines("{},{}", at_20="1,2\r3,4", at_140="7,"), {}),
    "line 122: this is a binary file": (NAMES + lines("{},{}", at_120="1,\0"), {}),
    "line 142: the point": (
        "source;target;weight\n" + lines("{};{};{}", at_70="1;2;0,5", at_140="1;2;0.5"),
        {},
    ),
    "declares 151 edges, but the file has 150": ("p sp 40 151\n" + lines("a {} {} {}"), {}),
    "both hold the id 'u1'": ("user,item\n" + lines("u{0}x,i{1}", at_0="u1,i1", at_149="u2,u1"), {}),
    "no row matches": ("source,target,day\n" + lines("{},{},x", at_140="1,2,y"), {"where": "day=z"}),
    "cannot tell whether this row is a header": ("a,b\n" + lines("v{},v{}"), {}),
}


@pytest.mark.parametrize("name", [*SHARED, *IN_ORDER, *WRONG])
def test_a_file_is_read_as_one_process_reads_it(tmp_path, name):
    text, options = (SHARED | IN_ORDER | WRONG)[name]
    (tmp_path / "links").write_bytes(text.encode())
    found, is_shared = compare(tmp_path / "links", **options)
    assert name in found if name in WRONG else ("shard-0.bin" in found, is_shared) == (True, name in SHARED)


def test_later_parts_take_the_first_ones_header(tmp_path):
    (tmp_path / "0.csv.gz").write_bytes(gzip.compress(b"day,target,source\n"))
    for part in range(1, 6):
        (tmp_path / f"{part}.csv.gz").write_bytes(gzip.compress(lines(f"{part},a{{}},b{{}}").encode()))
    store, is_shared = compare(tmp_path)
    assert is_shared and store["vertexflow-store.json"]["graph"]["num_edges"] == 150


def test_parts_must_be_alike_across_ranks(tmp_path):
    (tmp_path / "0.csv").write_text(NUMBERS + lines("{},{},1", 100))
    (tmp_path / "1.csv").write_text(NAMES + lines("{},{}", 130))
    assert "lacks weights" in compare(tmp_path, 2)[0]


def test_parquet_parts_may_differ_in_type(tmp_path):
    frame = pl.DataFrame({"source": np.arange(300) % 17, "target": np.arange(300) % 19, "n": range(300)})
    frame.write_parquet(tmp_path / "0.parquet", row_group_size=40)
    frame.cast({"source": pl.String, "n": pl.Float64}).write_parquet(tmp_path / "1.parquet")
    store, is_shared = compare(tmp_path, 5, edge_data="n")
    assert is_shared and store["vertexflow-store.json"]["edge_data"] == [["n", "<f8", None]]


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_each_rank_reads_about_its_share(tmp_path, suffix):
    frame, path = pl.DataFrame({"source": range(1000, 5000), "target": 1000}), tmp_path / f"links.{suffix}"
    getattr(frame, f"write_{suffix}")(path)

    def count(peers):
        return sum(len(edges.sources) for edges in SharedStream(path, build.ReadOptions(), peers))

    counts = on_ranks(4, count)
    assert sum(counts) == 4000 and max(counts) < 1200
