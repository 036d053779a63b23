"""The PageRank family. Every ranking comes with a proven bound on its L1 error.

whole_graph.py       `pagerank`, which checks the settings and chooses a solver
power_iteration.py   the plain solver
acceleration.py      the default solver: Gauss-Seidel sweeps with Anderson mixing
warm_start.py        first ranks from an earlier ranking
local_push.py        `personalized_pagerank`, which touches only the seeds' neighbourhood
related.py           `related`: one local push for each of many seeds
topics.py            `topic_pagerank`: rankings that can be mixed without iterating
distributions.py     the teleport and dangling vectors
accuracy.py          the error bounds
analysis.py          the exact solution, spider traps and comparisons of rankings
"""

from .accuracy import iterations_needed
from .analysis import closed_groups, compare_rankings, exact_pagerank
from .local_push import personalized_pagerank
from .related import related
from .topics import topic_pagerank
from .whole_graph import pagerank

__all__ = [
    "closed_groups",
    "compare_rankings",
    "exact_pagerank",
    "iterations_needed",
    "pagerank",
    "personalized_pagerank",
    "related",
    "topic_pagerank",
]
