"""Topic-sensitive PageRank: one vector for each topic, mixed at query time with no iteration.

Scores are not linear in the teleport vector, because dangling mass follows it. The surfer's visits between
restarts are, so a mix weighs each topic by how long its surfer walks.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np

import vertexflow as vf

from .accuracy import ROUNDING
from .whole_graph import DEFAULT_TOL, pagerank


@dataclass(frozen=True)
class Topics:
    rankings: dict[Any, vf.Result]
    restart_rates: dict[Any, float]  # the share of the surfer's steps that are restarts
    rate_errors: dict[Any, float]  # relative

    def __getitem__(self, topic: Any) -> vf.Result:
        return self.rankings[topic]

    def mix(self, weights: Mapping[Any, float]) -> vf.Result:
        """The PageRank whose teleport vector is this weighted mix of the topics' seeds."""
        weights = _by_topic(weights)
        for topic, weight in weights.items():
            if topic not in self.rankings:
                raise vf.InputError(
                    f"unknown topic {topic!r}: there are {', '.join(map(repr, self.rankings))}"
                )
            if not 0 <= weight < np.inf:
                raise vf.InputError(
                    f"topic {topic!r} has the weight {weight}: it must be finite and not negative"
                )
        if not any(weights.values()):
            raise vf.InputError("at least one topic must have a weight above 0")
        largest = max(weights.values())
        visits = {
            topic: weight / largest / self.restart_rates[topic] for topic, weight in weights.items() if weight
        }
        shares = {topic: part / sum(visits.values()) for topic, part in visits.items()}
        scores: Any = sum(share * self[topic].values for topic, share in shares.items())
        bound = (2 * len(shares) + 16) * ROUNDING + sum(
            share * (self[topic].stats["error_bound"] + 2 * self.rate_errors[topic])
            for topic, share in shares.items()
        )
        stats = {"converged": True, "error_bound": bound, "supersteps": 0}
        return replace(
            self[next(iter(shares))], fields={"score": scores}, error_bound=bound, stats=stats, final={}
        )


def topic_pagerank(
    graph: vf.Graph | vf.Engine,
    topics: Mapping[Any, Any],
    *,
    damping: float = 0.85,
    tol: float = DEFAULT_TOL,
    dangling: Literal["teleport", "uniform"] = "teleport",
    **options: Unpack[vf.RunOptions],
) -> Topics:
    """Compute a PageRank for each topic's seeds, so that any mix of them is within `tol` of a direct run.

    >>> links = vf.Graph.from_edges(["a", "b", "b"], ["b", "a", "c"])
    >>> topics = topic_pagerank(links, {"first": ["a"], "last": ["c"]})
    >>> mixed, direct = topics.mix({"first": 3, "last": 1}), pagerank(links, seeds={"a": 3, "c": 1})
    >>> bool(abs(mixed.values - direct.values).sum() < 2e-9)
    True
    """
    topics = _by_topic(topics)
    if not topics:
        raise vf.InputError("there must be at least one topic")
    if options.get("checkpoint"):
        raise vf.InputError("a checkpoint holds one run, and topics take one each")
    # The share of dangling vertices is off by half the L1 error at most, and a rate is at least 1 - damping.
    linear = not (isinstance(dangling, str) and dangling == "teleport")
    amplified = 0.0 if linear or damping >= 1 else 0.501 * damping / (1 - damping)
    with vf.engine_for(graph, options) as (engine, run_options):
        settings = {
            "damping": damping,
            "tol": 0.9 * tol / (1 + 2 * amplified),
            "dangling": dangling,
            **run_options,
        }
        rankings = {topic: pagerank(engine, seeds=seeds, **settings) for topic, seeds in topics.items()}
    dead_ends = vf.graph_of(graph).out_weight == 0
    return Topics(
        rankings,
        {
            t: 1.0 if linear else 1 - damping + damping * float(r.values[dead_ends].sum())
            for t, r in rankings.items()
        },
        {
            topic: amplified * result.stats["error_bound"] + 64 * ROUNDING
            for topic, result in rankings.items()
        },
    )


def _by_topic(given: Mapping[Any, Any]) -> dict[Any, Any]:
    """A dict from anything with `items`. A pandas Series can name a topic twice."""
    found = dict(given.items())
    if len(found) < len(given):
        raise vf.InputError("a topic is given more than once")
    return found
