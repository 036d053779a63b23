"""How an algorithm gets its workers: from the Engine that it is given, or from one started for the call."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Callable, Iterable, Iterator
from typing import Any, ParamSpec, TypeVar, Unpack

from vertexflow.engine import Engine, graph_of
from vertexflow.errors import InputError
from vertexflow.graph import Graph
from vertexflow.program import Program
from vertexflow.result import Result
from vertexflow.runtime.driver.options import RunOptions, showing_options

MANY_PASSES = 30  # what is assumed of an algorithm that does not say: about as many as PageRank makes
_P = ParamSpec("_P")
_T = TypeVar("_T")


class _ForOneCall(Engine):
    """It builds only what its runs need, and its workers suit the work that is expected."""

    _is_for_one_call = True

    def __init__(self, graph: Graph, passes: float | None, **settings: Any) -> None:
        self._passes = passes
        super().__init__(graph, **settings)


def in_one_turn(algorithm: Callable[_P, _T]) -> Callable[_P, _T]:
    """Make other threads wait for the whole of an algorithm that is given an Engine, not just for each run.

    Otherwise `engine.load` could swap the graph between the algorithm's look at it and its run. The
    algorithm's `**options` are also spelled out, for `help` and tab completion.
    """

    @functools.wraps(algorithm)
    def call(*args: _P.args, **kwargs: _P.kwargs) -> _T:
        source = args[0] if args else next((v for v in kwargs.values() if isinstance(v, Engine)), None)
        work = functools.partial(algorithm, *args, **kwargs)
        return source._turns.take(work) if isinstance(source, Engine) else work()

    return showing_options(call)


@contextlib.contextmanager
def engine_for(
    source: Graph | Engine, options: RunOptions, passes: float = MANY_PASSES
) -> Iterator[tuple[Engine, Any]]:
    """The given Engine, or one that lasts for the block, with the options that are left for its runs.

    passes: about how many times the block's runs will go over the edges, which decides how much preparation
        pays. It changes only the speed and the default number of workers.
    """
    rest: Any = dict(options)
    own = {
        name: value
        for name in ("workers", "partitioner", "routing")
        if (value := rest.pop(name, None)) is not None
    }
    if isinstance(source, Engine):
        for name in own:
            raise InputError(f"The Engine already fixes {name}: pass it to vf.Engine instead")
        yield source, rest
        return
    if rest.get("interpreted") and "partitioner" not in own and not graph_of(source).store:
        own.setdefault("workers", 1)  # breakpoints need the caller's own process
    # A checkpoint replays to the bit only on the same workers and order, so those must not follow a hint.
    with _ForOneCall(source, None if rest.get("checkpoint") else passes, **own) as engine:
        yield engine, rest


@showing_options
def run(
    source: Graph | Engine,
    program: Program,
    *,
    start: Iterable[Any] | None = None,
    sparse: bool = False,
    passes: float = MANY_PASSES,
    **options: Unpack[RunOptions],
) -> Result:
    """`Engine.run` on an Engine, or on one that is started for this call.

    passes: about how many times the run will go over the edges, as for `vf.engine_for`.
    """
    with engine_for(source, options, passes) as (engine, rest):
        return engine.run(program, start=start, sparse=sparse, **rest)
