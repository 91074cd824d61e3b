"""Hand-derived gradients against central differences, in float64."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ournet.arrays import Array, Shape
from ournet.layers import Layer, Mode
from ournet.losses import ClassLoss, Loss
from ournet.regularizers import Regularizer
from ournet.special import softmax

NUDGE = 1e-6
MAX_PROBES = 500  # for each array; a larger one is sampled


class GradientError(AssertionError):
    """A derivative disagrees with central differences."""


def check_gradients(
    part: Layer | Loss | Regularizer,
    input_shape: Shape = (5,),
    *,
    rows: int = 4,
    seed: int = 0,
    tolerance: float = 1e-6,
) -> dict[str, float]:
    """Check a layer, loss or penalty at a random point. Returns each derivative's relative error.

    Raises `GradientError` if one exceeds `tolerance`.
    """
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rows, *input_shape))
    claims: dict[str, tuple[Array, Array]]  # for each derivative: the array, and the claimed value
    objective: Callable[[], float]
    if isinstance(part, Layer):
        objective, claims = _layer_claims(part, x, rng)
    elif isinstance(part, Loss):
        target = rng.standard_normal(x.shape)
        if isinstance(part, ClassLoss):
            x, target = (x if part.from_logits else softmax(x)), softmax(target)
        objective, claims = lambda: part.value(x, target).sum(), {"gradient": (x, part.gradient(x, target))}
    elif isinstance(part, Regularizer):
        objective, claims = lambda: float(part.value(x)), {"gradient": (x, part.gradient(x))}
    else:
        raise TypeError(f"check_gradients takes a layer, a loss or a penalty, not {part!r}")

    errors = {}
    for name, (array, claimed) in claims.items():
        where = f"{type(part).__name__}.{name}"
        if np.shape(claimed) != array.shape:
            raise GradientError(f"{where} has shape {np.shape(claimed)}, but should have {array.shape}")
        probes = rng.permutation(array.size)[:MAX_PROBES]
        found = np.ravel(claimed)[probes]
        expected = np.array([_central_difference(objective, array, probe) for probe in probes])
        worst = int(np.argmax(np.abs(found - expected)))
        errors[name] = float(abs(found[worst] - expected[worst]) / max(np.abs(expected).max(), 1e-2))
        if not errors[name] <= tolerance:
            index = tuple(map(int, np.unravel_index(probes[worst], array.shape)))
            raise GradientError(
                f"{where} gives {found[worst]:.8g} at {index}, "
                f"but central differences give {expected[worst]:.8g}"
            )
    return errors


def _layer_claims(
    layer: Layer, x: Array, rng: np.random.Generator
) -> tuple[Callable[[], float], dict[str, tuple[Array, Array]]]:
    """For the loss Σ δ·y, the delta that reaches the layer is δ."""
    layer.output_shape(x.shape[1:])  # refuses a wrong input_shape by name
    params = tuple(rng.standard_normal(declared.shape) for declared in layer.parameters(x.shape[1:]))
    mode = Mode(True, tuple(rng.uniform(0.5, 1.5, declared.shape) for declared in layer.state(x.shape[1:])))
    y, saved = layer.forward(x, params, mode)
    delta = np.asarray(rng.standard_normal(y.shape))
    gradients = layer.gradients(delta, params, saved)
    if len(gradients) != len(params):
        name = type(layer).__name__
        raise GradientError(f"{name}.gradients gives {len(gradients)} arrays for {len(params)} parameters")
    claims = {"backward": (x, layer.backward(delta, params, saved))}
    claims |= {f"gradients[{index}]": pair for index, pair in enumerate(zip(params, gradients, strict=True))}
    return lambda: (delta * layer.forward(x, params, mode)[0]).sum(), claims


def _central_difference(objective: Callable[[], float], array: Array, index: int) -> float:
    original = array.flat[index]
    array.flat[index] = original + NUDGE
    above = objective()
    array.flat[index] = original - NUDGE
    below = objective()
    array.flat[index] = original
    return (above - below) / (2 * NUDGE)
