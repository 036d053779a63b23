"""One file a library. A task is a method: it times its work with `self.clock()` and returns the answer.

Building a library's graph and converting its answer to an array are outside the clock, except in `build`
and `from_arrays`.
"""

import contextlib
import time
from functools import cached_property

import numpy as np

DAMPING = 0.85
TOL = 1e-9


class Base:
    def __init__(self, arrays):
        self.sources, self.targets, self.weights = arrays["sources"], arrays["targets"], arrays.get("weights")
        self.n = int(max(self.sources.max(), self.targets.max())) + 1
        self.seconds, self._held = 0.0, {}

    @contextlib.contextmanager
    def clock(self, divide_by=1):
        start = time.perf_counter()
        yield
        self.seconds = (time.perf_counter() - start) / divide_by

    def make(self, sources, targets, weights=None, directed=True):
        """The library's own graph."""
        raise NotImplementedError

    def build(self):
        self.forget()
        with self.clock():
            self._held = {"graph": self.make(self.sources, self.targets, self.weights)}

    def from_arrays(self, algorithm):
        """bfs, sssp or wcc, with building the library's graph inside the clock."""
        raise NotImplementedError

    def forget(self):
        self._held = {}

    def hold(self, name, make):
        """Keep one form of the graph at a time, so that a row's memory is its own."""
        if name not in self._held:
            self.forget()
            self._held = {name: make()}
        return self._held[name]

    @property
    def graph(self):
        return self.hold("graph", lambda: self.make(self.sources, self.targets, self.weights))

    @property
    def with_lengths(self):
        return self.hold("with lengths", lambda: self.make(self.sources, self.targets, self.lengths()))

    @property
    def simple(self):
        """Undirected, without repeats or self-loops: there all define cores and clustering alike."""
        return self.hold("simple", lambda: self.make(*self._distinct_pairs(), directed=False))

    @cached_property
    def start(self):
        """Where traversals start: the vertex with the most out-edges."""
        return int(np.bincount(self.sources).argmax())

    def lengths(self):
        """Edge lengths for shortest paths."""
        return np.random.default_rng(0).integers(1, 101, len(self.sources)).astype(float)

    def _distinct_pairs(self):
        low, high = np.minimum(self.sources, self.targets), np.maximum(self.sources, self.targets)
        pairs = np.sort((low.astype(np.int64) * self.n + high)[low != high])
        return np.divmod(pairs[np.append(True, np.diff(pairs) > 0)], self.n)
