"""The networkx backend `vertexflow`, a client of vertexflow's public API.

Every `import networkx` loads this file for `describe`, so it imports nothing. networkx loads interface.py
only when a call is dispatched to the backend.
"""

FUNCTIONS = (
    "all_pairs_dijkstra_path_length",
    "all_pairs_shortest_path_length",
    "ancestors",
    "average_clustering",
    "betweenness_centrality",
    "clustering",
    "connected_components",
    "core_number",
    "descendants",
    "dijkstra_path_length",
    "eigenvector_centrality",
    "eigenvector_centrality_numpy",
    "has_path",
    "hits",
    "is_connected",
    "is_strongly_connected",
    "is_weakly_connected",
    "k_core",
    "k_crust",
    "k_shell",
    "k_truss",
    "katz_centrality",
    "katz_centrality_numpy",
    "louvain_communities",
    "maximum_spanning_edges",
    "maximum_spanning_tree",
    "minimum_spanning_edges",
    "minimum_spanning_tree",
    "multi_source_dijkstra_path_length",
    "node_connected_component",
    "number_connected_components",
    "number_strongly_connected_components",
    "number_weakly_connected_components",
    "pagerank",
    "shortest_path_length",
    "single_source_dijkstra_path_length",
    "single_source_shortest_path_length",
    "single_target_shortest_path_length",
    "strongly_connected_components",
    "transitivity",
    "triangles",
    "weakly_connected_components",
)


def describe() -> dict[str, object]:
    """The backend's entry in networkx's `backend_info`."""
    return {
        "backend_name": "vertexflow",
        "project": "vertexflow",
        "package": "nx_vertexflow",
        "short_summary": "Compiled vertex programs on a Pregel-style engine.",
        "functions": {name: {} for name in FUNCTIONS},
    }
