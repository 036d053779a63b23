"""The PageRank family. Every ranking comes with a proven bound on its L1 error.

whole_graph.py       `pagerank`, which checks the settings and chooses a solver
power_iteration.py   the plain solver
acceleration.py      the default solver: Gauss-Seidel sweeps with Anderson mixing
warm_start.py        first ranks from an earlier ranking
personalized.py      `personalized_pagerank`, which chooses between pushing and sweeping
related.py           `related`: the top of each of many seeds' rankings
local_push.py        the method that touches only the seeds' neighbourhood
sweeps.py            the method for seeds that reach most of the graph, many at a time
explanations.py      `explain` and `contributions`: where a vertex's rank comes from
topics.py            `topic_pagerank`: rankings that can be mixed without iterating
distributions.py     the teleport and dangling vectors
accuracy.py          the error bounds
analysis.py          the exact solution, spider traps and comparisons of rankings
"""

from .accuracy import iterations_needed
from .analysis import closed_groups, compare_rankings, exact_pagerank
from .explanations import contributions, explain
from .personalized import personalized_pagerank
from .related import related
from .topics import topic_pagerank
from .whole_graph import pagerank

__all__ = [
    "closed_groups",
    "compare_rankings",
    "contributions",
    "exact_pagerank",
    "explain",
    "iterations_needed",
    "pagerank",
    "personalized_pagerank",
    "related",
    "topic_pagerank",
]
