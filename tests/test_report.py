"""The report, as headless Chromium draws it."""

import html
import json
import os
import re
import shutil
import subprocess

import polars as pl
import pytest

import vertexflow as vf
from vertexflow import generate
from vertexflow.system import machine

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --virtual-time-budget=5000 --window-size=1280,900 --dump-dom"
)
# Appended to the page: moves the slider to its start, then reports what is drawn.
PROBE = """<script>
window.requestAnimationFrame = (draw) => setTimeout(draw); // virtual time has no frames
const all = (selector) => [...document.querySelectorAll(selector)];
const texts = (selector) => all(selector).map((element) => element.textContent);
const circles = () => all("figure.wide .scatterlayer .point").map((point) => point.getAttribute("d"));
setTimeout(() => {
  const seen = { titles: texts(".gtitle"), labels: texts(".textpoint"), cells: texts("td"), last: circles() };
  const rail = document.querySelector(".slider-rail-touch-rect");
  const box = rail?.getBoundingClientRect();
  rail?.dispatchEvent(new MouseEvent("mousedown", { clientX: box.left, clientY: box.top, bubbles: true }));
  setTimeout(() => {
    const markup = all("main a, main img, main b").length;
    const requests = performance.getEntriesByType("resource").length;
    const heat = all(".hm image").filter((image) => image.getBBox().width > 200).length;
    const slider = texts(".slider-group > .slider-label");
    const scales = all(".js-plotly-plot").flatMap(({ data: [one] }) => (one.z ? [[one.zmin, one.zmax]] : []));
    const overflow = all("section").filter((table) => table.scrollWidth > table.clientWidth).length;
    Object.assign(seen, { first: circles(), slider, heat, markup, requests, scales, overflow });
    seen.heading = texts("h1");
    document.documentElement.textContent = JSON.stringify(seen);
  }, 500);
}, 500);
</script>"""


@pytest.fixture
def look(tmp_path):
    chromium = shutil.which("chromium") or pytest.skip("needs chromium")

    def look_at(page):
        with page.open("a") as file:
            file.write(PROBE)
        flags = [
            *FLAGS.split(),
            f"--user-data-dir={tmp_path}/profile",
            *["--no-sandbox"] * (os.geteuid() == 0),
        ]
        dom = subprocess.run(
            [chromium, *flags, page.as_uri()], capture_output=True, text=True, timeout=120
        ).stdout
        return json.loads(html.unescape(re.sub("<[^>]*>", "", dom)))

    return look_at


def test_a_run_is_drawn_and_replayed_with_ids_as_text(cli, look, tmp_path):
    ids = ["</script><b>x</b>", "<a href='#'>y</a>", "<img src=z>", "&amp; $x$ %{x}", "<!--", "naïve"]
    edges = pl.DataFrame({"source": [*ids, *ids[1:]], "target": [*ids[1:], ids[0], *[ids[0]] * 5]})
    edges.write_csv(tmp_path / "odd.csv")
    assert (
        cli("pagerank --workers 2 --solver power", tmp_path / "odd.csv", "--report", tmp_path / "page.html")[
            0
        ]
        == 0
    )

    seen = look(tmp_path / "page.html")
    assert seen["titles"] == [
        "Bytes sent by superstep",
        "Active vertices",
        "Convergence",
        "Bytes sent",
        "Vertices and edges walked",
        *["Seconds computing and waiting"] * (machine.available_cpus() >= 2),
        "Values and owners",
    ]
    assert sorted(seen["labels"]) == sorted(seen["cells"][::2]) == sorted(ids)
    assert (seen["heat"], seen["markup"], seen["requests"]) == (1, 0, 0)
    assert seen["slider"] == ["superstep 0"]
    assert (len(set(seen["first"])), len(set(seen["last"]))) == (1, 6)  # all ranks start equal


@pytest.mark.parametrize("estimate", [False, True])
def test_a_comparison_is_drawn(look, tmp_path, estimate):
    comparison = vf.compare(generate.web(1000), 2, ["hash", "host"], estimate=estimate)
    comparison.save_report(tmp_path / "page.html")
    seen = look(tmp_path / "page.html")
    assert seen["titles"][0] == "Bytes in all"
    assert seen["heat"] == 2
    assert ("an estimate" if estimate else "pagerank(iterations=10)") in seen["heading"][0]
    assert all(f"{row['bytes']:,}" in seen["cells"] for row in comparison.rows)
    assert not seen["last"]


def test_many_worker_counts_share_charts_and_one_colour_scale(look, tmp_path):
    named = {"<b>mine</b>": "hash", "host": "host", "hdrf": "hdrf"}
    options = {"estimate": True, "repeat": 2, "latency": 1e-4, "bandwidth": 1e9}
    vf.compare(generate.web(3000), [2, 64], named, **options).save_report(tmp_path / "page.html")
    seen = look(tmp_path / "page.html")
    assert seen["titles"][:5] == [
        "Values in all",
        "Bytes in all",
        "The busiest worker's bytes",
        "Replication",
        "Work imbalance",
    ]
    assert "not measured" in seen["titles"][5]
    assert seen["scales"] == [seen["scales"][0]] * 4
    assert (seen["overflow"], seen["markup"]) == (0, 0)
    assert "<b>mine</b>" in seen["cells"]


@pytest.mark.parametrize("command", ["bfs --start b", "wcc", "hits", "ppr --seed a", "ppr --each all"])
def test_any_run_has_a_report(cli, tmp_path, command):
    (tmp_path / "edges.csv").write_text("source,target\na,b\nb,c\nd,d\n")
    assert cli(command, tmp_path / "edges.csv", "--report", tmp_path / "page.html")[0] == 0
    assert "Top vertices" in (tmp_path / "page.html").read_text()
