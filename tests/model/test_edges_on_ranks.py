from pathlib import Path

import numpy as np
import polars as pl
import pytest
from processes import VERTEXFLOW, finished, mpiexec

import vertexflow as vf

PROGRAMS = Path(__file__).with_name("test_edges.py")


@pytest.mark.parametrize("name", ["truss", "Tolls", "Burn"])
def test_a_store_under_mpiexec_gives_the_rows_of_the_file(name, cli, tmp_path):
    command = [name] if name == "truss" else ["run", "--program", f"{PROGRAMS}:{name}"]
    random = np.random.default_rng(4)
    sources, targets = random.integers(0, 40, (2, 300))
    data = {"gain": random.normal(size=300), "kind": random.choice(["road", "rail"], 300)}
    file, store = tmp_path / "roads.csv", tmp_path / "store"
    pl.DataFrame({"source": sources, "target": targets, **data}).write_csv(file)
    vf.partition(vf.read_graph(file, edge_data=list(data)), store, 2, "hash")
    _, rows, _ = cli(*command, file, "--interpreted", "--edge-data", "gain", "--edge-data", "kind")
    status, output, error = finished(*mpiexec(2), *VERTEXFLOW, *command, "--interpreted", store)
    assert (status, output) == (0, rows), error
    assert len(rows.splitlines()) > 200
