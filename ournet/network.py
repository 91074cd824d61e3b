"""The object that users hold: a model, its weights, and how far training has come."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ournet.arrays import Array, Shape
from ournet.batches import Batches, Position
from ournet.callbacks import Callback, ProgressBar
from ournet.checks import flag, number, one_of, whole_number
from ournet.data import read_data, split
from ournet.engines import ENGINES
from ournet.history import History
from ournet.layers import Layer, Mode
from ournet.losses import ClassLoss, Loss, MeanSquaredError
from ournet.model import Model, Variables
from ournet.optimizers import SGD, Optimizer
from ournet.prediction import Predictor
from ournet.randomness import step_keys
from ournet.step import Backpropagation, as_target, backpropagate
from ournet.threads import checked_threads
from ournet.training import Training


class Network:
    """Layers, a loss and an optimizer. `seed` fixes the initial weights, shuffling and dropout."""

    def __init__(
        self,
        layers: Iterable[Layer],
        input_shape: Shape | int,
        loss: Loss = MeanSquaredError(),  # noqa: B008 (frozen)
        optimizer: Optimizer = SGD(),  # noqa: B008
        seed: int = 0,
        dtype: Any = "float32",
    ) -> None:
        model, seed = Model(layers, input_shape, loss, optimizer, dtype), whole_number("seed", seed, 0)
        self._hold(model, seed, model.initial_variables(seed), Position())

    @classmethod
    def restore(cls, model: Model, seed: int, variables: Variables, position: Position) -> Network:
        """A network that stands where another stood. It draws no initial weights."""
        net = cls.__new__(cls)
        net._hold(model, seed, variables, position)
        return net

    def _hold(self, model: Model, seed: int, variables: Variables, position: Position) -> None:
        self.model, self.seed, self.variables, self.position = model, seed, variables, position
        self.history: History | None = None  # of the latest fit, even an interrupted one
        self.stop_training = False
        self.predictor = Predictor()

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.model.layers

    @property
    def input_shape(self) -> Shape:
        return self.model.shapes[0]

    @property
    def dtype(self) -> np.dtype[Any]:
        return self.model.dtype

    @property
    def loss(self) -> Loss:
        return self.model.loss

    @property
    def optimizer(self) -> Optimizer:
        return self.model.optimizer

    @optimizer.setter
    def optimizer(self, optimizer: Optimizer) -> None:
        """New settings for the same rule keep its averages. Another rule starts afresh, at step 0."""
        model = Model(self.layers, self.input_shape, self.loss, optimizer, self.dtype)
        slots = model.initial_slots(self.variables.params)
        same_slots = list(map(len, slots)) == list(map(len, self.variables.slots))
        if type(optimizer) is not type(self.optimizer) or not same_slots:
            self.variables = self.variables._replace(slots=slots)
            self.position = self.position._replace(step=0)
        self.model = model

    def fit(
        self,
        x: Any,
        y: Any,
        batch_size: int = 32,
        epochs: int | None = None,
        *,
        steps: int | None = None,
        shuffle: bool = True,
        validation_data: Sequence[Any] | None = None,
        validation_split: float = 0.0,
        sample_weight: Any = None,
        class_weight: Mapping[int, float] | None = None,
        callbacks: Iterable[Callback] = (),
        verbose: bool | int | str = "auto",
        engine: str = "auto",
        threads: int | None = None,
    ) -> History:
        """Train for whole `epochs` (1 by default), or for `steps` updates from where the last fit stopped."""
        one_of("engine", engine, ENGINES)
        threads = checked_threads(threads)
        if epochs is not None and steps is not None:
            raise ValueError("give epochs or steps, not both")
        if number("validation_split", validation_split, 0, 1) and validation_data is not None:
            raise ValueError("give validation_data or validation_split, not both")
        callbacks = [*callbacks, ProgressBar()] if _shows_progress(verbose) else list(callbacks)
        for callback in callbacks:
            if not isinstance(callback, Callback):
                raise TypeError(f"each callback must be an ournet.Callback, not {callback!r}")

        data, validation = read_data(self.model, x, y, sample_weight, class_weight), None
        if validation_split:
            data, validation = split(self.model, data, validation_split, self.seed)
            if class_weight is not None:  # as in Keras, class weights are for training only
                validation = read_data(self.model, x, y, sample_weight)._replace(subset=validation.subset)
        elif validation_data is not None:
            if not isinstance(validation_data, tuple | list) or len(validation_data) not in (2, 3):
                raise ValueError("validation_data must be (x, y) or (x, y, sample_weight)")
            try:
                validation = read_data(self.model, *validation_data)
            except ValueError as error:
                raise ValueError(f"validation_data: {error}") from None

        batch_size, shuffle = whole_number("batch_size", batch_size), flag("shuffle", shuffle)
        batches = Batches(data.size, batch_size, shuffle, self.seed, data.subset)
        resumes_epoch = steps is not None and self.position.rows == data.size
        start = self.position if resumes_epoch else self.position.at_epoch_start()
        if steps is None:
            steps = whole_number("epochs", 1 if epochs is None else epochs) * batches.steps_left_in_epoch(
                start
            )
        self.history = History(whole_number("steps", steps), isinstance(self.loss, ClassLoss))
        Training(self, self.history, data, validation, batches, callbacks, engine, threads).run(start)
        return self.history

    def predict(self, x: Any, *, engine: str = "auto", threads: int | None = None) -> Array:
        """The last layer's output for each row of `x`."""
        one_row = self.predictor.one_row.get(threads if threads is None else checked_threads(threads))
        if one_row and engine in ("auto", "native") and (output := one_row(self.variables, x)) is not None:
            return output
        return self.predictor.predict(self, x, engine, checked_threads(threads))

    def evaluate(
        self, x: Any, y: Any, *, sample_weight: Any = None, engine: str = "auto"
    ) -> dict[str, float]:
        """The mean loss, penalties included, and for classes the accuracy."""
        return self.predictor.evaluate(self, read_data(self.model, x, y, sample_weight), engine, None)

    def backpropagate(self, x: Any, y: Any) -> Backpropagation:
        """Every layer's output, delta and gradients, as the next step would find them. Changes nothing."""
        model, batch = self.model, read_data(self.model, x, y).batch(slice(None))
        (key,) = step_keys(self.seed, np.array([self.position.step])).tolist()
        found = backpropagate(model, self.variables, batch, key)
        if len(model.trained_layers) < len(model.layers):
            # Training skips the activation that the loss took over; a reader wants to see it.
            output, _ = model.layers[-1].forward((found.outputs or [batch.x])[-1], (), Mode(True))
            found.outputs.append(output)
            found.deltas.append(model.loss.gradient(output, as_target(batch.y, output)) / len(output))
        return found

    def get_weights(self) -> list[Array]:
        """Copies, in Keras's order and shapes."""
        params, state, _ = self.variables
        return [array.copy() for own, kept in zip(params, state, strict=True) for array in (*own, *kept)]

    def set_weights(self, weights: Sequence[Any]) -> None:
        """Takes what `get_weights` gives, here or in Keras."""
        params, state, _ = self.variables
        expected = sum(map(len, params)) + sum(map(len, state))
        if len(weights) != expected:
            raise ValueError(f"the network has {expected} weight arrays, not {len(weights)}")
        given = enumerate(weights)

        def replacement(current: Array) -> Array:
            index, values = next(given)
            with np.errstate(over="ignore"):
                array = np.array(values, self.dtype, order="C")
            if array.shape != current.shape:
                raise ValueError(
                    f"weight {index} has shape {array.shape}, but the network needs {current.shape}"
                )
            if not np.isfinite(array).all():
                raise ValueError(f"weight {index} holds NaN or infinity")
            return array

        new = [
            [tuple(map(replacement, group)) for group in layer] for layer in zip(params, state, strict=True)
        ]
        self.variables = self.variables._replace(
            params=[own for own, _ in new], state=[kept for _, kept in new]
        )

    def summary(self) -> None:
        """Print each layer's output shape and number of weights."""
        model = self.model
        rows = [("Layer", "Output shape", "Weights"), ("Input", str(self.input_shape), "")]
        for layer, shape, *declared in zip(
            self.layers, model.shapes[1:], model.parameters, model.state, strict=True
        ):
            count = sum(math.prod(array.shape) for group in declared for array in group)
            rows.append((type(layer).__name__, str(shape), f"{count:,}"))
        rows.append(("Total", "", f"{model.size:,}"))
        names, shapes, counts = (max(map(len, column)) for column in zip(*rows, strict=True))
        for name, shape_text, count_text in rows:
            print(f"{name:<{names}}  {shape_text:<{shapes}}  {count_text:>{counts}}".rstrip())
        print(f"{type(self.loss).__name__}, {type(self.optimizer).__name__}, {self.dtype}")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one file from which `ournet.load` continues exactly where this network stands."""
        from ournet.storage import save

        save(self, path)


def _shows_progress(verbose: bool | int | str) -> bool:
    if verbose == "auto":
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if isinstance(verbose, str):
        raise ValueError(f'verbose must be True, False or "auto", not {verbose!r}')
    return bool(verbose)
