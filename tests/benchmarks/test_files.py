"""Loading data and models, and drawing the report."""

import numpy as np
import pandas as pd
import pytest

import ournet
from experiments.datasets import load_mnist
from experiments.datasets.settings import DataSettings
from experiments.datasets.user_data import load_user_data
from experiments.harness.records import REFERENCE
from experiments.report.__main__ import main as report
from experiments.report.__main__ import record_folders
from experiments.scaling.cases import Case

MODELS = [Case(32, 2, 8, optimizer="Adam"), Case(2048, 2, 8, optimizer="Adam")]
ROWS, COLUMNS = 50_000, 20


@pytest.mark.benchmark(group="load data")
def test_load_mnist(benchmark):
    assert benchmark.pedantic(load_mnist, rounds=3).x_train.shape == (60_000, 784)


@pytest.mark.benchmark(group="load data")
@pytest.mark.parametrize("name", ["rows.csv", "rows.npz"])
def test_load_own_data(benchmark, tmp_path, name):
    x, y = np.random.default_rng(0).normal(size=(ROWS, COLUMNS)).round(4), np.arange(ROWS) % 3
    if name.endswith(".csv"):
        pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(tmp_path / name, index=False)
    else:
        np.savez(tmp_path / name, x=x, y=y)
    data = benchmark.pedantic(load_user_data, (DataSettings(path=name, target="y"), tmp_path, True), rounds=3)
    assert len(data.x_train) + len(data.x_test) == ROWS


@pytest.mark.parametrize("action", ["save", "load"])
@pytest.mark.parametrize("case", MODELS)
def test_model_file(benchmark, tmp_path, case, action):
    net, path = case.network(), tmp_path / "model.safetensors"
    net.fit(*case.data(case.batch), verbose=False)
    net.save(path)
    benchmark.group = f"model file: {case.name}"
    benchmark.pedantic(net.save if action == "save" else ournet.load, (path,), rounds=5)
    np.testing.assert_array_equal(ournet.load(path).get_weights()[0], net.get_weights()[0])


@pytest.mark.benchmark(group="report")
@pytest.mark.skipif(not record_folders(REFERENCE), reason="there is no reference run to draw")
def test_draw_the_reference_report(benchmark, tmp_path):
    assert benchmark.pedantic(report, (["--reference", "--out", str(tmp_path)],), rounds=2) == 0
    assert (tmp_path / "reference/report.html").exists()
