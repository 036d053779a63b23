"""The reading options, and the state that the readers of one graph share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

from vertexflow.edges.builder import MAX_VERTICES, check_memory
from vertexflow.errors import InputError
from vertexflow.io.summary import LoadFacts, counted

if TYPE_CHECKING:
    from vertexflow.ids import Ids
    from vertexflow.io.layout import Layout
    from vertexflow.io.numbers import WeightColumn
    from vertexflow.io.source import Source
    from vertexflow.io.table import Doubt

Column = str | int
Where = str | Iterable[str] | Mapping[Column, Any]


class Condition(NamedTuple):
    column: str
    equal: bool
    value: str

    def __str__(self) -> str:
        return f"{self.column}{'=' if self.equal else '!='}{self.value}"


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_graph` that decide which edges a file holds."""

    source: Column | None = None
    target: Column | None = None
    weight: Column | None = None
    unweighted: bool = False
    undirected: bool = False
    where: tuple[Condition, ...] = ()
    vertices: str | os.PathLike[str] | Iterable[Any] | None = None
    header: bool | None = None
    encoding: str | None = None
    format: str | None = None

    def __post_init__(self) -> None:
        if self.weight is not None and self.unweighted:
            raise InputError("--weight and --unweighted contradict each other; give one")
        if not isinstance(self.header, bool | None):  # in pandas, header=0 means that there is one
            raise InputError(f"header must be True, False or None, not {self.header!r}")

    @property
    def columns(self) -> list[Column]:
        """Every column that the user pointed at."""
        given = [self.source, self.target, self.weight, *(condition.column for condition in self.where)]
        return [column for column in given if column is not None]


def conditions(where: Where | None) -> tuple[Condition, ...]:
    """From `"COL=VALUE"`, several of them, or a dict of a value or a list of values by column."""
    if isinstance(where, Mapping):
        lists = {key: one if isinstance(one, list | tuple | set) else [one] for key, one in where.items()}
        return tuple(Condition(str(key), True, str(one)) for key, many in lists.items() for one in many)
    parsed = []
    for text in [where] if isinstance(where, str) else where or ():
        if not (match := re.fullmatch(r"([^=]+?)(!=|==?)(.*)", text, re.DOTALL)):
            raise InputError(f"--where takes COL=VALUE or COL!=VALUE, not {text!r}")
        parsed.append(Condition(match[1].strip(), match[2] != "!=", match[3].strip()))
    return tuple(parsed)


@dataclass
class Reading:
    """What the files have declared and shown so far, besides their edges."""

    options: ReadOptions
    in_memory: bool = True  # whether the consumer will hold every edge
    has_parts: bool = False
    facts: LoadFacts = field(default_factory=LoadFacts)
    undirected: bool = False  # declared by the file being read
    lists_both_ends: bool = False  # an undirected edge may come twice, and is still one
    numbered_vertices: int = 0  # ids 1 to this are vertices, with or without an edge
    vertices: list[Ids] = field(default_factory=list)
    first_layout: Layout | None = None  # later parts of a table may lack its header
    weight_columns: dict[str, WeightColumn] = field(default_factory=dict)  # by file
    doubt: Doubt | None = None
    values_filtered: dict[str, set[str]] = field(default_factory=dict)

    def check_claim(self, source: Source, line: int, vertices: int, edges: int) -> None:
        """Refuse the counts of a header before anything is allocated for them."""
        claim = f"the header claims {counted(vertices, 'vertex', 'vertices')} and {counted(edges, 'edge')}"
        if vertices > MAX_VERTICES:
            raise source.error(line, f"{claim}; the limit is {MAX_VERTICES:,} vertices")
        check_memory(vertices * 40 + edges * 12 * self.in_memory, str(source.error(line, claim)))
