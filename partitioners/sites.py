"""Keep a site's pages together: most links on the web stay inside their site.

Sites are ordered by reversed name, so that `a.example.com` lies beside `b.example.com`. A site is split only
where balance demands it, and then in path order, so that its folders stay together.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

from .balance import SLACK, Owners, is_balanced, split_evenly, vertex_loads

if TYPE_CHECKING:
    import polars as pl

_BEFORE_PATH = r"^(?:[^/?#]*//)?[^/?#]*"
_HOST_AFTER_SCHEME = r"^(?:[a-z][a-z0-9+.-]*:)?//(?:.*@)?(\[.*\]|[^:]+)"
_BARE_HOST = r"^((?:[\w-]+\.)+\p{L}[\w-]+\.?|\d+(?:\.\d+){3}|localhost)(?::\d+)?$"


def by_host(graph: vf.Graph, workers: int) -> Owners:
    """Keep the pages of a host together. Scheme, port, letter case and a leading `www.` do not matter."""
    return _by_site(graph, workers, "host", lambda hosts: hosts)


def by_domain(graph: vf.Graph, workers: int) -> Owners:
    """Keep the hosts of a registered domain together, as the Public Suffix List defines it."""
    return _by_site(graph, workers, "domain", _registered_domains)


def _by_site(graph: vf.Graph, workers: int, name: str, site_of: Callable[[pl.Series], pl.Series]) -> Owners:
    _require_urls(graph, name)
    owners = np.zeros(graph.num_vertices, np.int32)
    if workers == 1:
        return owners

    # Ids are sorted, so the pages behind one prefix form a run, and only its first needs parsing.
    runs = graph.id_column.str.extract(_BEFORE_PATH, 0).rle().struct.unnest()
    hosts = _hosts(runs["value"]).fill_null("")
    host = np.repeat(_reversed_rank(hosts), runs["len"].to_numpy())
    site = np.repeat(_reversed_rank(site_of(hosts)), runs["len"].to_numpy())
    loads = vertex_loads(graph)
    site_loads = np.bincount(site, weights=loads)

    # Break up ever smaller sites until the pieces can be balanced. Small ones never stand in the way.
    for largest_whole in 1 + SLACK, 0.5, 0.25, 0.1, SLACK:
        loose = (site_loads > largest_whole * loads.sum() / workers)[site]
        piece = _number_pieces(graph, site, host, np.flatnonzero(loose))
        owners = split_evenly(np.bincount(piece, weights=loads).astype(np.int64), workers)[piece]
        if is_balanced(owners, loads, workers):
            break
    return owners


def _number_pieces(
    graph: vf.Graph, site: NDArray[np.intp], host: NDArray[np.intp], loose: NDArray[np.intp]
) -> NDArray[np.intp]:
    """Each page's place in the sequence to cut: a whole site is one piece, and so is each loose page."""
    import polars as pl

    path = graph.id_column.gather(loose).str.replace(_BEFORE_PATH, "")
    pages = pl.DataFrame({"site": site[loose], "host": host[loose], "path": path, "index": loose})
    loose = pages.sort(pages.columns)["index"].to_numpy()
    counts = np.bincount(site[loose], minlength=site.max() + 1)
    piece: NDArray[np.intp] = (np.cumsum(counts) - counts)[site] + site
    piece[loose] = np.arange(len(loose)) + site[loose]
    return piece


def _require_urls(graph: vf.Graph, name: str) -> None:
    """Most ids must be URLs. A crawl's few others (`mailto:`, relative links) count as one more site."""
    example = graph.ids_at(np.arange(min(1, graph.num_vertices))).tolist()
    if graph.has_text_ids:
        sample = graph.id_column.gather_every(graph.num_vertices // 1000 + 1)
        example = sample.filter(_hosts(sample.str.extract(_BEFORE_PATH, 0)).is_null()).to_list()
        if 2 * len(example) <= len(sample):
            return
    if example:
        raise vf.NotApplicable(
            f"the {name} partitioner needs ids that are URLs, and these are not (one is {example[0]!r}): "
            "try range or hash"
        )


def _hosts(prefixes: pl.Series) -> pl.Series:
    """The host in each `scheme://user@host:port` or bare `host:port`; null where there is none."""
    text = prefixes.str.to_lowercase()
    hosts = text.str.extract(_HOST_AFTER_SCHEME).fill_null(text.str.extract(_BARE_HOST))
    return hosts.str.strip_suffix(".").str.strip_prefix("www.")


def _registered_domains(hosts: pl.Series) -> pl.Series:
    from publicsuffixlist import PublicSuffixList

    suffixes = PublicSuffixList()  # the copy bundled with the library
    names = hosts.filter(hosts.str.contains(r"\.\p{L}[^.]*$")).unique()  # an IP address has no domain
    return hosts.replace({name: suffixes.privatesuffix(name) or name for name in names})


def _reversed_rank(names: pl.Series) -> NDArray[np.intp]:
    return names.str.split(".").list.reverse().list.join(" ").rank("dense").to_numpy().astype(np.intp) - 1
