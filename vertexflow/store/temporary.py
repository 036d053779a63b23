"""A store that lasts for one command, so that MPI ranks can share the reading of plain files."""

from __future__ import annotations

import atexit
import os
import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from vertexflow.graph import Graph
from vertexflow.io.text.source import expanded
from vertexflow.partitioning import Partitioner, works_in_parts
from vertexflow.runtime.checkpoint.checkpoints import holds_version_1
from vertexflow.store.build import all_ranks, partition
from vertexflow.store.folder import is_store


def read_together(
    files: Sequence[str], workers: Any, partitioner: Partitioner | None, checkpoint: Any, **reading: Any
) -> Graph | None:
    """The files' graph, with a shard for each rank. None if every rank must read the files by itself."""
    ranks = all_ranks()
    if workers not in (None, ranks.count) or any(is_store(expanded(file)) for file in files):
        return None
    if checkpoint and any(ranks.gather(ranks.rank == 0 and holds_version_1(checkpoint))):
        return None  # it resumes only under the owners of its time, which a store cannot change to
    is_one_machine = ranks.count_here == ranks.count
    if not works_in_parts(partitioner) or not (is_one_machine or all(ranks.gather(os.access(".", os.W_OK)))):
        return None
    folder = ""
    if ranks.rank == 0:
        folder = tempfile.mkdtemp(prefix=".vertexflow-", dir=None if is_one_machine else os.getcwd())
        atexit.register(shutil.rmtree, folder, ignore_errors=True)
    if not all(ranks.gather(os.path.isdir(folder := ranks.gather(folder)[0]))):
        return None
    graph = partition(files, Path(folder, "store"), None, partitioner, together=True, **reading)
    if is_one_machine and graph.store:  # open files outlive their names, so a killed run leaves nothing
        graph.store.folder.hold()
        ranks.gather(None)
        shutil.rmtree(folder, ignore_errors=True)
    return graph
