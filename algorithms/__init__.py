"""The algorithm library. Each is a vertex program, written against the public API as a user's own would be."""

from .accuracy import iterations_needed
from .bfs import bfs
from .cdlp import cdlp
from .hits import hits
from .kcore import kcore
from .lcc import lcc
from .pagerank import pagerank
from .sssp import sssp
from .wcc import wcc

__all__ = ["bfs", "cdlp", "hits", "iterations_needed", "kcore", "lcc", "pagerank", "sssp", "wcc"]
