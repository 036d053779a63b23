"""vertexflow, on a started Engine of two workers unless a task says otherwise."""

import importlib
import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np

import vertexflow as vf
from bench.libraries import Base
from vertexflow import algorithms


class Idle(vf.Program):
    """Keeps the vertices that start awake, and does nothing else."""

    steps: int = 1

    seen = vf.State(int)
    message = vf.Message(float, combine="sum")

    def compute(self, v):
        v.seen += 1
        if v.seen == self.steps:
            v.vote_to_halt()


class Library(Base):
    _engine = _settings = None

    def make(self, sources, targets, weights=None, directed=True):
        return vf.Graph.from_edges(
            sources, targets, weights, directed, vertices=None if directed else np.arange(self.n)
        )

    def engine(self, graph=None, workers=2, routing="auto"):
        settings = (self.graph if graph is None else graph), workers, routing
        if settings != self._settings:
            self.close()
            self._engine, self._settings = vf.Engine(settings[0], workers, routing=routing), settings
        return self._engine

    def forget(self):
        self.close()
        super().forget()

    def close(self):
        if self._engine:
            self._engine.close()
        self._engine = self._settings = None

    def _timed(self, algorithm, engine, divide_by=1, **parameters):
        with self.clock(divide_by):
            return algorithm(engine, **parameters).values

    def pagerank(self, workers=2, routing="auto", **parameters):
        return self._timed(algorithms.pagerank, self.engine(None, workers, routing), **parameters)

    def superstep(self, steps, workers=2):
        return self._timed(algorithms.pagerank, self.engine(None, workers), steps, iterations=steps)

    def copied_pagerank(self):
        """From a copy of the algorithms' source, as a user's own package."""
        with tempfile.TemporaryDirectory() as folder:
            shutil.copytree(Path(algorithms.__file__).parent, Path(folder, "my_algorithms"))
            sys.path.append(folder)
            self.close()
            copy = importlib.import_module("my_algorithms").pagerank
            copy(self.engine())
            return self._timed(copy, self.engine())

    def almost_empty_superstep(self, steps):
        engine = self.engine()
        with self.clock(divide_by=steps):
            return engine.run(Idle(steps=steps), start=[0], sparse=True).stats["supersteps"]

    def pagerank_from_edges(self):
        self.forget()
        with self.clock():
            return algorithms.pagerank(self.make(self.sources, self.targets, self.weights)).values

    def unused(self, form="graph"):
        """A new Graph, which no call has seen."""
        self.forget()
        return getattr(self, form)

    def first_pagerank(self):
        return self._timed(algorithms.pagerank, self.unused())

    def from_arrays(self, algorithm):
        self.forget()
        function = getattr(algorithms, algorithm)
        lengths = self.lengths() if algorithm == "sssp" else self.weights
        parameters = {} if algorithm == "wcc" else {"start": self.start}
        with self.clock():
            return function(self.make(self.sources, self.targets, lengths), **parameters).values

    def start_engine(self, steps):
        """Starting an Engine, and all that its first run builds: what that run takes longer than the next."""
        graph = self.unused()
        with self.clock():
            algorithms.pagerank(self.engine(graph), iterations=steps)
        first = self.seconds
        ranks = self._timed(algorithms.pagerank, self.engine(graph), iterations=steps)
        self.seconds = first - self.seconds
        return ranks

    def bfs(self):
        return self._timed(algorithms.bfs, self.engine(), start=self.start)

    def sssp(self):
        return self._timed(algorithms.sssp, self.engine(self.with_lengths), start=self.start)

    def wcc(self):
        return self._timed(algorithms.wcc, self.engine())

    def scc(self):
        return self._timed(algorithms.scc, self.unused())

    def betweenness(self, sources):
        return self._timed(algorithms.betweenness, self.unused(), sources=sources)

    def louvain(self):
        graph = self.unused("simple")
        with self.clock():
            return algorithms.louvain(graph).stats["modularity"]

    def spanning_forest(self):
        graph = self.unused("with_lengths")
        with self.clock():
            forest = algorithms.spanning_forest(graph)
        sources, targets, weights = forest.edges()
        return weights[sources < targets]

    def kcore(self):
        return self._timed(algorithms.kcore, self.engine(self.simple))

    def lcc(self):
        return self._timed(algorithms.lcc, self.engine(self.simple))

    def cdlp(self):
        return self._timed(algorithms.cdlp, self.engine(self.simple))

    def hits(self):
        engine = self.engine()
        with self.clock():
            return algorithms.hits(engine).fields["authority"]

    def push(self, seeds, workers=2):
        engine = self.engine(None, workers)
        with self.clock(divide_by=len(seeds)):
            results = [algorithms.personalized_pagerank(engine, [seed]) for seed in seeds]
        return [(result.to_dict(), result.error_bound) for result in results]

    def related(self, seeds):
        engine = self.engine()
        with self.clock(divide_by=len(seeds)):
            found = algorithms.related(engine, list(seeds))
        return found.to_polars().rows()
