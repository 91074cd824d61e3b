"""Backpropagation through ournet's layers, as Keras does it or with one mistake made on purpose."""

from collections.abc import Container
from enum import Enum, auto

import numpy as np

from experiments.check.cases import Case, Step
from experiments.contenders.user_file import ACTIVATIONS, LOSSES
from ournet import Dense, Mode


class Slip(Enum):
    FORWARD_TRANSPOSED = auto()
    NO_ACTIVATION = auto()

    EARLY_UPDATE = auto()
    BACKWARD_TRANSPOSED = auto()
    GRADIENT_TRANSPOSED = auto()
    GRADIENT_FROM_OUTPUT = auto()
    GRADIENT_FROM_SUM = auto()
    BIAS_TOTAL = auto()
    NO_DERIVATIVE = auto()
    ERROR_PASSED_BACK = auto()
    DERIVATIVE_OF_OUTPUT = auto()
    DERIVATIVE_FROM_SUM = auto()
    DERIVATIVE_FROM_BELOW = auto()
    DERIVATIVE_FROM_ABOVE = auto()
    DERIVATIVE_TWICE = auto()
    DIAGONAL_TWICE = auto()


def forward(
    case: Case,
    weights: list[np.ndarray],
    x: np.ndarray,
    slip: Slip | None = None,
    layers: Container[int] = (),
) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each layer's value before its activation, and after it. `slip` is made in `layers`."""
    sums, outputs = [], []
    for i, name in enumerate(case.activations):
        kernel, bias, made = weights[2 * i], weights[2 * i + 1], slip if i in layers else None
        kernel = _fitting(kernel.T, kernel) if made is Slip.FORWARD_TRANSPOSED else kernel
        x = z = Dense(len(bias)).forward(x, (kernel, bias), Mode(True))[0]
        if name != "linear" and made is not Slip.NO_ACTIVATION:
            x = ACTIVATIONS[name]().function(z)
        sums.append(z)
        outputs.append(x)
    return sums, outputs


def gradients(
    case: Case, loss: str, step: Step, slip: Slip | None = None, layers: Container[int] = ()
) -> list[np.ndarray]:
    """Of Keras's form of `loss`, at the weights and on the batch of `step`."""
    sums, outputs = forward(case, step.before, step.x)
    delta = LOSSES[loss]().gradient(outputs[-1], step.y) / len(step.y)
    found: list[np.ndarray] = []
    for i, name in reversed(list(enumerate(case.activations))):
        made = slip if i in layers else None
        x, z, a, error = [step.x, *outputs][i], sums[i], outputs[i], delta
        if name != "linear" and made is not Slip.NO_DERIVATIVE:
            activation = ACTIVATIONS[name]()
            below, above = _fitting(x, a), _fitting([*outputs, a][i + 1], a)
            match made:
                case Slip.DERIVATIVE_OF_OUTPUT:
                    z, a = a, activation.function(a)
                case Slip.DERIVATIVE_FROM_SUM:
                    a = z
                case Slip.DERIVATIVE_FROM_BELOW if below is not a:
                    z = a = below
                case Slip.DERIVATIVE_FROM_ABOVE if above is not a:
                    z = a = above
            delta = activation.chain(delta, z, a)
            if made is Slip.DERIVATIVE_TWICE:
                delta = activation.chain(delta, z, a)
            if made is Slip.DIAGONAL_TWICE and name == "softmax":
                delta = delta * a * (1 - a)
        x = _fitting(outputs[i], x) if made is Slip.GRADIENT_FROM_OUTPUT else x
        x = sums[i - 1] if made is Slip.GRADIENT_FROM_SUM and i else x
        dense, (kernel, bias) = Dense(delta.shape[1]), step.before[2 * i : 2 * i + 2]
        saved = dense.forward(x, (kernel, bias), Mode(True))[1]
        of_kernel, of_bias = dense.gradients(delta, (kernel, bias), saved)
        of_kernel = _fitting(of_kernel.T, of_kernel) if made is Slip.GRADIENT_TRANSPOSED else of_kernel
        of_bias = np.full_like(of_bias, of_bias.sum()) if made is Slip.BIAS_TOTAL else of_bias
        found[:0] = of_kernel, of_bias * case.biased
        kernel = step.after[2 * i] if made is Slip.EARLY_UPDATE else kernel
        kernel = _fitting(kernel.T, kernel) if made is Slip.BACKWARD_TRANSPOSED else kernel
        delta = dense.backward(error if made is Slip.ERROR_PASSED_BACK else delta, (kernel, bias), saved)
    return found


def _fitting(wrong: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The wrong array, unless its shape would have raised an exception in the user's code."""
    return wrong if wrong.shape == right.shape else right
