"""`v`: the vertex that `compute` is running."""

from typing import TYPE_CHECKING, Any

import numpy as np

from vertexflow.compile.view import Buffer, Scalar, View, Zipped


class Edges(View):
    """One direction of the running vertex's edges. Its columns are declared for each direction."""

    local = Scalar(int)
    weighted: bool
    offsets: Any
    all_neighbors: Any
    all_weights: Any

    @property
    def neighbors(self) -> Any:
        return self.all_neighbors[self.offsets[self.local] : self.offsets[self.local + 1]]

    @property
    def weights(self) -> Any:
        first, end = int(self.offsets[self.local]), int(self.offsets[self.local + 1])
        return self.all_weights[first:end] if self.weighted else self.all_weights[0 : end - first]


class Vertex(View):
    """Its attributes are the program's State and Input fields, and the ones below."""

    _loop: Any
    _out: Any
    _in: Any
    _around: Any
    _random: Any
    _asking: Any
    _weighted: bool
    _indices = Buffer(np.int32, "indices")
    _out_degrees = Buffer(np.uint32, "out_degrees")
    _in_degrees = Buffer(np.uint32, "in_degrees")
    _out_weights = Buffer(float, "out_weights")

    if TYPE_CHECKING:

        def __getattr__(self, name: str) -> Any: ...
        def __setattr__(self, name: str, value: Any) -> None: ...

    @property
    def index(self) -> int:
        """Its place in id order, from 0: `graph.ids[v.index]` is its id."""
        return int(np.int64(self._indices[self._loop.local]))  # compiled, `int` alone keeps 32 bits

    @property
    def message(self) -> Any:
        """Its messages, combined. With none, 0 for a sum and the greatest value for a minimum."""
        return self._loop.receive()

    @property
    def messages(self) -> Any:
        """Its messages, for a program without a combiner. Their order means nothing."""
        return self._loop.receive_all()

    @property
    def has_message(self) -> bool:
        return bool(self._loop.has_mail or self._loop.hears(self._loop.local))

    def broadcast(self, value: Any) -> None:
        """Send a value along every edge in the program's `direction`, once in a `compute` at most."""
        loop = self._loop
        if loop.has_sent:
            raise RuntimeError("it broadcast twice in one compute: send one record, or use send")
        loop.has_sent = True
        loop.put(loop.outgoing(value))
        loop.fanout += loop.degrees[loop.local & loop.place_mask]

    def send(self, index: int, value: Any) -> None:
        """Send a value to the vertex with that index, neighbour or not."""
        self._loop.send(index, value)

    def remove_out_edge(self, at: int) -> None:
        """Remove the edge at this place in `out_edges` for the rest of the run, once the superstep ends."""
        self._out._remove(at)

    def remove_in_edge(self, at: int) -> None:
        """The same for a place in `in_edges`."""
        self._in._remove(at)

    def vote_to_halt(self) -> None:
        """Sleep until a message arrives. A run ends when all sleep and no message is on its way."""
        self._loop.halt()

    def retire(self) -> None:
        """Halt for good: neither a message nor `wake_all` wakes it, so the engine can pass it by."""
        self._loop.retire()

    def schedule(self, key: float) -> None:
        """Ask to run, with `is_due` set, when the run reaches this key. It replaces an earlier request.

        The run reaches the least key that any vertex waits for whenever it has nothing else to do. A key that
        it has reached already is due at once. `math.inf` withdraws the request.
        """
        self._loop.schedule(float(key))

    @property
    def is_due(self) -> bool:
        """Whether the run has reached the key that it scheduled. It stays true for one `compute`."""
        return bool(self._loop.is_due())

    def ask(self, index: int) -> None:
        """Fill its `vf.Lookup` fields from the vertex with that index, as it is when the superstep ends."""
        self._asking.ask(index)

    def random(self) -> float:
        """A number from 0 up to but not including 1. It depends on the program's `seed`, if that has one."""
        return float(self._random.random())

    def randrange(self, stop: int) -> int:
        """A whole number from 0 up to but not including `stop`."""
        return int(self._random.randrange(stop))

    def gauss(self) -> float:
        """A number from the standard normal distribution."""
        return float(self._random.gauss())

    @property
    def degree(self) -> int:
        """The number of edges that a broadcast follows."""
        return int(np.int64(self._loop.degrees[self._loop.local]))

    @property
    def out_degree(self) -> int:
        return int(np.int64(self._out_degrees[self._loop.local]))

    @property
    def in_degree(self) -> int:
        return int(np.int64(self._in_degrees[self._loop.local]))

    @property
    def out_weight(self) -> float:
        """The sum of its out-edges' weights. An edge without a weight counts 1."""
        local = self._loop.local
        return float(self._out_weights[local] if self._weighted else self._out_degrees[local])

    @property
    def out_neighbors(self) -> Any:
        """A read-only array with the index of each out-edge's target."""
        return self._out.neighbors

    @property
    def in_neighbors(self) -> Any:
        """A read-only array with the index of each in-edge's source."""
        return self._in.neighbors

    @property
    def neighbors(self) -> Any:
        """A read-only, ascending array with the index of each other vertex adjacent in either direction."""
        return self._around.neighbors

    @Zipped
    def out_edges(self) -> Any:
        """Pairs of a target's index and the edge's weight."""
        return self._out.neighbors, self._out.weights

    @Zipped
    def in_edges(self) -> Any:
        """Pairs of a source's index and the edge's weight."""
        return self._in.neighbors, self._in.weights
