"""unshare --map-root-user --net python -m bench.trials.namespaces

Two MPI ranks in network namespaces of their own, joined by a veth pair and nothing else. What the interfaces
count during a run is set against the engine's own count. It needs Linux, iproute2 and the `mpich` package.
"""

import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
from vertexflow.algorithms import pagerank

import vertexflow as vf
from bench.harness.rows import require
from vertexflow import generate

OVER_TCP = {
    "MPIR_CVAR_NOLOCAL": "1",
    "MPIR_CVAR_CH4_NETMOD": "ofi",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "wire",
}


def launch():
    require(
        socket.if_nameindex()[0][1] == "lo" and not psutil.net_if_stats()["lo"].isup, f"run as: {__doc__}"
    )
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    # A process that waits for its input to close holds each namespace open.
    hold, pipe = ["unshare", "--net", "sh", "-c", "echo; cat"], subprocess.PIPE
    with (
        subprocess.Popen(hold, stdin=pipe, stdout=pipe) as a,
        subprocess.Popen(hold, stdin=pipe, stdout=pipe) as b,
    ):
        a.stdout.readline(), b.stdout.readline()
        pair = f"ip link add wire netns {a.pid} type veth peer name wire netns {b.pid}"
        subprocess.run(pair.split(), check=True)
        ranks = []
        for number, holder in enumerate((a, b), 1):
            enter = ["nsenter", f"--net=/proc/{holder.pid}/ns/net"]
            for step in f"addr add 192.0.2.{number}/24 dev wire", "link set wire up", "link set lo up":
                subprocess.run([*enter, "ip", *step.split()], check=True)
            ranks += [":", "-n", "1", *enter, sys.executable, "-m", "bench.trials.namespaces"]
        time.sleep(2)  # the kernel takes up to a second to report a link as running
        launcher = [Path(sys.executable).with_name("mpiexec"), "-launcher", "fork", "-hosts", "127.0.0.1"]
        sys.exit(subprocess.run([*launcher, *ranks[1:]], env=os.environ | OVER_TCP).returncode)


def rank():
    from mpi4py import MPI

    def sent():
        MPI.COMM_WORLD.Barrier()
        return MPI.COMM_WORLD.allreduce(psutil.net_io_counters(pernic=True)["wire"].bytes_sent)

    lines = [
        "| Partitioner | Counted by vertexflow | Counted by the interfaces | Ratio |",
        "| --- " * 4 + "|",
    ]
    graph = generate.web(400_000, seed=1)
    for partitioner in "hash", "host":
        with vf.Engine(graph, partitioner=partitioner) as engine:
            before = sent()
            counted = pagerank(engine, solver="power").stats["traffic"]["bytes"]
            on_the_wire = sent() - before
        require(abs(on_the_wire / counted - 1) < 0.1, f"{on_the_wire:,} bytes against {counted:,}")
        lines.append(f"| {partitioner} | {counted:,} | {on_the_wire:,} | {on_the_wire / counted:.3f} |")
    if MPI.COMM_WORLD.rank == 0:
        print("\n".join(lines))


if __name__ == "__main__":
    rank() if "PMI_RANK" in os.environ else launch()
