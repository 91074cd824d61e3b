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
from experiments.scaling.cases import LEARNING_RATE
from experiments.scaling.timers import AUTO_WARM_UP_SECONDS, call_seconds
from tests.benchmarks.measures import in_fresh_process, seconds_of

MODULES = {"ournet": ournet.sklearn, "sklearn": neural_network}
SETTINGS = {
    "defaults": {},
    "to convergence": {"max_iter": 5000},
    "early stopping": {"early_stopping": True},
    "sgd": {"solver": "sgd"},
    "lbfgs": {"solver": "lbfgs"},
}


def first_fits(kind, x, y, **settings):
    return {
        name: partial(
            in_fresh_process, seconds_of, getattr(module, kind)(random_state=0, **settings).fit, x, y
        )
        for name, module in MODULES.items()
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


def test_twenty_lbfgs_iterations_on_mnist(compare):
    data = load_mnist()
    compare(
        **first_fits("MLPClassifier", data.x_train.astype(float), data.y_train, solver="lbfgs", max_iter=20)
    )


def calls(estimator, method, first, batches):
    """A timer for one method, once the estimator has taken a step on `first`."""
    function, batches = getattr(estimator.fit(*first), method), cycle(batches)
    timer = partial(call_seconds, lambda: function(*next(batches)))
    timer(AUTO_WARM_UP_SECONDS)
    return timer, ""


def timers(steady, kind, *arguments, **settings):
    return {
        name: steady(
            partial(calls, getattr(module, kind)(max_iter=1, random_state=0, **settings), *arguments)
        )
        for name, module in MODULES.items()
    }


@pytest.mark.parametrize("activation", ["relu", "tanh"])  # after tanh there are no zeros to skip
@pytest.mark.parametrize(("width", "depth"), [(100, 1), (512, 2), (2048, 2), (2048, 8)])
def test_one_row(compare, steady, width, depth, activation):
    x = np.random.default_rng(0).standard_normal((64, 512), np.float32)
    shape = {"hidden_layer_sizes": (width,) * depth, "activation": activation}
    compare(**timers(steady, "MLPRegressor", "predict", (x, x[:, 0]), list(zip(x[:, None])), **shape))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ["MLPRegressor", "MLPClassifier"])
def test_partial_fit(compare, steady, kind, dtype):
    x = np.random.default_rng(0).standard_normal((64, 32, 20)).astype(dtype)
    batches = list(zip(x, x[..., 0] if kind == "MLPRegressor" else x[..., :3].argmax(-1), strict=True))
    settings = {"hidden_layer_sizes": (64, 64), "learning_rate_init": LEARNING_RATE}
    compare(**timers(steady, kind, "partial_fit", batches[0], batches, **settings))
