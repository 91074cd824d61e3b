"""One shape to time: its network, its made-up data and its arithmetic."""

from __future__ import annotations

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

import ournet
from experiments.contenders import Task

# So small that the weights stay near their start: no loss overflows, and no gradient fades to a denormal.
LEARNING_RATE = 1e-5
DROPOUT_RATE = 0.25
EPOCH_SECONDS, FEWEST_EPOCH_STEPS, MOST_EPOCH_STEPS, MOST_EPOCH_VALUES = 0.01, 2, 256, 2**23

# Hopeful costs, in seconds. They size the task, which a timing leaves as soon as it has seen enough.
STEP_COST, OPERATION_COST, WEIGHT_COST = 1e-6, 5e-12, 1e-10
STEP_COUNTS = [digit * 10**power for power in range(1, 6) for digit in (1, 2, 5)]  # they divide evenly
# A large network's weights take as long to copy in and out as several steps do, so a few are no steady state.
STEADY_STEPS, STEADY_SECONDS = 500, 0.5
PREDICTED_ROWS = 64


@dataclass(frozen=True)
class Case:
    """`depth` hidden ReLU layers of `width` units. One output is a regression, and more are classes.

    density: the share of the inputs that are not zero.
    convolution: the inputs are a square image, and each hidden layer has `width` 3 × 3 filters and a pooling.
    predict: time one prediction of `batch` rows in place of a training step.
    """

    width: int
    depth: int
    batch: int
    inputs: int = 64
    outputs: int = 10
    optimizer: str = "SGD"
    shuffle: bool = True
    density: float = 1.0
    dropout: bool = False
    normalization: bool = False
    convolution: bool = False
    dtype: str = "float32"
    predict: bool = False

    @property
    def name(self) -> str:
        """Such as "64-128×2-10, batch 32, Adam". Different cases have different names."""
        work = f"predict {self.batch:,}" if self.predict else f"batch {self.batch:,}"
        traits = {
            self.optimizer: self.optimizer != "SGD",
            "in order": not self.shuffle,
            f"{100 * self.density:g}% non-zero": self.density < 1,
            "dropout": self.dropout,
            "normalised": self.normalization,
            "convolution": self.convolution,
            self.dtype: self.dtype != "float32",
        }
        shape = f"{self.inputs}-{self.width}×{self.depth}-{self.outputs}"
        return ", ".join([shape, work, *(trait for trait, holds in traits.items() if holds)])

    @property
    def input_shape(self) -> tuple[int, ...]:
        side = math.isqrt(self.inputs)
        return (side, side, 1) if self.convolution else (self.inputs,)

    def network(self) -> ournet.Network:
        layers: list[Any] = []
        for _ in range(self.depth):
            layers += [ournet.Conv2D(self.width, 3) if self.convolution else ournet.Dense(self.width)]
            layers += [ournet.BatchNormalization()] * self.normalization + [ournet.ReLU()]
            layers += [ournet.MaxPooling2D(2)] * self.convolution
            layers += [ournet.Dropout(DROPOUT_RATE)] * self.dropout
        layers += [ournet.Flatten()] * self.convolution + [ournet.Dense(self.outputs)]
        classifies = self.outputs > 1
        return ournet.Network(
            layers + [ournet.Softmax()] * classifies,
            input_shape=self.input_shape,
            loss=ournet.CrossEntropy() if classifies else ournet.MeanSquaredError(),
            optimizer=getattr(ournet, self.optimizer)(LEARNING_RATE),
            dtype=self.dtype,
        )

    def data(self, rows: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The same on every call. By default, an epoch of whole batches."""
        rows = rows or self.batch * self._epoch_steps()
        generator = np.random.default_rng(0)
        x = generator.standard_normal((rows, *self.input_shape), np.float32)
        if self.density < 1:
            x[generator.random(x.shape, np.float32) >= self.density] = 0
        if self.outputs > 1:
            y = np.eye(self.outputs)[np.arange(rows) % self.outputs]
        else:
            y = generator.standard_normal((rows, 1))
        return x.astype(self.dtype, copy=False), y.astype(self.dtype)

    def batches_to_predict(self) -> list[np.ndarray]:
        """To take in turn. One row over and over would meet the same zeros, and keep its weights in cache."""
        count = max(PREDICTED_ROWS // self.batch, 1)
        return np.split(self.data(count * self.batch)[0], count)

    def task(self, seconds: float) -> Task:
        """Training that should last the fastest contender `seconds` or more."""
        step = self._hopeful_step_seconds()
        seconds = max(seconds, min(STEADY_STEPS * step, STEADY_SECONDS))
        steps = next((count for count in STEP_COUNTS if count * step >= seconds), STEP_COUNTS[-1])
        return Task(self.network(), *self.data(), self.batch, steps, self.shuffle)

    def _hopeful_step_seconds(self) -> float:
        weights = sum(inner * columns for _, inner, columns in self.forward_products())
        return STEP_COST + self.operations * OPERATION_COST + weights * WEIGHT_COST

    def _epoch_steps(self) -> int:
        """Just enough for an epoch's start to cost little: scikit-learn reports only between epochs."""
        lasting = round(EPOCH_SECONDS / self._hopeful_step_seconds())
        fitting = MOST_EPOCH_VALUES // (self.batch * self.inputs)
        return max(min(lasting, fitting, MOST_EPOCH_STEPS), FEWEST_EPOCH_STEPS)

    def forward_products(self) -> list[tuple[int, int, int]]:
        """The rows, inner length and columns of each layer's matrix product."""
        if not self.convolution:
            widths = [self.inputs, *[self.width] * self.depth, self.outputs]
            return [(self.batch, inner, columns) for inner, columns in pairwise(widths)]
        products, side, channels = [], self.input_shape[0], 1
        for _ in range(self.depth):
            products.append((self.batch * (side - 2) ** 2, 9 * channels, self.width))
            side, channels = (side - 2) // 2, self.width
        return [*products, (self.batch, side**2 * channels, self.outputs)]

    @property
    def operations(self) -> int:
        """Multiplications and additions in the products. The first layer passes no delta back."""
        forward = [2 * math.prod(product) for product in self.forward_products()]
        return sum(forward) if self.predict else 3 * sum(forward) - forward[0]
