"""Randomness, rows of output, and asking another vertex."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import stats

import vertexflow as vf

both_ways = pytest.mark.parametrize("interpreted", [False, True])


def ring(size):
    return vf.Graph.from_edges(range(size), [*range(1, size), 0])


class Dice(vf.Program):
    seed: int = 0

    drawn = vf.State(float, size=8)

    def compute(self, v):
        first = 4 * self.superstep
        v.drawn[first], v.drawn[first + 1] = v.random(), v.random()
        v.drawn[first + 2], v.drawn[first + 3] = v.randrange(6), v.gauss()
        if self.superstep:
            v.vote_to_halt()


def test_random_numbers_are_well_spread_and_independent():
    drawn = np.hstack([vf.run(ring(20_000), Dice(seed=seed)).values for seed in (0, 1)])
    assert stats.kstest(drawn[:, 0], "uniform").pvalue > 1e-3
    assert stats.chisquare(np.bincount(drawn[:, 2].astype(int), minlength=6)).pvalue > 1e-3
    assert stats.kstest(drawn[:, 3], "norm").pvalue > 1e-3
    # Other draws, supersteps, seeds and vertices.
    correlations = np.corrcoef(np.hstack([drawn, np.roll(drawn, 1, axis=0)]).T)
    assert np.abs(correlations - np.eye(32)).max() < 0.035


def test_random_numbers_depend_on_nothing_but_the_seed():
    expected = vf.run(ring(50), Dice(seed=-7)).values
    with vf.Engine(ring(50), 3, "hash") as engine:
        for interpreted in False, True, False:
            np.testing.assert_allclose(
                engine.run(Dice(seed=-7), interpreted=interpreted).values, expected, 1e-14
            )


class Visit(NamedTuple):
    step: np.int8
    ahead: vf.VertexIndex


class Visitors(vf.Program):
    visits = vf.State(int)
    log = vf.Output(Visit)

    def compute(self, v):
        for extra in range(v.index):
            self.log.add(Visit(self.superstep, v.index + extra))
        if self.superstep:
            v.vote_to_halt()


@both_ways
def test_rows_come_in_the_order_of_their_vertices(interpreted, tmp_path):
    graph = vf.Graph.from_edges(["a", "b"], ["b", "c"])
    rows = vf.run(graph, Visitors(), workers=2, partitioner=[0, 1, 0], interpreted=interpreted).rows
    expected = [("b", 0, "b"), ("b", 1, "b"), ("c", 0, "c"), ("c", 0, None), ("c", 1, "c"), ("c", 1, None)]
    assert rows.to_list() == rows.to_polars().rows() == expected
    assert list(rows.to_pandas()) == ["vertex", "step", "ahead"]
    rows.save(tmp_path / "rows.csv", top=1)
    assert (tmp_path / "rows.csv").read_text() == "vertex,step,ahead\nb,0,b\n"


def test_the_command_prints_a_programs_rows(cli, tmp_path):
    (tmp_path / "pair.csv").write_text("7,8\n")
    status, rows, _ = cli("run", tmp_path / "pair.csv", "--program", f"{__file__}:Visitors", "--interpreted")
    assert (status, rows) == (0, "vertex\tstep\tahead\n8\t0\t8\n8\t1\t8\n")


class Jumping(vf.Program):
    """Pointer jumping: each vertex finds its tree's root in a logarithmic number of supersteps."""

    parent = vf.State(vf.VertexIndex)
    grandparent = vf.Lookup(parent)

    def compute(self, v):
        if self.superstep and v.grandparent == v.parent:
            v.vote_to_halt()
            return
        if self.superstep:
            v.parent = v.grandparent
        v.ask(v.parent)


@both_ways
def test_asking_floods_no_root(interpreted):
    with vf.Engine(ring(1024), 2, "hash") as engine:
        chain = engine.run(Jumping(parent=np.maximum(np.arange(1024) - 1, 0)), interpreted=interpreted)
        star = engine.run(Jumping(parent=np.zeros(1024, int)), interpreted=interpreted)
    assert not chain.values.any() and chain.stats["supersteps"] == 12
    far = int((engine.owners != engine.owners[0]).sum())
    assert (star.stats["traffic"]["messages"], star.stats["traffic"]["values"]) == (2 * far, 2)
    assert np.sum(chain.stats["traffic"]["matrix"]) == chain.stats["traffic"]["bytes"]


def test_a_field_may_have_the_name_of_a_newer_verb():
    class Older(vf.Program):
        random = vf.State(float)
        schedule = vf.State(int)

        def compute(self, v):
            v.random, v.schedule = 0.5, 3
            v.vote_to_halt()

    assert vf.run(ring(2), Older(), interpreted=True).fields["schedule"].tolist() == [3, 3]
