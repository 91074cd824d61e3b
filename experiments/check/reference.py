"""Backpropagation through ournet's layers, as Keras does it or with one mistake made on purpose."""

from collections.abc import Container
from enum import Enum

import numpy as np

from experiments.check.cases import Case, Step
from experiments.check.findings import Cause
from experiments.contenders.user_file import ACTIVATIONS, LOSSES
from ournet import Dense, Mode

TRANSPOSED, OTHER_LAYER = "a transposed kernel", "the wrong layer's output"
SUM = "the sum in place of the activation"
TWICE = "output - y is already the delta of the sums under cross-entropy, and each derivative counts once"


class Slip(Enum):
    """A mistake, and the cause that the user is told."""

    FORWARD_TRANSPOSED = Cause(TRANSPOSED, "kernels are (inputs, units): a layer is x @ kernel + bias")
    NO_ACTIVATION = Cause("a missing activation", "a layer's output is the value after its activation")

    EARLY_UPDATE = Cause(
        "weights updated before their delta was passed back",
        "compute delta @ kernel.T, then change the kernel",
    )
    BACKWARD_TRANSPOSED = Cause(TRANSPOSED, "the delta goes back as delta @ kernel.T")
    GRADIENT_TRANSPOSED = Cause(TRANSPOSED, "its gradient is x.T @ delta, not delta.T @ x")
    GRADIENT_FROM_OUTPUT = Cause(OTHER_LAYER, "a kernel's gradient takes its layer's input, not its output")
    GRADIENT_FROM_SUM = Cause(SUM, "a kernel's gradient takes the layer below after its activation")
    BIAS_TOTAL = Cause("delta.sum() for the bias", "each unit has its own gradient: delta.sum(axis=0)")
    NO_DERIVATIVE = Cause("a missing activation derivative", "multiply the delta by it at every layer")
    ERROR_PASSED_BACK = Cause(
        "the error passed back in place of the delta", "multiply it by the derivative first, then by kernel.T"
    )
    DERIVATIVE_OF_OUTPUT = Cause(
        "the derivative applied to the activation", "a function such as sigmoid_prime(z) was given a, not z"
    )
    DERIVATIVE_FROM_SUM = Cause(SUM, "a formula such as a * (1 - a) was given z, not a")
    DERIVATIVE_FROM_BELOW = Cause(OTHER_LAYER, "a derivative takes its own layer's output, not its input")
    DERIVATIVE_FROM_ABOVE = Cause(OTHER_LAYER, "a derivative takes its own layer's output, not the next")
    DERIVATIVE_TWICE = Cause("{}'s derivative applied twice", TWICE)
    DIAGONAL_TWICE = Cause("softmax's derivative applied twice", TWICE)


FORWARD_SLIPS = [Slip.FORWARD_TRANSPOSED, Slip.NO_ACTIVATION]
BACKWARD_SLIPS = [slip for slip in Slip if slip not in FORWARD_SLIPS]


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
