"""Very wide sparse rows, large images and large windows."""

import tracemalloc

import numpy as np
import pytest
from scipy import sparse

import ournet as nn
from ournet import Dense, Network
from ournet.data.reading import read_inputs
from ournet.engines.outputs import LAST
from tests.ournet.native.programs import compiled, routines_of


def wide(rows, width):
    rng = np.random.default_rng(0)
    places = np.arange(rows).repeat(5), rng.integers(width, size=5 * rows)
    return sparse.csr_matrix((rng.integers(1, 4, 5 * rows), places), (rows, width)), rng.random(rows)


def test_wide_sparse_rows_give_the_dense_result(engine):
    x, y = wide(40, 3000)
    results = []
    for form in (x, x.toarray()):
        net = Network([Dense(4, "tanh"), Dense(1)], 3000, dtype="float64")
        history = net.fit(form, y, 8, epochs=2, validation_split=0.2, engine=engine)
        results.append(
            [*history.loss, history.epochs[-1]["val_loss"], *net.predict(form, engine=engine).flat]
        )
    np.testing.assert_allclose(*results, atol=1e-12)


def test_wide_sparse_rows_are_never_made_dense():
    (x, y), net = wide(2000, 100_000), Network([Dense(1)], 100_000)
    tracemalloc.start()
    net.fit(x, y, batch_size=2000)
    net.predict(x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2000 * 100_000 * 4 / 10


@pytest.mark.parametrize("value", [np.nan, -np.inf, 1e300])
def test_a_bad_sparse_value_is_named(value):
    x = sparse.csr_matrix(([value], ([3], [2500])), (5, 3000))
    with pytest.raises(ValueError, match="row 3, column 2500"):
        Network([Dense(1)], 3000).predict(x)


def test_large_images_are_predicted_a_few_at_a_time():
    net = Network([nn.Conv2D(16, 3), nn.Flatten(), Dense(2)], (300, 300, 3))
    x = read_inputs(net.model, np.zeros((1, 300, 300, 3)))
    assert net.engines.estimates.parts(x, 1000)[0].stop <= 4


def test_shorter_native_steps_give_the_same_predictions(monkeypatch):
    monkeypatch.setattr("ournet.engines.native.predictor.STEP_VALUES", 100)
    net, x = Network([Dense(2)], 5), np.random.default_rng(0).random((43, 5))
    assert compiled(net).predictor(net.variables, LAST).step_rows == 16
    np.testing.assert_allclose(net.predict(x, engine="native"), net.predict(x, engine="numpy"), atol=1e-6)


def test_a_large_window_is_compiled_in_short_passes():
    x, y = np.random.default_rng(0).random((2, 12, 12, 2)), np.eye(2)
    net, twin = (Network([nn.Conv2D(2, 1), nn.MaxPooling2D(12), nn.Flatten()], x.shape[1:]) for _ in "ab")
    formulas = [routine[1] for routine in routines_of(net, x, y, 2, 1) if routine[0].__name__ == "fused"]
    assert max(len(formula.operations) for formula in formulas) == 256
    net.fit(x, y, engine="native")
    twin.fit(x, y, engine="numpy")
    np.testing.assert_allclose(net.get_weights()[0], twin.get_weights()[0], atol=1e-6)
