"""What a notebook offers: completion, help and a picture."""

import inspect
import subprocess
import sys

import pytest

import vertexflow as vf

FUNCTIONS = {"run": vf.run} | {name: getattr(vf.algorithms, name) for name in vf.algorithms.__all__}
RUNNING = {name: one for name, one in FUNCTIONS.items() if "options" in inspect.get_annotations(one)}


def test_algorithms_load_on_first_use():
    code = (
        "import sys, vertexflow as vf; assert 'algorithms' in dir(vf) and 'numpy' not in sys.modules;"
        "vf.algorithms.pagerank, vf.generate.web"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


@pytest.mark.parametrize("name", RUNNING)
def test_help_shows_every_option(name):
    for option in vf.RunOptions.__annotations__:
        assert option in inspect.signature(RUNNING[name]).parameters
        assert f"\n{option}: " in inspect.getdoc(RUNNING[name])


def test_the_defaults_that_help_shows_are_accepted():
    graph = vf.Graph.from_edges([1, 2], [2, 3])
    call = inspect.signature(vf.algorithms.pagerank).bind(graph)
    call.apply_defaults()
    assert vf.algorithms.pagerank(*call.args, **call.kwargs) == vf.algorithms.pagerank(graph)


def test_options_complete_in_ipython():
    jedi = pytest.importorskip("jedi")  # IPython's completer
    found = jedi.Interpreter("vf.algorithms.wcc(graph, work", [{"vf": vf}]).complete()
    assert "workers=" in [one.name for one in found]
