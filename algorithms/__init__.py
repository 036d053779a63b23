"""The algorithm library: vertex programs written against the public API, as a user's own would be."""

from .accuracy import iterations_needed
from .analysis import closed_groups, compare_rankings, exact_pagerank
from .bfs import bfs
from .cdlp import cdlp
from .hits import hits
from .kcore import kcore
from .lcc import lcc
from .local_push import personalized_pagerank
from .pagerank import pagerank
from .related import related
from .sssp import sssp
from .topics import topic_pagerank
from .wcc import wcc

__all__ = [
    "bfs",
    "cdlp",
    "closed_groups",
    "compare_rankings",
    "exact_pagerank",
    "hits",
    "iterations_needed",
    "kcore",
    "lcc",
    "pagerank",
    "personalized_pagerank",
    "related",
    "sssp",
    "topic_pagerank",
    "wcc",
]
