"""networkx's edge lists, in which a line is `a b {'weight': 3}`."""

from __future__ import annotations

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from vertexflow.edges.builder import EdgeBatch
from vertexflow.errors import InputError
from vertexflow.io.cells import Cells, Values
from vertexflow.io.guess.columns import Shape
from vertexflow.io.guess.layout import are_numbers
from vertexflow.io.reading import Reading
from vertexflow.io.rows import RowChecker
from vertexflow.io.text.source import Block, Source

_KEY = r"[{ ]'([^']+)': "
_VALUE = r"(?:np\.\w+\()?(?:'([^']*)'|([^,)}]+))"  # NumPy 2 writes its numbers as `np.float64(3.0)`


def read_edge_list(source: Source, reading: Reading) -> Iterator[EdgeBatch]:
    """The attributes in the first block serve as columns. A missing weight is 1, as in networkx."""
    head = source.decode(source.head.data, source.head.first_line)
    found = re.search(r"(?m)^[^#{\n][^{\n]*?([^{\n])\{", head)
    gap = r"[ \t]" if not found or found[1] == " " else rf"\x{ord(found[1]):02x}"
    pattern = rf"^\s*([^{gap.strip('[]')}]+){gap}+([^{gap.strip('[]')}]+){gap}+(\{{.*\}})\s*$"
    keys = list(dict.fromkeys(re.findall(_KEY, head)))[:100]

    def split(block: Block, used: list[int], weight: int | None = None) -> Cells:
        lines = pl.Series(source.decode(block.data, block.first_line).split("\n")[:-1], dtype=pl.String)
        is_row = ~lines.str.contains(r"^\s*(?:#|$)")
        numbers = block.first_line + np.flatnonzero(is_row.to_numpy())
        sources, targets, attributes = lines.filter(is_row).str.extract_groups(pattern).struct.unnest()
        for row in sources.is_null().arg_true().head(1):
            cause = "expected two ids and a dict; if ids hold spaces, write the file with another delimiter"
            raise source.error(numbers[row], cause)
        for row in (
            attributes.str.contains("[{ ]'weight': ").arg_true().head("weight" not in keys and is_open)
        ):
            raise source.error(numbers[row], "the first weight comes this late; give `weight='weight'`")
        columns: dict[int, Values] = {0: sources, 1: targets}
        for column in set(used) - {0, 1}:
            groups = attributes.str.extract_groups(rf"[{{ ]'{pl.escape_regex(keys[column - 2])}': {_VALUE}")
            quoted, bare = groups.struct.unnest()
            columns[column] = quoted.fill_null(bare).fill_null("1" if column == weight else "")
        return Cells(columns, numbers, int(lines.str.contains(r"^\s*#").sum()))

    options = reading.options
    is_open = options.weight is None and not options.unweighted
    keys += ["weight"] * (options.weight == "weight" and "weight" not in keys)
    opening = source.head_block(source.head.first_line, source.head.first_line + 200)
    first = split(opening, list(range(len(keys) + 2)))
    numeric = frozenset(i for i in first.columns if are_numbers(set(first.text(i))))
    try:
        shape = Shape(["", "", *keys], len(keys) + 2, lambda count: [], numeric)
        columns = reading.choose_columns(shape, options.with_ends_first())._replace(kind=None)
    except InputError as error:
        raise source.error(None, str(error)) from None
    columns.describe(reading.facts)
    yield from RowChecker(columns, source.error, reading).edges(
        source.blocks(source.head.first_line), lambda block: split(block, columns.used, columns.weight)
    )
