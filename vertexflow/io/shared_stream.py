"""One input, read by several ranks. In order of rank, their edges are those that one process would read.

The parts are laid end to end and cut into equal stretches of bytes. Every rank first reads the head of the
first part, and of any part that it shares, so all make the same guesses. Afterwards they compare what they
found. In the rare input whose later rows change how the rest is read, that raises `NeedsOrder`.
"""

from __future__ import annotations

import dataclasses
import stat
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any

from vertexflow.edges.builder import EdgeBatch
from vertexflow.errors import InputError
from vertexflow.io.options import ReadOptions
from vertexflow.io.parts import Part, Paths
from vertexflow.io.stream import EdgeStream
from vertexflow.io.stretch import Stretch, whole_file
from vertexflow.io.summary import LoadFacts
from vertexflow.io.text import source as text
from vertexflow.peers import Peers
from vertexflow.system.inputs import admit_input

_GUESSED = "table", "parquet"  # the formats whose first part tells how to read the others
_DECLARED = "two_sided", "multigraph", "is_matrix", "lists_both_ends"


class NeedsOrder(Exception):
    """Raised on every rank: one of them must read the whole input."""


class SharedStream(EdgeStream):
    """This rank's edges. Once the iteration has ended, `reading` describes the whole input."""

    def __init__(self, paths: Paths, options: ReadOptions, peers: Peers) -> None:
        super().__init__(paths, options, in_memory=False)
        self._peers = self.reading.peers = peers
        sizes = list(map(_size, self._parts))
        if any(theirs != sizes for theirs in peers.gather(sizes)):
            raise InputError(
                "The MPI ranks see different input files: put them where all ranks can read them"
            )
        if None in sizes:
            raise NeedsOrder
        self._stretches = _stretches([max(1, size or 0) for size in sizes], peers)
        self._is_guessing = True

    def _batches(self) -> Iterator[EdgeBatch]:
        failure = None
        try:
            for number, (part, stretch) in enumerate(zip(self._parts, self._stretches, strict=True)):
                self._is_guessing &= self.reading.first_part is None
                if stretch.start < stretch.stop or self._is_guessing:
                    self._number = number
                    yield from self._edges_of(part)
        except InputError as error:
            failure = error
        self.reading.stretch = whole_file()
        self._check(failure)
        self._join()

    def _reads(self, source: text.Source, format: str) -> bool:
        stretch = self._stretches[self._number]
        self._is_guessing &= format in _GUESSED
        if not _can_be_cut(source, format, self.reading.options):  # it goes to the rank that has its middle
            is_mine = stretch.start <= stretch.size // 2 < stretch.stop
            stretch.start, stretch.stop = 0, stretch.size * is_mine
        source.stretch = self.reading.stretch = stretch
        return stretch.start < stretch.stop or self._is_guessing

    def _check(self, failure: InputError | None) -> None:
        """Raise the error that one process would, or NeedsOrder if what the ranks read may not be right."""
        reading = self.reading
        is_misjudged = any(stretch.is_misjudged for stretch in self._stretches)
        # What every rank that has read any rows must have taken from them.
        lessons = [] if reading.first_lessons is None else [reading.first_lessons, reading.lessons()]
        declared = [[getattr(reading, name) for name in _DECLARED]] * bool(self._first)
        guesses = reading.first_part and reading.first_part[0], len(reading.watchers)
        reports: list[Any] = self._peers.gather(
            (failure, is_misjudged, self._first, [guesses], lessons, declared)
        )
        self._first, seen = None, [[], [], []]  # type: ignore[var-annotated]
        for failure, is_misjudged, first, *found in reports:
            seen = [earlier[:1] + more for earlier, more in zip(seen, found, strict=True)]
            if any(one != some[0] for some in seen for one in some):
                raise NeedsOrder
            if failure:
                raise failure
            if is_misjudged:
                raise NeedsOrder
            if first:
                self._check_alike(*first)
                self._first = self._first or first
        vars(reading).update(zip(_DECLARED, seen[-1][0] if seen[-1] else (), strict=False))

    def _join(self) -> None:
        """Add up what the ranks have counted and watched for."""
        reading, peers = self.reading, self._peers
        tallies = {
            (part, number): (counts, then, stretch.has_head)
            for part, stretch in enumerate(self._stretches)
            for number, (counts, then) in enumerate(stretch.tallies)
        }
        totals = defaultdict[Any, Counter[str]](Counter)
        for theirs in peers.gather({key: tally[0] for key, tally in tallies.items()}):
            for key, counts in theirs.items():
                totals[key].update(counts)
        for key, (_, then, has_head) in tallies.items():
            if has_head:
                then(totals[key])

        reading.facts = _joined(peers.gather(reading.facts))
        mine = reading.short_rows, reading.numbered_vertices, reading.rows_dropped, reading.values_filtered
        short_rows, numbered, dropped, filtered = zip(*peers.gather(mine), strict=True)
        reading.short_rows, reading.numbered_vertices = sum(short_rows), max(numbered)
        reading.rows_dropped, reading.values_filtered = Counter(), {}
        for counts, values in zip(dropped, filtered, strict=True):
            reading.rows_dropped.update(counts)
            for label, some in values.items():
                reading.values_filtered.setdefault(label, set()).update(some)
        for watcher in reading.watchers:
            watcher.join(peers)


def _size(part: Part) -> int | None:
    """None for a pipe or the like, which can be read only once."""
    admit_input(part.path)
    try:
        found = text.expanded(part.path).stat()
    except OSError:
        return None
    return found.st_size if stat.S_ISREG(found.st_mode) and str(part.path) != "-" else None


def _stretches(sizes: list[int], peers: Peers) -> list[Stretch]:
    """This rank's stretch of each part. Cuts fall between blocks, which are thus a lone reader's."""

    def cut(at: int, size: int) -> int:
        at = min(max(at, 0), size)
        return min(size, round(at / text.BLOCK_BYTES) * text.BLOCK_BYTES, key=lambda place: abs(place - at))

    start, stop = (sum(sizes) * rank // peers.count for rank in (peers.rank, peers.rank + 1))
    stretches = []
    for size in sizes:
        ends = cut(start, size), cut(stop, size)
        stretches.append(Stretch(*ends, size) if ends[0] < ends[1] else Stretch(0, 0, size))
        start, stop = start - size, stop - size
    return stretches


def _can_be_cut(source: text.Source, format: str, options: ReadOptions) -> bool:
    """Whether the file is a list of edges in which a reader can begin anywhere."""
    if format == "parquet":
        return source.is_on_disk
    if format == "mtx":  # without directions, an entry needs the one across the diagonal
        is_list = not options.undirected and "coordinate" in next(source.head_lines(), "").lower()
    else:
        is_list = format in ("table", "konect", "dimacs", "graphalytics") and source.plain_path.suffix != ".v"
    return is_list and bool(source.head) and source.is_on_disk  # the head shows if it must be decoded


def _joined(parts: list[LoadFacts]) -> LoadFacts:
    facts = LoadFacts()
    for part in parts:
        for name, value in dataclasses.asdict(part).items():
            if name == "notes":
                facts.notes += [note for note in value if note not in facts.notes]
            elif name in ("rows_filtered", "lines_skipped"):
                setattr(facts, name, getattr(facts, name) + value)
            elif value:
                setattr(facts, name, value)
    return facts
