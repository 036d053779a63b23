"""The reading options, which files, frames and arrays share."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from typing import Any, NamedTuple

from vertexflow.errors import InputError

ColumnKey = str | int  # a name, or a position from 1
Where = str | Iterable[Any] | Mapping[ColumnKey, Any]


class Condition(NamedTuple):
    column: str
    operator: str
    value: str

    def __str__(self) -> str:
        return "".join(self)

    @property
    def bound(self) -> int | float | date | None:
        """The number, day or moment (in UTC) that `<`, `<=`, `>` or `>=` compares with. Else None."""
        if self.operator[0] not in "<>":
            return None
        if re.fullmatch(r"[+-]?\d{1,30}", self.value):
            return int(self.value)
        if re.fullmatch(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?", self.value):
            return float(self.value)
        try:
            moment = datetime.fromisoformat(self.value)
        except ValueError:
            cause = f"{self.operator} needs a number or an ISO date, such as 2024-05-31"
            raise InputError(f"in `where={str(self)!r}`, {cause}") from None
        if len(self.value) <= len("2024-05-31"):
            return moment.date()
        return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_graph`, which docs/input.md describes."""

    source: ColumnKey | None = None
    target: ColumnKey | None = None
    weight: ColumnKey | None = None
    edge_data: tuple[ColumnKey, ...] = ()
    unweighted: bool = False
    undirected: bool = False
    where: tuple[Condition, ...] = ()
    vertices: str | os.PathLike[str] | Iterable[Any] | None = None
    merge: Any = None
    header: bool | None = None
    encoding: str | None = None
    format: str | None = None
    separator: str | None = None
    skip_rows: int = 0
    sheet: str | None = None
    reverse: bool = False
    bipartite: bool | None = None
    keep_duplicates: bool = False
    drop_self_loops: bool = False

    def __post_init__(self) -> None:
        if self.weight is not None and self.unweighted:
            raise InputError("`weight=` and `unweighted=True` contradict each other; give one")
        if not isinstance(self.header, bool | None):  # in pandas, header=0 means that there is one
            raise InputError(f"header must be True, False or None, not {self.header!r}")
        if not hasattr(self.skip_rows, "__index__") or self.skip_rows < 0:
            raise InputError(f"`skip_rows=` takes a whole number from 0, not {self.skip_rows!r}")
        if self.separator is not None and not re.fullmatch(r'[^"\r\n]+', self.separator):
            raise InputError("`separator=` takes some text without a quote or a line break")

    @classmethod
    def of(
        cls, where: Where | None = None, directed: bool = True, edge_data: Any = None, **keywords: Any
    ) -> ReadOptions:
        """From the keywords as users write them. `directed=False` is the same as `undirected=True`."""
        options = cls(where=conditions(where), edge_data=_column_keys(edge_data), **keywords)
        return options if directed else replace(options, undirected=True)

    @property
    def columns(self) -> list[ColumnKey]:
        """Every column that the user pointed at."""
        given = [
            self.source,
            self.target,
            self.weight,
            *self.edge_data,
            *(condition.column for condition in self.where),
        ]
        return [column for column in given if column is not None]

    def with_ends_first(self) -> ReadOptions:
        """For input whose columns 1 and 2 are known to be the ends. The user may still name others."""
        return replace(self, source=1, target=2) if self.source is None and self.target is None else self


def _column_keys(given: Any) -> tuple[ColumnKey, ...]:
    keys = () if given is None else (given,) if isinstance(given, str | int) else given
    if isinstance(keys, Mapping) or not isinstance(keys, Iterable):
        raise InputError(
            "`edge_data=` takes the names or positions of columns; only `from_edges` takes arrays"
        )
    return tuple(dict.fromkeys(keys))


def conditions(where: Where | None) -> tuple[Condition, ...]:
    """From `"COL=VALUE"` or the like, a list of those, or a dict of one or more values by column."""
    if isinstance(where, Mapping):
        lists = {key: one if isinstance(one, list | tuple | set) else [one] for key, one in where.items()}
        return tuple(Condition(str(key), "=", str(one)) for key, many in lists.items() for one in many)
    parsed = []
    for text in map(str, [where] if isinstance(where, str) else where or ()):
        if not (match := re.fullmatch(r"([^=]+?)([!^<>=]=|[=<>])(.*)", text, re.DOTALL)):
            raise InputError(f"`where=` takes COL=VALUE, or one of != ^= < <= > >= for the =, not {text!r}")
        parsed.append(Condition(match[1].strip(), match[2].replace("==", "="), match[3].strip()))
        _ = parsed[-1].bound  # a bad one is refused before any reading
    return tuple(parsed)
