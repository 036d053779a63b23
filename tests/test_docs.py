"""Runs the examples in the README, the docs and the docstrings.

A page's `python` blocks run in order, in one namespace. A block with `>>>` is a doctest, and one that opens
with `# name.py` is also saved under that name. A fragment that cannot run is fenced as `py`.
"""

import doctest
import importlib
import re
import shlex
import sys
from pathlib import Path

import pytest
from vertexflow.algorithms import pagerank

import vertexflow as vf

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
WITH_EXAMPLES = [page for page in PAGES if page.name != "recipes.md"]  # which has tests of its own
SELF_CONTAINED = "README.md", "tutorial.md"
LINKS = "a,b a,c b,c c,a c,ATL ATL,a ATL,d d,e"
FLAGS = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE


def blocks(page, language):
    """Each block's text, padded so that its line numbers are the page's."""
    text = page.read_text()
    for found in re.finditer(rf"^```{language}\n(.*?)^```", text, re.MULTILINE | re.DOTALL):
        yield "\n" * text.count("\n", 0, found.start(1)) + found[1]


def run_python(page):
    given = {"vf": vf, "pagerank": pagerank, "graph": vf.read_graph("links.csv")}
    names = {"__name__": "__main__"} | ({} if page.name in SELF_CONTAINED else given)
    for block in blocks(page, "python"):
        if saved := re.match(r"\s*# (\w+\.py)\n", block):
            Path(saved[1]).write_text(block.lstrip())
        if ">>> " in block:
            examples = doctest.DocTestParser().get_doctest(block, names, page.name, str(page), 0)
            assert (
                not doctest.DocTestRunner(verbose=False, optionflags=FLAGS)
                .run(examples, clear_globs=False)
                .failed
            )
            names = examples.globs
        else:
            exec(compile(block, str(page), "exec"), names)


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [str(tmp_path), *sys.path])
    Path("links.csv").write_text("\n".join(["source,target", *LINKS.split(), ""]))


@pytest.mark.parametrize(
    "page", [page for page in WITH_EXAMPLES if any(blocks(page, "python"))], ids=lambda p: p.name
)
def test_examples_run(page, folder, cli):
    run_python(page)
    for block in blocks(page, "console") if page.name == "tutorial.md" else ():
        command, *shown = block.strip().splitlines()
        status, out, err = cli(*shlex.split(command.removeprefix("$ vertexflow ")))
        assert (status, out.split()) == (0, " ".join(shown).split()), err


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!\w+:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]


def test_the_reference_names_the_whole_api():
    page = (ROOT / "docs" / "api.md").read_text()
    names = [*vf.__all__, *importlib.import_module("vertexflow.algorithms").__all__]
    assert [name for name in names if not re.search(rf"`(vf\.|@vf\.)?{name}\b", page)] == []


def modules_with_examples():
    for package in "vertexflow", "algorithms", "partitioners":
        for path in sorted((ROOT / package).rglob("*.py")):
            if re.search(r"^\s*>>> ", path.read_text(), re.MULTILINE):
                name = ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__")
                yield name if package == "vertexflow" else f"vertexflow.{name}"


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_docstring_examples(name, folder):
    outcome = doctest.testmod(importlib.import_module(name), extraglobs={"vf": vf}, optionflags=FLAGS)
    assert outcome.attempted and not outcome.failed
