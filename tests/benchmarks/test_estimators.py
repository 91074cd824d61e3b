"""Whole fits beside scikit-learn's, with equal settings.

The slowest round of each ournet case includes whatever compiling earlier cases have not done.
"""

import numpy as np
import pytest

pytest.importorskip("sklearn")

from sklearn import datasets, neural_network
from sklearn.preprocessing import scale

import ournet.sklearn
from experiments.datasets import load_mnist

pytestmark = [
    pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning"),
    pytest.mark.parametrize("module", [ournet.sklearn, neural_network], ids=["ournet", "sklearn"]),
]

SETTINGS = {
    "defaults": {},
    "to convergence": {"max_iter": 5000},
    "early stopping": {"early_stopping": True},
    "sgd": {"solver": "sgd"},
}


@pytest.mark.parametrize("setting", SETTINGS)
@pytest.mark.parametrize("dataset", ["digits", "breast_cancer", "wine", "diabetes"])
def test_bundled_data(benchmark, module, dataset, setting):
    x, y = getattr(datasets, f"load_{dataset}")(return_X_y=True)
    kind = module.MLPRegressor if dataset == "diabetes" else module.MLPClassifier
    estimator = kind(random_state=0, **SETTINGS[setting])
    benchmark.group = f"fit {dataset}, {setting}"
    benchmark.pedantic(estimator.fit, (scale(x), y), rounds=5)
    benchmark.extra_info["epochs"] = estimator.n_iter_


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_mnist(benchmark, module, dtype):
    data = load_mnist()
    estimator = module.MLPClassifier(max_iter=10, random_state=0)
    benchmark.group = f"fit MNIST, 10 epochs, {dtype.__name__}"
    benchmark.pedantic(estimator.fit, (data.x_train.astype(dtype), data.y_train), rounds=3)
    assert estimator.score(data.x_test, data.y_test) > 0.96
