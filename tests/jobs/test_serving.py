"""One Engine answers threads and asyncio tasks while its graph is swapped. bench/ has the long version."""

import asyncio
import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import networkx as nx
import numpy as np
import pytest
from vertexflow.algorithms import bfs, personalized_pagerank, related

import vertexflow as vf
from vertexflow.system.turns import Turns

FIRST = nx.relabel_nodes(nx.gnm_random_graph(60, 300, seed=1, directed=True), "v{}".format)


def added(version):
    """The new vertex sorts first, so every index moves and a mixed answer would name the wrong vertices."""
    return [("v0", f"a{version}"), (f"a{version}", f"v{version + 1}")]


def theirs(graph):
    edges = [edge for version in range(graph.num_vertices - len(FIRST)) for edge in added(version)]
    return nx.DiGraph([*FIRST.edges, *edges])


def ask(engine, kind):
    """An answer's graph, and whether the answer is that graph's by networkx."""
    if kind == 0:
        answer = bfs(engine, "v0")
        reached = {vertex: hops for vertex, hops in answer.items() if hops < np.inf}
        return answer.graph, reached == nx.shortest_path_length(theirs(answer.graph), "v0")
    answer = (personalized_pagerank if kind == 1 else related)(engine, ["v0"], tol=1e-6)
    scores = nx.pagerank(theirs(answer.graph), personalization={"v0": 1}, tol=1e-12, max_iter=1000)
    best = answer.top(10) if kind == 1 else answer["v0"]
    return answer.graph, len(best) == 10 and all(abs(scores[one] - score) < 1e-6 for one, score in best)


@pytest.mark.parametrize("workers", [1, 2])
def test_each_answer_is_wholly_of_one_graph(workers):
    answered, done = threading.Semaphore(0), threading.Event()

    def keep_asking(kind):
        answers = []
        while not done.is_set():
            try:
                answers.append(ask(engine, kind))
            finally:
                answered.release()
        return answers

    with vf.Engine(vf.Graph.from_networkx(FIRST), workers) as engine, ThreadPoolExecutor(8) as threads:
        asking = [threads.submit(keep_asking, thread % 3) for thread in range(8)]
        try:
            for version in range(6):
                assert all(answered.acquire(timeout=200) for _ in range(16))
                engine.load(engine.graph.with_edges(add=added(version)))
        finally:
            done.set()
        graphs, are_right = zip(*itertools.chain(*(one.result() for one in asking)), strict=True)
    assert all(are_right) and len(set(graphs)) > 3


def test_asyncio_tasks_share_an_engine_and_one_may_be_cancelled():
    async def serve(engine):
        tasks = [asyncio.create_task(asyncio.to_thread(ask, engine, kind % 3)) for kind in range(12)]
        await asyncio.sleep(0)
        tasks.pop(0).cancel()
        await asyncio.to_thread(engine.load, newer := engine.graph.with_edges(add=added(0)))
        assert await asyncio.to_thread(ask, engine, 1) == (newer, True)
        return await asyncio.gather(*tasks)

    with vf.Engine(vf.Graph.from_networkx(FIRST)) as engine:
        assert all(is_right for _, is_right in asyncio.run(serve(engine)))


def test_a_busy_thread_goes_behind_those_that_wait():
    turns, served = Turns(), []
    waiting = [threading.Thread(target=turns.take, args=[lambda n=n: served.append(n)]) for n in range(5)]

    def let_the_others_queue():
        for thread in waiting:
            last = turns._last_ticket
            thread.start()
            while turns._last_ticket is last:
                thread.join(0.001)
        turns.take(lambda: served.append("inner"))

    turns.take(let_the_others_queue)
    turns.take(lambda: served.append("again"))
    assert served == ["inner", 0, 1, 2, 3, 4, "again"]
