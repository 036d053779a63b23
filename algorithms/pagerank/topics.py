"""Topic-sensitive PageRank: one vector for each topic, mixed at query time with no iteration.

Averaging the topics' scores would be wrong: dangling mass follows the teleport vector, so scores are not
linear in it. The surfer's visits between restarts are linear, and they are the scores divided by the rate of
restarts. So `topic_pagerank` solves each topic and notes its rate, and `mix` averages visits.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Literal, Unpack

import numpy as np

import vertexflow as vf

from ..partial import algorithm
from .accuracy import ROUNDING
from .whole_graph import DEFAULT_TOL, pagerank


@dataclass(frozen=True)
class Topics:
    """A ranking for each topic, and what it takes to mix them."""

    rankings: dict[Any, vf.Result]
    restart_rates: dict[Any, float]  # the share of the surfer's steps that are restarts
    rate_errors: dict[Any, float]  # the most that each rate can be off, relative to it

    def __getitem__(self, topic: Any) -> vf.Result:
        return self.rankings[topic]

    def mix(self, weights: Mapping[Any, float]) -> vf.Result:
        """The PageRank whose teleport vector is this weighted mix of the topics' seeds.

        weights: by topic. They need not sum to 1, and a topic that is left out weighs 0.
        """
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
        damping = self[next(iter(shares))].stats["damping"]
        stats = {"converged": True, "error_bound": bound, "damping": damping, "supersteps": 0}
        return replace(
            self[next(iter(shares))], fields={"score": scores}, error_bound=bound, stats=stats, final={}
        )


@algorithm
def topic_pagerank(
    graph: vf.Graph | vf.Engine,
    topics: Mapping[Any, Any],
    *,
    ignore_unknown: bool = False,
    damping: float = 0.85,
    tol: float = DEFAULT_TOL,
    dangling: Literal["teleport", "uniform"] = "teleport",
    **options: Unpack[vf.RunOptions],
) -> Topics:
    """Compute a PageRank for each topic's seeds, so that any mix of them is within `tol` of a direct run.

    graph: a Graph, or an Engine that holds one.
    topics: each topic's seeds by its name, as ids or as weights by id (see `vf.by_id`).
    ignore_unknown: leave out the seeds that the graph lacks, instead of raising InputError.
    damping: the probability of following a link.
    tol: the L1 error to guarantee for any mix.
    dangling: where the surfer goes from a dead end: "teleport" or "uniform".
    options: those of any run, such as `workers`: see `vf.RunOptions`.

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
    # A topic's L1 error shifts its score on dangling vertices by at most half as much, and its rate is at
    # least 1 - damping. So the rate's relative error is at most `amplified` times the L1 error.
    linear = not (isinstance(dangling, str) and dangling == "teleport")
    amplified = 0.0 if linear or damping >= 1 else 0.501 * damping / (1 - damping)
    with vf.engine_for(graph, options) as (engine, run_options):
        settings = {
            "damping": damping,
            "tol": 0.9 * tol / (1 + 2 * amplified),
            "dangling": dangling,
            "ignore_unknown": ignore_unknown,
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
