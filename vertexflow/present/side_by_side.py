"""`vf.table`: several measures of each vertex in one table, and their totals by a label."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from vertexflow.answers import Answers
from vertexflow.errors import InputError
from vertexflow.graph import Graph
from vertexflow.io.display import listed
from vertexflow.present.labels import Labels
from vertexflow.result import Result
from vertexflow.system.forks import require_polars
from vertexflow.tables import Table
from vertexflow.vertex_values import by_id

_URL = r"^(?:[A-Za-z][A-Za-z0-9+.-]*:)?//(?:[^/?#]*@)?(?<host>[^/?#]+)(?<folder>/[^/?#]*/)?"


@dataclass(frozen=True, eq=False, repr=False)
class VertexTable(Table):
    """A row for each vertex: its id, its labels and its measures, ranked by the first measure."""

    orders: Mapping[str, str] = field(default_factory=dict)  # how each measure's column ranks

    def totals(self, by: str) -> Table:
        """A row for each value of a column, with its number of vertices and the total of each measure.

        by: a label, a measure such as a community, or, where ids are URLs, "host" or "folder".
        Scores and counts add up. A distance gives its least, and a measure that only names groups is left
        out.
        """
        rows = self.to_polars()
        groups = rows[by] if by in rows.columns else _part_of_url(rows["vertex"], by, rows.columns)
        orders = {name: order for name, order in self.orders.items() if name != by and order != "id"}
        totals = [pl.len().cast(pl.Int64).alias("vertices" + "_2" * ("vertices" in {by, *orders}))]
        for name, order in orders.items():
            values = pl.col(name) if rows[name].dtype.is_float() else pl.col(name).cast(pl.Int64)
            totals.append(values.min() if order == "ascending" else values.sum())
        first, order = next(iter(orders.items()), (totals[0].meta.output_name(), "descending"))
        summed = rows.group_by(groups.alias(by), maintain_order=True).agg(totals)
        summed = summed.sort(first, by, descending=[order == "descending", False], nulls_last=True)
        return Table(self.graph, summed.to_dict(), (), self.stats, self.notes)


def table(labels: Any = None, **results: Any) -> Any:
    """Results side by side, with a row for each vertex, ranked by the first of them.

    labels: columns to show beside the ids: the path of a table whose first column is the ids, such a frame, a
        dict by id, or a list of those.
    results: each becomes a column of its name. It is a Result, a dict by id, or an array in id order such as
        `graph.in_degree`. A Result with several fields gives a column for each, such as `hits_hub`. Results
        of different graphs are matched by id. One `Answers` or `Table`, alone, keeps its own rows and
        columns.

    >>> graph = vf.Graph.from_edges([1, 2, 3], [2, 3, 2])
    >>> table({2: "Bo", 3: "Cy"}, links=graph.in_degree, hops=vf.algorithms.bfs(graph, 1)).to_list()
    [(2, 'Bo', 2, 1.0), (3, 'Cy', 1, 2.0), (1, None, 0, 0.0)]
    """
    require_polars("Making a table")
    graphs = [one.graph for one in results.values() if isinstance(one, Result | Answers | Table)]
    if not graphs:
        raise InputError("vf.table needs at least one Result, such as vf.table(rank=pagerank(graph))")
    for name, rows in results.items():
        if isinstance(rows, Answers | Table):
            if len(results) > 1:
                raise InputError(f"{name} has no single row for each vertex, so it needs a table of its own")
            return labelled(rows, Labels(rows.graph, labels))
    whole = _with_all_vertices(graphs)
    measures = {name: _as_result(given, name, graphs[0]) for name, given in results.items()}
    return labelled(side_by_side(whole, measures), Labels(whole, labels))


def side_by_side(graph: Graph, results: Mapping[str, Result]) -> VertexTable:
    """`graph` has the vertices of every result. A row is left out only if every result is sparse there.

    The columns of a result without a name are named by its fields.
    """
    is_held = np.zeros(graph.num_vertices, bool)
    ranked, columns, orders = None, {}, {}
    for name, result in results.items():
        places, dense = _places(result.graph, graph), result.dense()
        is_held[places if result.indices is None else places[result.indices]] = True
        ranked = places[dense._ranked_rows(None)] if ranked is None else ranked
        parts = dense._polars_columns(slice(None))
        for part in parts:
            heading = name if name and len(parts) == 1 else f"{name}_{part.name}" if name else part.name
            if heading in columns or heading == "vertex":
                raise InputError(f"two columns would be named {heading!r}; give one another name")
            columns[heading] = _spread(part, places, graph.num_vertices)
            is_number = (part.dtype.is_numeric() or part.dtype == pl.Boolean) and part.name != "parent"
            orders[heading] = result.order if is_number else "id"
    assert ranked is not None
    if len(ranked) < graph.num_vertices:
        ranked = np.concatenate([ranked, np.setdiff1d(np.arange(graph.num_vertices), ranked)])
    rows = ranked[is_held[ranked]]
    shown: dict[str, Any] = {"vertex": rows, **pl.DataFrame(columns)[rows].to_dict()}
    return VertexTable(graph, shown, ("vertex",), orders=orders)


def labelled(answer: Any, labels: Labels, top: int | None = None) -> Any:
    """The first `top` rows of a Result or a Table, or all of some Answers, as a Table with labels."""
    if isinstance(answer, Result):
        answer = answer._leading(top)
        rows = answer._ranked_rows(top)
        columns = {"vertex": answer._vertices(rows)} | {one.name: one for one in answer._polars_columns(rows)}
        answer = Table(answer.graph, columns, ("vertex",), answer.stats, answer.notes)
    elif isinstance(answer, Answers):
        columns = {"seed": answer.seeds[answer.queries], "vertex": answer.indices, answer.name: answer.values}
        answer = Table(answer.graph, columns, ("seed", "vertex"), answer.stats, answer.notes)
    parts = answer._parts(top)
    ids = tuple(name for name, _, is_ids in parts if is_ids)
    columns = labels.beside({name: values for name, values, _ in parts}, ids)
    if isinstance(answer, VertexTable):
        return replace(answer, columns=columns)
    return Table(answer.graph, columns, ids, answer.stats, answer.notes)


def _as_result(given: Any, name: str, graph: Graph) -> Result:
    """Values for only some vertices become a result of a graph that has only those."""
    if isinstance(given, Result):
        return given
    indices, values = by_id(graph, given, f"vertex of {name}", expect="values")
    if (values := np.asarray(values)).dtype.kind not in "biuf" or not len(values):
        raise InputError(f"{name} must hold numbers; give text through `labels=`")
    if len(indices) < graph.num_vertices:
        graph = Graph.from_edges([], [], vertices=graph.id_column_at(indices))
    return Result(graph, {name: values[np.argsort(indices)]}, {})


def _with_all_vertices(graphs: list[Graph]) -> Graph:
    """The first graph, or else one without edges that also has the vertices that it lacks."""
    lacking = [one.id_column.filter(_places(one, graphs[0]) < 0) for one in graphs]
    if not any(map(len, lacking)):
        return graphs[0]
    parts = [graphs[0].id_column, *filter(len, lacking)]
    ids = pl.concat([part.to_frame() for part in parts], how="vertical_relaxed").to_series()
    return Graph.from_edges([], [], vertices=ids)


def _places(graph: Graph, among: Graph) -> NDArray[np.int64]:
    """The index in `among` of each vertex of `graph`, or -1."""
    return np.arange(graph.num_vertices) if graph is among else among.find(graph.id_column)


def _spread(values: pl.Series, places: NDArray[np.int64], count: int) -> pl.Series:
    """A column of this length with the values at those places, and nulls elsewhere."""
    if len(places) == count and (np.diff(places) > 0).all():
        return values
    return values.clear(count).scatter(places, values)


def _part_of_url(ids: pl.Series, part: str, columns: list[str]) -> pl.Series:
    """A host without its scheme or letter case, or that and the first folder of the path."""
    if part not in ("host", "folder"):
        raise InputError(
            f"cannot total by {part!r}: choose from {listed(columns[1:])}, or 'host' or 'folder'"
        )
    parts = ids.cast(pl.String).str.extract_groups(_URL).struct.unnest()
    hosts = parts["host"].str.to_lowercase()
    if not hosts.count():
        raise InputError(f"cannot total by {part}: no label has that name, and the ids are not URLs")
    return hosts if part == "host" else hosts + parts["folder"].fill_null("/")
