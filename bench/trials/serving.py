"""python -m bench.trials.serving [--seconds 60] [--threads 8] [--workers 1]

Threads query one Engine while it loads a graph with ten more edges every second. No call may fail or starve,
each answer must be igraph's for one version of the graph and no other, and memory must stay level.
"""

import collections
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import click
import numpy as np
import psutil
from vertexflow.algorithms import personalized_pagerank

import vertexflow as vf
from bench.harness.rows import duration, require
from bench.suites.serving import SEEDS, add_in_igraph, both_graphs, new_edges, scores_in_igraph

DAMPING = 0.5
QUERIES = [SEEDS, dict(list(SEEDS.items())[:2])]
MOST_GROWTH = 1.1  # of the peak memory, from the second quarter of the time to the last


@click.command()
@click.option("--seconds", default=60, type=click.IntRange(min=4))
@click.option("--threads", default=8)
@click.option("--workers", default=1)
def main(seconds, threads, workers):
    graph, theirs = both_graphs(directed=False)
    done, load_seconds, memory = threading.Event(), [], []

    def version_of(other):
        return (other.num_vertices - graph.num_vertices) // len(SEEDS)

    def keep_asking(query):
        answers = []
        while not done.is_set():
            loaded, began = len(load_seconds), time.perf_counter()
            answer = personalized_pagerank(engine, QUERIES[query], damping=DAMPING)
            took, version = time.perf_counter() - began, version_of(answer.graph)
            require(version >= loaded, "an answer came from a graph that had been replaced")
            answers.append(((version, query, tuple(answer.top(20)), answer.error_bound), took))
        return answers

    with vf.Engine(graph, workers) as engine, ThreadPoolExecutor(threads) as pool:
        personalized_pagerank(engine, SEEDS, damping=DAMPING)  # which may compile
        asking = [pool.submit(keep_asking, thread % len(QUERIES)) for thread in range(threads)]
        start, process = time.perf_counter(), psutil.Process()
        try:
            for version in range(seconds):
                time.sleep(max(0, start + version + 1 - time.perf_counter()))
                memory.append(sum(one.memory_info().rss for one in [process, *process.children()]))
                began = time.perf_counter()
                engine.load(engine.graph.with_edges(add=new_edges(version)))
                load_seconds.append(time.perf_counter() - began)
        finally:
            done.set()
        elapsed, by_thread = time.perf_counter() - start, [one.result() for one in asking]

    answers, waits = zip(*(answer for answers in by_thread for answer in answers), strict=True)
    check(set(answers), theirs)
    counts, (_, early, _, late) = list(map(len, by_thread)), map(max, np.array_split(memory, 4))
    require(min(counts) >= 0.9 * max(counts), f"some threads were starved: they got {counts} answers")
    require(late <= MOST_GROWTH * early, f"memory grew from {early / 1e6:.0f} to {late / 1e6:.0f} MB")
    print(f"{len(answers):,} answers and {seconds} loads in {elapsed:.0f} s; none failed, was stale or mixed")
    print(f"Each of {threads} threads got {min(counts):,} to {max(counts):,} answers")
    print(f"The longest query took {duration(max(waits))} and the longest load {duration(max(load_seconds))}")
    print(f"Memory peaked at {early / 1e6:.0f} MB in the second quarter, and {late / 1e6:.0f} MB in the last")


def check(answers, theirs):
    """Each answer must fit its own version within its bound, and must not fit the one before."""
    by_version, before = collections.defaultdict(list), [{} for _ in QUERIES]
    for version, *rest in answers:
        by_version[version].append(rest)
    for version in range(max(by_version) + 1):
        names = theirs.vs["name"]
        exact = [dict(zip(names, scores_in_igraph(theirs, seeds, DAMPING), strict=True)) for seeds in QUERIES]
        for query, best, bound in by_version[version]:
            own, other = (
                sum(abs(of[query].get(v, 0) - score) for v, score in best) for of in (exact, before)
            )
            require(
                own <= min(bound + 1e-9, other / 10), f"an answer is {own:.1e} away from version {version}"
            )
        add_in_igraph(theirs, new_edges(version))
        before = exact


if __name__ == "__main__":
    main()
