"""The state that the readers of one graph share, and the options that apply to edges from any input."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from vertexflow.edges.builder import MAX_VERTICES, EdgeBatch, GraphBuilder, Repeats, check_memory
from vertexflow.errors import InputError
from vertexflow.ids import Ids, as_ids, as_text, is_plain_integer
from vertexflow.io.display import listed
from vertexflow.io.guess.columns import Columns, Shape, choose_columns
from vertexflow.io.options import ReadOptions
from vertexflow.io.stretch import Stretch, whole_file
from vertexflow.io.summary import LoadFacts, counted
from vertexflow.peers import ALONE, Peers

if TYPE_CHECKING:
    import polars as pl


class Watcher(Protocol):
    """A question that only the whole input can answer."""

    def watch(self, edges: EdgeBatch) -> None: ...

    def join(self, peers: Peers) -> None:
        """Learn what the other ranks' watchers saw."""

    def settle(self) -> Iterable[EdgeBatch]:
        """Called once the input has ended. It may raise, or give edges that it held back."""


class Renaming(Protocol):
    """Changes some ids into others."""

    def applied(self, ids: Any) -> Any: ...

    def describe(self, facts: LoadFacts, peers: Peers) -> None: ...


@dataclass
class Reading:
    """What the input has declared and shown so far, besides its edges."""

    options: ReadOptions
    in_memory: bool = True  # whether the consumer will hold every edge
    has_parts: bool = False
    facts: LoadFacts = field(default_factory=LoadFacts)
    watchers: list[Watcher] = field(default_factory=list)
    merges: Renaming | None = None
    peers: Peers = ALONE  # the ranks that share the input

    # What the part in hand declares.
    stretch: Stretch = field(default_factory=whole_file)
    keys: dict[str, str] = field(default_factory=dict)  # the `day=2` in its path, as more columns
    undirected: bool = False
    two_sided: bool = False  # sources and targets are different kinds of vertex
    multigraph: bool = False  # a repeated row is another edge
    is_matrix: bool = False  # repeated entries add up
    lists_both_ends: bool = False  # an undirected edge may come twice, and is still one

    numbered_vertices: int = 0  # ids 1 to this are vertices, with or without an edge
    vertices: list[Ids] = field(default_factory=list)
    first_part: tuple[str, Columns] | None = None  # its name and columns; later parts may lack its header
    data_readers: dict[str, Any] = field(default_factory=dict)  # a DataReader for each column of edge data
    first_lessons: list[Any] | None = None  # `lessons` after the first rows
    short_rows: int = 0
    rows_dropped: Counter[str] = field(default_factory=Counter)  # by filter
    values_filtered: dict[str, set[str]] = field(default_factory=dict)  # by column, to list if no row is kept

    def __post_init__(self) -> None:
        if not (self.options.vertices is None or isinstance(self.options.vertices, str | os.PathLike)):
            self.vertices.append(as_ids(self.options.vertices))

    @property
    def bipartite(self) -> bool:
        return self.two_sided if self.options.bipartite is None else self.options.bipartite

    @property
    def directed(self) -> bool:
        return not (self.options.undirected or self.undirected or self.bipartite)

    def repeats(self, weighted: bool) -> Repeats:
        """What becomes of edges that join the same two vertices."""
        if self.options.edge_data:
            return "keep"
        if self.lists_both_ends and not self.directed:
            return "merge"
        if self.options.keep_duplicates:
            return "keep"
        if weighted:
            return "sum" if self.is_matrix else "keep"
        return "keep" if self.multigraph and not self.options.unweighted else "merge"

    def lessons(self) -> list[Any]:
        """What the rows so far have taught about how to read the edge data of later ones."""
        return [lesson for reader in self.data_readers.values() for lesson in reader.lessons()]

    def once_counted(self, counts: Counter[str], then: Callable[[Counter[str]], None]) -> None:
        """Call `then` with the counts of the whole part, which may have to wait for other ranks."""
        if self.stretch.is_whole:
            then(counts)
        else:
            self.stretch.tallies.append((counts, then))

    def choose_columns(
        self, shape: Shape, options: ReadOptions | None = None, check_rows: bool = True
    ) -> Columns:
        """A later part that looks like the first one is not judged by its rows again."""
        shape = shape.with_keys(self.keys)
        if self.first_part:
            first = self.first_part[1].shape
            check_rows &= (first.names, first.width) != (shape.names, shape.width)
        return choose_columns(shape, options or self.options, check_rows)

    def adopt(self, columns: Columns, name: str, describe: bool = True) -> None:
        """Record the columns of a part, which must be the same kind of table as the first part."""
        if describe:
            columns.describe(self.facts)
        first_name, first = self.first_part = self.first_part or (name, columns)
        if first.shape.names != columns.shape.names and any(
            part.by_position and any((part.shape.names or ())[:2]) for part in (first, columns)
        ):
            raise InputError(f"{first_name} and {name} have different columns; name only the files of edges")
        if self.bipartite and columns.shape.names:
            self.facts.sides = [columns.shape.names[end].casefold() for end in columns.ends]
        if columns is first and columns.has_two_kinds and self.options.bipartite is None:
            self.watchers.append(_KindsKeptApart(columns, name))

    def declare_size(self, vertices: int, edges: int, fail: Callable[[str], InputError]) -> None:
        """Refuse the counts of a header before anything is allocated for them."""
        claim = f"the header claims {counted(vertices, 'vertex', 'vertices')} and {counted(edges, 'edge')}"
        if vertices > MAX_VERTICES:
            raise fail(f"{claim}; the limit is {MAX_VERTICES:,} vertices")
        check_memory(vertices * 40 // self.peers.count + edges * 12 * self.in_memory, str(fail(claim)))

    def declare_sides(self, sources: Ids, targets: Ids) -> None:
        """Add the vertices of a matrix's rows and of its columns."""
        self.vertices += sided(sources, targets) if self.bipartite else (sources, targets)

    def finished(self, batches: Iterable[EdgeBatch]) -> Iterator[EdgeBatch]:
        """A reader's edges, as the options ask for them."""
        for edges in batches:
            for watcher in self.watchers:
                watcher.watch(edges)
            yield self._oriented(edges)
        for watcher in self.watchers:
            held_back = list(watcher.settle())
            yield from map(self._oriented, held_back if self.peers.rank == self.peers.count - 1 else ())
        for reader in self.data_readers.values():
            reader.settle()
        if self.short_rows:
            self.facts.note(f"{counted(self.short_rows, 'short row')}, lacking only cells that are unused")
        for name, dropped in self.rows_dropped.items():
            if not dropped:
                self.facts.note(f"the filter {name} dropped no row")

    def other_vertices(self) -> Iterator[Ids]:
        """Ids that are vertices whether or not they have an edge."""
        yield from map(self._merged, filter(len, self.vertices))
        for start in range(0, self.numbered_vertices, 1 << 20)[self.peers.rank :: self.peers.count]:
            ids = np.arange(start, min(start + (1 << 20), self.numbered_vertices)) + 1
            yield from map(self._merged, sided(ids, ids) if self.bipartite else [ids])

    def pour(self, batches: Iterable[EdgeBatch], builder: GraphBuilder) -> None:
        """Add finished edges to a builder, and then the other vertices."""
        for edges in batches:
            builder.add_edges(edges)
        for ids in self.other_vertices():
            builder.add_vertices(ids)
        self.facts.edges_given = self.peers.total(builder.num_edges)
        if self.merges:
            self.merges.describe(self.facts, self.peers)

    def no_edges(self, name: str) -> InputError:
        if not self.facts.rows_filtered:
            skipped = bool(self.facts.lines_skipped)
            return InputError(f"{name}: there are no edges" + ", only comments or titles" * skipped)
        asked = " ".join(f"`where={str(condition)!r}`" for condition in self.options.where)
        present = (f"{label} holds {listed(sorted(some))}" for label, some in self.values_filtered.items())
        return InputError(f"{name}: no row matches {asked}; {'; '.join(present)}")

    def _oriented(self, edges: EdgeBatch) -> EdgeBatch:
        if self.bipartite:
            sources, targets = sided(as_text(edges.sources), as_text(edges.targets))
            edges = edges._replace(sources=sources, targets=targets)
        elif self.options.reverse:
            edges = edges.reversed()
        return edges._replace(sources=self._merged(edges.sources), targets=self._merged(edges.targets))

    def _merged(self, ids: Any) -> Any:
        return self.merges.applied(ids) if self.merges else ids


class Recurrence:
    """Looks for a few ids among all the edges, and gives `decide` the outcome.

    `decide` is told whether one of the ids occurred, and whether any edge had ids that are not integers.
    """

    def __init__(self, ids: list[str], decide: Callable[[bool, bool], Iterable[EdgeBatch]]) -> None:
        self._ids, self._decide = ids, decide
        self._integers = [int(one) for one in ids if is_plain_integer(one)]
        self._recurs = self._saw_text = False

    def watch(self, edges: EdgeBatch) -> None:
        for ids in edges.sources, edges.targets:
            is_text = not isinstance(ids, np.ndarray)
            self._saw_text |= is_text
            wanted: list[Any] = self._ids if is_text else self._integers
            self._recurs = self._recurs or any(one in ids for one in wanted)

    def join(self, peers: Peers) -> None:
        self._recurs, self._saw_text = any(peers.gather(self._recurs)), any(peers.gather(self._saw_text))

    def settle(self) -> Iterable[EdgeBatch]:
        return self._decide(self._recurs, self._saw_text)


class _KindsKeptApart:
    """Stops if an id occurs in both of two columns that name different kinds of thing."""

    def __init__(self, columns: Columns, name: str) -> None:
        self._columns, self._name = columns, name
        self._seen: tuple[list[pl.Series], list[pl.Series]] = [], []

    def watch(self, edges: EdgeBatch) -> None:
        for seen, ids in zip(self._seen, (edges.sources, edges.targets), strict=True):
            seen.append(as_text(np.unique(ids)) if isinstance(ids, np.ndarray) else as_text(ids).unique())
        if len(self._seen[0]).bit_count() == 1:  # checking at each doubling stops early, at linear cost
            self.settle()

    def join(self, peers: Peers) -> None:
        """Each id goes to the rank of its hash, where it meets any copy from the other column."""
        import polars as pl

        for seen in self._seen:
            ids = pl.concat([pl.Series(dtype=pl.String), *seen]).unique()
            seen[:] = [peers.deal((ids.hash() % peers.count).to_numpy()).send(ids)]

    def settle(self) -> Iterable[EdgeBatch]:
        import polars as pl

        if self._seen[0]:
            sources, targets = map(pl.concat, self._seen)
            for shared in sources.filter(sources.is_in(targets.implode())).sort().head(1):
                ends = " and ".join(map(self._columns.shape.label, self._columns.ends))
                raise InputError(
                    f"{self._name}: {ends} name two kinds of thing, and both hold the id {shared!r}; give "
                    "`bipartite=True` to keep them apart, or `bipartite=False` if that is one vertex"
                )
        return ()


def sided(sources: Ids, targets: Ids) -> tuple[Ids, Ids]:
    return "left:" + as_text(sources), "right:" + as_text(targets)
