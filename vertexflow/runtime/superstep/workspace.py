"""A workspace: all that one program needs on one worker. It is kept from run to run of that program."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from vertexflow.compile.machine_code import Function
from vertexflow.runtime.loops.aggregators import Total
from vertexflow.runtime.loops.binding import Binding, storage_of
from vertexflow.runtime.loops.randomness import stream_of
from vertexflow.runtime.partition.routing import Routing
from vertexflow.runtime.partition.topology import Topology
from vertexflow.runtime.superstep.edges import EdgeChanges, ProgramEdges
from vertexflow.runtime.superstep.exchange import Exchange
from vertexflow.runtime.superstep.frame import ProgramFrame, zeros
from vertexflow.runtime.superstep.frontier import Frontier
from vertexflow.runtime.superstep.lookups import Lookups
from vertexflow.runtime.superstep.mail import Mail
from vertexflow.runtime.superstep.master import Master
from vertexflow.runtime.superstep.rows import OutputRows
from vertexflow.runtime.superstep.settler import Settler
from vertexflow.system.shared_file import Array


class Workspace:
    def __init__(
        self,
        binding: Binding,
        code: Sequence[Function] | None,
        topology: Topology,
        routing: Routing,
        shared: dict[str, Array] | None = None,
    ) -> None:
        """`shared` holds the fields of earlier phases, and gets this program's new ones."""
        self.binding, self.topology = binding, topology
        self.frame = frame = ProgramFrame(binding, code, topology)
        self.loop, self.program = frame.loop, frame.program
        self.all_fields, self._keeps_fields = {} if shared is None else shared, shared is not None
        for name, field in binding.fields.items():
            if name not in self.all_fields:
                self.all_fields[name] = zeros(
                    topology.size, (storage_of(field.type), (field.size,) if field.size else ())
                )
                if field.initial and self._keeps_fields:
                    self.all_fields[name].fill(field.initial)
        self.fields = {name: self.all_fields[name] for name in binding.fields}
        frame.bind(**{f"v.{name}": values for name, values in self.fields.items()})
        frame.bind(
            **{f"self.{name}": np.zeros(shape, dtype) for name, dtype, shape in binding.parameters if shape}
        )
        self._bind_edges()
        self.edges = ProgramEdges(frame) if binding.edges.has_slots else None
        self.earlier_edges: EdgeChanges | None = None  # what earlier phases have made of the edges
        self.totals = [Total(name, declared, frame) for name, declared in binding.aggregators.items()]
        self.frontier = Frontier(frame)
        self.mail = Mail(frame, self.frontier, routing, self.edges)
        self.exchange = Exchange(frame, self.mail, self.edges)
        self.master = Master(frame)
        self.settler = Settler(frame, self.mail) if binding.settles else None
        self.rows = OutputRows(frame) if binding.output else None
        self.lookups = Lookups(frame, self.fields) if binding.lookups else None
        self._is_new = True

    def _bind_edges(self) -> None:
        """Give `v` its degrees, and the lists of edges that the program mentions."""
        frame, topology, simple = self.frame, self.topology, self.binding.program.simple
        frame.bind(indices=topology.indices, out_degrees=topology.degrees("out", simple))
        if "out_weight" in self.binding.verbs and self.binding.weighted:
            frame.bind(out_weights=topology.out_weights)
        if "in_degree" in self.binding.verbs:
            frame.bind(in_degrees=topology.degrees("in", simple))
        for direction in self.binding.edge_directions:
            edges = topology.named_edges(direction, simple)
            frame.bind(**{f"{direction}.{part}": array for part, array in edges._asdict().items()})

    def reset(
        self,
        changed: Array | slice,
        inputs: Mapping[str, tuple[Array | None, Array]],
        uniform_inputs: Mapping[str, float],
    ) -> None:
        """Give the fields their first values. `changed` holds every vertex that the last run changed."""
        for name, field in self.binding.fields.items():
            local_ids, values = inputs.get(name, ((), ()))
            if local_ids is not None and (field.initial or not self._is_new) and not self._keeps_fields:
                self.fields[name][changed] = field.initial
            if name in inputs:
                self.fields[name][slice(None) if local_ids is None else local_ids] = values
        self._is_new = False
        if self.edges:
            self.edges.reset(changed)
            if self.earlier_edges:
                self.edges.restore(self.earlier_edges)
        for name, value in uniform_inputs.items():
            self.frame.scalars[f"v.{name}"][0] = value
        for name, space in self.binding.scratch.items():
            # Small pages, or a local query would pay for clearing 2 MB wherever it writes.
            scratch = zeros(space.size * self.program.num_vertices, storage_of(space.type), huge_pages=False)
            self.frame.bind(**{f"scratch.{name}": scratch})
        for total in self.totals:
            total.reset()
        if self.rows:
            self.rows.reset()
        if self.settler:
            self.settler.reset()
        self.loop.superstep = self.program.active = self.program.idle = 0

    def edge_changes(self) -> EdgeChanges | None:
        """What this run and earlier phases have made of the edges."""
        if not (self.edges and self.binding.edges.changes):
            return self.earlier_edges
        own, earlier = self.edges.changes(), self.earlier_edges.columns if self.earlier_edges else {}
        return own._replace(columns=earlier | own.columns)

    def restore_edges(self, changes: EdgeChanges) -> None:
        """Take over an `edge_changes`, in a run that has just begun. All workers call it together."""
        if self._keeps_fields:
            self.earlier_edges = changes
        if self.edges:
            self.edges.reset(slice(None))
            self.edges.restore(changes)

    def seed(self, seed: int, phase: int) -> None:
        """Choose the numbers that `v.random()` gives."""
        items = self.frame.items
        items["random.stream"][0], items["random.turn"][0] = stream_of(seed, phase), -1

    @property
    def main_field(self) -> Array:
        return self.fields[self.binding.main_field]

    def parameters(self) -> dict[str, Any]:
        return {name: _plain(getattr(self.program, name)) for name, _, _ in self.binding.parameters}

    def aggregators(self) -> dict[str, Any]:
        return {total.name: _plain(getattr(self.program, total.name).value) for total in self.totals}

    def release(self) -> None:
        """Free the arrays now. The views and their frame form a cycle, which would wait for the collector."""
        self.frame.free()
        self.frame.items.clear()
        vars(self).clear()


def _plain(value: Any) -> Any:
    return value.tolist() if isinstance(value, np.ndarray) else value
