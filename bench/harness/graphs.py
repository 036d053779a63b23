"""The graphs, as arrays of vertex numbers and as files. Generated once, and cached outside the checkout."""

import functools
import hashlib
import os
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import platformdirs

import vertexflow as vf
from vertexflow import generate

CACHE = Path(os.environ.get("VERTEXFLOW_BENCH_CACHE") or platformdirs.user_cache_dir("vertexflow-bench"))
PUBLIC = Path(__file__).resolve().parents[3] / "shared" / "data"


@dataclass
class Settings:
    quick: bool = False
    seed: int = 1
    folders: tuple[Path, ...] = ()  # of more real graphs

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
_UNIFORM = {"uniform": 2**24, "uniform-quarter": 2**22}  # vertices, each with 8 links to anywhere
_SHAPES = ["star", "path", "path-reversed"]

_PUBLIC = {
    "uic": "uic.csv.gz",
    "cit-HepPh": "cit-HepPh.txt.gz",
    "road-NY": "road-NY.tsv.gz",
    "slashdot": "soc-Slashdot0902.txt.gz",
    "cnr-2000": "cnr-2000.tsv.gz",
}
_UNDIRECTED = {"road-NY"}
_CROSSING = 0.02  # the share of a copy's links that lead to the same vertex of another copy
_LARGE_EDGES = 20_000_000


def real():
    """The real graphs' files by name: the public ones that are there, and those in the folders given."""
    files = {name: PUBLIC / "graphs" / file for name, file in _PUBLIC.items()}
    for folder in settings.folders:
        for file in sorted(folder.iterdir()):
            if {".tsv", ".csv", ".txt"} & set(file.suffixes):
                files[file.name.split(".")[0]] = file
    return {name: file for name, file in files.items() if file.exists()}


def read_real(graph):
    """A real graph with its own ids."""
    return vf.read_graph(real()[graph], unweighted=True, undirected=graph in _UNDIRECTED)


def copies(graph):
    """The name of the fewest copies of a real graph that have 20M edges, such as `slashdot-x22`."""
    return f"{graph}-x{max(2, -(-_LARGE_EDGES // settings.shrink // size(graph)[1]))}"


def large():
    """The large graphs for searches: copies of a crawl and of a social graph, and the generated ones."""
    return [*map(copies, REAL), *LARGE]


def is_known(graph):
    return graph in (*_GENERATED, *_UNIFORM, *_SHAPES) or _original(graph) in real()


def _original(graph):
    return graph if graph in real() else graph.rpartition("-x")[0]


# A crawl and a social graph, for the sections that do not go through all the real graphs.
REAL = [name for name in ("cnr-2000", "slashdot") if name in real()]
COPIED = [name for name in ("cnr-2000-x2", "slashdot-x6") if _original(name) in REAL]


def cached(graph, suffix, write):
    """The path of a file that belongs to a graph, made by `write(path)` the first time."""
    version = _digest(real().get(_original(graph), Path(generate.__file__)))
    file = CACHE / f"{graph}-{settings.shrink}-{settings.seed}-{version}{suffix}"
    if not file.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        partial = file.with_name(f"partial-{file.name}")
        write(partial)
        partial.rename(file)
    return file


@functools.cache
def _digest(file):
    return hashlib.sha256(file.read_bytes()).hexdigest()[:6]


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
    if graph in _UNIFORM:
        return _uniform(_UNIFORM[graph] // settings.shrink)
    if graph in real():
        links = read_real(graph).to_scipy()
        return _without_gaps(np.array(links.tocsr().nonzero()))
    if original := _original(graph):
        return _copies(original, int(graph.removeprefix(f"{original}-x")))
    rest = np.arange(1, (1_000_000 if graph == "star" else 200_000) // settings.shrink)
    hub = np.zeros_like(rest)
    shapes = {
        "star": (np.r_[hub, rest], np.r_[rest, hub]),
        "path": (rest - 1, rest),
        "path-reversed": (rest, rest - 1),
    }
    return generate.GeneratedEdges(*shapes[graph])


def _uniform(vertices):
    keys = np.random.default_rng(settings.seed).integers(vertices**2, size=8 * vertices)
    keys.sort()
    return _without_gaps(np.array(np.divmod(keys[np.append(True, keys[1:] > keys[:-1])], vertices), np.int32))


def _copies(original, count):
    with np.load(path(original)) as arrays:
        sources, targets = arrays["sources"], arrays["targets"]
    vertices, random = size(original)[0], np.random.default_rng(settings.seed)
    home = np.repeat(np.arange(count), len(sources))
    crosses = random.random(len(home)) < _CROSSING
    away = (home + crosses * random.integers(1, count, len(home))) % count
    return _without_gaps(np.tile([sources, targets], count) + np.array([home, away]) * vertices)


def _without_gaps(ends):
    is_used = np.zeros(ends.max() + 1, bool)
    is_used[ends] = True
    return generate.GeneratedEdges(*(is_used.cumsum(dtype=np.int32) - 1)[ends])
