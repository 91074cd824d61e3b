"""Whole fits beside scikit-learn's, with equal settings. Each is its process's first, so compiling counts."""

from functools import partial

import numpy as np
import pytest

pytest.importorskip("sklearn")

from sklearn import datasets, neural_network
from sklearn.preprocessing import scale

import ournet.sklearn
from experiments.datasets import load_mnist
from tests.benchmarks.fresh_process import in_fresh_process, timed_estimator

SETTINGS = {
    "defaults": {},
    "to convergence": {"max_iter": 5000},
    "early stopping": {"early_stopping": True},
    "sgd": {"solver": "sgd"},
}


def first_fits(kind, x, y, **settings):
    return {
        name: partial(
            in_fresh_process, timed_estimator, getattr(module, kind)(random_state=0, **settings), x, y
        )
        for name, module in {"ournet": ournet.sklearn, "sklearn": neural_network}.items()
    }


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("dataset", ["digits", "breast_cancer", "wine", "diabetes"])
def test_bundled_data(compare, dataset, setting):
    x, y = getattr(datasets, f"load_{dataset}")(return_X_y=True)
    kind = "MLPRegressor" if dataset == "diabetes" else "MLPClassifier"
    compare(**first_fits(kind, scale(x), y, **SETTINGS[setting]))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_ten_epochs_of_mnist(compare, dtype):
    data = load_mnist()
    compare(**first_fits("MLPClassifier", data.x_train.astype(dtype), data.y_train, max_iter=10))
