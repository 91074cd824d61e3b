"""Trains a network beside its twin. Run as a module, it checks the named cases on the current backend."""

import copy
import sys
from contextlib import contextmanager
from typing import Any, NamedTuple
from unittest import mock

import numpy as np

from keras_ref import from_keras, keras, to_keras
from ournet.layers import MultiHeadAttention, base
from tests.cases import CASES

ROWS, BATCH_SIZE = 17, 7  # so the last batch is short


class Run(NamedTuple):
    model: Any
    losses: list[float]  # of each step
    predictions: np.ndarray  # afterwards


def assert_close(ours, theirs, tolerance=1e-9):
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance)


def assert_same_weights(net, model, tolerance=1e-9):
    for ours, theirs in zip(net.get_weights(), model.get_weights(), strict=True):
        assert ours.shape == theirs.shape
        assert_close(ours, theirs, tolerance)


@contextmanager
def same_dropout(net, x, y, **options):
    """Give eager Keras the random numbers of this fit. The rates are its own, and it finds the gradients."""
    draws, uniform = [], base.uniform

    def noting(*arguments):
        draws.append(uniform(*arguments))
        return draws[-1]

    def dropout(inputs, rate, **_):
        kept = draws.pop(0).reshape(inputs.shape) >= rate
        return inputs * (kept / (1 - rate)).astype(net.dtype)

    with mock.patch.object(base, "uniform", noting):
        copy.deepcopy(net).fit(x, y, shuffle=False, engine="numpy", **options)
    with mock.patch("keras.src.backend.random.dropout", dropout):
        yield bool(draws)
    assert not draws


def keras_run(net, x, y, batch_size=BATCH_SIZE, epochs=2, eager=True, **twin_options):
    """Eager steps spare TensorFlow the tracing, which takes far longer than such small steps do."""
    x = x.astype(net.dtype)
    batches = [slice(start, start + batch_size) for start in range(0, len(x), batch_size)] * epochs
    with same_dropout(net, x, y, batch_size=batch_size, epochs=epochs) as drops:
        model = to_keras(net, run_eagerly=eager or drops, **twin_options)
        losses = [model.train_on_batch(x[rows], y[rows]) for rows in batches]
    return Run(model, losses, np.asarray(model(x)))


def assert_agrees(net, x, y, run, engine="numpy", batch_size=BATCH_SIZE, tolerance=1e-9):
    """The loss of every step, and then every weight and prediction."""
    start = net.get_weights()
    history = net.fit(x, y, batch_size, steps=len(run.losses), shuffle=False, engine=engine)
    assert history.engine == engine
    assert_close(history.loss, run.losses, tolerance)
    assert_same_weights(net, run.model, tolerance)
    assert_close(net.predict(x, engine=engine), run.predictions, tolerance)
    moved = max(np.abs(now - before).max() for now, before in zip(net.get_weights(), start, strict=True))
    assert moved > 1e-4, "nothing was learnt, so nothing was compared"


def assert_steps_agree(net, x, y, steps, tolerance=1e-9, **options):
    """One pass, in which each step has its own rows."""
    run = keras_run(net, x, y, len(x) // steps, 1, **options)
    assert_agrees(net, x, y, run, "numpy", len(x) // steps, tolerance)


if __name__ == "__main__":
    for argument in sys.argv[1:] or CASES:
        name, _, dtype = argument.partition(":")
        net, (x, y) = CASES[name].network(dtype or "float64"), CASES[name].data(ROWS)
        on_jax = keras.config.backend() == "jax"
        run = keras_run(net, x, y, eager=not on_jax)
        # Without dropout, Keras calls JAX's own attention, whose softmax is float32. TensorFlow's is not.
        attends = any(type(part) is MultiHeadAttention and not part.dropout for part in CASES[name].parts())
        assert_agrees(net, x, y, run, tolerance=1e-5 if dtype == "float32" or (on_jax and attends) else 1e-9)
        assert from_keras(run.model).loss == net.loss
        print(keras.config.backend(), keras.config.floatx(), name)
