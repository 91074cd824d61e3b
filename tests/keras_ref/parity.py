"""Steps a network beside its twin. Run as a module, it checks the named cases on the current backend."""

import sys

import numpy as np

from keras_ref import from_keras, keras, to_keras
from ournet import Dropout
from ournet.support.randomness import step_keys, uniform
from tests.cases import CASES


def assert_same_weights(net, model, tolerance, when=""):
    for ours, theirs in zip(net.get_weights(), model.get_weights(), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=tolerance, err_msg=when, strict=True)


def dropout_with(draws, rate, seeds):
    def call(inputs, training=False):
        if not training:
            return inputs
        step = keras.ops.cast(seeds.next()[1], "int32")  # a Keras seed counts its own uses
        kept = keras.ops.take(draws, step, axis=0) >= rate
        return inputs * keras.ops.cast(kept, inputs.dtype) / (1 - rate)

    return call


def inject_dropout_masks(net, model, rows, steps):
    """Give the twin ournet's random numbers. The rate is the twin's, and Keras finds the gradient."""
    indices = [index for index, layer in enumerate(net.layers) if isinstance(layer, Dropout)]
    twins = [layer for layer in model.layers if isinstance(layer, keras.layers.Dropout)]
    for index, layer in zip(indices, twins, strict=True):
        like = np.empty((rows, *net.model.shapes[index]))
        draws = np.stack([uniform(like, key, index) for key in step_keys(net.seed, np.arange(steps))])

        layer.call = dropout_with(draws, layer.rate, layer.seed_generator)


def assert_steps_agree(net, x, y, steps, tolerance=1e-9, **twin_options):
    """The loss and every weight, after each step. Each step has its own rows."""
    model = to_keras(net, **twin_options)
    inject_dropout_masks(net, model, len(x) // steps, steps)
    start = net.get_weights()
    for step, (inputs, targets) in enumerate(zip(np.split(x, steps), np.split(y, steps), strict=True)):
        theirs = model.train_on_batch(inputs.astype(net.dtype), targets)
        ours = net.fit(inputs, targets, len(inputs), shuffle=False, engine="numpy").loss[0]
        assert abs(ours - theirs) <= tolerance, f"step {step}: loss {ours}, but {theirs} in Keras"
        assert_same_weights(net, model, tolerance, f"step {step}")
    assert np.abs(net.get_weights()[0] - start[0]).max() > 1e-4, "nothing was learnt, so nothing was compared"
    return model


if __name__ == "__main__":
    for argument in sys.argv[1:] or CASES:
        name, _, dtype = argument.partition(":")
        net, (x, y) = CASES[name].network(dtype or "float64"), CASES[name].data(160)
        tolerance = 1e-5 if dtype == "float32" else 1e-9
        model = assert_steps_agree(net, x, y, 20, tolerance)
        np.testing.assert_allclose(model(x), net.predict(x), rtol=0, atol=tolerance)
        assert from_keras(model).model.loss == net.loss
        print(keras.config.backend(), keras.config.floatx(), name)
