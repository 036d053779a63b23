"""The top ten airports of an OpenFlights routes file with networkx, to an error of 1e-9."""

import csv
import sys

import networkx as nx

with open(sys.argv[1], newline="") as file:
    graph = nx.DiGraph((row[2], row[4]) for row in csv.reader(file) if row[2] != row[4])
ranks = nx.pagerank(graph, tol=1e-9 * 0.15 / 0.85 / len(graph), max_iter=1000)

print("vertex\trank")
for airport in sorted(ranks, key=ranks.get, reverse=True)[:10]:
    print(f"{airport}\t{ranks[airport]}")
