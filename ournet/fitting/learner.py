"""The state of a network, without its verbs. Training needs no more than this."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial
from typing import Any, Self

import numpy as np

from ournet.checks.settings import whole_number
from ournet.data.batches import Position
from ournet.data.frames import are_numbers, names_of, names_to_keep, rows_in_order
from ournet.data.reading import frame_columns, target_names
from ournet.data.rows import as_numbers
from ournet.data.sequences import other_length, with_length
from ournet.engines.choice import Engines
from ournet.fitting.history import History
from ournet.fitting.names import OPTIMIZERS, by_name
from ournet.layers import Layer
from ournet.losses import Loss
from ournet.model.architecture import Model
from ournet.model.variables import Held, Variables
from ournet.model.weights import places_named, with_weights
from ournet.optimizers import Optimizer
from ournet.saving import pickles
from ournet.saving.snapshot import Snapshot
from ournet.support.arrays import Array

KEPT_LENGTHS = 8  # for which compiled code is kept, beside the network's own
ASSIGNABLE = {"optimizer", "columns", "target_columns", "seed", "stop_training", "history"}
ASSIGNABLE |= {"model", "variables", "position"}  # for ournet's own use
REBUILD = "make a new Network, and call its set_weights(net.get_weights())"
INSTEAD = {
    "trainable": "call net.freeze() or net.unfreeze()",
    **dict.fromkeys(("learning_rate", "lr"), "assign an optimizer, as in net.optimizer = Adam(0.01)"),
    "weights": "call net.set_weights(weights)",
    **dict.fromkeys(("layers", "loss", "input_shape", "dtype"), REBUILD),
}
ARGUMENTS = ("batch_size", "epochs", "metrics", "callbacks", "engine", "threads", "verbose")


class Learner:
    model: Model
    seed: int
    _held: Held
    position: Position
    history: History | None = None  # of the latest fit, even an interrupted one
    stop_training = False
    # Made when needed, for the present model. They hold machine code, so they are not copied or pickled.
    _engines: Engines | None = None
    _others: Callable[[Any], Engines]
    _stepper: Any = None

    @classmethod
    def restore(cls, model: Model, seed: int, variables: Variables, position: Position) -> Self:
        """A network that stands where another stood. It draws no initial weights."""
        net = cls.__new__(cls)
        vars(net).update(model=model, seed=seed, _held=variables, position=position)
        return net

    def snapshot(self) -> Snapshot:
        """The arguments of `restore`."""
        return Snapshot(self.model, self.seed, self.variables, self.position)

    def __getstate__(self) -> dict[str, Any]:
        apart = (*Snapshot._fields, "history", "_held", "_engines", "_others", "_stepper")
        rest = {key: value for key, value in vars(self).items() if key not in apart}
        return pickles.pickled(self.snapshot()) | {
            "history": self.history and vars(self.history),
            "rest": rest,
        }

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(vars(self.restore(*pickles.unpickled(state))), **state.get("rest", {}))
        if history := state.get("history"):
            self.history = History(0, False)
            vars(self.history).update(history if isinstance(history, dict) else vars(history))

    def __setattr__(self, name: str, value: Any) -> None:
        """A setting that nothing would read is an error. A subclass may have attributes of its own."""
        if (
            name not in ASSIGNABLE
            and name[0] != "_"
            and (name in INSTEAD or type(self).__module__ == "ournet")
        ):
            others = "it has optimizer, columns, target_columns, seed and stop_training"
            advice = INSTEAD.get(name, "pass it to fit" if name in ARGUMENTS else others)
            raise AttributeError(f"a network has no setting {name!r} to assign: {advice}")
        object.__setattr__(self, name, whole_number("seed", value, 0) if name == "seed" else value)

    @property
    def variables(self) -> Variables:
        held = self._held
        if isinstance(held, Variables):
            return held
        with held.lock:  # another thread may be training
            return held.fetch()

    @variables.setter
    def variables(self, variables: Variables) -> None:
        self._held = variables

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.model.layers

    @property
    def input_shape(self) -> tuple[Any, ...]:
        return self.model.written_shape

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
    def optimizer(self, optimizer: Optimizer | str) -> None:
        """New settings for the same rule keep its averages, but a new schedule starts at its beginning."""
        model = self.model.changed(optimizer=by_name("optimizer", optimizer, OPTIMIZERS))
        slots = model.initial_slots(self.variables.params)
        same_slots = list(map(len, slots)) == list(map(len, self.variables.slots))
        if type(model.optimizer) is not type(self.optimizer) or not same_slots:
            self._start_afresh(model)
        elif model.optimizer.learning_rate is not self.optimizer.learning_rate:
            is_scheduled = callable(model.optimizer.learning_rate)
            self.position = self.position._replace(schedule_start=self.position.step * is_scheduled)
        self.model = model

    def _start_afresh(self, model: Model) -> None:
        self.variables = self.variables._replace(slots=model.initial_slots(self.variables.params))
        self.position = self.position._replace(step=0, schedule_start=0)

    @property
    def columns(self) -> tuple[str, ...] | None:
        """The input's column names: given, or learnt from the first frame trained on or adapted to."""
        return self.model.columns

    @columns.setter
    def columns(self, names: Iterable[str] | None) -> None:
        self.model = self.model.changed(columns=names)

    @property
    def target_columns(self) -> tuple[str, ...] | None:
        return self.model.target_columns

    @target_columns.setter
    def target_columns(self, names: Iterable[str] | None) -> None:
        self.model = self.model.changed(target_columns=names)

    def get_weights(self, layer: str | None = None) -> list[Array]:
        """Copies, in Keras's order and shapes: of the whole network, or of one named layer or block."""
        return [
            np.array(array) for array in self.model.weights(self.variables, places_named(self.model, layer))
        ]

    def set_weights(self, weights: Sequence[Any], layer: str | None = None) -> None:
        """Takes what `get_weights` gives, here or in Keras."""
        self.variables = with_weights(self.model, self.variables, weights, layer)

    @property
    def engines(self) -> Engines:
        engines = self._engines
        if engines is None or engines.model is not self.model:
            self._others = lru_cache(KEPT_LENGTHS)(partial(_other_engines, self.model))
            engines = self._engines = (
                Engines(self.model) if engines is None else engines.for_model(self.model)
            )
        return engines

    def engines_at(self, shape: tuple[int, ...]) -> Engines:
        """For rows of `shape`, which may be sequences of another length."""
        engines = self.engines
        length = None if shape == self.model.input_shape else other_length(self.model, shape)
        return engines if length is None else self._others(length)

    def engines_for(self, x: Any) -> tuple[Engines, Any]:
        """Those whose model suits `x`; and `x`, as an array if it was a list."""
        engines, model, names = self.engines, self.model, names_of(x)
        if names is not None and frame_columns(model) is not None and not are_numbers(names):
            return engines, x
        if names is not None and model.needs_names and _could_name(model, x):
            return self._others(names), x
        x = x if hasattr(x, "shape") else as_numbers("x", rows_in_order(x, model.columns))
        return self.engines_at(tuple(x.shape[1:])), x

    def with_names(self, x: Any, y: Any = None) -> Model:
        """The model, with any names that it lacks taken from frames."""
        model = self.model
        if _could_name(model, x) and (names := names_to_keep("x", x, model.columns)) != model.columns:
            model = model.changed(columns=names)
        # A frame of targets for each step has other columns at another length.
        if target_names(y) and (model.written_shape[0] is not None or len(model.shapes[-1]) == 1):
            names = names_to_keep("y", y, model.target_columns)
            model = model if names == model.target_columns else model.changed(target_columns=names)
        return model


def _could_name(model: Model, x: Any) -> bool:
    return hasattr(x, "columns") and model.written_shape in ((len(x.columns),), (len(x.columns), 1))


def _other_engines(model: Model, change: Any) -> Engines:
    return Engines(with_length(model, change) if isinstance(change, int) else model.changed(columns=change))
