"""The algorithm library: vertex programs written against the public API, as a user's own would be."""

from .betweenness import betweenness
from .bfs import bfs
from .cdlp import cdlp
from .eigenvector import eigenvector
from .hits import hits
from .katz import katz
from .kcore import kcore
from .largest_component import largest_component
from .lcc import lcc
from .louvain import louvain
from .pagerank import (
    closed_groups,
    compare_rankings,
    contributions,
    exact_pagerank,
    explain,
    iterations_needed,
    pagerank,
    personalized_pagerank,
    related,
    topic_pagerank,
)
from .random_walks import random_walks
from .scc import scc
from .spanning_forest import spanning_forest
from .sssp import sssp
from .truss import truss
from .wcc import wcc

__all__ = [
    "betweenness",
    "bfs",
    "cdlp",
    "closed_groups",
    "compare_rankings",
    "contributions",
    "eigenvector",
    "exact_pagerank",
    "explain",
    "hits",
    "iterations_needed",
    "katz",
    "kcore",
    "largest_component",
    "lcc",
    "louvain",
    "pagerank",
    "personalized_pagerank",
    "random_walks",
    "related",
    "scc",
    "spanning_forest",
    "sssp",
    "topic_pagerank",
    "truss",
    "wcc",
]
