"""The single function of Li and Singh (2017)."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ournet.layers import Dense, Layer, ReLU, Rescaling, Sigmoid, Softmax, UnitNormalization
from ournet.losses import CrossEntropy
from ournet.network import Network
from ournet.optimizers import SGD
from ournet.support.arrays import Array


def neural_network(
    X: Any,
    y: Any,
    weight: Sequence[Any],
    bias: Sequence[Any],
    step_size: float,
    activation: int,
    *,
    normalize_columns: bool = False,
    normalize_hidden: bool = False,
) -> tuple[float, list[Array], list[Array]]:
    """One step of gradient descent on all of `X`, with one-hot `y`. One layer makes it softmax regression.

    `weight` lists kernels of shape (inputs, outputs); `activation` is 0 for sigmoid or 1 for ReLU. Returns
    the mean cross-entropy before the step, and new lists. The keywords turn on the report's two stabilisers.
    """
    if activation not in (0, 1):
        raise ValueError(f"activation must be 0 (sigmoid) or 1 (ReLU), not {activation!r}")
    if len(weight) != len(bias) or len(weight) == 0:
        raise ValueError(f"each layer needs a weight and a bias, but there are {len(weight)} and {len(bias)}")
    kernels = [np.asarray(kernel) for kernel in weight]
    for index, kernel in enumerate(kernels):
        if kernel.ndim != 2:
            raise ValueError(f"weight[{index}] must have shape (inputs, outputs), not {kernel.shape}")

    hidden: list[Layer] = [ReLU() if activation else Sigmoid()]
    if normalize_hidden:
        hidden += [UnitNormalization(), Rescaling(10)]
    layers = [layer for kernel in kernels[:-1] for layer in (Dense(kernel.shape[1]), *hidden)]
    net = Network(
        [*layers, Dense(kernels[-1].shape[1]), Softmax()],
        input_shape=len(kernels[0]),
        loss=CrossEntropy(),
        optimizer=SGD(step_size, normalize_columns=normalize_columns),
        dtype=np.result_type(*kernels, np.float32),
    )
    net.set_weights([array for pair in zip(kernels, map(np.ravel, bias), strict=True) for array in pair])
    history = net.fit(X, y, batch_size=max(len(X), 1), shuffle=False, verbose=False, engine="numpy")
    new = net.get_weights()
    biases = [array.reshape(np.shape(old)) for array, old in zip(new[1::2], bias, strict=True)]
    return float(history.loss[0]), new[::2], biases
