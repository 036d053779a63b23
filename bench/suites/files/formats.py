"""The other text formats, from the file to a Graph, against a reader of that format and a SciPy matrix."""

import gzip
from functools import partial

import numpy as np
import polars as pl
from scipy import io, sparse

import vertexflow as vf
from bench.harness import graphs
from bench.harness.measure import here
from bench.harness.rows import Case, Row, require

GRAPH = "web-shuffled"


def cases():
    for name in FORMATS:
        yield Case(f"{name} to Graph", GRAPH, partial(against_peer, name))


def pairs(matrix, first_id, header="", before="", after=""):
    edges = matrix.tocoo()
    ends = pl.DataFrame({"source": edges.row + first_id, "target": edges.col + first_id})
    header = header.format(n=matrix.shape[0], m=matrix.nnz)
    return (
        header
        + ends.select(pl.format(before + "{} {}" + after + "\n", "source", "target").str.join("")).item()
    )


def lists(matrix, first_id, with_vertex):
    rows = enumerate(np.split(matrix.indices + first_id, matrix.indptr[1:-1]))
    return "".join(" ".join(map(str, [vertex] * with_vertex + row.tolist())) + "\n" for vertex, row in rows)


def by_polars(file, skip_rows=0, first_id=0, columns=(0, 1)):
    table = pl.read_csv(file, separator=" ", has_header=False, skip_rows=skip_rows)
    sources, targets = (table[:, column].cast(pl.Int32).to_numpy() - first_id for column in columns)
    return sparse.csr_array((np.ones(len(sources)), (sources, targets)))


def by_numpy(file, skip_rows, first_id, with_vertex):
    rows = [
        np.fromstring(line, int, sep=" ")[with_vertex:] for line in file.read_text().splitlines()[skip_rows:]
    ]
    ends = np.concatenate(rows) - first_id
    return sparse.csr_array((np.ones(len(ends)), ends, np.cumsum([0, *map(len, rows)])))


MTX = "%%MatrixMarket matrix coordinate pattern general\n{n} {n} {m}\n"
FORMATS = {  # the suffix, the text of a symmetric matrix, the peer, and its reader
    "gzip": (".txt.gz", partial(pairs, first_id=0), "polars", by_polars),
    "graphalytics": (".e", partial(pairs, first_id=0), "polars", by_polars),
    "mtx": (".mtx", partial(pairs, first_id=1, header=MTX), "SciPy", lambda file: io.mmread(file).tocsr()),
    "konect": (
        ".konect",
        partial(pairs, first_id=1, header="% asym unweighted\n"),
        "polars",
        partial(by_polars, skip_rows=1, first_id=1),
    ),
    "dimacs": (
        ".gr",
        partial(pairs, first_id=1, header="p sp {n} {m}\n", before="a ", after=" 1"),
        "polars",
        partial(by_polars, skip_rows=1, first_id=1, columns=(1, 2)),
    ),
    "metis": (
        ".graph",
        lambda matrix: f"{matrix.shape[0]} {matrix.nnz // 2}\n" + lists(matrix, 1, False),
        "NumPy",
        partial(by_numpy, skip_rows=1, first_id=1, with_vertex=False),
    ),
    "adjlist": (
        ".adjlist",
        partial(lists, first_id=0, with_vertex=True),
        "NumPy",
        partial(by_numpy, skip_rows=0, first_id=0, with_vertex=True),
    ),
}


def against_peer(name):
    suffix, text_of, peer_name, read = FORMATS[name]

    def write(file):
        matrix = vf.read_graph(graphs.edge_file(GRAPH), undirected=True).to_scipy()
        text = text_of(matrix).encode()
        file.write_bytes(gzip.compress(text, 1) if name == "gzip" else text)

    file = graphs.cached(GRAPH, suffix, write)
    ours, peer = here("vertexflow", lambda: vf.read_graph(file), True), here(peer_name, lambda: read(file))
    require((ours.answer.to_scipy() != peer.answer).nnz == 0, "the matrices differ")
    return Row(ours, [peer], "same matrix")
