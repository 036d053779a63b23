"""What networkx's dispatcher calls: the conversions, `can_run`, `should_run`, and each function by name."""

import functools
import inspect
from typing import Any

import networkx as nx

from . import centrality, cohesion, components, paths, trees  # noqa: F401 (they fill the registry)
from .conversion import Converted, is_view
from .registry import IMPLEMENTATIONS

LARGE = 20_000  # nodes and adjacency entries, below which the fixed cost of a run outweighs its gain
_OLDEST = 3, 6  # earlier releases scale sampled betweenness differently, among other things
_PINNED_PARTITIONS = "test_karate_club_partition", "test_none_weight_param", "test_undirected_selfloops"
_READERS = "adj", "succ", "pred", "edges", "degree", "neighbors", "adjacency", "__getitem__", "__iter__"


def __getattr__(name: str) -> Any:
    if name not in IMPLEMENTATIONS:
        raise AttributeError(f"the backend vertexflow has no function {name!r}")
    return IMPLEMENTATIONS[name].run


def convert_from_nx(graph: Any, *_: Any, **__: Any) -> Converted:
    return Converted(graph)


def convert_to_nx(value: Any, **_: Any) -> Any:
    """Results are networkx's own types already."""
    return value.original if isinstance(value, Converted) else value


def can_run(name: str, args: Any, kwargs: Any) -> bool | str:
    """True, or the reason why not."""
    if name not in IMPLEMENTATIONS:
        return "it is not implemented"
    if tuple(map(int, nx.__version__.split(".")[:2])) < _OLDEST:
        return "it needs networkx {}.{} or later".format(*_OLDEST)
    try:
        given = _arguments(name, args, kwargs)
    except TypeError as error:
        return str(error)
    if not _is_standard(type(given["G"])):
        return "the graph's class has its own way of listing edges"
    if callable(given.get("weight")):
        return "the weight is a function"
    return IMPLEMENTATIONS[name].declines(**given) or True


def should_run(name: str, args: Any, kwargs: Any) -> bool | str:
    """Whether automatic dispatch gains by this call. `backend="vertexflow"` does not ask."""
    given = _arguments(name, args, kwargs)
    graph, pays = given["G"], IMPLEMENTATIONS[name].pays(**given)
    if pays == "always":
        return True
    if pays == "never":
        return "networkx can stop early"
    if pays == "converted" and not _is_cached(graph):
        return "converting the graph would take as long as networkx does"
    return len(graph) >= LARGE or len(graph) + sum(map(len, graph._adj.values())) >= LARGE or "it is small"


def on_start_tests(items: Any) -> None:
    """networkx's test suite calls this. A few of its tests pin the communities that its own draws lead to."""
    for item in items:
        if item.path.name == "test_louvain.py" and item.name in _PINNED_PARTITIONS:
            item.add_marker("xfail")


def _arguments(name: str, args: Any, kwargs: Any) -> dict[str, Any]:
    bound = _signature(name).bind(*args, **kwargs)
    bound.apply_defaults()
    return bound.arguments


@functools.cache
def _signature(name: str) -> inspect.Signature:
    return inspect.signature(IMPLEMENTATIONS[name].run)


def _is_standard(kind: type) -> bool:
    """Whether a class shows the edges that it stores. A subclass may show others, such as the complement."""
    standard = nx.MultiDiGraph.__mro__
    added = (vars(base) for base in kind.__mro__ if base not in standard)
    return issubclass(kind, nx.Graph) and not any(name in own for own in added for name in _READERS)


def _is_cached(graph: Any) -> bool:
    cache = getattr(graph, "__networkx_cache__", None) or {}
    is_used = nx.config.cache_converted_graphs and not is_view(graph)
    return bool(is_used and any(cache.get("backends", {}).get("vertexflow", {}).values()))
