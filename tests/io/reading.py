"""What the tests of reading share."""

import pytest

import vertexflow as vf
from vertexflow.io.text import source


def links(graph):
    """Every edge once, as a sorted list of (source, target) or (source, target, weight)."""
    sources, targets, weights = graph.edges()
    keep = (sources <= targets) | graph.directed
    columns = [graph.ids[sources], graph.ids[targets]] + ([] if weights is None else [weights])
    return sorted(zip(*(column[keep].tolist() for column in columns), strict=True))


def write(folder, content, name="edges.csv"):
    path = folder / name
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(folder, content, name="edges.csv", **options):
    return vf.read_graph(write(folder, content, name), **options)


def read_in_blocks(folder, content, block_bytes, name="edges.csv", **options):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(source, "BLOCK_BYTES", block_bytes)
        return read(folder, content, name, **options)
