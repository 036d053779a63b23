"""What an Engine and its runs will take, estimated before they take it."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from types import FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple

from vertexflow.compile.dependencies import names_in
from vertexflow.compile.view import dtype_of
from vertexflow.errors import InputError
from vertexflow.program import EdgeInput, EdgeState, Input, Message, Program, Scratch, State
from vertexflow.runtime.loops.binding import EDGE_USES, Binding, bytes_of, storage_of
from vertexflow.runtime.partition.compacting import RUN_BITS
from vertexflow.runtime.partition.tiles import PARTIAL_EDGES, Tiling
from vertexflow.runtime.partition.topology import DIRECTIONS
from vertexflow.runtime.superstep import settler
from vertexflow.system import machine

if TYPE_CHECKING:
    from vertexflow.graph import Graph

_WORTH_ASKING = 100e6  # smaller needs pass without the cost of asking the system
_PROCESS = 40e6
_PLANNING = 11  # bytes that each worker spends on every vertex of the graph, while it plans its routes
_TURNING = 3  # more copies of the edges, while several workers exchange them and plan their routes
_FRONTIER = 30  # bytes a vertex in the queues, lists and keys of a frontier that thins
_SLOT = 48  # bytes for one end of an edge, with its part of a matrix and without its columns
_VALUE_COPIES = 6  # of a value that crosses workers: in outboxes, batches and the transport
TILING = Tiling()


_declared: Any = functools.lru_cache(maxsize=512)(
    lambda program, kind: program.declared(kind)  # a small run asks so often that it would show
)


class _Habits(NamedTuple):
    """What a program may do, judging by the words in its methods."""

    settles: bool
    pushes: bool  # some of its vertices may fall silent, so that the frontier thins
    turns_to: frozenset[str]
    lists: frozenset[str]  # the directions in which it reads a vertex's edges


@functools.lru_cache(maxsize=64)
def _habits_of(program: type[Program]) -> _Habits:
    codes = [member.__code__ for member in program.members().values() if isinstance(member, FunctionType)]
    names = {name for code in codes for name in names_in(code)}
    constants = [value for code in codes if "direction" in code.co_names for value in code.co_consts]
    constants += [item for value in constants if isinstance(value, tuple) for item in value]
    return _Habits(
        "settle" in names,
        "broadcast" in names and bool(names & {"vote_to_halt", "retire"}),
        frozenset(way for way in DIRECTIONS if way in constants),
        frozenset(way for way, verbs in EDGE_USES.items() if verbs & names),
    )


class Memory:
    """One Engine's account, for all its workers together."""

    def __init__(self, graph: Graph, workers: int) -> None:
        self._graph, self._workers = graph, workers
        self._edge_bytes = graph.num_edges * (1 if graph.directed else 2) * (12 if graph.weighted else 4)
        self._ranks = workers if machine.mpi_ranks() == workers > 1 else 0
        self.cut_edges = 0
        self._loaded: type[Program] | None = None
        self._workspace = 0  # of the loaded program, which the next one replaces
        self._derived: set[tuple[str, str, bool]] = {("rows", "out", False)}  # what the workers have kept
        self._unspent = 0  # what the last check allowed a run that has yet to begin
        self._tiled: dict[
            tuple[str, bool, int], bool
        ] = {}  # by direction and message size: whether tiles fit

    def check_start(self) -> None:
        graph, workers = self._graph, self._workers
        shards = 0 if graph.store else self._edge_bytes + graph.num_vertices * (8 + 8 * max(1, self._ranks))
        planning = 0 if self._ranks else _PLANNING * workers  # ranks have `check_planning`
        links = self._edge_bytes + graph.num_vertices * (16 + planning) + _PROCESS * workers
        ways_out = ["use fewer workers"] * (workers > 2 and not self._ranks)
        self._check(
            shards + (links if workers > 1 else 16 * graph.num_vertices),
            f"Starting {workers} workers",
            ways_out,
        )

    def check_planning(self, cut_edges: Sequence[int]) -> None:
        """Given each worker's cut in-edges. It plans over the runs of vertices that those come from."""
        if self._ranks:
            planned = sum(min(self._graph.num_vertices, cut << RUN_BITS) for cut in cut_edges)
            self._check(planned * _PLANNING, "Planning routes", [])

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
            self._derived.update(self._derived_for(program))

    def tiling_for(self, program: Program, binding: Binding) -> Tiling | None:
        """The sizes of the tiles that a checked run may cut. Without the memory for them, it runs without.

        The answer is kept, so that all such runs on one Engine add in the same order.
        """
        value_bytes, vertices = dtype_of(binding.moved).itemsize, self._graph.num_vertices
        if not (binding.can_tile and TILING.is_outgrown_by(vertices, value_bytes)):
            return None
        key = *self._canonical(program.direction, program.simple), value_bytes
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
        derived = sum(size for key, size in self._derived_for(program).items() if key not in self._derived)
        # The result is collected from the workers, and then put in id order. An MPI rank keeps its own part.
        results = sum(bytes_of(field) for field in _declared(type(program), State).values() if field.output)
        results *= self._graph.num_vertices * (1 if self._workers == 1 else 2)
        return self._workspace_for(program) - self._workspace + derived + results

    def _derived_for(self, program: Program) -> dict[tuple[str, str, bool], int]:
        """The bytes of each other form of the edges that a program may need: turned, by column, or listed."""
        kind: type = type(program)
        habits, sizes = _habits_of(kind), {}
        for direction in {program.direction, *habits.turns_to, *habits.lists}:
            way, simple = self._canonical(direction, program.simple)
            copy = self._edge_bytes * (1 + (way in ("both", "neighbors"))) + 4 * self._graph.num_vertices
            grouped = copy * (1 + simple)  # repeats are merged in a second copy
            if direction in habits.lists:
                sizes["lists", way, simple] = grouped + copy
            if direction == program.direction or direction in habits.turns_to:
                sizes["rows", way, simple] = grouped + (copy * _TURNING if self._workers > 1 else 0)
                sizes |= {("columns", way, simple): copy} if habits.pushes else {}
        return sizes

    def _workspace_for(self, program: Program) -> int:
        message = next(iter(_declared(type(program), Message).values()), Message())
        moved = 16 if message.item else dtype_of(storage_of(message.type)).itemsize * (message.size or 1)
        fields = [
            field
            for name, field in _declared(type(program), State).items()
            if not (isinstance(field, Input) and isinstance(vars(program).get(name), int | float | None))
        ]
        vertices = self._graph.num_vertices
        values = min(self.cut_edges, vertices * (self._workers - 1)) // 2  # combining about halves them
        scratch = sum(map(bytes_of, _declared(type(program), Scratch).values())) * self._workers
        kind: type = type(program)
        scheduling = settler.BYTES_A_VERTEX * _habits_of(kind).settles + _FRONTIER * _habits_of(kind).pushes
        return self._slots_for(program) + (
            vertices * (sum(map(bytes_of, fields)) + scratch + scheduling + 2 * (moved + 1) + 1)
            + values * moved * _VALUE_COPIES
        )

    def _slots_for(self, program: Program) -> int:
        """For a program that declares columns of edges. Every edge has a slot at each end."""
        columns = len(_declared(type(program), EdgeInput) | _declared(type(program), EdgeState))
        return 2 * self._graph.num_edges * (_SLOT + 16 * columns) if columns else 0

    def _canonical(self, direction: str, simple: bool) -> tuple[str, bool]:
        return direction if self._graph.directed else "out", simple or direction == "neighbors"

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
