"""The shard store: a graph partitioned once and kept on disk, in the form that workers map.

`spill` groups edges that do not fit in memory, `build` turns them into a folder, `folder` defines that
folder, and `graph` opens it as a Graph.
"""
