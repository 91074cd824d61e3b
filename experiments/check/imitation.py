"""Backpropagation with one mistake made on purpose, to see whether it gives the user's numbers."""

from enum import Enum, auto

import numpy as np

from experiments.check.cases import Case, Step
from experiments.contenders.user_file import ACTIVATIONS, LOSSES
from ournet import CrossEntropy
from ournet.layers.dense import dense_backward, dense_forward, dense_gradients


class Slip(Enum):
    NONE = auto()
    EARLY_UPDATE = auto()
    FORWARD_TRANSPOSED = auto()
    BACKWARD_TRANSPOSED = auto()
    GRADIENT_TRANSPOSED = auto()
    NO_BIAS = auto()
    NO_DERIVATIVE = auto()
    BROADCAST_TARGETS = auto()  # the n × n errors, summed along each row
    BROADCAST_OUTPUTS = auto()  # or down each column


def forward(case: Case, step: Step, slip: Slip) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Each layer's value before its activation, and after it."""
    sums, signals = [], [step.x]
    for name, kernel, bias in zip(case.activations, step.before[::2], step.before[1::2], strict=True):
        kernel = _transposed(kernel) if slip is Slip.FORWARD_TRANSPOSED else kernel
        sums.append(dense_forward(signals[-1], (kernel,) if slip is Slip.NO_BIAS else (kernel, bias)))
        signals.append(sums[-1] if name == "linear" else ACTIVATIONS[name]().function(sums[-1]))
    return sums, signals[1:]


def gradients(case: Case, step: Step, slip: Slip) -> list[np.ndarray]:
    sums, outputs = forward(case, step, slip)
    inputs, output, y = [step.x, *outputs], outputs[-1], step.y
    if slip is Slip.BROADCAST_TARGETS:
        y = np.full_like(y, y.mean())
    if slip is Slip.BROADCAST_OUTPUTS:
        output = np.full_like(output, output.mean())
    if case.activations[-1] == "softmax":
        delta = CrossEntropy().fused().gradient(sums[-1], y) / len(y)
    else:
        delta = LOSSES[case.loss]().gradient(output, y) / len(y)
    found: list[np.ndarray] = []
    for i, name in reversed(list(enumerate(case.activations))):
        if name not in ("linear", "softmax") and slip is not Slip.NO_DERIVATIVE:
            delta = ACTIVATIONS[name]().chain(delta, sums[i], outputs[i])
        of_kernel, of_bias = dense_gradients(delta, inputs[i], use_bias=True)
        found[:0] = _transposed(of_kernel) if slip is Slip.GRADIENT_TRANSPOSED else of_kernel, of_bias
        kernel = (step.after if slip is Slip.EARLY_UPDATE else step.before)[2 * i]
        delta = dense_backward(delta, _transposed(kernel) if slip is Slip.BACKWARD_TRANSPOSED else kernel)
    return found


def _transposed(matrix: np.ndarray) -> np.ndarray:
    """Any other shape would have raised an exception in the user's code."""
    return matrix.T if matrix.shape[0] == matrix.shape[1] else matrix
