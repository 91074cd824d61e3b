"""What a user waits for before the first step, and whether `engine="auto"` repays it."""

from functools import partial

import numpy as np
import pytest
import scipy.sparse

import ournet
from experiments import built_in
from experiments.scaling.cases import Case
from tests.benchmarks.measures import in_fresh_process, job, last_fit, seconds_of

# Enough steps for the NumPy engine to need a second or two.
JOBS = {
    Case(17, 3, 32, inputs=5, outputs=1, optimizer="Adam"): 10_000,
    Case(128, 2, 128): 5000,
    Case(75, 4, 32, optimizer="Adam", dropout=True, normalization=True): 2000,
    Case(128, 2, 256, inputs=784, density=0.2): 1000,
    Case(1023, 2, 512, inputs=256, optimizer="Adam"): 50,
    Case(8, 2, 128, inputs=784, optimizer="Adam", convolution=True): 100,
    Case(8, 1000, 32, inputs=8): 50,
}


def test_import_beyond_numpy(record):
    record(partial(in_fresh_process, seconds_of, exec, "import ournet"), "import ournet, after NumPy")


@pytest.mark.parametrize("fits", [1, 2], ids=["cold", "repeat"])
@pytest.mark.parametrize("name", ["regression", "mnist"])
def test_compiling(record, name, fits):
    """A whole fit of one step, so the compiler's import and all other set-up count too."""
    experiment = built_in(name)
    (variant,), data = experiment.variants, experiment.data(0, 1, None)
    net, rows = variant.network(data.input_shape, seed=0), slice(variant.batch_size)
    settings = {"batch_size": variant.batch_size, "steps": 1, "engine": "native"}
    fit = partial(in_fresh_process, last_fit, fits, net, data.x_train[rows], data.y_train[rows], settings)
    record(fit, f"compile {name}")


def first_fits(net, x, y, settings):
    return {
        engine: partial(in_fresh_process, last_fit, 1, net, x, y, settings | {"engine": engine})
        for engine in ("auto", "native", "numpy")
    }


@pytest.mark.parametrize("case", JOBS)
def test_first_fit(compare, case):
    compare(give_up=3, **first_fits(*job(case, JOBS[case])))


@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
def test_first_fit_on_sparse_rows(compare, optimizer):
    rows, columns, stored = 2000, 262_144, 100_000
    places = tuple(np.random.default_rng(0).integers([rows, columns], size=(stored, 2)).T)
    x = scipy.sparse.csr_matrix((np.ones(stored, np.float32), places), (rows, columns))
    layers, optimizer = [ournet.Dense(16, "relu"), ournet.Dense(1)], getattr(ournet, optimizer)(1e-3)
    net = ournet.Network(layers, input_shape=(columns,), loss=ournet.MeanSquaredError(), optimizer=optimizer)
    compare(give_up=3, **first_fits(net, x, np.arange(rows) % 2.0, {"batch_size": 64, "steps": 60}))
