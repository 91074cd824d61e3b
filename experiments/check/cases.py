"""The small models on which a network is checked, with their weights and batches."""

from dataclasses import dataclass
from itertools import count, pairwise

import numpy as np

Weights = list[np.ndarray]  # in Keras's order: kernel, bias, kernel, ...
# What an adapter is given, one at a time, if its constructor has a parameter of that name.
OPTIONS = {"momentum": 0.8, "adam": True, "l2": 0.03}


@dataclass(frozen=True)
class Case:
    sizes: tuple[int, ...]  # the input's width, then each layer's
    activations: tuple[str, ...]
    loss: str = ""
    option: str = ""
    # The habits of the network under test, once they are known.
    biased: bool = True
    by_row: bool = False  # it updates after each row
    rate_shared: bool = False  # and divides the rate among them

    def __str__(self) -> str:
        layers = (f"{size} {name}" for size, name in zip(self.sizes[1:], self.activations, strict=True))
        model = " -> ".join([str(self.sizes[0]), *layers])
        return f"{model}, {self.loss}" + (f", {self.option}={OPTIONS[self.option]}" if self.option else "")

    @property
    def optimizer(self) -> str:
        return "" if self.option == "l2" else self.option

    @property
    def losses(self) -> tuple[str, ...]:
        """Those that an adapter may be asked for after the last activation."""
        special = {"softmax": ("cross_entropy",), "sigmoid": ("mse", "binary_cross_entropy")}
        return special.get(self.activations[-1], ("mse",))

    @property
    def classifies(self) -> bool:
        return self.activations[-1] in ("sigmoid", "softmax")

    @property
    def rows(self) -> tuple[int, ...]:
        """Batch sizes. The first is unlike any width, so that a shape shows where it came from."""
        return next(rows for rows in count(11, 2) if rows not in self.sizes), 1, 37, 2, 5

    def weights(self, seed: int = 0) -> Weights:
        """Biases of zero would hide a forward pass that leaves them out."""
        rng, weights = np.random.default_rng([1, seed]), []
        for inputs, units in pairwise(self.sizes):
            kernel, bias = rng.normal(0, inputs**-0.5, (inputs, units)), rng.uniform(0.1, 0.4, units)
            weights += [kernel, bias * self.biased]
        return weights

    def batch(self, seed: int, rows: int) -> tuple[np.ndarray, np.ndarray]:
        rng, outputs = np.random.default_rng([2, seed]), self.sizes[-1]
        x = rng.normal(size=(rows, self.sizes[0]))
        if self.option == "adam":
            x[:, 1:2] = 0  # as at an image's edge, where only epsilon keeps Adam from 0 / 0
        if self.classifies:
            return x, (rng.integers(max(outputs, 2), size=(rows, 1)) == np.arange(outputs)).astype(float)
        return x, rng.normal(size=(rows, outputs))


# Many textbooks' networks have exactly one hidden layer. With a single output, targets can be broadcast.
# With seven, a sum taken for a mean gives a factor that no other mistake does.
MODELS = (
    Case((7, 7, 7, 7), ("sigmoid", "sigmoid", "linear")),
    Case((5, 5, 5, 5), ("relu", "relu", "softmax")),
    Case((3, 8, 4, 1), ("relu", "sigmoid", "linear")),
    Case((4, 6, 5, 7), ("sigmoid", "sigmoid", "softmax")),
    Case((4, 6, 5, 7), ("sigmoid", "sigmoid", "sigmoid")),
    Case((3, 8, 4, 1), ("relu", "relu", "sigmoid")),
    Case((4, 6, 3, 5, 7), ("linear", "tanh", "relu", "tanh")),
    Case((4, 6, 7), ("tanh", "relu")),
    Case((4, 6, 7), ("sigmoid", "sigmoid")),
    Case((4, 7), ("softmax",)),
    *(
        Case((4, 6, outputs), (hidden, last))
        for hidden in ("sigmoid", "tanh", "relu")
        for outputs, last in ((7, "linear"), (1, "sigmoid"), (7, "softmax"))
    ),
)


@dataclass(frozen=True)
class Step:
    """One update by the user's network."""

    x: np.ndarray
    y: np.ndarray
    rate: float
    before: Weights
    loss: float
    after: Weights

    @property
    def gradients(self) -> Weights:
        """What plain SGD would have needed to make this update."""
        return [
            (old.astype(float) - new) / self.rate for old, new in zip(self.before, self.after, strict=True)
        ]

    @property
    def rounding(self) -> float:
        """How far off those gradients can be, since they were rounded along with the weights."""
        precision = max(np.finfo(np.result_type(array, np.float32)).eps for array in self.after)
        return float(4 * precision * max(np.abs(array).max() for array in self.before) / self.rate)


def describe_weight(index: int) -> str:
    return f"layer {index // 2 + 1}, {('kernel', 'bias')[index % 2]}"
