"""Guards round users' own layers, losses and optimizers, whose slips NumPy would broadcast in silence."""

from collections.abc import Sequence
from itertools import chain
from typing import Any

import numpy as np

from ournet.arrays import Shape
from ournet.layers import Mode
from ournet.model import Model, Variables, is_built_in
from ournet.step import Batch, as_target


def check_shapes(model: Model, variables: Variables, batch: Batch) -> None:
    """Run each method once, and name the first whose result has the wrong form."""
    x, rows = batch.x, len(batch.y)
    with np.errstate(all="ignore"):
        for index, layer in enumerate(model.trained_layers):
            name, params, state = type(layer).__name__, variables.params[index], variables.state[index]
            result = layer.forward(x, params, Mode(True, state, 0, index))
            if not isinstance(result, Sequence) or len(result) != 2:
                raise ValueError(f"{name}.forward must return a pair: the output, and what to save")
            y, saved = result
            _require_shape(f"{name}.forward", y, (rows, *model.shapes[index + 1]))
            delta = np.ones_like(y)
            if params:
                _require_like(f"{name}.gradients", layer.gradients(delta, params, saved), params)
            if state:
                _require_like(f"{name}.next_state", layer.next_state(state, saved), state)
            if index > 0:
                _require_shape(f"{name}.backward", layer.backward(delta, params, saved), x.shape)
            x = y
        loss, target = model.trained_loss, as_target(batch.y, x)
        _require_shape(f"{type(loss).__name__}.value", loss.value(x, target), (rows,))
        _require_shape(f"{type(loss).__name__}.gradient", loss.gradient(x, target), x.shape)


def _require_shape(method: str, result: Any, shape: Shape) -> None:
    if np.shape(result) != shape:
        raise ValueError(f"{method} gives shape {np.shape(result)}, but should give {shape}")


def _require_like(method: str, results: Any, arrays: Sequence[Any]) -> None:
    if not isinstance(results, Sequence) or len(results) != len(arrays):
        raise ValueError(
            f"{method} must return a tuple with one array for each of the {len(arrays)} declared"
        )
    for result, array in zip(results, arrays, strict=True):
        _require_shape(method, result, array.shape)


def changeable_settings(model: Model) -> list[Any]:
    """The numbers, text and arrays held by parts that are not frozen. Compiled code has their old values."""
    if not model.custom_parts:
        return []
    penalties = (penalty for _, _, penalty in model.penalties)
    parts = *model.layers, model.loss, model.optimizer.learning_rate, *penalties
    return [
        value.tobytes() if isinstance(value, np.ndarray) else repr(value)
        for value in chain(*(vars(part).values() for part in parts if _is_changeable(part)))
        if value is None or np.isscalar(value) or isinstance(value, np.ndarray)
    ]


def _is_changeable(part: Any) -> bool:
    frozen = getattr(vars(type(part)).get("__dataclass_params__"), "frozen", False)
    return hasattr(part, "__dict__") and not frozen and not is_built_in(type(part))
