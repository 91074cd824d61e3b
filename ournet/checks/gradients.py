"""Hand-derived gradients against central differences, in float64."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ournet.checks.settings import is_built_in
from ournet.layers import Embedding, Layer, Mode, Sequential
from ournet.losses import ClassLoss, Loss
from ournet.model.places import walk
from ournet.regularizers import Regularizer
from ournet.special import softmax
from ournet.support.arrays import Array, Shape
from ournet.support.trees import leaves, with_leaves

NUDGE = 1e-6
MAX_PROBES = 500  # for each array; a larger one is sampled


class GradientError(AssertionError):
    """A derivative disagrees with central differences."""


def check_gradients(
    part: Layer | Loss | Regularizer,
    input_shape: Shape | int = (5,),
    *,
    target_shape: Shape | None = None,
    rows: int = 4,
    seed: int = 0,
    tolerance: float = 1e-6,
) -> dict[str, float]:
    """Check a layer, loss or penalty at a random point. Returns each derivative's relative error.

    Raises `GradientError` if one exceeds `tolerance`. `target_shape` is for a loss whose targets are not
    shaped like the output.
    """
    if target_shape is not None and not isinstance(part, Loss):
        raise ValueError(f"target_shape is for a loss, not for {type(part).__name__}")
    rng = np.random.default_rng(seed)
    input_shape = (input_shape,) if isinstance(input_shape, int) else input_shape
    x = rng.standard_normal((rows, *input_shape))
    claims: dict[str, tuple[Array, Array]]  # for each derivative: the array, and the claimed value
    objective: Callable[[], float]
    if isinstance(part, Layer):
        objective, claims = _layer_claims(part, x, rng)
        for array in leaves(Sequential([part]).parameters(input_shape)):
            if array.regularizer is not None and not is_built_in(type(array.regularizer)):
                check_gradients(
                    array.regularizer, array.shape[1:], rows=(*array.shape, 1)[0], tolerance=tolerance
                )
    elif isinstance(part, Loss):
        target = rng.standard_normal((rows, *(target_shape or input_shape)))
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
    stack, shape = Sequential([layer]), x.shape[1:]  # with its `activation=`
    stack.output_shape(shape)  # refuses a wrong input_shape by name
    declared, declared_state = stack.parameters(shape), stack.state(shape)
    params = with_leaves(declared, (rng.standard_normal(array.shape) for array in leaves(declared)))
    state = with_leaves(
        declared_state, (rng.uniform(0.5, 1.5, array.shape) for array in leaves(declared_state))
    )
    vocabularies = [inner.input_dim for inner in walk(stack.layers) if isinstance(inner, Embedding)]
    if vocabularies:
        x = rng.integers(0, min(vocabularies), x.shape).astype(float)
    mode = Mode(True, state)
    y, saved = stack.forward(x, params, mode)
    delta = np.asarray(rng.standard_normal(y.shape))
    input_delta, gradients = stack.backpropagate(delta, params, saved)
    arrays, gradients = leaves(params), leaves(gradients)
    if len(gradients) != len(arrays):
        name = type(layer).__name__
        raise GradientError(f"{name}.gradients gives {len(gradients)} arrays for {len(arrays)} parameters")
    claims = {} if vocabularies else {"backward": (x, input_delta)}  # tokens cannot be nudged
    claims |= {f"gradients[{index}]": pair for index, pair in enumerate(zip(arrays, gradients, strict=True))}
    return lambda: (delta * stack.forward(x, params, mode)[0]).sum(), claims


def _central_difference(objective: Callable[[], float], array: Array, index: int) -> float:
    original = array.flat[index]
    array.flat[index] = original + NUDGE
    above = objective()
    array.flat[index] = original - NUDGE
    below = objective()
    array.flat[index] = original
    return (above - below) / (2 * NUDGE)
