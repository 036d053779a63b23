"""Rank the world's airports, and see where PageRank disagrees with counting routes.

    python examples/airports.py routes.dat [HOME]

routes.dat is the route table of OpenFlights.org (ODbL). HOME is an airport code, AKL by default.
"""

import argparse

from vertexflow.algorithms import closed_groups, compare_rankings, pagerank, related

import vertexflow as vf


def describe(routes: str, home: str) -> None:
    graph = vf.read_graph(routes, source=3, target=5, drop_self_loops=True)
    print(f"{graph.num_vertices:,} airports, {graph.num_edges:,} links")
    with vf.Engine(graph) as engine:
        ranks, nearby = pagerank(engine), related(engine, [home])

    print(f"Top ten, to an L1 error of {ranks.error_bound:.0e}:")
    for airport, score in ranks.top(10):
        print(f"  {airport}  {score:.5f}")
    print(f"Closest to {home}:", *(airport for airport, _ in nearby[home]))

    against_routes = compare_rankings(ranks)
    print(f"Against in-degree: Spearman {against_routes.spearman:.4f}")
    for airport, before, after in against_routes.movers(3):
        print(f"  {airport} moves from place {before} to {after}")

    traps = closed_groups(ranks)
    airports, rank = sum(len(trap.ids) for trap in traps), sum(trap.rank for trap in traps)
    print(f"{len(traps)} closed groups hold {airports} airports and {rank:.4f} of the rank")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routes")
    parser.add_argument("home", nargs="?", default="AKL")
    try:
        describe(**vars(parser.parse_args()))
    except vf.InputError as error:
        parser.error(str(error))
