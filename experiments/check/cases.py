"""The small models on which a network is checked, and the steps that Keras takes on them."""

import os
from dataclasses import dataclass
from functools import cache
from itertools import count

import numpy as np

from experiments.contenders import CONTENDERS
from experiments.contenders.user_file import ACTIVATIONS, LOSSES
from ournet import SGD, Dense, Network
from ournet.layers import Layer

LEARNING_RATE = 0.125


@dataclass(frozen=True)
class Case:
    sizes: tuple[int, ...]  # the input's width, then each layer's
    activations: tuple[str, ...]
    loss: str

    def __str__(self) -> str:
        layers = (f"{size} {name}" for size, name in zip(self.sizes[1:], self.activations, strict=True))
        return f"{' -> '.join([str(self.sizes[0]), *layers])}, {self.loss}"

    @property
    def rows(self) -> int:
        """A batch size unlike any width, so that a shape or a factor shows where it came from."""
        return next(rows for rows in count(11, 2) if rows not in self.sizes)

    def network(self) -> Network:
        layers: list[Layer] = []
        for size, name in zip(self.sizes[1:], self.activations, strict=True):
            layers += [Dense(size)] if name == "linear" else [Dense(size), ACTIVATIONS[name]()]
        loss, optimizer = LOSSES[self.loss](), SGD(LEARNING_RATE)
        net = Network(layers, input_shape=self.sizes[:1], loss=loss, optimizer=optimizer, dtype="float64")
        # Biases of zero would hide a forward pass that leaves them out.
        rng = np.random.default_rng(1)
        net.set_weights([w if w.ndim == 2 else rng.uniform(0.1, 0.3, w.shape) for w in net.get_weights()])
        return net

    def batch(self, step: int) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng([2, step])
        x, outputs = rng.normal(size=(self.rows, self.sizes[0])), self.sizes[-1]
        if self.loss == "mse":
            return x, rng.uniform(size=(self.rows, outputs))
        return x, (rng.integers(outputs, size=(self.rows, 1)) == np.arange(outputs)).astype(float)


# With square kernels a transposed one gives wrong numbers, which can be recognised, instead of an exception.
# With a single output, targets can be broadcast.
CASES = (
    Case((6, 6, 6, 6), ("sigmoid", "sigmoid", "linear"), "mse"),
    Case((5, 5, 5, 5), ("relu", "relu", "softmax"), "cross_entropy"),
    Case((3, 8, 4, 1), ("relu", "sigmoid", "linear"), "mse"),
    Case((4, 7, 5, 3), ("sigmoid", "sigmoid", "softmax"), "cross_entropy"),
)


@dataclass(frozen=True)
class Step:
    """One update by one implementation. Weights are in Keras's order: kernel, bias, kernel, ..."""

    x: np.ndarray
    y: np.ndarray
    before: list[np.ndarray]
    outputs: list[np.ndarray]  # of each layer after its activation, or of the last alone
    loss: float
    after: list[np.ndarray]

    @property
    def updates(self) -> list[np.ndarray]:
        return [after - before for before, after in zip(self.before, self.after, strict=True)]


@cache
def keras_steps(case: Case, steps: int) -> list[Step]:
    CONTENDERS["keras"].set_environment()
    os.environ["TF_ENABLE_ONEDNN_OPTS"] = (
        "0"  # it announces itself at any log level, and speed is no aim here
    )
    from keras_ref import to_keras

    model = to_keras(case.network(), one_hot=True)  # with each activation inside its Dense layer
    taken = []
    for step in range(steps):
        x, y = case.batch(step)
        before, signals = model.get_weights(), [x]
        for layer in model.layers:
            signals.append(np.asarray(layer(signals[-1])))
        loss = model.train_on_batch(x, y, return_dict=True)["loss"]
        taken.append(Step(x, y, before, signals[1:], float(loss), model.get_weights()))
    return taken
