"""The object that users hold. Its base class has the settings and weights; this file has the verbs."""

from __future__ import annotations

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from ournet.checks.masks import lost_masks
from ournet.checks.settings import one_of
from ournet.data.batches import Position
from ournet.data.reading import read_data, read_inputs
from ournet.engines.choice import ENGINES
from ournet.engines.outputs import Output
from ournet.engines.purity import undeclared
from ournet.engines.threads import checked_threads
from ournet.fitting.adapting import adapted
from ournet.fitting.callbacks import Callback, read_callbacks
from ournet.fitting.evaluation import evaluate
from ournet.fitting.history import History
from ournet.fitting.learner import Learner
from ournet.fitting.measuring import read_metrics, require_measurable
from ournet.fitting.names import LOSSES, OPTIMIZERS, by_name
from ournet.fitting.online import Stepper, may_be_quick
from ournet.fitting.preparing import learning_names, read_job
from ournet.fitting.training import Training
from ournet.layers import Layer, Normalization
from ournet.losses import Loss, MeanSquaredError
from ournet.model.architecture import Model
from ournet.model.freezing import with_trainable
from ournet.model.inspection import Backpropagation, backpropagate
from ournet.model.summary import summary, written_shapes
from ournet.model.variables import Variables
from ournet.optimizers import Optimizer
from ournet.saving import storage
from ournet.support.arrays import Array
from ournet.support.randomness import step_keys

ClassWeight = Mapping[int, float] | str | None


class Network(Learner):
    """Layers, a loss and an optimizer. `seed` fixes the initial weights, shuffling and dropout."""

    __module__ = "ournet"  # pickles name it where users find it

    def __init__(
        self,
        layers: Iterable[Layer],
        input_shape: Sequence[int | None] | int,
        loss: Loss | str = "mse",
        optimizer: Optimizer | str = "sgd",
        seed: int = 0,
        dtype: Any = "float32",
        *,
        columns: Iterable[str] | None = None,
    ) -> None:
        parts = by_name("loss", loss, LOSSES), by_name("optimizer", optimizer, OPTIMIZERS)
        model = Model(layers, input_shape, *parts, dtype, columns)
        first = model.single_layers[0].layer if model.single_layers else None
        if columns is None and isinstance(first, Normalization) and first.adapted_columns:
            model = model.changed(columns=first.adapted_columns)
        self.model = model
        if not model.needs_names:
            model.vocabulary  # noqa: B018 (refuses an Embedding that would not get exact tokens)
        for place in lost_masks(model.stack.layers):
            warnings.warn(f"{place}, so padding will change the result", stacklevel=2)
        self.seed = seed
        self.variables, self.position = model.initial_variables(self.seed), Position()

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
        class_weight: ClassWeight = None,
        metrics: Iterable[Any] = (),
        callbacks: Iterable[Callback] = (),
        verbose: bool | int | str = "auto",
        engine: str = "auto",
        threads: int | None = None,
    ) -> History:
        """Train for whole `epochs` (1 by default), or for `steps` updates from where the last fit stopped."""
        callbacks = read_callbacks(callbacks, verbose)
        is_plain = validation_data is sample_weight is class_weight is steps is None and metrics == ()
        is_one_epoch = epochs is None or (type(epochs), epochs) == (int, 1)
        if is_plain and is_one_epoch and not (callbacks or validation_split):
            history = Stepper.of(self).repeat_as_epoch(self, x, y, batch_size, shuffle, engine, threads)
            if history is not None:
                return history
        with learning_names(self, x, y):
            job = read_job(
                self, x, y, batch_size, epochs, steps, shuffle, validation_data, validation_split,
                sample_weight, class_weight, metrics, engine, threads,
            )  # fmt: skip
            return Training(self, job, callbacks).run()

    def train_on_batch(
        self, x: Any, y: Any, sample_weight: Any = None, class_weight: ClassWeight = None, *,
        engine: str = "auto", threads: int | None = None,
    ) -> float:  # fmt: skip
        """One update from all the rows of `x`. Returns their loss from before it."""
        scores = (
            Stepper.of(self).repeat(self, x, y, sample_weight, engine, threads)
            if class_weight is None
            else None
        )
        if scores is None:
            options = sample_weight, class_weight, one_of("engine", engine, ENGINES), checked_threads(threads)
            with learning_names(self, x, y):
                scores = Stepper.of(self).step(self, x, y, *options)
        return float(scores[0])

    def predict(
        self, x: Any, *, layer: str | None = None, engine: str = "auto", threads: int | None = None
    ) -> Array:
        """The output for each row of `x`: the last layer's, or that of the named `layer`."""
        if type(x) is np.ndarray and layer is None and may_be_quick(engine, threads):
            engines, key = self._engines, (x.shape, threads)
            if engines is None or engines.model is not self.model or key not in engines.quick_predictions:
                engines = self.engines_at(x.shape[1:])
            quick = engines.quick_predictions.get(key)
            if engine == "auto" and self.model.custom_parts and undeclared(self.model):
                quick = None  # left by a call that asked for the native engine
            if quick and (output := quick(self._held, x)) is not None:
                return output
        engines, x = self.engines_for(x)
        rows, engine = read_inputs(engines.model, x), one_of("engine", engine, ENGINES)
        return engines.predict(self.variables, rows, engine, checked_threads(threads), Output(layer))[0]

    def evaluate(
        self, x: Any, y: Any, *, sample_weight: Any = None, metrics: Iterable[Any] = (), engine: str = "auto",
        threads: int | None = None,
    ) -> dict[str, float]:  # fmt: skip
        """The mean loss, penalties included; for classes the accuracy; and the `metrics`."""
        engines, x = self.engines_for(x)
        data, asked = read_data(engines.model, x, y, sample_weight), read_metrics(self.model, metrics)
        require_measurable(asked, engines.model, data)
        engine, threads = one_of("engine", engine, ENGINES), checked_threads(threads)
        return evaluate(engines, self.variables, data, engine, threads, asked)

    def backpropagate(self, x: Any, y: Any) -> Backpropagation:
        """Every layer's output, delta and gradients, as the next step would find them. Changes nothing."""
        engines, x = self.engines_for(x)
        (key,) = step_keys(self.seed, np.array([self.position.step])).tolist()
        batch = read_data(engines.model, x, y).batch(slice(None))
        return backpropagate(engines.model, self.variables, batch, key)

    def adapt(self, x: Any, layer: str | None = None) -> None:
        """Give each `Normalization` the mean and variance of what reaches it: all, or those of one name."""
        with learning_names(self, x):
            engines, x = self.engines_for(x)
            self.variables = adapted(engines.model, self.variables, read_inputs(engines.model, x), layer)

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
            self._start_afresh(model)
        self.model = model

    def __getitem__(self, layers: slice) -> Network:
        """`net[:k]` is a new network of the first k of `net.layers`, with their weights."""
        if not isinstance(layers, slice) or layers.step not in (None, 1):
            raise TypeError(
                f"a network takes a slice such as net[:2], not {layers!r}; net.layers has each layer"
            )
        start, stop, _ = layers.indices(len(self.layers))
        if start >= stop:
            raise ValueError(f"this slice has none of the network's {len(self.layers)} layers")
        changes: dict[str, Any] = {"layers": self.layers[layers]}
        if start:
            before, first = self.model.stack.layers[start - 1 : start + 1]
            changes |= {"input_shape": written_shapes(self.model)[before.label], "columns": first.columns}
        if stop < len(self.layers):
            changes |= {"loss": MeanSquaredError(), "target_columns": None}
        model = self.model.changed(**changes)
        params, state = self.variables.params[layers], self.variables.state[layers]
        variables = Variables(params, state, model.initial_slots(params))
        return Network.restore(model, self.seed, variables, Position())

    def summary(self) -> None:
        """Print each layer's name, output shape and number of weights."""
        print(summary(self.model))

    def save(self, path: str | os.PathLike[str], *, include_optimizer: bool = True) -> None:
        """Write one file from which `ournet.load` continues exactly where this network stands."""
        storage.write(self.snapshot(), path, include_optimizer)

    def export(self, path: str | os.PathLike[str], *, steps: int | None = None) -> None:
        """Write an ONNX file that gives what `predict` does, for any number of rows of one length."""
        from ournet.saving.onnx import export  # the onnx package is slow to import

        export.write(self.model, self.variables, path, steps)


def load(path: str | os.PathLike[str], custom: Iterable[type] = ()) -> Network:
    """The network that `Network.save` wrote. `custom` lists the classes of your own that it uses."""
    return Network.restore(*storage.read(path, custom))
