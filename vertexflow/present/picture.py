"""`vf.draw`: the top vertices of a result and their neighbourhood, as SVG.

SVG needs no script, so the picture shows in any notebook or page, and escaping is all that keeps ids text.
"""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vertexflow.errors import InputError
from vertexflow.graph import Graph
from vertexflow.io.display import printable
from vertexflow.present.labels import Labels
from vertexflow.report.drawing import place_vertices
from vertexflow.result import Result
from vertexflow.system.files import check_output, open_output

MOST_VERTICES = 300
_WIDTH, _HEIGHT, _MARGIN, _LIST_WIDTH, _LINE = 620, 520, 50, 360, 22  # in pixels
_LETTER = 6  # the usual width of a letter in a name beside a circle
_TOP, _OTHER, _INK = "#0072b2", "#b8c4ce", "#1f2933"
_ARROW = (
    '<marker id="vertexflow-arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="7" markerHeight="7" '
    'orient="auto"><path d="M0 1L8 4L0 7z" fill="#7b8794"/></marker>'
)


@dataclass(frozen=True)
class Picture:
    """A notebook shows it. `graph` is the part that was drawn."""

    graph: Graph
    svg: str = field(repr=False)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write it as .svg. The file appears whole or not at all."""
        check_output(path, (".svg",))
        with open_output(path) as file:
            file.write(self.svg.encode())

    def _repr_svg_(self) -> str:
        return self.svg


def draw(result: Result, top: int = 10, neighbors: int = 3, labels: Any = None) -> Picture:
    """A picture of the best vertices, their best neighbours and the links between them all.

    top: how many vertices to number and list. A circle's area follows its score.
    neighbors: how many more to show around each of them.
    labels: as in `vf.table`. The first column is shown in place of the id.
    """
    if not isinstance(result, Result) or result._main.ndim > 1 or result._main.dtype.kind not in "biuf":
        raise InputError("vf.draw needs a Result with a number for each vertex")
    if top < 1 or neighbors < 0 or top * (1 + neighbors) > MOST_VERTICES:
        raise InputError(f"top * (1 + neighbors) must be from 1 to {MOST_VERTICES}, or nothing could be read")
    graph, dense = result.graph, result.dense()
    best = result._vertices(result._ranked_rows(top)).astype(np.int64)
    shown = best
    for index in best:
        around = np.setdiff1d(graph.neighbor_indices(index, "both"), shown)
        shown = np.concatenate([shown, dense._ranked_rows(neighbors, around)])

    is_shown = np.zeros(graph.num_vertices, bool)
    is_shown[shown] = True
    part, places = graph.subgraph(is_shown), np.sort(shown).searchsorted(shown)  # their indices in the part
    values = dense._main[shown].astype(float)
    radii = _radii(values, result.order, len(best))
    points = _spread_out(place_vertices(part)[places], radii)
    names = _names(graph, shown, labels)
    ends = np.argsort(places)[np.stack(part.edges()[:2], axis=1)]
    shapes = [
        *_links(ends, points, radii, len(best), graph.directed),
        *_circles(points, radii, names, values, len(best)),
        *_captions(points, radii, names),
        *_list(next(iter(result.fields)), names[: len(best)], values),
    ]
    width, height = _WIDTH + _LIST_WIDTH, max(_HEIGHT, _MARGIN + _LINE * (len(best) + 1))
    return Picture(
        part,
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" width="{width}" '
        f'class="tex2jax_ignore mathjax_ignore" style="max-width:100%" font-family="system-ui,sans-serif" '
        f'font-size="12" fill="{_INK}">{_ARROW}<rect width="100%" height="100%" fill="white"/>'
        f"{''.join(shapes)}</svg>",
    )


def _names(graph: Graph, indices: NDArray[Any], labels: Any) -> list[str]:
    ids = graph.ids_at(indices).tolist()
    _, given, *_ = *Labels(graph, labels).beside({"vertex": indices}, ["vertex"]).values(), ids
    return [printable(str(one if name is None else name)) for name, one in zip(given, ids, strict=True)]


def _radii(values: NDArray[Any], order: str, top: int) -> NDArray[Any]:
    """Only a score has a size. A top vertex has room for its number."""
    sizes = np.nan_to_num(values, posinf=0).clip(0) * (order == "descending")
    return np.asarray(
        np.maximum(20 * np.sqrt(sizes / (sizes.max() or 1)), 5 + 4 * (np.arange(len(sizes)) < top))
    )


def _spread_out(points: NDArray[Any], radii: NDArray[Any]) -> NDArray[Any]:
    """The points in pixels, moved apart where circles would touch."""
    room = np.array([_WIDTH, _HEIGHT]) - 2 * _MARGIN
    points = (points - points.min(axis=0) + 1e-3) / (np.ptp(points, axis=0) + 2e-3) * room
    for _ in range(50):
        apart = points[:, None] - points
        distances = np.linalg.norm(apart, axis=2) + 1e-9
        overlaps = (radii[:, None] + radii + 18 - distances).clip(0)
        points = (points + (apart * (overlaps / distances / 3)[..., None]).sum(axis=1)).clip(0, room)
    return np.asarray(points + _MARGIN)


def _links(
    ends: NDArray[Any], points: NDArray[Any], radii: NDArray[Any], top: int, directed: bool
) -> Iterator[str]:
    """A line from rim to rim for each linked pair. Those between two mere neighbours are faint."""
    ends = np.unique(ends if directed else np.sort(ends, axis=1), axis=0)
    opacity = min(0.7, 6 / np.sqrt(len(ends) + 1))
    arrow = ' marker-end="url(#vertexflow-arrow)"' * directed
    for source, target in ends[ends[:, 0] != ends[:, 1]]:
        way = points[target] - points[source]
        way /= np.linalg.norm(way) or 1
        (x1, y1), (x2, y2) = points[source] + way * radii[source], points[target] - way * radii[target]
        strength = opacity if min(source, target) < top else opacity / 3
        line = f"M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}"
        yield f'<path d="{line}" stroke="#7b8794" opacity="{strength:.2f}"{arrow}/>'


def _circles(
    points: NDArray[Any], radii: NDArray[Any], names: list[str], values: NDArray[Any], top: int
) -> Iterator[str]:
    for at, ((x, y), radius) in enumerate(zip(points, radii, strict=True)):
        yield (
            f'<circle cx="{x:.1f}" cy="{y:.1f}" r="{radius:.1f}" fill="{_TOP if at < top else _OTHER}">'
            f"<title>{escape(names[at])}: {values[at]:.6g}</title></circle>"
        )
        if at < top:
            yield _text(x, y + 4, str(at + 1), 'text-anchor="middle" fill="white" pointer-events="none"')


def _captions(points: NDArray[Any], radii: NDArray[Any], names: list[str]) -> Iterator[str]:
    """Each name goes above or below its circle, best first, unless it would cover something there."""
    style = 'text-anchor="middle" font-size="11" stroke="white" stroke-width="3" paint-order="stroke"'
    centres, halves = list(points), [np.array([radius, radius]) for radius in radii]
    for point, radius, name in zip(points, radii, names, strict=True):
        name = _shortened(name, 22)
        half = np.array([len(name) * _LETTER / 2, 6])
        for side in -1, 1:
            centre = np.array([np.clip(point[0], half[0], _WIDTH - half[0]), point[1] + side * (radius + 8)])
            if (np.abs(centres - centre) >= halves + half).any(axis=1).all():
                centres.append(centre)
                halves.append(half)
                yield _text(centre[0], centre[1] + 4, name, style)
                break


def _list(heading: str, names: list[str], values: NDArray[Any]) -> Iterator[str]:
    right, at_end = _WIDTH + _LIST_WIDTH - 10, 'text-anchor="end"'
    yield _text(right, _MARGIN - _LINE, heading, f'{at_end} font-weight="bold"')
    for at, name in enumerate(names):
        y = _MARGIN + _LINE * at
        yield _text(_WIDTH + 24, y, str(at + 1), f'{at_end} font-weight="bold" fill="{_TOP}"')
        yield _text(_WIDTH + 32, y, _shortened(name, 38), "")
        yield _text(right, y, f"{values[at]:.4g}", at_end)


def _text(x: float, y: float, text: str, style: str) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(text)}</text>'


def _shortened(name: str, most: int) -> str:
    """URLs differ at their ends, and other names at their starts."""
    if len(name) <= most:
        return name
    if "://" not in name:
        return name[: most - 1] + "…"
    rest = name.partition("://")[2]
    return rest if len(rest) <= most else "…" + rest[1 - most :]
