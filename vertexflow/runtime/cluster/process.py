"""The life of a worker process: map the shard, then answer the Engine's calls until it goes away."""

import contextlib
import gc
import os
import select
import sys
import threading
import time
from typing import Any, NamedTuple

from vertexflow.runtime.cluster.channel import Channel
from vertexflow.runtime.failure import portable
from vertexflow.runtime.partition.partition_map import PartitionMap
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.shard import Shard
from vertexflow.runtime.partition.topology import Topology
from vertexflow.runtime.transport.shared_memory import SharedMemory
from vertexflow.runtime.worker.worker import Worker


class Setup(NamedTuple):
    """A worker's first message, and that for each later graph. The partition map's file follows it."""

    directed: bool
    routing: Routing
    transport: dict[str, Any]


def main() -> None:
    gc.freeze()  # the WorkerPool turned the collector off for the imports, which make no garbage
    gc.enable()
    parent, connection, buffer = map(int, sys.argv[1:])
    threading.Thread(target=_exit_with, args=(parent,), daemon=True).start()
    with contextlib.suppress(AttributeError, OSError):
        # On Linux, a worker that is woken would push the Engine aside before that has woken the others.
        os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
    channel = Channel(connection, buffer)
    try:
        _serve(channel)
    except ConnectionError:
        pass
    except BaseException as error:
        with contextlib.suppress(ConnectionError):
            channel.send(("failed", portable(error, "A worker")))
        time.sleep(60)  # the Engine stops us; leaving first would look like a death


def _serve(channel: Channel) -> None:
    def fetch_shard() -> Shard:
        channel.send(("shard", None))
        return Shard.from_arrays(channel.map_file())

    next_job = select.poll()
    next_job.register(channel.connection, select.POLLIN)
    transport = worker = None
    for message in iter(channel.receive, None):
        if isinstance(message, Setup):
            if worker:
                worker.close()
            transport = transport or SharedMemory(**message.transport)
            partition_map = PartitionMap.from_arrays(channel.map_file())
            worker = Worker(
                Topology(fetch_shard, partition_map, message.directed, transport), message.routing
            )
            channel.send(("done", None))
            continue
        assert transport
        method, job = message
        reply = getattr(worker, method)(lambda event: channel.send(("event", event), inline=True), job)
        transport.beacon.mark(-1)
        print(end="", flush=True)  # an interpreted program may have printed
        channel.send(("done", reply))
        transport.spin_until(next_job)


def _exit_with(parent: int) -> None:
    """Compiled code releases the GIL, so this notices a dead parent even in the middle of a superstep."""
    while os.getppid() == parent:
        time.sleep(0.25)
    os._exit(1)
