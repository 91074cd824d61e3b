"""The estimators' parameters, and the optimizer that they stand for."""

from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, ClassVar

import numpy as np
from sklearn import neural_network
from sklearn.metrics import get_scorer_names
from sklearn.utils._param_validation import Interval, StrOptions

from ournet.engines.choice import ENGINES
from ournet.engines.threads import MAX_THREADS
from ournet.optimizers import SGD, Adam, Optimizer
from ournet.schedules import Schedule
from ournet.support.arrays import Array

HIDDEN_ACTIVATIONS = ("identity", "logistic", "tanh", "relu")


@dataclass(frozen=True)
class InverseScaling(Schedule):
    """After each epoch, the rate becomes `initial` / (rows seen + 1) ** `power`.

    As in scikit-learn, the first epoch of a `fit` has the initial rate, even in a warm start.
    """

    initial: float
    power: float
    rows_before: int
    epoch_rows: int
    epoch_steps: int
    steps_before: int = 0

    def __call__(self, steps: Array) -> Array:
        seen = self.rows_before + (steps - self.steps_before) // self.epoch_steps * self.epoch_rows
        is_first = (steps < self.epoch_steps) & (self.steps_before == 0)
        return self.initial / (np.where(is_first, 0, seen) + 1.0) ** self.power


@dataclass(repr=False, eq=False)
class Parameters:
    """scikit-learn's names and defaults, and then ours. By its convention, `fit` checks them."""

    hidden_layer_sizes: Any = (100,)
    activation: Any = "relu"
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
    max_fun: int = 15000
    dropout: float = 0.0
    engine: str = "auto"
    threads: int | None = None
    layers: Any = None
    scoring: Any = None

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **neural_network.MLPClassifier._parameter_constraints,
        "activation": [StrOptions(set(HIDDEN_ACTIVATIONS)), list, tuple],
        "dropout": [Interval(Real, 0, 1, closed="left")],
        "engine": [StrOptions(set(ENGINES))],
        "threads": [Interval(Integral, 1, MAX_THREADS, closed="both"), None],
        "layers": [list, tuple, None],
        "scoring": [StrOptions({"loss", *get_scorer_names()}), callable, None],
    }

    def _optimizer(self, rate: float | Schedule) -> Optimizer:
        if self.solver == "sgd":
            return SGD(rate, momentum=self.momentum, nesterov=self.nesterovs_momentum)
        if self.solver == "adam":
            return Adam(rate, beta_1=self.beta_1, beta_2=self.beta_2, epsilon=self.epsilon)
        return SGD()  # which keeps no arrays, and L-BFGS never calls

    def _rate_policy(self) -> str:
        return self.learning_rate if self.solver == "sgd" else "constant"
