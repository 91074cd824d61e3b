"""The object that users hold: a model, its weights, and how far training has come."""

from __future__ import annotations

import math
import os
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ournet.checks.settings import flag, number, one_of, whole_number
from ournet.data.batches import Batches, Position
from ournet.data.reading import read_data, read_inputs, split
from ournet.engines.choice import ENGINES, Engines
from ournet.engines.outputs import Output
from ournet.engines.threads import checked_threads
from ournet.fitting.callbacks import Callback, ProgressBar
from ournet.fitting.history import History
from ournet.fitting.prediction import evaluate
from ournet.fitting.training import Training
from ournet.layers import Layer
from ournet.losses import ClassLoss, Loss, MeanSquaredError
from ournet.model.architecture import Model
from ournet.model.freezing import with_trainable
from ournet.model.inspection import Backpropagation, backpropagate
from ournet.model.variables import Variables
from ournet.optimizers import SGD, Optimizer
from ournet.saving import pickles, storage
from ournet.support.arrays import Array, Shape
from ournet.support.randomness import step_keys
from ournet.support.trees import leaves, with_leaves


class Network:
    """Layers, a loss and an optimizer. `seed` fixes the initial weights, shuffling and dropout."""

    __module__ = "ournet"  # pickles name it where users find it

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
        self._engines: Engines | None = None

    def __getstate__(self) -> dict[str, Any]:
        """For pickles and copies. Machine code stays behind."""
        rest = {
            key: value
            for key, value in vars(self).items()
            if key not in (*storage.Snapshot._fields, "history") and key[0] != "_"
        }
        return pickles.pickled(self.snapshot()) | {
            "history": self.history and vars(self.history),
            "rest": rest,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._hold(*pickles.unpickled(state))
        vars(self).update(state.get("rest", {}))
        if history := state.get("history"):
            self.history = History(0, False)
            vars(self.history).update(history if isinstance(history, dict) else vars(history))

    @property
    def engines(self) -> Engines:
        if self._engines is None or self._engines.model is not self.model:
            self._engines = Engines(self.model)
        return self._engines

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
        model = self.model.changed(optimizer=optimizer)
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

    def predict(
        self, x: Any, *, layer: str | None = None, engine: str = "auto", threads: int | None = None
    ) -> Array:
        """The output for each row of `x`: the last layer's, or that of the named `layer`."""
        rows, engine = read_inputs(self.model, x), one_of("engine", engine, ENGINES)
        return self.engines.predict(self.variables, rows, engine, checked_threads(threads), Output(layer))[0]

    def evaluate(
        self, x: Any, y: Any, *, sample_weight: Any = None, engine: str = "auto"
    ) -> dict[str, float]:
        """The mean loss, penalties included, and for classes the accuracy."""
        data = read_data(self.model, x, y, sample_weight)
        return evaluate(self.engines, self.variables, data, one_of("engine", engine, ENGINES), None)

    def backpropagate(self, x: Any, y: Any) -> Backpropagation:
        """Every layer's output, delta and gradients, as the next step would find them. Changes nothing."""
        (key,) = step_keys(self.seed, np.array([self.position.step])).tolist()
        return backpropagate(self.model, self.variables, read_data(self.model, x, y).batch(slice(None)), key)

    def freeze(self, *names: str) -> None:
        """Stop the named layers or blocks from training; with no name, all of them. The weights stay."""
        self._set_trainable(names, False)

    def unfreeze(self, *names: str) -> None:
        self._set_trainable(names, True)

    def _set_trainable(self, names: Sequence[str], trainable: bool) -> None:
        """If that changes what trains, the optimizer starts afresh, as after compiling again in Keras."""
        chosen = {self.model.place(name) for name in names} or set(self.model.places)
        model = self.model.changed(layers=with_trainable(self.layers, self.model.places, chosen, trainable))
        if model.trained != self.model.trained:
            self.variables = self.variables._replace(slots=model.initial_slots(self.variables.params))
            self.position = self.position._replace(step=0)
        self.model = model

    def __getitem__(self, layers: slice) -> Network:
        """`net[:k]` is a new network of the first k of `net.layers`, with their weights."""
        if not isinstance(layers, slice) or layers.step not in (None, 1):
            raise TypeError(
                f"a network takes a slice such as net[:2], not {layers!r}; net.layers has each layer"
            )
        start, _, _ = layers.indices(len(self.layers))
        model = self.model.changed(
            layers=self.layers[layers],
            input_shape=self.model.shapes[start],
            loss=MeanSquaredError(),
            columns=None if start else self.model.columns,
        )
        params, state = self.variables.params[layers], self.variables.state[layers]
        return Network.restore(
            model, self.seed, Variables(params, state, model.initial_slots(params)), Position()
        )

    def get_weights(self, layer: str | None = None) -> list[Array]:
        """Copies, in Keras's order and shapes: of the whole network, or of one named layer or block."""
        places = None if layer is None else self.model.inside(self.model.place(layer))
        return [np.array(array) for array in self.model.weights(self.variables, places)]

    def set_weights(self, weights: Sequence[Any], layer: str | None = None) -> None:
        """Takes what `get_weights` gives, here or in Keras."""
        places = None if layer is None else self.model.inside(self.model.place(layer))
        arrays = leaves([self.variables.params, self.variables.state])
        numbered = self.variables._replace(slots=[]).with_arrays(range(len(arrays)))
        positions: list[Any] = self.model.weights(numbered, places)
        if len(weights) != len(positions):
            raise ValueError(
                f"{layer or 'the network'} has {len(positions)} weight arrays, not {len(weights)}"
            )
        for index, (at, values) in enumerate(zip(positions, weights, strict=True)):
            with np.errstate(over="ignore"):
                array = np.array(values, self.dtype, order="C")
            if array.shape != arrays[at].shape:
                raise ValueError(
                    f"weight {index} has shape {array.shape}, but the network needs {arrays[at].shape}"
                )
            if not np.isfinite(array).all():
                raise ValueError(f"weight {index} holds NaN or infinity")
            arrays[at] = array
        params, state = with_leaves([self.variables.params, self.variables.state], arrays)
        self.variables = self.variables._replace(params=params, state=state)

    def summary(self) -> None:
        """Print each layer's name, output shape and number of weights."""
        model = self.model
        rows = [("Layer", "Name", "Output shape", "Weights"), ("Input", "", str(self.input_shape), "")]
        for place in model.places:
            count = "" if place.is_block else f"{sum(math.prod(array.shape) for array in place.declared):,}"
            kind = "  " * place.depth + type(place.layer).__name__ + " (frozen)" * (not place.layer.trainable)
            rows.append((kind, place.label, str(place.shape), count))
        rows.append(("Total", "", "", f"{model.size:,}"))
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for *texts, count in rows:
            print("  ".join([*map(str.ljust, texts, widths), count.rjust(widths[-1])]).rstrip())
        print(f"{type(self.loss).__name__}, {type(self.optimizer).__name__}, {self.dtype}")

    def save(self, path: str | os.PathLike[str], *, include_optimizer: bool = True) -> None:
        """Write one file from which `ournet.load` continues exactly where this network stands."""
        storage.write(self.snapshot(), path, include_optimizer)

    def snapshot(self) -> storage.Snapshot:
        """The arguments of `restore`."""
        return storage.Snapshot(self.model, self.seed, self.variables, self.position)


def load(path: str | os.PathLike[str], custom: Iterable[type] = ()) -> Network:
    """The network that `Network.save` wrote. `custom` lists the classes of your own that it uses."""
    return Network.restore(*storage.read(path, custom))


def _shows_progress(verbose: bool | int | str) -> bool:
    if verbose == "auto":
        return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())
    if isinstance(verbose, str):
        raise ValueError(f'verbose must be True, False or "auto", not {verbose!r}')
    return bool(verbose)
