"""What is timed: a network, its data, and the work asked of it."""

import math
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

import ournet
from experiments import built_in
from experiments.harness.definition import Variant

# The kinds of work. Any other is a way to train on one batch at a time, as in `timers.one_batch`.
TRAIN, PREDICT = "train", "predict"
NARROW, SMALL_BATCH = 256, 512  # up to these, overheads bound a step more than its arithmetic does

# So small that the weights stay near their start: no loss overflows, and no gradient fades to a denormal.
LEARNING_RATE = 1e-5
EPOCH_SECONDS, MOST_EPOCH_STEPS, MOST_EPOCH_VALUES = 0.01, 256, 2**23
# Hopeful costs, in seconds. They size the task, which a timing leaves as soon as it has seen enough.
STEP_COST, OPERATION_COST, WEIGHT_COST = 1e-6, 5e-12, 1e-10
STEP_COUNTS = [digit * 10**power for power in range(1, 6) for digit in (1, 2, 5)]  # they divide evenly
# A large network's weights take as long to copy in and out as several steps do, so a few are no steady state.
STEADY_STEPS, STEADY_SECONDS = 500, 0.5
PREDICTED_ROWS, SEQUENCE_BATCHES = 64, 40


@dataclass(frozen=True)
class Case:
    """`depth` hidden ReLU layers of `width` units. One output is a regression, and more are classes."""

    width: int
    depth: int
    batch: int
    inputs: int = 64
    outputs: int = 10
    optimizer: str = "SGD"
    shuffle: bool = True
    density: float = 1.0  # the share of the inputs that are not zero
    dropout: bool = False
    normalization: bool = False
    convolution: bool = False  # on a square image; a hidden layer is `width` 3 × 3 filters and a pooling
    dtype: str = "float32"
    work: str = TRAIN
    last_width: int = 0  # of one more hidden layer
    first_steps = 0  # as in `SequenceCase`

    @property
    def name(self) -> str:
        """Such as "64-128×2-10, batch 32, Adam". Different cases have different names."""
        traits = {
            self.optimizer: self.optimizer != "SGD",
            "in order": not self.shuffle,
            f"{100 * self.density:g}% non-zero": self.density < 1,
            "dropout": self.dropout,
            "normalised": self.normalization,
            "convolution": self.convolution,
            self.dtype: self.dtype != "float32",
        }
        sizes = self.inputs, f"{self.width}×{self.depth}", self.last_width, self.outputs
        shape = "-".join(str(size) for size in sizes if size)
        return ", ".join([shape, _work(self), *(trait for trait, holds in traits.items() if holds)])

    @property
    def kind(self) -> str:
        if self.work == PREDICT:
            return "Predict one row" if self.batch == 1 else "Predict many rows"
        if self.work != TRAIN:
            return "One batch at a time"
        if self.convolution or self.width > NARROW:
            return "Convolution" if self.convolution else "Wide"
        return "Narrow" if self.shuffle and self.batch <= SMALL_BATCH else "Narrow, other batches"

    def variant(self, seconds: float = 0) -> Variant:
        """Its steps should last the fastest contender `seconds` or more."""
        layers: list[Any] = []
        for width in self._widths():
            layers += [ournet.Conv2D(width, 3) if self.convolution else ournet.Dense(width)]
            layers += [ournet.BatchNormalization()] * self.normalization + [ournet.ReLU()]
            layers += [ournet.MaxPooling2D(2)] * self.convolution + [ournet.Dropout(0.25)] * self.dropout
        layers += [ournet.Flatten()] * self.convolution
        layers += [ournet.Dense(self.outputs)] + [ournet.Softmax()] * (self.outputs > 1)
        loss = ournet.CrossEntropy() if self.outputs > 1 else ournet.MeanSquaredError()
        step = self._hopeful_step_seconds()
        seconds = max(seconds, min(STEADY_STEPS * step, STEADY_SECONDS))
        steps = next((count for count in STEP_COUNTS if count * step >= seconds), STEP_COUNTS[-1])
        optimizer = getattr(ournet, self.optimizer)(LEARNING_RATE)
        return Variant(self.name, layers, loss, optimizer, self.batch, steps, self.shuffle, self.dtype)

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        """Made up, in whole batches. An epoch is long enough for its start to cost little, and no longer,
        since scikit-learn reports only between epochs.
        """
        lasting = round(EPOCH_SECONDS / self._hopeful_step_seconds())
        batches = max(min(lasting, MOST_EPOCH_VALUES // (self.batch * self.inputs), MOST_EPOCH_STEPS), 2)
        rows, side, generator = _rows(self, batches), math.isqrt(self.inputs), np.random.default_rng(0)
        x = generator.standard_normal((rows, self.inputs), np.float32)
        if self.density < 1:
            x[generator.random(x.shape, np.float32) >= self.density] = 0
        y = np.arange(rows) % self.outputs if self.outputs > 1 else generator.standard_normal((rows, 1))
        return (x.reshape(rows, side, side, 1) if self.convolution else x).astype(self.dtype, copy=False), y

    def forward_products(self) -> list[tuple[int, int, int]]:
        """The rows, inner length and columns of each layer's matrix product."""
        if not self.convolution:
            return [(self.batch, *sizes) for sizes in pairwise([self.inputs, *self._widths(), self.outputs])]
        products, side, channels = [], math.isqrt(self.inputs), 1
        for width in self._widths():
            products.append((self.batch * (side - 2) ** 2, 9 * channels, width))
            side, channels = (side - 2) // 2, width
        return [*products, (self.batch, side**2 * channels, self.outputs)]

    @property
    def operations(self) -> int:
        """Multiplications and additions in the products. The first layer passes no delta back."""
        forward = [2 * math.prod(product) for product in self.forward_products()]
        return sum(forward) if self.work == PREDICT else 3 * sum(forward) - forward[0]

    def _widths(self) -> list[int]:
        return [self.width] * self.depth + [self.last_width] * bool(self.last_width)

    def _hopeful_step_seconds(self) -> float:
        weights = sum(inner * columns for _, inner, columns in self.forward_products())
        return STEP_COST + self.operations * OPERATION_COST + weights * WEIGHT_COST


@dataclass(frozen=True)
class SequenceCase:
    """`model` is an experiment's variant, such as "names gru", or "lstm N": a forecast from N steps."""

    model: str
    batch: int
    work: str = TRAIN
    first_steps: int = 0  # time a fresh process's first steps, compiling included, and not the steady state
    operations = 0  # not counted

    @property
    def name(self) -> str:
        return f"{self.model}, {_work(self)}" + f", first {self.first_steps:,} steps" * bool(self.first_steps)

    @property
    def kind(self) -> str:
        if self.work == PREDICT:
            return "Predict one sequence" if self.batch == 1 else "Predict many sequences"
        family = "Transformer" if "transformer" in self.model else "Sequences"
        return family + ", with compiling" * bool(self.first_steps)

    def variant(self, seconds: float = 0) -> Variant:
        source, name = self.model.split()
        if source == "lstm":
            layers = ournet.LSTM(32), ournet.Dense(1)
            variant = Variant(name, layers, ournet.MeanSquaredError(), ournet.Adam(), None, 0, shuffle=True)
        else:
            (variant,) = (variant for variant in built_in(source).variants if variant.name == name)
        return replace(variant, batch_size=self.batch, steps=self.first_steps or STEADY_STEPS)

    def data(self) -> tuple[np.ndarray, np.ndarray]:
        (source, name), rows = self.model.split(), _rows(self, SEQUENCE_BATCHES)
        if source == "lstm":
            x = np.random.default_rng(0).standard_normal((rows, int(name), 8), np.float32)
            return x, x[:, -5:, :1].mean(axis=1)
        data = built_in(source).data(0, STEADY_STEPS, None)
        return data.x_train[:rows], data.y_train[:rows]


def _work(case: Case | SequenceCase) -> str:
    return f"{'batch' if case.work == TRAIN else case.work} {case.batch:,}"


def _rows(case: Case | SequenceCase, batches: int) -> int:
    """To predict one row over and over would meet the same zeros, and keep its weights in cache."""
    return case.batch * (max(PREDICTED_ROWS // case.batch, 1) if case.work == PREDICT else batches)
