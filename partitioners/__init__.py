"""Partitioners: each is a function `(graph, workers) -> owners`, written against the public API alone."""

from .cover import by_cover
from .hashing import by_hash
from .metis import by_metis
from .ranges import by_range
from .sites import by_domain, by_host
from .streaming import by_ldg

__all__ = ["by_cover", "by_domain", "by_hash", "by_host", "by_ldg", "by_metis", "by_range"]
