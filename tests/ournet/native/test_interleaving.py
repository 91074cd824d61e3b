"""Calls in any order. The native engine keeps weights and code between them, never stale ones."""

import copy
import random
from dataclasses import replace

import numpy as np
import pytest

import ournet as nn
from tests.cases import Case

LAYERS = nn.Dense(33, "tanh", name="first"), nn.BatchNormalization(), nn.Dropout(0.25), nn.Dense(2)
CASE = Case(LAYERS, optimizer=nn.Adam(0.01, epsilon=0.01))
X, Y = CASE.data(70)


def diverging(net, x, y, how):
    with pytest.raises(nn.DivergenceError):
        net.train_on_batch(x, y * 1e200, **how)


def refused(net, x, y, how):
    with pytest.raises(ValueError, match="NaN"):
        net.train_on_batch(x * np.nan, y, **how)


def new_rate(net, x, y, how):
    net.optimizer = replace(net.optimizer, learning_rate=len(x) / 3000)


CALLS = [
    *[lambda net, x, y, how: net.train_on_batch(x, y, **how)] * 6,
    *[lambda net, x, y, how: net.predict(x, **how)] * 3,
    lambda net, x, y, how: net.train_on_batch(x, y, abs(y[:, 0]), **how),
    lambda net, x, y, how: net.train_on_batch(x, y, engine="numpy"),
    lambda net, x, y, how: net.fit(x, y, 33, shuffle=False, **how).loss,
    lambda net, x, y, how: net.fit(X, Y, 33, steps=2, **how).loss,
    lambda net, x, y, how: net.predict(x[:1], layer="first", **how),
    lambda net, x, y, how: net.evaluate(x, y, **how)["loss"],
    lambda net, x, y, how: net.get_weights()[0],
    lambda net, x, y, how: net.set_weights([array * 0.9 for array in net.get_weights()]),
    lambda net, x, y, how: copy.copy(net).train_on_batch(x, y, engine="numpy"),
    diverging,
    refused,
    new_rate,
]


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_calls_gives_what_numpy_gives(seed):
    draw, nets = random.Random(seed), {engine: CASE.network() for engine in ("native", "numpy")}
    for _ in range(150):
        call, start, threads = draw.choice(CALLS), draw.randrange(30), draw.choice([1, 2, 2])
        rows = slice(start, start + draw.choice([3, 33, 33]))
        found, expected = (
            call(net, X[rows], Y[rows], {"engine": engine, "threads": threads})
            for engine, net in nets.items()
        )
        if expected is not None:
            np.testing.assert_allclose(found, expected, atol=1e-9)
    native, reference = nets.values()
    assert native.position == reference.position
    for found, expected in zip(native.variables.arrays(), reference.variables.arrays(), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-9)
