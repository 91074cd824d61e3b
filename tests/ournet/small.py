"""The few networks that the tests of `fit` share, so that the native engine compiles each only once."""

import numpy as np

import ournet as nn

BATCH = 16


def classifier(optimizer=None, seed=0):
    layers = [nn.Dense(8, "relu"), nn.Dense(3, "softmax")]
    return nn.Network(layers, 4, nn.CrossEntropy(), optimizer or nn.SGD(0.1), seed)


def regressor(rate=0.05, dtype="float32"):
    return nn.Network([nn.Dense(8, "relu"), nn.Dense(1)], 4, optimizer=nn.SGD(rate), dtype=dtype)


def classes(rows=40, seed=0):
    x = np.random.default_rng(seed).standard_normal((rows, 4)).astype(np.float32)
    return x, x[:, :3].argmax(axis=1)


def values(rows=40, seed=0):
    x, _ = classes(rows, seed)
    return x, x[:, 0] - x[:, 1]


def same_weights(first, second):
    return all(map(np.array_equal, first.get_weights(), second.get_weights()))
