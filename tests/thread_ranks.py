"""Threads that stand in for MPI ranks, so that random tests of a shared build are quick."""

import contextlib
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import polars as pl
import pytest

import vertexflow as vf
from vertexflow.runtime.transport.queues import Abandoned, Queues
from vertexflow.store import build


class ThreadRank(Queues):
    def together(self):
        return contextlib.nullcontext()


def on_ranks(count, work):
    """`work(peers)` on each of `count` threads. It raises the error of the first rank that has one."""
    local = threading.local()

    def run(transport):
        local.peers = vf.Peers(transport)
        try:
            return work(local.peers)
        except Abandoned:
            return None
        except BaseException:
            transport.abandon()
            raise

    with pytest.MonkeyPatch.context() as patch, ThreadPoolExecutor(count) as threads:
        patch.setattr(build, "all_ranks", lambda: local.peers)
        return list(threads.map(run, ThreadRank.connected(count)))


def contents(store):
    """Every file's bytes. Parquet has many ways to write the same text ids, so those come as a list."""
    files = {path.name: path.read_bytes() for path in Path(store).iterdir()}
    facts = dict(vf.read_graph(store).store.folder.facts)
    if "ids.parquet" in files:
        files["ids.parquet"] = pl.read_parquet(files["ids.parquet"]).rows()
        del facts["files"]["ids.parquet"]
    return files | {"vertexflow-store.json": facts}
