"""Seeded graphs in three shapes that load an engine differently: a web crawl, a social network, roads.

>>> from vertexflow import generate
>>> generate.web(1000, seed=1).num_vertices
1000
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vertexflow.errors import InputError
from vertexflow.system.forks import require_polars
from vertexflow.system.machine import available_memory

if TYPE_CHECKING:
    import polars as pl

    from vertexflow.graph import Graph

Integers: TypeAlias = NDArray[np.int64]


@dataclass(frozen=True)
class GeneratedEdges:
    """Distinct links between vertices numbered from 0, sorted by source. Every vertex has at least one."""

    sources: Integers
    targets: Integers
    weights: NDArray[np.float64] | None = None
    urls: pl.Series | None = None  # the id of each vertex, where it is not its number

    def to_graph(self) -> Graph:
        from vertexflow.graph import Graph

        return Graph.from_edges(*self._columns().values())

    def to_polars(self) -> pl.DataFrame:
        import polars as pl

        require_polars("Generating a table or URLs")
        return pl.DataFrame(self._columns())

    def _columns(self) -> dict[str, Any]:
        columns: dict[str, Any] = {"source": self.sources, "target": self.targets}
        if self.urls is not None:
            columns = {name: self.urls.gather(numbers) for name, numbers in columns.items()}
        return columns if self.weights is None else {**columns, "weight": self.weights}


def web(vertices: int, seed: int = 0, **options: bool) -> Graph:
    """A crawl: about 12 links a page, 92% inside hosts of uneven size, with dead ends and closed groups."""
    return edges("web", vertices, seed, **options).to_graph()


def rmat(vertices: int, seed: int = 0, **options: bool) -> Graph:
    """A social network: about 26 links a vertex, with huge hubs and no locality."""
    return edges("rmat", vertices, seed, **options).to_graph()


def grid(vertices: int, seed: int = 0, **options: bool) -> Graph:
    """Roads: a square lattice with a quarter of its streets missing, each street in both directions."""
    return edges("grid", vertices, seed, **options).to_graph()


def edges(
    shape: str,
    vertices: int,
    seed: int = 0,
    *,
    urls: bool | None = None,
    weighted: bool = False,
    shuffled: bool = False,
) -> GeneratedEdges:
    """The edge columns of a `web`, `rmat` or `grid` graph.

    `urls` chooses between URL ids (the default for `web`, and for it alone) and integers. `weighted` adds
    whole weights from 1 to 100. `shuffled` deals the ids out at random, so that they reveal no structure.
    """
    _check(shape, vertices, seed, urls)
    random = np.random.default_rng(seed)
    names = None
    if shape == "web":
        host_sizes = _host_sizes(vertices, random)
        sources, targets = _web_links(host_sizes, random)
        names = None if urls is False else _urls(host_sizes)
    else:
        sources, targets = (_rmat_links if shape == "rmat" else _grid_links)(vertices, random)
    if shuffled:
        numbers = random.permutation(vertices)
        sources, targets = numbers[sources], numbers[targets]
    sources, targets = _distinct(sources, targets)
    weights = random.integers(1, 101, len(sources)).astype(np.float64) if weighted else None
    return GeneratedEdges(sources, targets, weights, names)


def _check(shape: str, vertices: int, seed: int, urls: bool | None) -> None:
    bytes_a_vertex = {"web": 1000, "rmat": 1400, "grid": 200}
    if shape not in bytes_a_vertex:
        raise InputError(f"unknown shape {shape!r}: choose from {', '.join(bytes_a_vertex)}")
    if urls and shape != "web":
        raise InputError(f"only web graphs have URL ids, not {shape}")
    if seed < 0:
        raise InputError(f"the seed must not be negative, not {seed}")
    if not 2 <= vertices < 2**31:
        raise InputError(f"vertices must be from 2 to {2**31 - 1:,}, not {vertices:,}")
    if (needed := vertices * bytes_a_vertex[shape]) > (free := available_memory()):
        raise InputError(
            f"generating {vertices:,} vertices takes about {needed / 1e9:,.1f} GB of memory, "
            f"and {free / 1e9:,.1f} GB is available"
        )


def _distinct(sources: Integers, targets: Integers) -> tuple[Integers, Integers]:
    keys = (sources << 32 | targets)[sources != targets]
    keys.sort()
    keys = keys[np.append(True, keys[1:] != keys[:-1])]
    return keys >> 32, keys & 0xFFFFFFFF


_SUBDOMAINS = ["www", "blog", "shop"]  # consecutive hosts share a domain
_FOLDER = 50  # pages in a folder


def _host_sizes(pages: int, random: np.random.Generator) -> Integers:
    sizes = np.minimum(20 * (1 + random.pareto(1.05, pages // 2)), max(2, pages // 8)).astype(np.int64)
    ends = np.cumsum(sizes)
    return np.diff(ends[ends <= pages - 2], prepend=0, append=pages)


def _web_links(sizes: Integers, random: np.random.Generator) -> tuple[Integers, Integers]:
    homes = np.cumsum(sizes) - sizes
    host = np.repeat(np.arange(len(sizes)), sizes)
    page = np.arange(len(host))
    home, size = homes[host], sizes[host]
    closed = (np.arange(len(sizes)) % 30 == 4)[host]  # these hosts link to no other, and have no dead end
    dead_end = (page - home > size // 8) & ~closed & (random.random(len(page)) < 0.12)
    live = page[~dead_end]

    # Links inside a host go to nearby pages, or to its first and most popular ones.
    sources = np.repeat(live, np.ceil(random.lognormal(2.25, 0.75, len(live))).astype(np.int64))
    start, span, draw = home[sources], size[sources], random.random(len(sources), np.float32)
    nearby = (sources - start + random.integers(-_FOLDER, _FOLDER + 1, len(sources))) % span
    popular = (random.random(len(sources)) ** 3 * span).astype(np.int64)
    targets = start + np.where(draw < 0.55, nearby, popular)

    # The rest leave for the top pages of a large host, or of another host in the same domain.
    leaving = np.flatnonzero((draw > 0.915) & ~closed[sources])
    own = host[sources[leaving]]
    sibling = own - own % len(_SUBDOMAINS) + (own + random.integers(1, 3, len(own))) % len(_SUBDOMAINS)
    other = np.where(random.random(len(own)) < 0.3, sibling % len(sizes), random.choice(host, len(own)))
    targets[leaving] = homes[other] + (random.random(len(own)) ** 6 * sizes[other]).astype(np.int64)

    # A crawl finds every page through a link, and every page with links has one to its home page.
    parent = home + np.maximum(page - home - 1, 0) // 8
    return np.concatenate([sources, parent, live]), np.concatenate([targets, page, home[live]])


def _urls(sizes: Integers) -> pl.Series:
    import polars as pl

    require_polars("Generating a table or URLs")
    kinds = len(_SUBDOMAINS)
    hosts = pl.Series(
        [f"https://{_SUBDOMAINS[h % kinds]}.site{h // kinds}.example/" for h in range(len(sizes))]
    )
    host = np.repeat(np.arange(len(sizes)), sizes)
    pages = pl.DataFrame(
        {"host": hosts.gather(host), "n": np.arange(len(host)) - (sizes.cumsum() - sizes)[host]}
    )
    path = pl.format("{}/page-{}", (pl.col("n") // _FOLDER).cast(pl.String).str.zfill(4), "n")
    return pages.select(
        pl.col("host") + pl.when(pl.col("n") > 0).then(path).otherwise(pl.lit(""))
    ).to_series()


def _rmat_links(vertices: int, random: np.random.Generator) -> tuple[Integers, Integers]:
    """R-MAT with the Graph500 probabilities, drawn three levels at a time from a table."""
    quadrants = np.array([[0.57, 0.19], [0.19, 0.05]])
    levels = (vertices - 1).bit_length()
    cells = np.zeros(27 * vertices, np.int64)  # the row in the high half, the column in the low half
    for step in np.diff([*range(0, levels, 3), levels]):
        chances = np.ones((1, 1))
        for _ in range(step):
            chances = np.kron(chances, quadrants)
        row, column = np.divmod(np.searchsorted(chances.cumsum(), np.arange(2**16) / 2**16), 2**step)
        cells <<= step
        cells |= (row << 32 | column)[random.integers(0, 2**16, len(cells), np.uint16)]
    numbers = random.permutation(2**levels) % vertices
    sources, targets = numbers[cells >> 32], numbers[cells & 0xFFFFFFFF]
    return _attach_lonely(sources, targets, vertices, random)


def _attach_lonely(
    sources: Integers, targets: Integers, vertices: int, random: np.random.Generator
) -> tuple[Integers, Integers]:
    """Give each vertex without a link one link, in or out, with a partner chosen by its degree."""
    proper = sources != targets
    linked = np.zeros(vertices, bool)
    linked[sources[proper]] = linked[targets[proper]] = True
    lonely = np.flatnonzero(~linked)
    partner = random.choice(targets, len(lonely))
    partner = np.where(partner == lonely, (lonely + 1) % vertices, partner)
    outward = random.random(len(lonely)) < 0.5
    return (
        np.concatenate([sources, lonely[outward], partner[~outward]]),
        np.concatenate([targets, partner[outward], lonely[~outward]]),
    )


def _grid_links(vertices: int, random: np.random.Generator) -> tuple[Integers, Integers]:
    side = int(np.ceil(np.sqrt(vertices)))
    vertex = np.arange(vertices)
    west = (vertex % side > 0) & (random.random(vertices) < 0.75)
    north = (vertex >= side) & (random.random(vertices) < 0.75)
    # A vertex that lost all its streets gets one back.
    lonely = ~(west | north | np.roll(west, -1) | np.roll(north, -side))
    west |= lonely & (vertex % side > 0)
    north |= lonely & (vertex % side == 0) & (vertex > 0)
    west[1] |= lonely[0]
    here = np.concatenate([vertex[west], vertex[north]])
    there = np.concatenate([vertex[west] - 1, vertex[north] - side])
    return np.concatenate([here, there]), np.concatenate([there, here])
