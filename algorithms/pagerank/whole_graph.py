"""PageRank of the whole graph: the share of its time that a random surfer spends at each vertex.

`pagerank` checks the settings, chooses a solver, and returns scores with a proven bound on their L1 error.
The default solver is in acceleration.py. Power iteration, in power_iteration.py, runs instead for an exact
number of `iterations`, when it is asked for, or when the default does not fit in memory.
"""

from typing import Any, Literal, Unpack

import vertexflow as vf

from ..partial import algorithm, finishing
from ..sums import total
from .acceleration import UNPROVEN, AcceleratedPageRank
from .accuracy import check_damping, check_tol, step_rounding
from .distributions import known_seeds, restarts
from .power_iteration import PageRank
from .warm_start import earlier_scores, warm_ranks

DEFAULT_TOL = 1e-9


@algorithm
def pagerank(
    graph: vf.Graph | vf.Engine,
    *,
    damping: float = 0.85,
    tol: float | None = None,
    iterations: int | None = None,
    max_iterations: int | None = None,
    seeds: Any = None,
    ignore_unknown: bool = False,
    dangling: Any = "teleport",
    warm_start: Any = None,
    missing_ok: bool = False,
    solver: Literal["auto", "power"] = "auto",
    **options: Unpack[vf.RunOptions],
) -> vf.Result:
    """Rank vertices by where a random surfer spends its time.

    graph: a Graph, or an Engine that holds one.
    damping: the probability of following a link.
    tol: the L1 error to guarantee, 1e-9 by default. The result's `error_bound` is what was proven.
    iterations: instead of `tol`, exactly this many synchronous steps from the teleport vector.
    max_iterations: raise NotConverged, with the partial result, if `tol` takes more.
    seeds: where the surfer restarts, as ids or as weights by id (see `vf.by_id`). By default, anywhere.
    ignore_unknown: leave out the seeds that the graph lacks, instead of raising InputError.
    dangling: where it goes from a dead end: "teleport", "uniform", or weights by id.
    warm_start: an earlier result, scores by id, or a file or frame of them. It changes only the speed.
    missing_ok: start cold if the file of `warm_start` does not exist, as on a pipeline's first day.
    solver: "auto" to solve the strong components in order, or "power" for plain power iteration.
    options: those of any run, such as `workers`: see `vf.RunOptions`.

    >>> links = vf.Graph.from_edges(["a", "a", "b", "c"], ["b", "c", "c", "a"])
    >>> [(vertex, round(score, 4)) for vertex, score in pagerank(links).top(2)]
    [('c', 0.3974), ('a', 0.3878)]
    """
    held = vf.graph_of(graph)
    _check(damping, tol, iterations, max_iterations, warm_start, solver)
    seeds, seed_notes = known_seeds(held, seeds, ignore_unknown)
    warm_start, start_notes = earlier_scores(warm_start, missing_ok)
    teleport, landing = restarts(held, seeds, dangling)
    tol = DEFAULT_TOL if tol is None else tol

    with vf.engine_for(graph, options) as (engine, run_options):
        rounding = step_rounding(held, engine.workers)
        if iterations is None:
            check_tol(tol, damping, rounding)
        first, notes = (
            (teleport, ()) if warm_start is None else warm_ranks(engine, warm_start, teleport, landing)
        )
        notes = (*seed_notes, *start_notes, *notes)
        cap = max_iterations if iterations is None else iterations
        program = AcceleratedPageRank if solver == "auto" and iterations is None else PageRank
        if program is AcceleratedPageRank and not engine.fits(program(teleport=teleport, landing=landing)):
            program, notes = PageRank, (*notes, "memory is short, so this ran plain power iteration")
        settings = {
            "damping": damping,
            "tol": tol if iterations is None else -1,
            "iterations": -1 if cap is None else cap,
        }
        if program is AcceleratedPageRank and seeds is None and warm_start is None and held.num_edges:
            settings["edge_share"] = damping / sum(int(held.in_degree[span].sum()) for span in held.spans())
        if cap is not None and run_options.get("checkpoint"):  # resume none from beyond the cap
            run_options["max_supersteps"] = min(cap + 1, run_options.get("max_supersteps") or cap + 1)
        solving = program(rank=first, teleport=teleport, landing=landing, rounding=rounding, **settings)
        result = finishing(
            lambda: engine.run(solving, **run_options), lambda ranks, _: _scores(ranks, tol, notes)
        )

    if iterations is None and not result.stats["converged"]:
        reached = f"its error is at most {result.error_bound:.3g}, and tol is {tol:.3g}"
        raise vf.NotConverged(f"PageRank did not converge in {cap:,} iterations: {reached}", result)
    return result


def _scores(ranks: vf.Result, tol: float, notes: tuple[str, ...]) -> vf.Result:
    """A run's ranks as scores that sum to 1, with their bound."""
    bound, mass = ranks.final["error_bound"], ranks.final["mass"]
    if bound == UNPROVEN:  # it was stopped before it had added them up
        mass = total(ranks, lambda part: part.fields["rank"])

    def scores(part: vf.Part) -> dict[str, Any]:
        if mass != 1:
            part.fields["rank"] /= mass
        return {"score": part.fields["rank"]}

    stats = ranks.stats | {
        "converged": bound <= tol,
        "error_bound": bound,
        "damping": ranks.final["damping"],
        "residuals": [step["aggregators"]["change"] for step in ranks.stats["traffic"]["by_superstep"][1:]],
    }
    return ranks.map_parts(scores, stats=stats, error_bound=bound, notes=notes)


def _check(
    damping: float,
    tol: float | None,
    iterations: int | None,
    max_iterations: int | None,
    warm_start: Any,
    solver: str,
) -> None:
    check_damping(damping)
    if solver not in ("auto", "power"):
        raise vf.InputError(f"solver must be 'auto' or 'power', not {solver!r}")
    for name, count in {"iterations": iterations, "max_iterations": max_iterations}.items():
        if count is not None and count < 0:
            raise vf.InputError(f"{name} must be at least 0, not {count}")
    for name, value in {"tol": tol, "max_iterations": max_iterations, "a warm start": warm_start}.items():
        if iterations is not None and value is not None:
            raise vf.InputError(f"iterations is an exact number of steps, so it cannot go with {name}")
