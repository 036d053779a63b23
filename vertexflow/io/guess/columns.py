"""Which columns of a table hold the sources, targets and weights. Files and frames share these rules."""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

from vertexflow.errors import InputError
from vertexflow.io.display import listed
from vertexflow.io.options import ColumnKey, Condition, ReadOptions
from vertexflow.io.summary import LoadFacts

# In order of preference: a crawler's export has Source, Destination and an unrelated Target.
_FIRM_PAIRS = (":start :end", "source destination", "source target", "from to", "src dst", "src tgt")
# These may mean something else, as the start and end of a meeting do.
_LOOSE_PAIRS = ("start end", "head tail", "subject object", "origin destination", "citing cited")
# Words for two kinds of thing. Other pairs of names, such as parent and child, may well be of one kind.
_HOLDERS = re.compile(
    "(user|customer|client|buyer|reviewer|member|person|author|actor|student|visitor|patient|employee|reader"
    "|listener|viewer|player|voter|account|session|order|invoice|basket|cart|transaction|playlist)(s|no|number)?"
)
_THINGS = re.compile(
    "(item|film|movie|product|book|song|track|artist|album|paper|article|business|game|asin|isbn|sku|stock|course"
    "|hotel|restaurant|venue|listing|recipe|video|anime|tag|category|merchant|store|drug|job|app|repo)(s|code)?"
)
_ROW_NUMBER = re.compile("|unnamed0|id|index|row|no|edge|link")


class Shape(NamedTuple):
    """What a table looks like. Columns count from 0."""

    names: Sequence[str] | None
    width: int
    sample: Callable[[int], Sequence[Sequence[str]]]  # up to so many of the first rows, as text
    numeric: frozenset[int] = frozenset()
    empty: frozenset[int] = frozenset()  # no name and no values, as a trailing separator leaves
    objection: str | None = None  # what the reader has seen that speaks against columns 1 and 2
    keys: tuple[str, ...] = ()  # the values of the columns after `width`, which come from the file's path

    def with_keys(self, keys: dict[str, str]) -> Shape:
        keys = {name: value for name, value in keys.items() if not self.named(name)}
        names = [*(self.names or [""] * self.width), *keys]
        return self._replace(names=names, keys=tuple(keys.values())) if keys else self

    def label(self, column: int) -> str:
        return (
            f"column {self.names[column]!r}" if self.names and self.names[column] else f"column {column + 1}"
        )

    def find(self, given: ColumnKey, keyword: str) -> int:
        """A column by its exact name, its name in any letter case, or its position from 1."""
        text, names = str(given).strip(), self.names or ()
        matches = [i for i, name in enumerate(names) if name == text] or self.named(text)
        if len(matches) > 1:
            raise InputError(f"several columns are named {text!r}; give `{keyword}=` a position")
        if matches:
            return matches[0]
        if text.isdecimal() and 1 <= int(text) <= self.width:
            return int(text) - 1
        present = f"the columns are {listed(names)}" if names else "there is no header"
        raise InputError(
            f"`{keyword}={given!r}` is not a column: {present}; positions run from 1 to {self.width}"
        )

    def named(self, name: str) -> list[int]:
        return [i for i, other in enumerate(self.names or ()) if other.strip().casefold() == name.casefold()]

    def meaning(self, word: str, keyword: str) -> int | None:
        """The column named `word`, or else the one with such a name as `Word_ID`."""
        found = self.named(word) or [i for i, name in enumerate(self.names or ()) if _plain(name) == word]
        if len(found) > 1:
            raise InputError(f"several columns are named {word!r}; give `{keyword}=` a position")
        return found[0] if found else None


class Columns(NamedTuple):
    """The part that each column plays."""

    shape: Shape
    ends: tuple[int, int]  # the sources and the targets
    weight: int | None
    kind: int | None  # a `Type` column
    filters: dict[int, list[Condition]]
    spare: list[int]  # numeric columns that might have been meant as weights
    by_position: bool  # nothing names the source and target
    data: dict[str, int]  # the columns of edge data, by the name that the graph will give them

    @property
    def used(self) -> list[int]:
        """The columns to read from the table itself."""
        roles = {*self.ends, self.weight, self.kind, *self.filters, *self.data.values()}
        return sorted(column for column in roles if column is not None and column < self.shape.width)

    @property
    def has_two_kinds(self) -> bool:
        return bool(self.shape.names) and _are_two_kinds([(self.shape.names or ())[end] for end in self.ends])

    def describe(self, facts: LoadFacts) -> None:
        """Tell the summary what was assumed, and what may be weights but is unused."""
        shape, names = self.shape, self.shape.names or [""] * self.shape.width
        if self.by_position and names[self.ends[0]]:
            ends = " to ".join(map(shape.label, self.ends))
            facts.note(f"edges run from {ends}; `source=` and `target=` choose others")
        after_ends = max(self.ends) + 1
        if self.weight is not None:
            facts.weight_column = shape.label(self.weight)
        elif named := [names[i] for i in self.spare if not _holds_ids(names[i])]:
            facts.unused_column = named[0]
            facts.note(f"numbers in {listed(named)} are unused; `weight=` takes a column as weights")
        elif after_ends in self.spare and not names[after_ends] and after_ends == min(self.ends) + 2:
            facts.unused_column = place = after_ends + 1
            facts.note(
                f"column {place} is unused, as it may be a timestamp; for weights, give `weight={place}`"
            )


def holds_names(cells: Sequence[str], options: ReadOptions, firmly: bool = False) -> bool:
    """Whether a row holds usual or user-named column names. `firmly` leaves out likely ids."""
    plain, folded = list(map(_plain, cells)), [cell.strip().casefold() for cell in cells]
    given = [str(column).strip().casefold() for column in options.columns]
    return (
        any(set(pair.split()) <= set(plain) for pair in _FIRM_PAIRS + _LOOSE_PAIRS * (not firmly))
        or "weight" in plain[2:]
        or any(name in folded for name in given if not name.isdecimal())
        or (not firmly and _are_two_kinds(cells[:2]))
    )


def choose_columns(shape: Shape, options: ReadOptions, check_rows: bool = True) -> Columns:
    """`check_rows` says whether to look in the rows for what speaks against columns 1 and 2."""
    filters: dict[int, list[Condition]] = {}
    for condition in options.where:
        filters.setdefault(shape.find(condition.column, "where"), []).append(condition)
    source, target, weight = (
        None if (given := getattr(options, keyword)) is None else shape.find(given, keyword)
        for keyword in ("source", "target", "weight")
    )
    data: dict[str, int] = {}
    for key in options.edge_data:
        column, name = shape.find(key, "edge_data"), str(key).strip()
        if not shape.named(name):  # it is a position
            name = (shape.names[column].strip() if shape.names else "") or f"column{column + 1}"
        if data.setdefault(name, column) != column:
            raise InputError(f"several columns of edge data are named {name!r}; rename one")
    by_position = False
    if source is None or target is None:
        pair = _named_pair(shape)
        if pair is None:
            by_position = source is None and target is None
            explained = {weight, *filters, *data.values(), *shape.named("weight")}
            pair = _first_pair(shape, explained, len(data), check_rows and not options.bipartite)
            if not {source, target} <= {None, *pair}:
                raise _unclear("only one end is named")
        if source is None:
            source = pair[1] if target == pair[0] else pair[0]
        if target is None:
            target = pair[0] if source == pair[1] else pair[1]
    if len({source, target, weight}) < 3:
        raise InputError("`source=`, `target=` and `weight=` must be different columns")
    if (
        weight is None
        and not options.unweighted
        and shape.meaning("weight", "weight") not in (source, target)
    ):
        weight = shape.meaning("weight", "weight")
    kind = next((column for column in shape.named("type") if column not in (source, target, weight)), None)
    unused = shape.numeric - {source, target, *filters, *data.values()}
    spare = sorted(unused) * (weight is None and not options.unweighted)
    return Columns(shape, (source, target), weight, kind, filters, spare, by_position, data)


def _plain(name: str) -> str:
    """A name without letter case, punctuation, an `id` affix or a Neo4j type. `:START_ID` gives `:start`."""
    name = name[:200].casefold()
    if neo4j := re.search(r"(:start|:end)_id\b", name):
        return neo4j[1]
    name = re.sub(r":(?:int|long|float|double|string)$|[\W_]+", "", name)
    return re.sub("^id(?=.)|(?<=.)id$", "", name)


def _holds_ids(name: str) -> bool:
    """Whether a column of this name is no measure, as `index`, `~id` and `sourceId` are not."""
    return bool(_ROW_NUMBER.fullmatch(_plain(name)) or re.search(r"[\W_](?i:id)$|[a-z]I[dD]$", name))


def _are_two_kinds(names: Sequence[str]) -> bool:
    spaces = [space for name in names for space in re.findall(r"(?i):(?:start|end)_id\((.+)\)", name[:200])]
    plain = [_plain(name).removesuffix("name") for name in names]
    return len(set(spaces)) == 2 or all(any(map(kind.fullmatch, plain)) for kind in (_HOLDERS, _THINGS))


def _named_pair(shape: Shape) -> tuple[int, int] | None:
    plain = set(map(_plain, shape.names or ()))
    for pair in _FIRM_PAIRS + _LOOSE_PAIRS:
        first, second = pair.split()
        if first in plain and second in plain:
            source, target = shape.meaning(first, "source") or 0, shape.meaning(second, "target") or 0
            if pair in _LOOSE_PAIRS and min(source, target) > 1 and _share_ids(shape.sample(200), 0, 1):
                raise _unclear(f"columns 1 and 2 share ids, but others are named {first} and {second}")
            return source, target
    return (0, 1) if _are_two_kinds((shape.names or ())[:2]) else None


def _first_pair(shape: Shape, explained: set[int | None], asked: int, check_rows: bool) -> tuple[int, int]:
    """The first two columns, unless something speaks against them.

    `explained` columns have another use, and `asked` of them are edge data.
    """
    filled = [column for column in range(shape.width) if column not in shape.empty]
    later = [column for column in filled[2:] if column not in explained]
    if shape.objection or not 2 <= len(filled) <= 4 + asked or not shape.numeric.issuperset(later):
        raise _unclear(
            shape.objection, may_be_matrix=len(filled) > 2 and shape.numeric.issuperset(filled[1:])
        )
    if shape.names and _are_two_kinds([shape.names[column] for column in filled[:2] + later]):
        raise _unclear("two columns name two kinds of thing, and they are not the first two")
    if later and check_rows:
        _check_first_pair(shape, filled[0], filled[1], later)
    return filled[0], filled[1]


def _check_first_pair(shape: Shape, first: int, second: int, later: list[int]) -> None:
    rows = shape.sample(200)
    if not (linked := _share_ids(rows, first, second)):
        linked = _share_ids(rows := shape.sample(5000), first, second)  # a large graph repeats its ids seldom
    firsts = [row[first] for row in rows]
    counts_rows = len(rows) > 1 and any(all(one == str(i) for i, one in enumerate(firsts, n)) for n in (0, 1))
    has_ids_after = not any("." in cell for row in rows[:200] for cell in row[later[0] : later[0] + 1])
    is_linked_after = len(rows) > 2 and _share_ids(rows, second, later[0])
    # Any two of these show row numbers. One does not: the sources of a path also count its rows.
    signs = counts_rows + is_linked_after + (not linked and len(set(firsts)) == len(rows))
    if (signs >= 2 and has_ids_after) or (shape.names and _ROW_NUMBER.fullmatch(_plain(shape.names[first]))):
        raise _unclear(f"{shape.label(first)} looks like row numbers", len(rows) == len(later) + 1)
    seconds, thirds = ({row[column] for row in rows if column < len(row)} for column in (second, later[0]))
    if not linked and len(seconds) > 2 and 2 * len(seconds & thirds) > len(seconds | thirds):
        raise _unclear(f"{shape.label(second)} and {shape.label(later[0])} share their ids")
    if len(rows) == shape.width and all(
        at < len(row) and row[at] in ("0", "0.0") for at, row in enumerate(rows)
    ):
        raise _unclear("the table is square, with zeros on its diagonal", may_be_matrix=True)
    is_ragged = not shape.names and len(set(map(len, rows))) > 1
    for column in later:
        varies = len({row[column] for row in rows if column < len(row)}) > 1
        if _share_ids(rows, first, column) and (is_ragged or (varies and not linked)):
            raise _unclear(f"{shape.label(column)} shares ids with {shape.label(first)}")


def _share_ids(rows: Sequence[Sequence[str]], one: int, other: int) -> bool:
    ids, others = ({row[column] for row in rows if column < len(row)} for column in (one, other))
    return bool(ids & others - {""})


def _unclear(reason: str | None, may_be_matrix: bool = False) -> InputError:
    matrix = "if this is a matrix, give `format='matrix'`, or else " * may_be_matrix
    cause = "cannot tell which columns hold the links" + (f" ({reason})" if reason else "")
    return InputError(f"{cause}; {matrix}name them with `source=` and `target=`")
