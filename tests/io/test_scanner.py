"""The quick splitter may decline a block, but what it finds must be what the `csv` module finds."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reading import write

from vertexflow.edges.packed import Packed
from vertexflow.ids import is_plain_integer
from vertexflow.io.options import ReadOptions
from vertexflow.io.text.scanner import scan_cells
from vertexflow.io.text.source import open_source
from vertexflow.io.text.splitter import Splitter

TEXT = st.text('a7é ,\t"#\n', max_size=4)
CELLS = st.one_of(
    st.sampled_from(["a", "12", "#b", "x" * 70, " c ", ""]),
    TEXT.map(lambda text: '"' + text.replace('"', '""') + '"'),
    TEXT,
)


def both_readings(folder, text, separator, width, used):
    with open_source(write(folder, text), ReadOptions()) as source:
        if not (found := scan_cells(source.head, separator, width, used)):
            return None
        slow = Splitter(source, separator, width, used)._split_rows(source.head)
    assert {i: texts.to_series().to_list() for i, texts in found[0].items()} == {
        i: slow.column(i).to_list() for i in used
    }
    assert found[1].tolist() == slow.lines.tolist() and not slow.comments
    assert found.short_rows == slow.short_rows
    return found


@settings(max_examples=400)
@given(st.data(), st.sampled_from(",\t "), st.integers(1, 3), st.sampled_from(["\n", "\r\n"]))
def test_it_agrees_with_the_csv_module(tmp_path, data, separator, width, end):
    rows = data.draw(st.lists(st.lists(CELLS, min_size=1, max_size=width), min_size=1, max_size=3))
    text = "".join(separator.join(row) + "\n" for row in rows).replace("\n", end)
    both_readings(tmp_path, text, separator, width, sorted({0, data.draw(st.integers(0, width - 1))}))


@pytest.mark.parametrize(
    ("text", "separator"),
    [
        ("a,b\n\n,\nc,d\n", ","),
        (' a , "b, ""c""\r\nd" \r\n', ","),
        ('5" disk\t#tag\n', "\t"),
        ('  1 \t 2 \n"a b" c\n', " "),
    ],
)
def test_usual_files_are_not_declined(tmp_path, text, separator):
    assert both_readings(tmp_path, text, separator, 2, [0, 1])


NEAR_LIMITS = st.sampled_from([0, 10**7, 10**8, 2**63, -(2**63), 2**64]).flatmap(
    lambda limit: st.integers(limit - 2, limit + 2)
)


@settings(max_examples=300)
@given(
    st.sampled_from(["1", "123456789"]),
    st.integers().map(str) | NEAR_LIMITS.map(str) | st.text("019-+/:. é", max_size=10),
)
def test_only_plainly_written_integers_are_numbers(before, text):
    narrowed = Packed.of(pl.Series([before, text])).narrowed()
    numbers = narrowed.tolist() if isinstance(narrowed, np.ndarray) else None
    assert numbers == ([int(before), int(text)] if is_plain_integer(text) else None)


@settings(max_examples=300)
@given(st.from_regex(r"[0-9]{0,10}\.?[0-9]{0,10}", fullmatch=True) | st.text("09.-e,", max_size=5))
def test_short_decimals_are_the_nearest_floats(text):
    digits = text.replace(".", "", 1)
    numbers = Packed.of(pl.Series([text, text])).short_decimals()
    expected = [float(text)] * 2 if digits.isdigit() and len(digits) <= 15 else None
    assert (numbers if numbers is None else numbers.tolist()) == expected
