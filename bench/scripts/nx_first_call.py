"""The first `nx.pagerank` of a process, imports included: nx_first_call.py EDGES.npz KIND BACKEND"""

import sys
import time

import networkx as nx
import numpy as np

file, kind, backend = sys.argv[1:]
graph = getattr(nx, kind)()
with np.load(file) as arrays:
    columns = [arrays[name].tolist() for name in ("sources", "targets", "weights")]
graph.add_weighted_edges_from(zip(*columns, strict=True))
start = time.perf_counter()
nx.pagerank(graph, backend=backend)
print(time.perf_counter() - start)
