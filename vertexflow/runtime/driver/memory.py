"""What an Engine and its runs will take, estimated before they take it."""

from __future__ import annotations

import functools
from types import FunctionType
from typing import TYPE_CHECKING

from vertexflow.compile.dependencies import names_in
from vertexflow.compile.view import dtype_of
from vertexflow.errors import InputError
from vertexflow.program import EdgeInput, EdgeState, Input, Message, Program, Scratch, State
from vertexflow.runtime.loops.binding import Binding, bytes_of, storage_of
from vertexflow.runtime.partition.tiles import PARTIAL_EDGES, Tiling
from vertexflow.runtime.superstep import settler
from vertexflow.system import machine

if TYPE_CHECKING:
    from vertexflow.graph import Graph

_WORTH_ASKING = 100e6  # smaller needs pass without the cost of asking the system
_PROCESS = 40e6
_PLANNING = 11  # bytes that each worker spends on every vertex of the graph, while it plans its routes
_EDGE_COPIES = {"out": 0, "in": 4, "both": 8, "neighbors": 8}  # the shard, and what is derived from it
_SLOT = 48  # bytes for one end of an edge, with its part of a matrix and without its columns
_VALUE_COPIES = 6  # of a value that crosses workers: in outboxes, batches and the transport
TILING = Tiling()


@functools.lru_cache(maxsize=64)
def _settles(program: type[Program]) -> bool:
    methods = (member for member in program.members().values() if isinstance(member, FunctionType))
    return any("settle" in names_in(method.__code__) for method in methods)


class Memory:
    """One Engine's account, for all its workers together."""

    def __init__(self, graph: Graph, workers: int) -> None:
        self._graph, self._workers = graph, workers
        self._edge_bytes = graph.num_edges * (1 if graph.directed else 2) * (12 if graph.weighted else 4)
        self._ranks = workers if machine.mpi_ranks() == workers > 1 else 0
        self.cut_edges = 0
        self._loaded: type[Program] | None = None
        self._workspace = 0  # of the loaded program, which the next one replaces
        self._directions = {("out", False)}
        self._unspent = 0  # what the last check allowed a run that has yet to begin
        self._tiled: dict[
            tuple[str, bool, int], bool
        ] = {}  # by direction and message size: whether tiles fit

    def check_start(self) -> None:
        graph, workers = self._graph, self._workers
        shards = 0 if graph.store else self._edge_bytes + graph.num_vertices * (8 + 8 * max(1, self._ranks))
        links = self._edge_bytes + graph.num_vertices * (16 + _PLANNING * workers) + _PROCESS * workers
        ways_out = ["use fewer workers"] * (workers > 2 and not self._ranks)
        self._check(shards + (links if workers > 1 else 0), f"Starting {workers} workers", ways_out)

    def fits(self, program: Program) -> bool:
        more = self._more_for(program)
        return more < _WORTH_ASKING or more <= self._free()

    def copies_that_fit(self, program: Program) -> int:
        """How many workspaces for the whole graph half the free memory holds, beside a copy of its edges."""
        room = self._free() / 2 - (2 * self._edge_bytes if self._workers > 1 else 0)
        return int(room // (Memory(self._graph, 1)._workspace_for(program) or 1))

    def check_run(self, program: Program) -> None:
        self._unspent = self._more_for(program)
        if type(program) is not self._loaded:
            self._check(self._unspent, f"Running {type(program).__name__}", [])
            self._loaded, self._workspace = type(program), self._workspace_for(program)
            self._directions.add(self._direction_of(program))

    def tiling_for(self, program: Program, binding: Binding) -> Tiling | None:
        """The sizes of the tiles that a checked run may cut. Without the memory for them, it runs without.

        The answer is kept, so that all such runs on one Engine add in the same order.
        """
        value_bytes, vertices = dtype_of(binding.moved).itemsize, self._graph.num_vertices
        if not (binding.can_tile and TILING.is_outgrown_by(vertices, value_bytes)):
            return None
        key = *self._direction_of(program), value_bytes
        if key not in self._tiled:
            needed = self._unspent + self._tiles_for(key[0], value_bytes)
            self._tiled[key] = needed < _WORTH_ASKING or needed <= self._free()
        return TILING if self._tiled[key] else None

    def _tiles_for(self, direction: str, value_bytes: int) -> int:
        """The most that tiles take: the edges again, and for each partial a value and a relay edge."""
        graph, ways = self._graph, 2 if direction in ("both", "neighbors") else 1
        edge = 12 if graph.weighted else 4
        edges = ways * self._edge_bytes // edge
        relays = min(
            ways * self.cut_edges * (1 if graph.directed else 2), graph.num_vertices * (self._workers - 1)
        )
        partials = graph.num_vertices + relays + edges // PARTIAL_EDGES
        return (edges + relays) * edge + partials * (edge + 4 + value_bytes + 1)

    def _more_for(self, program: Program) -> int:
        if type(program) is self._loaded:
            return 0
        direction = self._direction_of(program)
        copies = 0 if direction in self._directions else _EDGE_COPIES[direction[0]] + 3 * direction[1]
        # The result is collected from the workers, and then put in id order. Every MPI rank does both.
        results = sum(bytes_of(field) for field in program.declared(State).values() if field.output)
        results *= self._graph.num_vertices * (1 if self._workers == 1 else 2 * max(1, self._ranks))
        return self._workspace_for(program) - self._workspace + copies * self._edge_bytes + results

    def _workspace_for(self, program: Program) -> int:
        message = next(iter(program.declared(Message).values()), Message())
        moved = 16 if message.item else dtype_of(storage_of(message.type)).itemsize * (message.size or 1)
        fields = [
            field
            for name, field in program.declared(State).items()
            if not (isinstance(field, Input) and isinstance(vars(program).get(name), int | float | None))
        ]
        vertices = self._graph.num_vertices
        values = min(self.cut_edges, vertices * (self._workers - 1)) // 2  # combining about halves them
        scratch = sum(map(bytes_of, program.declared(Scratch).values())) * self._workers
        kind: type = type(program)
        settling = settler.BYTES_A_VERTEX if _settles(kind) else 0
        return self._slots_for(program) + (
            vertices * (sum(map(bytes_of, fields)) + scratch + settling + 2 * (moved + 1) + 1)
            + values * moved * _VALUE_COPIES
        )

    def _slots_for(self, program: Program) -> int:
        """For a program that declares columns of edges. Every edge has a slot at each end."""
        columns = len(program.declared(EdgeInput) | program.declared(EdgeState))
        return 2 * self._graph.num_edges * (_SLOT + 16 * columns) if columns else 0

    def _direction_of(self, program: Program) -> tuple[str, bool]:
        turned = self._graph.directed and program.direction in _EDGE_COPIES
        return program.direction if turned else "out", program.simple

    def _free(self) -> int:
        if not self._ranks:
            return machine.available_memory()
        from vertexflow.runtime.transport.mpi import ranks

        return ranks().free_memory()

    def _check(self, needed: float, work: str, ways_out: list[str]) -> None:
        if needed >= _WORTH_ASKING and needed > (free := self._free()):
            if not self._graph.store:
                ways_out.append("run from a store (`vertexflow partition`), which holds each edge once")
            ways_out.append("spread the graph over more machines with mpiexec")
            raise InputError(
                f"{work} on {self._graph.num_vertices:,} vertices and {self._graph.num_edges:,} edges needs "
                f"about {needed / 1e9:,.2f} GB more memory, and {free / 1e9:,.2f} GB is free. "
                f"Free some, or {', or '.join(ways_out)}"
            )
