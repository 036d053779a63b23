"""Partitioners: each is a function `(graph, workers) -> owners`, written against the public API alone."""

from .hashing import by_hash
from .ranges import by_range
from .sites import by_domain, by_host

__all__ = ["by_domain", "by_hash", "by_host", "by_range"]
