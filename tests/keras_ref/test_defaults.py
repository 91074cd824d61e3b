"""A layer written the same way on both sides has the same settings, and starts from the same distribution."""

import inspect

import numpy as np
import pytest

import ournet as nn
from keras_ref import keras
from keras_ref.parts import TWINS
from keras_ref.reading import part

SAME_NAMES = [ours for ours in TWINS if hasattr(keras.layers, ours.__name__) and ours is not nn.Bidirectional]
# The arguments, and the shape of a row. Each weight has enough values to show its spread.
WIDE = {
    "Dense": ((90,), (40,)),
    "Conv1D": ((30, 5), (9, 20)),
    "Conv2D": ((30, 3), (5, 5, 12)),
    "Conv2DTranspose": ((30, 3), (5, 5, 12)),
    "Embedding": ((90, 40), (3,)),
    "SimpleRNN": ((60,), (3, 40)),
    "GRU": ((30,), (3, 40)),
    "LSTM": ((30,), (3, 40)),
    "MultiHeadAttention": ((4, 20), (3, 40)),
    "BatchNormalization": ((), (4,)),
    "LayerNormalization": ((), (4,)),
    "Normalization": ((), (4,)),
}


def positional(kind):
    parameters = inspect.signature(kind.__init__).parameters.values()
    return [each for each in parameters if each.kind is each.POSITIONAL_OR_KEYWORD][1:]


@pytest.mark.parametrize("kind", SAME_NAMES)
def test_arguments_have_keras_order_and_defaults(kind):
    ours, theirs = positional(kind), positional(TWINS[kind])
    assert [each.name for each in ours] == [each.name for each in theirs[: len(ours)]]
    required = [each.name for each in theirs if each.default is each.empty]
    arguments = {name: {"rate": 0.5, "target_shape": (2,)}.get(name, 2) for name in required}
    assert part(TWINS[kind](**arguments), rank=3) == kind(**arguments)


@pytest.mark.parametrize("name", WIDE)
def test_initial_weights_have_keras_distribution(name):
    arguments, shape = WIDE[name]
    keras.utils.set_random_seed(0)
    layer = getattr(keras.layers, name)(*arguments)
    layer(*[keras.Input(shape)] * (1 + (name == "MultiHeadAttention")))
    net = nn.Network([getattr(nn, name)(*arguments)], shape)
    for ours, theirs in zip(net.get_weights(), layer.get_weights(), strict=True):
        if len(np.unique(theirs)) <= 2:
            np.testing.assert_array_equal(ours, theirs)
        else:
            assert ours.std() == pytest.approx(theirs.std(), rel=0.04)
            assert np.abs(ours).max() == pytest.approx(np.abs(theirs).max(), rel=0.25)
