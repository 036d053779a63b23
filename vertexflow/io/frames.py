"""Other libraries' frames, arrays and graphs as batches of edges.

Each is reached through its own methods, so none of those libraries is imported. Only the columns that are
used are converted, and integer ids need no polars.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from importlib import import_module
from importlib.util import find_spec
from numbers import Number
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vertexflow.edges.builder import EdgeBatch, checked_batch
from vertexflow.errors import InputError
from vertexflow.ids import Ids, id_of, is_missing
from vertexflow.io.display import listed
from vertexflow.io.guess.columns import Columns, Shape
from vertexflow.io.guess.layout import is_number
from vertexflow.io.options import ReadOptions
from vertexflow.io.reading import Reading
from vertexflow.system.forks import require_polars

if TYPE_CHECKING:
    import polars as pl

_NUMERIC_TYPE = re.compile(r"(?i)u?int\d|float|double|halffloat|decimal")


class Frame(NamedTuple):
    """A table in memory. Each column is of its own library's type."""

    names: list[str] | None
    columns: list[Any]
    objection: str | None = None  # against taking columns 1 and 2


def as_frame(data: Any, options: ReadOptions) -> Frame:
    """From a pandas, polars or Arrow table, an Arrow stream, a dict of columns, or rows."""
    if hasattr(data, "iloc"):
        return _pandas_frame(data.to_frame() if data.ndim == 1 else data)
    if isinstance(data, Mapping):
        return Frame(list(map(str, data)), list(data.values()))
    if hasattr(data, "collect_schema"):
        require_polars("Reading a polars frame")
        data = data.lazy().collect()
        return Frame(data.columns, data.get_columns())
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "column_names"):
        if find_spec("pyarrow"):  # unlike polars, it leaves every column as it is
            return as_frame(import_module("pyarrow").table(data), options)
        require_polars("Reading an Arrow stream")
        return as_frame(import_module("polars").DataFrame(data), options)
    if hasattr(data, "column_names"):
        return Frame(list(data.column_names), list(data.columns))
    rows = data if hasattr(data, "__array__") else list(data)
    array = np.asarray(rows) if hasattr(data, "__array__") else np.array(rows, object)
    if array.dtype.names:
        return Frame(list(array.dtype.names), [array[name] for name in array.dtype.names])
    if array.ndim != 2:
        raise InputError("expected a table, or rows of equal length, with one edge a row")
    if array.shape[0] == 2 < array.shape[1] and not options.columns and _may_be_edge_index(array, rows):
        if array.shape[1] > 4:  # too wide for a table whose columns are not named
            return Frame(None, list(array))
        return Frame(None, list(array.T), "if the two rows are the sources and the targets, transpose them")
    return Frame(None, list(array.T))


def _may_be_edge_index(array: NDArray[Any], rows: Any) -> bool:
    """Whether two rows may be all the sources and all the targets. A tuple is always one edge."""
    if array.dtype != object:
        return array.dtype.kind in "iu"
    return not isinstance(rows[0], tuple) and all(isinstance(one, int | np.integer) for one in array.flat)


def as_matrix(data: Any) -> tuple[Any, tuple[Any, Any] | None]:
    """A dense table as its entries, and the labels of its rows and columns if it has any."""
    if hasattr(data, "tocoo") or isinstance(data, np.ndarray | list):
        return data, None
    frame = as_frame(data, ReadOptions())
    if hasattr(data, "iloc"):
        frame = Frame(list(data.columns), frame.columns[: len(data.columns)])
    names, columns = frame.names or [], frame.columns
    rows: Any = names
    if columns and not (_is_numeric(columns[0]) or np.asarray(columns[0]).dtype == np.bool_):
        rows, names, columns = columns[0], names[1:], columns[1:]
    elif hasattr(data, "iloc") and type(data.index).__name__ != "RangeIndex":
        rows = data.index
    elif len(names) != len(columns[0]):
        rows = range(len(columns[0]))
    entries = np.column_stack([np.asarray(column, np.float64) for column in columns])
    return np.where(np.isnan(entries), 0, entries), (rows, names)


def shape_of(frame: Frame) -> Shape:
    def sample(count: int) -> list[list[str]]:
        return list(map(list, zip(*(_texts(_rows_of(one, 0, count)) for one in frame.columns), strict=False)))

    numeric = frozenset(i for i, column in enumerate(frame.columns) if _is_numeric(column))
    return Shape(frame.names, len(frame.columns), sample, numeric, objection=frame.objection)


def frame_edges(frame: Frame, reading: Reading, name: str = "the frame") -> Iterator[EdgeBatch]:
    """The edges of a frame, whose columns are chosen and filtered as a file's are."""
    if skipped := reading.options.skip_rows:
        frame = frame._replace(columns=[_rows_of(column, skipped, None) for column in frame.columns])
    try:
        columns = reading.choose_columns(shape_of(frame))
    except InputError as error:
        has_names = frame.names and "the columns are" not in str(error)
        raise InputError(
            f"{error} ({name} has {listed(frame.names or ())})" if has_names else str(error)
        ) from None
    reading.adopt(columns, name)
    if columns.filters or columns.kind is not None:
        yield from _checked_rows(frame, columns, reading, name)
    else:
        weights = None if columns.weight is None else frame.columns[columns.weight]
        data = {name: frame.columns[column] for name, column in columns.data.items()}
        yield checked_batch(frame.columns[columns.ends[0]], frame.columns[columns.ends[1]], weights, data)


def networkx_edges(graph: Any, ids: Ids, reading: Reading, name: str = "the graph") -> Iterator[EdgeBatch]:
    """`ids` are those of the graph's nodes, in its own order."""
    place = {node: index for index, node in enumerate(graph)}
    edges = [edge for edge in graph.edges(data=True)]  # noqa: C416 (`list` would first count them, slowly)
    pairs = [np.fromiter((place[edge[end]] for edge in edges), np.int64, len(edges)) for end in (0, 1)]
    defaults = graph.graph.get("edge_default") or {}  # from GraphML
    keys = dict.fromkeys([*defaults, *(key for edge in edges for key in edge[2])])
    attributes = {str(key): [edge[2].get(key, defaults.get(key)) for edge in edges] for key in keys}
    reading.undirected = not graph.is_directed()
    return attributed_edges(ids, pairs[0], pairs[1], attributes, reading, name)


def igraph_edges(graph: Any, ids: Ids, reading: Reading) -> Iterator[EdgeBatch]:
    """`ids` are those of the graph's vertices, in its own order."""
    sources, targets = np.array(graph.get_edgelist(), np.int64).reshape(-1, 2).T
    attributes = {key: graph.es[key] for key in graph.es.attributes()}
    reading.undirected = not graph.is_directed()
    return attributed_edges(ids, sources, targets, attributes, reading, "the graph")


def attributed_edges(
    ids: Ids,
    sources: NDArray[Any],
    targets: NDArray[Any],
    attributes: dict[str, list[Any]],
    reading: Reading,
    name: str,
) -> Iterator[EdgeBatch]:
    """Edges between places in `ids`, whose attributes serve as columns. A missing weight is 1."""
    options = reading.options
    asked = {str(column).casefold() for column in options.columns}
    weight, columns = str(options.weight or "weight"), {}
    for key, values in attributes.items():
        if key.casefold() == weight.casefold() and not options.unweighted:
            if (key == weight or weight not in attributes) and any(one is not None for one in values):
                columns[key] = [1 if value is None else value for value in values]
        elif key.casefold() in asked or (key not in ("id", "key", "label") and _is_numeric(values)):
            columns[key] = values
    if options.source is not None or options.target is not None:
        raise InputError(f"{name} has its own sources and targets; `reverse=True` swaps them")
    reading.options = options.with_ends_first()
    if not reading.bipartite:
        reading.vertices.append(ids)
    try:
        yield from frame_edges(
            Frame(["", "", *columns], [ids[sources], ids[targets], *columns.values()]), reading, name
        )
    finally:
        reading.options = options


def _pandas_frame(data: Any) -> Frame:
    """A named index, such as `groupby` leaves, holds more columns. They come last, so positions stay."""
    index, names, columns = data.index, list(map(str, data.columns)), [column for _, column in data.items()]
    levels = {
        level: str(name or f"level_{level}")
        for level, name in enumerate(index.names)
        if (name is not None or index.nlevels > 1) and str(name) not in names
    }
    objection = f"the index holds {listed(list(levels.values()))}" if levels else None
    return Frame([*names, *levels.values()], [*columns, *map(index.get_level_values, levels)], objection)


def _checked_rows(frame: Frame, columns: Columns, reading: Reading, name: str) -> Iterator[EdgeBatch]:
    from vertexflow.io.cells import Cells, as_cells
    from vertexflow.io.rows import RowChecker

    def fail(row: int, cause: str) -> InputError:
        return InputError(f"{name}, position {row}: {cause}")

    if len(lengths := {len(frame.columns[i]) for i in columns.used}) > 1:
        raise InputError(f"the lengths of the columns differ: {sorted(lengths)}")
    cells = Cells({i: as_cells(as_series(frame.columns[i])) for i in columns.used}, np.arange(*lengths))
    cells.columns.update({~i: _indexable(frame.columns[i]) for i in columns.data.values()})
    checker = RowChecker(columns, fail, reading, keep_text=True)
    yield from checker.edges([cells], lambda cells: cells)
    if reading.facts.rows_filtered == checker.rows > 0:
        raise reading.no_edges(name)


def as_series(column: Any) -> pl.Series:
    """A column of any library in polars. Python objects become numbers if they all are, and else text."""
    require_polars("Filtering a frame")
    import polars as pl

    if isinstance(column, pl.Series):
        return column
    if not isinstance(column, Sequence) and (array := np.asarray(column)).dtype.kind in "iufb":
        declared = str(getattr(column, "dtype", None) or getattr(column, "type", "")).lower()
        if array.dtype.kind != "f" or "int" not in declared:  # NumPy rounds integers that have gaps to floats
            return pl.Series(array)
    values = [None if is_missing(value) else value for value in _values(column)]
    given = [value for value in values if value is not None]
    if all(type(value) is int and abs(value) < 2**63 for value in given):
        return pl.Series(values, dtype=pl.Int64)
    if all(isinstance(value, float) or (type(value) is int and abs(value) < 2**53) for value in given):
        return pl.Series(values, dtype=pl.Float64, strict=False)
    return pl.Series(_texts(values), dtype=pl.String)


def id_texts(column: Any) -> pl.Series:
    """The id that each cell stands for, as text. An empty or missing cell gives ''."""
    import polars as pl

    cells = as_series(column)
    if cells.dtype == pl.String or cells.dtype.is_integer():
        return cells.cast(pl.String).fill_null("")
    return pl.Series(_texts(cells), dtype=pl.String)


def _indexable(column: Any) -> Any:
    """A column of the same type, from which an array of positions picks rows."""
    if hasattr(column, "to_pylist"):
        return import_module("polars").Series(column)
    return getattr(column, "array", column) if hasattr(column, "__array__") else np.fromiter(column, object)


def _rows_of(column: Any, start: int, stop: int | None) -> Any:
    return getattr(column, "iloc", column)[start:stop]


def _values(column: Any) -> list[Any]:
    convert = next(
        (getattr(column, name) for name in ("to_pylist", "to_list") if hasattr(column, name)), None
    )
    return convert() if convert else list(column)


def _texts(column: Any) -> list[str]:
    def text(value: Any) -> str:
        is_huge = isinstance(value, float | np.floating) and not abs(float(value)) < 2**53
        return "" if is_missing(value) else str(value if is_huge else id_of(value))

    return list(map(text, _values(column)))


def _is_numeric(column: Any) -> bool:
    kind = str(getattr(column, "dtype", None) or getattr(column, "type", "object"))
    if kind != "object":
        return _NUMERIC_TYPE.match(kind) is not None
    first = next((value for value in column if not is_missing(value)), None)
    return (isinstance(first, Number) and not isinstance(first, bool)) or (
        isinstance(first, str) and is_number(first)
    )
