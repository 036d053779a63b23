"""A forked child cannot use polars. It can still rank, and is told to use spawn for the rest."""

import subprocess
import sys
import textwrap

PRELUDE = """
import multiprocessing, vertexflow as vf
from vertexflow.algorithms import pagerank, wcc
from vertexflow.partitioning import assign_owners

def forked(task):
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply_async(task).get(100)

pages = [f"http://{site}.org/{page}" for site in "cab" for page in range(9)]
with open("links.csv", "w") as file:
    file.writelines(f"{page},{pages[at * at % 27]}\\n" for at, page in enumerate(pages))
"""


def run(folder, script):
    subprocess.run([sys.executable, "-c", PRELUDE + textwrap.dedent(script)], cwd=folder, check=True)


def test_a_fork_gives_the_answers_of_its_parent(tmp_path):
    run(
        tmp_path,
        """
        graph, store = vf.read_graph("links.csv"), vf.partition("links.csv", "store", 1)
        def answers():
            ranks = pagerank(graph, seeds=dict.fromkeys(pages[:20], 1), interpreted=True)
            owners = [assign_owners(graph, 3, name) for name in (None, "hash")]
            return (
                ranks.top(3), ranks.to_dict(), ranks[pages[4]], repr(ranks), str(graph.summary),
                wcc(store, interpreted=True).to_dict(), [(name, list(of)) for name, of in owners],
            )
        assert forked(answers) == answers()
        """,
    )


def test_what_needs_polars_says_to_use_spawn(tmp_path):
    run(
        tmp_path,
        """
        from vertexflow import generate
        graph = vf.read_graph("links.csv")
        ranks = vf.Result(graph, {"degree": graph.out_weight}, {})
        def refusals():
            for task in (
                lambda: vf.read_graph("links.csv"), ranks.to_polars, lambda: ranks.save("out.csv"),
                lambda: vf.Graph.from_edges(["a"], ["b"]), lambda: vf.partition(graph, "store", 2),
                lambda: generate.web(100, urls=True), lambda: vf.read_id_list("links.csv"),
            ):
                try:
                    task()
                except vf.RunError as error:
                    assert "spawn" in str(error)
                else:
                    raise AssertionError(task)
            return vf.Graph.from_edges(range(500_000), range(1, 500_001)).num_edges  # on our own threads
        assert forked(refusals) == 500_000
        """,
    )


def test_a_fork_reads_if_its_parent_never_started_polars(tmp_path):
    run(
        tmp_path,
        """
        import polars, sys
        def size():
            return vf.read_graph("links.csv").num_vertices
        assert sys.platform != "linux" or forked(size) == 27
        """,
    )
