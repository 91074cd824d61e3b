"""Guards round users' own layers and losses, whose slips NumPy would broadcast in silence."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ournet.layers import Mode
from ournet.model.architecture import Model
from ournet.model.places import Place, map_places
from ournet.model.variables import Variables
from ournet.scoring import Batch, as_target
from ournet.step import training_mode
from ournet.support.arrays import Array, Shape
from ournet.support.trees import Tree


class Checked(Place):
    """Runs each of its layer's methods that training will, and names one whose result has the wrong form."""

    def forward(self, x: Array, params: Tree, mode: Mode) -> tuple[Array, Any]:
        name, result = type(self.layer).__name__, super().forward(x, params, mode)
        if not isinstance(result, Sequence) or len(result) != 2:
            raise ValueError(f"{name}.forward must return a pair: the output, and what to save")
        y, saved = result
        _require_shape(f"{name}.forward", y, (x.shape[0], *self.shape))
        if mode.state:
            _require_like(f"{name}.next_state", self.next_state(mode.state, saved), mode.state)
        delta, gradients = self.backpropagate(np.ones_like(y), params, saved)
        if self.learns:
            _require_like(f"{name}.gradients", gradients, params)
        if self.passes_delta:
            _require_shape(f"{name}.backward", delta, x.shape)
        return y, saved


def check_shapes(model: Model, variables: Variables, batch: Batch) -> None:
    stack = map_places(lambda place: place if place.is_block else Checked(**vars(place)), model.trained_stack)
    loss, name = model.trained_loss, type(model.loss).__name__
    with np.errstate(all="ignore"):
        output, _ = stack.forward(batch.x, variables.params, training_mode(variables, 0))
        target = as_target(loss, batch.y, output)
        _require_shape(f"{name}.value", loss.value(output, target), output.shape[:-1])
        _require_shape(f"{name}.gradient", loss.gradient(output, target), output.shape)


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
