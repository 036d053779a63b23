"""The graphs, as arrays of vertex numbers and as files. Generated once, and cached outside the checkout."""

import functools
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs

from vertexflow import generate

CACHE = Path(os.environ.get("VERTEXFLOW_BENCH_CACHE") or platformdirs.user_cache_dir("vertexflow-bench"))
PUBLIC = Path(__file__).resolve().parents[3] / "shared" / "data"


@dataclass
class Settings:
    quick: bool = False
    seed: int = 1

    @property
    def shrink(self):
        """Divides the size of every generated graph but the small one."""
        return 40 if self.quick else 1


settings = Settings()

LARGE = ["web", "rmat", "grid"]
_GENERATED = {
    "web": ("web", 2_100_000, {}),
    "rmat": ("rmat", 1_200_000, {}),
    "grid": ("grid", 4_200_000, {}),
    "web-urls": ("web", 850_000, {"urls": True}),
    "web-2M-urls": ("web", 2_000_000, {"urls": True}),
    "web-shuffled": ("web", 420_000, {"shuffled": True}),
    "web-weighted": ("web", 420_000, {"weighted": True}),
    "web-tenth": ("web", 210_000, {}),
    "rmat-tenth": ("rmat", 120_000, {}),
    "grid-tenth": ("grid", 420_000, {}),
    "grid-tenfold": ("grid", 42_000_000, {}),
    "small": ("web", 500, {}),
}
_REAL = {"cnr-2000": "cnr-2000.tsv.gz", "slashdot": "soc-Slashdot0902.txt.gz"}
REAL = [name for name, file in _REAL.items() if (PUBLIC / "graphs" / file).exists()]
# Copies of a real graph, in which some links lead to the same page of another copy.
_COPIED = {"cnr-2000-x2": ("cnr-2000", 2), "slashdot-x6": ("slashdot", 6)}
_CROSSING = 0.02
COPIED = [name for name, (real, _) in _COPIED.items() if real in REAL]
NAMES = [*_GENERATED, *REAL, *COPIED, "star", "path", "path-reversed"]


def cached(graph, suffix, write):
    """The path of a file that belongs to a graph, made by `write(path)` the first time."""
    version = hashlib.sha256(Path(generate.__file__).read_bytes()).hexdigest()[:6]
    file = CACHE / f"{graph}-{settings.shrink}-{settings.seed}-{version}{suffix}"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = file.with_name(f"partial-{file.name}")
        write(partial)
        partial.rename(file)
    return file


def path(graph):
    """An .npz of `sources` and `targets`, numbered from 0 without gaps, and perhaps `weights`."""

    def write(file):
        edges = _edges(graph)
        weights = {} if edges.weights is None else {"weights": edges.weights}
        np.savez(
            file, sources=edges.sources.astype(np.int32), targets=edges.targets.astype(np.int32), **weights
        )

    return cached(graph, ".npz", write)


def edge_file(graph):
    """The graph as a TSV file with a header."""
    return cached(graph, ".tsv", lambda file: _edges(graph).to_polars().write_csv(file, separator="\t"))


@functools.cache
def size(graph):
    with np.load(path(graph)) as arrays:
        return int(max(arrays["sources"].max(), arrays["targets"].max())) + 1, len(arrays["sources"])


def _edges(graph):
    if graph in _GENERATED:
        shape, vertices, options = _GENERATED[graph]
        vertices //= 1 if graph == "small" else settings.shrink
        return generate.edges(shape, vertices, settings.seed, **{"urls": False, **options})
    if graph in _REAL:
        import polars as pl

        pairs = pl.read_csv(
            PUBLIC / "graphs" / _REAL[graph], separator="\t", comment_prefix="#", has_header=False
        )
        return _without_gaps(pairs.to_numpy().T)
    if graph in _COPIED:
        return _copies(*_COPIED[graph])
    rest = np.arange(1, (1_000_000 if graph == "star" else 200_000) // settings.shrink)
    hub = np.zeros_like(rest)
    shapes = {
        "star": (np.r_[hub, rest], np.r_[rest, hub]),
        "path": (rest - 1, rest),
        "path-reversed": (rest, rest - 1),
    }
    return generate.GeneratedEdges(*shapes[graph])


def _copies(real, count):
    with np.load(path(real)) as arrays:
        sources, targets = arrays["sources"], arrays["targets"]
    vertices, random = size(real)[0], np.random.default_rng(settings.seed)
    home = np.repeat(np.arange(count), len(sources))
    crosses = random.random(len(home)) < _CROSSING
    away = (home + crosses * random.integers(1, count, len(home))) % count
    return _without_gaps(np.tile([sources, targets], count) + np.array([home, away]) * vertices)


def _without_gaps(ends):
    return generate.GeneratedEdges(*np.unique(ends, return_inverse=True)[1].reshape(2, -1))
