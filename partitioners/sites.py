"""Keep a site's pages together: most links on the web stay inside their site.

Sites are ordered by reversed name, so that `a.example.com` lies beside `b.example.com`. A site is split only
where balance demands it, and then in path order, so that its folders stay together.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

import vertexflow as vf

from .balance import ALONE, SLACK, Loads, Owners, is_balanced, split_evenly
from .sequence import Sequence
from .work import shared_out

if TYPE_CHECKING:
    import polars as pl

_BEFORE_PATH = r"^(?:[^/?#]*//)?[^/?#]*"
_UP_TO_PATH = r"^[^/?#]*//[^/?#]*/"
_STRIDE = 32
_HOST_AFTER_SCHEME = r"^(?:[a-z][a-z0-9+.-]*:)?//(?:.*@)?(\[.*\]|[^:]+)"
_BARE_HOST = r"^((?:[\w-]+\.)+\p{L}[\w-]+\.?|\d+(?:\.\d+){3}|localhost)(?::\d+)?$"


def by_host(graph: vf.Graph, workers: int, by_work: bool = True, peers: vf.Peers = ALONE) -> Owners:
    """Keep the pages of a host together. Scheme, port, letter case and a leading `www.` do not matter."""
    return _by_site(graph, workers, "host", lambda hosts: hosts, by_work, peers)


def by_domain(graph: vf.Graph, workers: int, by_work: bool = True, peers: vf.Peers = ALONE) -> Owners:
    """Keep the hosts of a registered domain together, as the Public Suffix List defines it."""
    return _by_site(graph, workers, "domain", _registered_domains, by_work, peers)


def _by_site(
    graph: vf.Graph,
    workers: int,
    name: str,
    site_of: Callable[[pl.Series], pl.Series],
    by_work: bool,
    peers: vf.Peers,
) -> Owners:
    _require_urls(graph, name, peers)
    if workers == 1:
        return np.zeros(graph.num_vertices, np.int32)

    starts, prefixes = _runs(graph.id_column)
    hosts = _hosts(prefixes).fill_null("")
    sites = Sequence(peers, name=_reversed(site_of(hosts)))
    host, site = Sequence(peers, name=_reversed(hosts)).places(), sites.places()
    first = peers.before(graph.num_vertices)

    def split(_: NDArray[Any], offsets: NDArray[np.int64]) -> Owners:
        lengths, site_loads = np.diff(starts), sites.loads(_loads(offsets, starts))
        total = peers.total(site_loads.sum())

        # Break up ever smaller sites until the pieces can be balanced. Small ones never stand in the way.
        for largest_whole in 1 + SLACK, 0.5, 0.25, 0.1, SLACK:
            loose = sites.of_items(site_loads > largest_whole * total / workers)
            is_bound = np.append(np.repeat(loose, lengths), True)
            is_bound[starts] = True
            bounds = np.flatnonzero(is_bound)  # between items: a whole run, or one page of a loose site
            run, loads = np.repeat(np.arange(len(site)), np.where(loose, lengths, 1)), _loads(offsets, bounds)
            pages = np.flatnonzero(is_page := loose[run])
            paths = graph.id_column.gather(bounds[pages]).str.replace(_BEFORE_PATH, "")
            paths = paths.clear(len(run)).scatter(pages, paths).fill_null("")
            page = (first + bounds[:-1]) * is_page
            pieces = Sequence(peers, site=site[run], host=host[run] * is_page, path=paths, page=page)
            owners = pieces.of_items(split_evenly(pieces.loads(loads), workers, peers))
            if is_balanced(owners, loads, workers, peers):
                break
        return np.repeat(owners, np.diff(bounds))

    return shared_out(graph, workers, split, by_work, peers)


def _runs(ids: pl.Series) -> tuple[NDArray[np.intp], pl.Series]:
    """Ids are sorted, so the pages behind one prefix form a run. Gives their bounds and prefixes."""
    sample = ids.gather_every(_STRIDE).str.extract(_UP_TO_PATH, 0)
    changes = (sample != sample.shift(-1)).fill_null(True).to_numpy()
    may_start = np.repeat(changes, _STRIDE)[: len(ids)]  # no run does between equal samples
    may_start[::_STRIDE] = True
    parsed = np.flatnonzero(may_start)
    runs = ids.gather(parsed).str.extract(_BEFORE_PATH, 0).rle().struct.unnest()
    firsts = np.append(0, runs["len"].to_numpy().cumsum(dtype=np.intp))
    return np.append(parsed, len(ids))[firsts], runs["value"]


def _loads(offsets: NDArray[np.int64], bounds: NDArray[np.intp]) -> Loads:
    return np.diff(offsets[bounds] + bounds)


def _require_urls(graph: vf.Graph, name: str, peers: vf.Peers) -> None:
    """Most ids must be URLs. A crawl's few others (`mailto:`, relative links) count as one more site."""
    example = np.concatenate(peers.gather(graph.ids_at(np.arange(min(1, graph.num_vertices))))).tolist()
    if graph.has_text_ids:
        import polars as pl

        stride = peers.total(graph.num_vertices) // 1000 + 1
        own = graph.id_column.gather_every(stride, -peers.before(graph.num_vertices) % stride)
        sample = pl.concat(peers.gather(own))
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


def _reversed(names: pl.Series) -> pl.Series:
    return names.str.split(".").list.reverse().list.join(" ")
