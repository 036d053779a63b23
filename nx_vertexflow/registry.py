"""The functions that the backend implements, each with the calls that it declines."""

import functools
from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar

import vertexflow as vf

from .conversion import Converted

# When a function beats networkx, which decides whether automatic dispatch chooses it:
#   always: its work is far more than that of converting the graph.
#   large: once the graph is large enough to hide the fixed cost of a run.
#   converted: networkx takes about as long as converting does, so a large graph must be in the cache already.
#   never: networkx can stop early, where a run covers all that it can reach.
Pays = Literal["always", "large", "converted", "never"]
_F = TypeVar("_F", bound=Callable[..., Any])


class Implementation(NamedTuple):
    """`declines` and `pays` take the call's arguments by keyword, with `G` not yet converted."""

    run: Callable[..., Any]
    declines: Callable[..., str | None]
    pays: Callable[..., Pays]


IMPLEMENTATIONS: dict[str, Implementation] = {}


def implements(
    pays: Pays | Callable[..., Pays], declines: Callable[..., str | None] = lambda **_: None
) -> Callable[[_F], _F]:
    """Register a function under its own name, which like its signature must be networkx's.

    `declines` gives the reason why the arguments cannot be served. What only the graph's data can show, such
    as a negative weight, raises NotImplementedError in the run. networkx falls back on either.
    """

    def register(function: _F) -> _F:
        @functools.wraps(function)
        def run(G: Converted, *args: Any, **kwargs: Any) -> Any:
            try:
                return function(G.current(), *args, **kwargs)
            except vf.InputError as error:
                raise NotImplementedError(str(error)) from error

        when = pays if callable(pays) else lambda **_: pays
        IMPLEMENTATIONS[function.__name__] = Implementation(run, declines, when)
        return function

    return register
