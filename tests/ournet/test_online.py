"""Loops of single steps and small predictions, whose variables stay in native memory between calls."""

import pickle

import numpy as np
import pytest

import ournet as nn
from ournet import Dense
from tests.cases import CASES, Case

REGRESSION = Case(
    (Dense(19, "tanh"), nn.BatchNormalization(), Dense(1)), optimizer=nn.Adam(0.01, epsilon=1e-3)
)
TOKENS = nn.Embedding(7, 4, mask_zero=True), nn.GRU(5), Dense(3, "softmax")


def assert_same(one, other):
    assert one.position == other.position
    for found, expected in zip(one.variables.arrays(), other.variables.arrays(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=0, atol=1e-10)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("case", [REGRESSION, CASES["CrossEntropy"], CASES["Dropout"], CASES["CosineDecay"]])
def test_any_mixture_of_calls_equals_numpy(case, threads):
    rng, (x, y) = np.random.default_rng(0), case.data(64)
    nets = {engine: case.network() for engine in ("native", "numpy")}
    for call in rng.integers(0, 8, 60):
        start, results = rng.integers(0, 20), []
        rows = slice(start, start + rng.choice([7, 40]))
        for engine, net in nets.items():
            options = {"engine": engine, "threads": threads}
            if call < 3:
                results.append(net.train_on_batch(x[rows], y[rows], **options))
            elif call < 5:
                results.append(
                    net.fit(x[rows], y[rows], 64 if call == 3 else 16, **options).epochs[0]["loss"]
                )
            elif call < 7:
                results.append(net.predict(x[rows][: 1 if call == 5 else None], **options))
            else:
                net.set_weights([array * 0.99 for array in net.get_weights()])
        if results:
            np.testing.assert_allclose(*results, rtol=0, atol=1e-10)
    assert_same(*nets.values())
    assert_same(pickle.loads(pickle.dumps(nets["native"])), nets["numpy"])


@pytest.mark.parametrize(
    ("spoil", "error", "message"),
    [
        (lambda x, y: (np.where(x == x[2, 1], np.inf, x), y), ValueError, "x has inf at row 2"),
        (lambda x, y: (x, y * np.nan), ValueError, "y has nan at row 0"),
        (lambda x, y: (x, y * 1e300), nn.DivergenceError, "step 4"),
    ],
)
def test_a_bad_batch_leaves_the_last_good_step(spoil, error, message):
    (x, y), net, twin = REGRESSION.data(8), REGRESSION.network(), REGRESSION.network()
    for each in (net, twin) * 3:
        each.train_on_batch(x, y, engine="native")
    with pytest.raises(error, match=message):
        net.train_on_batch(*spoil(x, y), engine="native")
    assert net.train_on_batch(x, y, engine="native") == twin.train_on_batch(x, y, engine="native")
    assert_same(net, twin)


@pytest.mark.parametrize(("token", "label"), [(7, 0), (-1, 0), (1.5, 0), (1, 3), (1, -1), (1, 0.5)])
def test_a_repeated_call_still_checks_tokens_and_labels(token, label):
    net = nn.Network(TOKENS, 4, nn.CrossEntropy())
    x, y = np.ones((2, 4), type(token)), np.zeros(2, type(label))
    for _ in range(2):
        net.train_on_batch(x, y, engine="native")
        net.predict(x, engine="native")
    x[1, 2], y[1] = token, label
    with pytest.raises(ValueError, match="row 1"):
        net.train_on_batch(x, y, engine="native")
    if token != 1:
        with pytest.raises(ValueError, match="row 1"):
            net.predict(x, engine="native")


@pytest.mark.parametrize("shape", [(8,), (8, 1), (8, 4)])
def test_a_repeated_call_takes_and_checks_each_batchs_sample_weights(shape):
    case, rng = Case((nn.GRU(3, return_sequences=True), Dense(2)), (4, 2)), np.random.default_rng(0)
    (x, y), nets = case.data(8), {engine: case.network() for engine in ("native", "numpy")}
    for weights in (rng.random(shape), None, rng.integers(3, size=shape), rng.random(shape) > 0.5):
        losses = [net.train_on_batch(x, y, weights, engine=engine) for engine, net in nets.items()]
        np.testing.assert_allclose(*losses, rtol=0, atol=1e-10)
    for bad in (-1, np.nan, np.inf):
        with pytest.raises(ValueError, match="sample_weight has"):
            nets["native"].train_on_batch(x, y, np.full(shape, bad), engine="native")
    assert_same(*nets.values())


def test_weights_that_were_read_do_not_change_with_later_steps():
    (x, y), net = REGRESSION.data(8), REGRESSION.network()
    net.train_on_batch(x, y, engine="native")
    held, values = net.variables, [array.copy() for array in net.variables.arrays()]
    for _ in range(3):
        net.train_on_batch(x, y, engine="native")
    assert all(map(np.array_equal, held.arrays(), values))


def test_a_new_rate_compiles_nothing_and_takes_effect():
    (x, y), net = REGRESSION.data(8), REGRESSION.network()
    net.fit(x, y, 4, engine="native")
    net.optimizer, before = nn.Adam(0.0, epsilon=1e-3), net.get_weights()[0]
    assert net.fit(x, y, 4, engine="native").compile_seconds == 0
    assert np.array_equal(net.get_weights()[0], before)


@pytest.mark.parametrize("width", [3, 3000])
def test_predictions_of_every_small_size_twice(width):
    case = Case((Dense(8, "relu"), Dense(2)), (width,))
    net, (x, _) = case.network(), case.data(40)
    expected = net.predict(x, engine="numpy")
    for rows in [*range(1, 41), *range(40, 0, -1)]:
        np.testing.assert_allclose(net.predict(x[-rows:], engine="native"), expected[-rows:], atol=1e-12)


def test_a_fit_of_one_batch_names_the_engine_that_ran_it():
    (x, y), net = REGRESSION.data(8), REGRESSION.network()
    net.fit(x, y, 4, engine="native")
    history = net.fit(x, y)
    assert history.engine == "numpy" and "too short" in history.engine_reason
    assert [net.fit(x, y, engine="native").engine for _ in range(2)] == ["native", "native"]
