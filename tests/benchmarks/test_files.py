"""Loading data and models, and drawing the report."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import ournet
from experiments.datasets import load_mnist
from experiments.datasets.settings import DataSettings
from experiments.datasets.user_data import load_user_data
from experiments.report.__main__ import main as report
from experiments.scaling.cases import Case
from tests.benchmarks.measures import job, seconds_of

MODELS = [Case(32, 2, 8, optimizer="Adam"), Case(2048, 2, 8, optimizer="Adam")]
ROWS, COLUMNS = 50_000, 20


def test_load_mnist(record, worker):
    record(partial(worker.call, seconds_of, load_mnist), "load data")


@pytest.mark.parametrize("name", ["rows.csv", "rows.npz"])
def test_load_own_data(record, worker, tmp_path, name):
    x, y = np.random.default_rng(0).normal(size=(ROWS, COLUMNS)).round(4), np.arange(ROWS) % 3
    if name.endswith(".csv"):
        pd.DataFrame(x).add_prefix("x").assign(y=y).to_csv(tmp_path / name, index=False)
    else:
        np.savez(tmp_path / name, x=x, y=y)
    load = partial(load_user_data, DataSettings(path=name, target="y"), tmp_path, True)
    record(partial(worker.call, seconds_of, load), "load data")
    data = load()
    assert len(data.x_train) + len(data.x_test) == ROWS


@pytest.mark.parametrize("action", ["save", "load"])
@pytest.mark.parametrize("case", MODELS)
def test_model_file(record, worker, tmp_path, case, action):
    (net, x, y, settings), path = job(case, steps=1), tmp_path / "model.safetensors"
    net.fit(x, y, verbose=False, **settings)
    net.save(path)
    function = net.save if action == "save" else ournet.load
    record(partial(worker.call, seconds_of, function, path), f"model file: {case.name}")
    np.testing.assert_array_equal(ournet.load(path).get_weights()[0], net.get_weights()[0])


def test_draw_the_reference_report(record, worker, tmp_path):
    record(partial(worker.call, seconds_of, report, ["--reference", "--out", str(tmp_path)]), "report")
    assert (tmp_path / "reference/report.html").exists()
