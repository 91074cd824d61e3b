"""Beside scikit-learn's, with equal settings. Each fit is its process's first, so compiling counts."""

from functools import partial
from itertools import cycle

import numpy as np
import pytest

pytest.importorskip("sklearn")

from sklearn import datasets, neural_network
from sklearn.preprocessing import scale

import ournet.sklearn
from experiments.datasets import load_mnist
from experiments.scaling.timing import AUTO_WARM_UP_SECONDS, call_seconds, wait_until_idle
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


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
@pytest.mark.parametrize("activation", ["relu", "tanh"])  # after tanh there are no zeros to skip
@pytest.mark.parametrize(("width", "depth"), [(100, 1), (512, 2), (2048, 2), (2048, 8)])
def test_one_row(compare, width, depth, activation):
    x = np.random.default_rng(0).standard_normal((64, 512), np.float32)
    rows = cycle(x[:, None])

    def timer(module):
        shape = {"hidden_layer_sizes": (width,) * depth, "activation": activation}
        estimator = module.MLPRegressor(**shape, max_iter=1, random_state=0).fit(x, x[:, 0])

        def seconds(window=0.1):
            wait_until_idle()
            return call_seconds(lambda: estimator.predict(next(rows)), window)

        seconds(AUTO_WARM_UP_SECONDS)
        return seconds

    compare(ournet=timer(ournet.sklearn), sklearn=timer(neural_network))
