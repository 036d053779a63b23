"""A small graph drawn, with a slider that replays the run."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse.csgraph import shortest_path

from vertexflow.graph import Graph
from vertexflow.report.charts import COLOURS, Figure, as_text, figure
from vertexflow.report.recording import Recording

MOST_LABELS = 40


def place_vertices(graph: Graph) -> NDArray[np.float64]:
    """Points whose distances follow the hops between vertices, by stress majorisation."""
    hops = shortest_path(graph.to_scipy(), directed=False, unweighted=True)
    hops[np.isinf(hops)] = hops[np.isfinite(hops)].max(initial=0) + 1
    np.fill_diagonal(hops, 1)
    points = np.random.default_rng(0).normal(size=(graph.num_vertices, 2))
    for weights in np.ones_like(hops), hops**-2:  # equal weights untangle; the others then tidy neighbours
        for _ in range(100):
            apart = points[:, None] - points
            wanted = points + apart * (hops / (np.linalg.norm(apart, axis=2) + 1e-9))[..., None]
            points = (weights[..., None] * wanted).sum(axis=1) / weights.sum(axis=1)[:, None]
    points -= points.mean(axis=0)
    widest_first: NDArray[np.float64] = points @ np.linalg.svd(points)[2].T
    return widest_first.round(3)


def drawing(graph: Graph, points: NDArray[np.float64], run: Recording) -> Figure:
    """Circles are sized by value and coloured by owner. Cut edges are red."""
    assert run.owners is not None
    sources, targets, _ = graph.edges()
    is_cut = run.owners[sources] != run.owners[targets]
    edges = [
        _edges("edge within a worker", "#c5ccd3", points[sources[~is_cut]], points[targets[~is_cut]]),
        _edges("cut edge", "rgba(214, 39, 40, 0.45)", points[sources[is_cut]], points[targets[is_cut]]),
    ]
    values = np.array([frame.reshape(len(frame), -1)[:, 0] for frame in run.frames], float)
    magnitudes = np.where(np.isfinite(values), np.abs(values), 0)
    sizes = (6 + 30 * np.sqrt(magnitudes / (magnitudes.max() or 1))).round(1)
    shown = np.char.mod("%.6g", values)

    groups = {worker: np.flatnonzero(run.owners == worker) for worker in np.unique(run.owners).tolist()}
    circles = [
        {
            "type": "scatter",
            "name": f"worker {worker}",
            "mode": "markers+text" if graph.num_vertices <= MOST_LABELS else "markers",
            "x": points[own, 0].tolist(),
            "y": points[own, 1].tolist(),
            "text": [as_text(_shortened(vertex)) for vertex in graph.ids_at(own)],
            "hovertext": [as_text(vertex) for vertex in graph.ids_at(own)],
            "customdata": shown[-1, own].tolist(),
            "textposition": "top center",
            "hovertemplate": "%{hovertext}: %{customdata}",
            "cliponaxis": False,
            "marker": {
                "size": sizes[-1, own].tolist(),
                "color": COLOURS[worker % len(COLOURS)],
                "opacity": 0.9,
            },
        }
        for worker, own in groups.items()
    ]
    traces = list(range(len(edges), len(edges) + len(circles)))
    steps = []
    for step in range(len(values)):
        changes = {"marker.size": sizes[step], "customdata": shown[step]}
        by_trace = {key: [row[own].tolist() for own in groups.values()] for key, row in changes.items()}
        steps.append({"label": str(step), "method": "restyle", "args": [by_trace, traces]})
    slider = {"steps": steps, "active": len(steps) - 1, "currentvalue": {"prefix": "superstep "}}
    hidden = {"visible": False}
    layout = {"xaxis": hidden, "yaxis": hidden, "legend": {"itemsizing": "constant"}, "hovermode": "closest"}
    return figure("Values and owners", [*edges, *circles], sliders=[slider], height=560, **layout)


def _edges(name: str, colour: str, starts: NDArray[Any], ends: NDArray[Any]) -> dict[str, Any]:
    x, y = (
        [c for pair in zip(starts[:, i].tolist(), ends[:, i].tolist(), strict=True) for c in (*pair, None)]
        for i in (0, 1)
    )
    line = {"color": colour, "width": 1}
    return {
        "type": "scatter",
        "mode": "lines",
        "name": name,
        "x": x,
        "y": y,
        "line": line,
        "hoverinfo": "skip",
    }


def _shortened(vertex: object) -> str:
    text = str(vertex)
    return text if len(text) <= 20 else "…" + text[-19:]
