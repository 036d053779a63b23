"""Partitioning for 8 workers, against the time that reading the graph took."""

import functools

import vertexflow as vf
from bench.harness import graphs
from bench.harness.measure import here, read
from bench.harness.rows import Case, Row, require
from vertexflow.partitioning import assign_owners

WORKERS = 8


def cases():
    for name in "host", "domain", "range", "hash":
        yield Case(name, "web-2M-urls", functools.partial(partition, name, "web-2M-urls"))
    for graph in "web-tenth", "rmat-tenth", "grid-tenth":
        for name in "range", "ldg", "metis":
            yield Case(name, graph, functools.partial(partition, name, graph))
    for graph in graphs.real():
        yield Case("range", graph, functools.partial(partition, "range", graph))
    for graph in {"uic"} & graphs.real().keys():  # bench/trials/study.py has the larger ones
        for name in "metis", "cover":
            yield Case(name, graph, functools.partial(partition, name, graph))


def partition(name, graph):
    reading = read(graph)
    ours = here("vertexflow", lambda: assign_owners(reading.answer, WORKERS, name)[1])
    row = vf.compare(reading.answer, WORKERS, [ours.answer], estimate=True).rows[0]
    balance, work = row["imbalance"], row["work_imbalance"]
    require(name in ("hash", "cover") or balance <= 1.05, f"an imbalance of {balance:.3f}")
    check = (
        f"{row['cut_share']:.1%} cut, {row['values']:,} values, imbalance {balance:.3f}, of work {work:.3f}"
    )
    most = {"host": 1.15, "range": 1.15, "cover": 1.10}.get(name)
    goal = most and (f"work imbalance {most:.2f}", work <= most)
    return Row(ours, [reading], check, 1 if name == "host" else None, goal)
