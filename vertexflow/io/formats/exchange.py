"""The formats that graph tools exchange: GraphML, GEXF and GML through networkx, and Pajek through igraph.

These are read whole. Their edges' attributes serve as columns, and parallel edges stay.
"""

from __future__ import annotations

import io
import re
import tempfile
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from vertexflow.edges.builder import EdgeBatch
from vertexflow.errors import InputError
from vertexflow.ids import Ids, narrowed
from vertexflow.io.formats.libraries import library
from vertexflow.io.frames import attributed_edges, networkx_edges
from vertexflow.io.reading import Reading
from vertexflow.io.text.source import Source


def read_graphml(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    data = source.read_all()
    with library("networkx", "GraphML", source) as networkx:
        # `read_graphml` returns the first graph alone, but only it copes with a missing namespace.
        graphs = list(networkx.GraphMLReader()(string=data)) or [networkx.read_graphml(io.BytesIO(data))]
    if len(graphs) > 1:
        raise source.error(None, f"the file holds {len(graphs):,} graphs; save the one to read by itself")
    if len(re.findall(rb"<graph[\s>]", data)) > 1 and len(re.findall(rb"<node\s", data)) > len(graphs[0]):
        raise source.error(None, "the file has graphs nested in its nodes; save it without the grouping")
    return _edges(source, graphs[0], list(graphs[0]), reading)


def read_gexf(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    with library("networkx", "GEXF", source) as networkx:
        graph = networkx.read_gexf(io.BytesIO(source.read_all()))
    return _edges(source, graph, list(graph), reading)


def read_gml(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    # networkx refuses a repeated edge, which published files have, unless the file declares a multigraph.
    text = re.sub(r"(?m)^\s*+graph\s*+\[", r"\g<0> multigraph 1 ", _text(source), count=1)
    with library("networkx", "GML", source) as networkx:
        graph = networkx.parse_gml(text, label=None)
    labels = [data.get("label", data.get("name")) for _, data in graph.nodes(data=True)]
    return _edges(source, graph, _labels_or(labels, list(graph), reading), reading)


def read_pajek(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    """igraph gives a whole graph one direction, so each section of `*Arcs` or `*Edges` is read by itself."""
    text = _text(source)
    if len(re.findall(r"(?im)^\*network\b", text)) > 1:
        raise source.error(None, "the file holds several networks; save the one to read by itself")
    # A project file also holds partitions and vectors, before or after its network.
    text = re.split(r"(?im)^\*network\b.*", text)[-1]
    text = re.split(r"(?im)^\*(?:partition|vector|cluster|permutation|hierarchy)\b", text)[0]
    vertices, *sections = re.split(r"(?im)^(?=[ \t]*+\*(?:arcs|edges|matrix))", text)
    graphs = []
    with library("igraph", "Pajek", source) as igraph:
        for section in sections:
            with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
                print(vertices + section, file=file, flush=True)
                graphs.append(igraph.Graph.Read_Pajek(file.name))
    graphs = [graph for graph in graphs if graph.ecount()]
    if not graphs:
        return iter(())
    count, names = graphs[0].vcount(), graphs[0].vs.attributes()
    labels = next((graphs[0].vs[key] for key in ("name", "id") if key in names), [None] * count)
    reading.undirected, reading.multigraph = not any(graph.is_directed() for graph in graphs), True
    edges = []
    for graph in graphs:
        weights = graph.es["weight"] if "weight" in graph.es.attributes() else [np.nan] * graph.ecount()
        listed = [
            (*pair, None if w != w else w) for pair, w in zip(graph.get_edgelist(), weights, strict=True)
        ]
        needs_way_back = reading.directed and not graph.is_directed()
        edges += listed + [(v, u, weight) for u, v, weight in listed if needs_way_back and u != v]
    sources, targets, weights = map(list, zip(*edges, strict=True))
    ids = _ids(_labels_or(labels, range(1, count + 1), reading))
    batches = attributed_edges(
        ids, np.array(sources), np.array(targets), {"weight": weights}, reading, source.name
    )
    return _naming(source, batches)


def _edges(source: Source, graph: Any, names: Sequence[Any], reading: Reading) -> Iterator[EdgeBatch]:
    reading.multigraph = True
    if graph.number_of_edges():
        yield from _naming(source, networkx_edges(graph, _ids(names), reading, source.name))


def _naming(source: Source, batches: Iterator[EdgeBatch]) -> Iterator[EdgeBatch]:
    """The same batches, with the file's name in any error."""
    try:
        yield from batches
    except InputError as error:
        raise error if source.name in str(error) else source.error(None, str(error)) from None


def _labels_or(labels: Sequence[Any], numbers: Sequence[Any], reading: Reading) -> Sequence[Any]:
    """Vertices go by their labels if every one has a label of its own, and otherwise by their numbers."""
    distinct = {str(label) for label in labels if label not in (None, "")}
    if 0 < len(distinct) < len(labels):
        reading.facts.note("the ids are the vertex numbers, because some labels are missing or repeated")
    return labels if len(distinct) == len(labels) else numbers


def _ids(names: Sequence[Any]) -> Ids:
    return narrowed(pl.Series(list(map(str, names)), dtype=pl.String))


def _text(source: Source) -> str:
    blocks = source.blocks(source.head.first_line)
    return "".join(source.decode(block.data, block.first_line) for block in blocks).replace("\r\n", "\n")
