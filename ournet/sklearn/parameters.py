"""The estimators' parameters, and the layers and optimizer that they stand for."""

import math
from dataclasses import KW_ONLY, dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from ournet.checks.settings import flag, number, one_of, positive, whole_number
from ournet.engines.choice import ENGINES
from ournet.layers import Dense, Dropout, Layer
from ournet.optimizers import SGD, Adam, Optimizer
from ournet.schedules import Schedule
from ournet.sklearn.objectives import Ridge
from ournet.support.arrays import Array

ACTIVATIONS = {"identity": None, "logistic": "sigmoid", "tanh": "tanh", "relu": "relu"}


@dataclass(frozen=True)
class InverseScaling(Schedule):
    """After each epoch, the rate becomes `initial` / (rows seen + 1) ** `power`."""

    initial: float
    power: float
    rows_before: int
    epoch_rows: int
    epoch_steps: int

    def __call__(self, steps: Array) -> Array:
        epochs = steps // self.epoch_steps
        seen = np.where(epochs > 0, self.rows_before + epochs * self.epoch_rows, 0)
        return self.initial / (seen + 1.0) ** self.power


@dataclass(repr=False, eq=False)
class Parameters:
    """scikit-learn's names and defaults, and three more. By its convention, `fit` checks them."""

    hidden_layer_sizes: Any = (100,)
    activation: str = "relu"
    _: KW_ONLY
    solver: str = "adam"
    alpha: float = 0.0001
    batch_size: int | str = "auto"
    learning_rate: str = "constant"
    learning_rate_init: float = 0.001
    power_t: float = 0.5
    max_iter: int = 200
    shuffle: bool = True
    random_state: Any = None
    tol: float = 1e-4
    verbose: bool | int = False
    warm_start: bool = False
    momentum: float = 0.9
    nesterovs_momentum: bool = True
    early_stopping: bool = False
    validation_fraction: float = 0.1
    beta_1: float = 0.9
    beta_2: float = 0.999
    epsilon: float = 1e-8
    n_iter_no_change: float = 10
    max_fun: int = 15000  # only scikit-learn's L-BFGS solver reads it
    dropout: float = 0.0
    engine: str = "auto"
    threads: int | None = None

    def _check_parameters(self) -> None:
        one_of("activation", self.activation, ACTIVATIONS)
        one_of("solver", self.solver, ("sgd", "adam"))
        one_of("learning_rate", self.learning_rate, ("constant", "invscaling", "adaptive"))
        one_of("engine", self.engine, ENGINES)
        for name in ("alpha", "power_t", "tol"):
            number(name, getattr(self, name))
        for name in ("validation_fraction", "beta_1", "beta_2", "dropout"):
            number(name, getattr(self, name), 0, 1)
        for name in ("learning_rate_init", "epsilon"):
            positive(name, getattr(self, name))
        for name in ("shuffle", "warm_start", "nesterovs_momentum", "early_stopping"):
            flag(name, getattr(self, name))
        for name, special in (("batch_size", "auto"), ("n_iter_no_change", math.inf), ("threads", None)):
            if getattr(self, name) != special:
                whole_number(name, getattr(self, name))
        whole_number("max_iter", self.max_iter)
        self._hidden_widths()

    def _hidden_widths(self) -> list[int]:
        sizes = self.hidden_layer_sizes
        sizes = sizes if np.iterable(sizes) else [sizes]
        return [whole_number("each of hidden_layer_sizes", size) for size in sizes]

    def _layers(self, outputs: int) -> list[Layer]:
        penalty = Ridge(float(self.alpha)) if self.alpha else None
        layers: list[Layer] = []
        for width in self._hidden_widths():
            layers.append(Dense(width, ACTIVATIONS[self.activation], kernel_regularizer=penalty))
            if self.dropout:
                layers.append(Dropout(self.dropout))
        return [*layers, Dense(outputs, kernel_regularizer=penalty)]

    def _optimizer(self, rate: float | Schedule) -> Optimizer:
        if self.solver == "sgd":
            return SGD(rate, momentum=self.momentum, nesterov=self.nesterovs_momentum)
        return Adam(rate, beta_1=self.beta_1, beta_2=self.beta_2, epsilon=self.epsilon)

    def _rate_policy(self) -> str:
        return self.learning_rate if self.solver == "sgd" else "constant"

    def _initial_weights(self, inputs: int, outputs: int, random: np.random.RandomState) -> list[Array]:
        """The very numbers that scikit-learn draws from this generator."""
        weights = []
        for fan_in, fan_out in pairwise([inputs, *self._hidden_widths(), outputs]):
            limit = math.sqrt((2 if self.activation == "logistic" else 6) / (fan_in + fan_out))
            weights += [random.uniform(-limit, limit, shape) for shape in ((fan_in, fan_out), (fan_out,))]
        return weights
