"""A user's file as a contender in an experiment."""

import numpy as np
import pytest

from experiments.contenders import Task, Unsupported, find
from ournet import (
    L1,
    L2,
    SGD,
    Adam,
    BinaryCrossEntropy,
    CrossEntropy,
    Dense,
    Dropout,
    Huber,
    MeanSquaredError,
    Network,
    RMSprop,
)
from tests.experiments.check.files import ADAM_EXAMPLE, EXAMPLE


@pytest.mark.parametrize(
    ("path", "last", "loss", "optimizer", "penalty", "tolerance"),
    [
        (EXAMPLE, "softmax", CrossEntropy(), SGD(0.1), None, 1e-12),
        (ADAM_EXAMPLE, "sigmoid", BinaryCrossEntropy(), SGD(0.1, 0.5), L2(0.01), 1e-12),
        (ADAM_EXAMPLE, "softmax", CrossEntropy(), Adam(0.01), None, 1e-3),  # its epsilon is another
    ],
)
def test_it_does_the_same_work(path, last, loss, optimizer, penalty, tolerance):
    def network():
        layers = [Dense(5, "tanh", kernel_regularizer=penalty), Dense(3, last, kernel_regularizer=penalty)]
        return Network(layers, input_shape=(4,), loss=loss, optimizer=optimizer, seed=3, dtype="float64")

    x, y = np.random.default_rng(0).normal(size=(20, 4)), np.eye(3)[np.arange(20) % 3]
    trainer = find(str(path)).load()(Task(network(), x, y, batch_size=8, steps=10, shuffle=True, seed=3))
    twin = network()
    history = twin.fit(x, y, batch_size=8, steps=10, engine="numpy", verbose=False)
    np.testing.assert_allclose(trainer.train().loss, history.loss, rtol=tolerance)
    np.testing.assert_allclose(trainer.predict(x), twin.predict(x, engine="numpy"), rtol=tolerance)


@pytest.mark.parametrize(
    ("layers", "loss", "optimizer", "message"),
    [
        ([Dense(1), Dropout(0.5)], MeanSquaredError(), SGD(), "Dropout"),
        ([Dense(1, use_bias=False)], MeanSquaredError(), SGD(), "bias"),
        ([Dense(1, trainable=False), Dense(1)], MeanSquaredError(), SGD(), "all trained"),
        ([Dense(1)], Huber(), SGD(), "Huber"),
        ([Dense(1)], MeanSquaredError(), SGD(momentum=0.9), "plain SGD"),
        ([Dense(1)], MeanSquaredError(), Adam(), "takes no adam"),
        ([Dense(1)], MeanSquaredError(), RMSprop(), "plain SGD"),
        ([Dense(1, kernel_regularizer=L2()), Dense(1)], MeanSquaredError(), SGD(), "every kernel"),
        ([Dense(1, kernel_regularizer=L1())], MeanSquaredError(), SGD(), "L2"),
        ([Dense(1, "sigmoid")], BinaryCrossEntropy(), SGD(), "Adapter.losses"),
    ],
)
def test_it_never_approximates_a_model(layers, loss, optimizer, message):
    net = Network(layers, input_shape=(1,), loss=loss, optimizer=optimizer)
    with pytest.raises(Unsupported, match=message):
        find(str(EXAMPLE)).load()(Task(net, np.zeros((2, 1)), np.zeros((2, 1)), 2, 1))
