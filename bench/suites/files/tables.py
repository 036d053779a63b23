"""From results to a delivered table, and reading with merged ids, against the same steps in polars."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

import vertexflow as vf
from bench.harness import graphs
from bench.harness.measure import here, read
from bench.harness.rows import Case, Row, require

GRAPH = "web-urls"
WORKBOOK_ROWS = 50_000


def cases():
    yield Case("two measures and labels, to CSV", GRAPH, partial(labelled, "csv", None))
    yield Case(
        f"the same, {WORKBOOK_ROWS:,} rows to a workbook", GRAPH, partial(labelled, "xlsx", WORKBOOK_ROWS)
    )
    yield Case("reading, with a tenth of the ids merged", GRAPH, merged)


def labelled(suffix, top):
    graph = read(GRAPH).answer
    scores, ids = np.random.default_rng(0).pareto(2, graph.num_vertices), graph.id_column
    with tempfile.TemporaryDirectory() as folder:
        names, mine, theirs = (Path(folder, name) for name in ("names.csv", f"a.{suffix}", f"b.{suffix}"))
        pl.DataFrame({"vertex": ids, "title": "Page " + ids.str.tail(20)}).sample(
            fraction=0.9, seed=0
        ).write_csv(names)

        def in_vertexflow():
            table = vf.table(names, rank=vf.Result(graph, {"rank": scores}, {}), links=graph.in_degree)
            table.save(mine, top)
            return table.to_polars(top)

        def in_polars():
            rows = pl.DataFrame({"vertex": ids, "rank": scores, "links": graph.in_degree})
            rows = rows.join(pl.read_csv(names), "vertex", "left").sort("rank", descending=True)[:top]
            (rows.write_excel if top else rows.write_csv)(theirs)
            return rows

        ours, peer = here("vertexflow", in_vertexflow), here("polars", in_polars)
    require(ours.answer.equals(peer.answer[ours.answer.columns]), "the tables differ")
    return Row(ours, [peer], "same rows")


def merged():
    ids, file = read(GRAPH).answer.id_column, graphs.edge_file(GRAPH)
    old, new = ids.gather_every(10, 1), ids.gather_every(10)
    pairs = pl.DataFrame({"from": old, "to": new[: len(old)]})

    def in_polars():
        rows = pl.read_csv(file, separator="\t")
        return vf.Graph.from_edges(*rows.select(pl.all().replace(*pairs)))

    ours, peer = here("vertexflow", lambda: vf.read_graph(file, merge=pairs)), here("polars", in_polars)
    require(ours.answer.to_polars().equals(peer.answer.to_polars()), "the graphs differ")
    return Row(ours, [peer], "same graph")
