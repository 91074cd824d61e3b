"""Fitting, as far as the classifier and the regressor do it alike."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.utils import check_random_state
from sklearn.utils.validation import column_or_1d, validate_data

from ournet.data.batches import Position
from ournet.data.reading import read_inputs
from ournet.fitting.training import DivergenceError
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.network import Network
from ournet.sklearn.fitted import WEIGHT_ATTRIBUTES, X_RULES, Fitted
from ournet.sklearn.monitor import Monitor
from ournet.sklearn.objectives import Objective
from ournet.sklearn.parameters import InverseScaling
from ournet.sklearn.stages import stages
from ournet.support.arrays import Array


class Perceptron(Fitted, BaseEstimator):
    _rate: float  # the next epoch's, under the policies that change it
    _stalled_epochs: int
    _best_weights: list[Array] | None
    loss_: float
    # With early stopping the first is None; without it, the others are.
    best_loss_: Any
    validation_scores_: Any
    best_validation_score_: Any

    def _targets(self, y: Any, fresh: bool, incremental: bool, classes: Any) -> tuple[Array, Objective]:
        """`y` as a column for each output, and the loss that suits it."""
        raise NotImplementedError

    def _validation_score(self, predictions: Array, targets: Array, weights: Array | None) -> float:
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train until progress stalls, for `max_iter` epochs at most."""
        return self._fit(X, y, sample_weight, incremental=False)

    def _fit(self, X: Any, y: Any, sample_weight: Any, incremental: bool, classes: Any = None) -> Self:
        self._check_parameters()
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        fresh = not (self.__sklearn_is_fitted__() and (incremental or self.warm_start))
        if fresh and self.__sklearn_is_fitted__():
            del self._network  # after a failure, old weights must not meet new classes
            self._forget_weight_attributes()
        if fresh and (incremental or self.warm_start) and not WEIGHT_ATTRIBUTES.isdisjoint(vars(self)):
            raise ValueError("fit the estimator once before assigning coefs_ or intercepts_ to go on from")
        X, y = validate_data(
            self, X, y, reset=fresh, multi_output=True, y_numeric=not is_classifier(self), **X_RULES
        )
        if y.ndim == 2 and y.shape[1] == 1:
            y = column_or_1d(y, warn=True)
        targets, objective = self._targets(y, fresh, incremental, classes)
        weights = _row_weights(sample_weight, len(targets))

        resumes = incremental and not fresh
        # Seeding a generator takes as long as a small step, and a resumed fit draws nothing from it.
        random = check_random_state(None if resumes else self.random_state)
        net = self._start_network(X, targets.shape[1], objective, random, fresh)
        validate = None
        if self.early_stopping:
            read_inputs(net.model, X).require_finite()  # while rows have the caller's numbers
            (X, targets, weights), validate = self._hold_out(X, targets, weights, objective, random)
        self._start_records(fresh)
        # Counting the rows seen gives each warm start its own shuffling and dropout.
        net.seed = self._network.seed if resumes else int(random.randint(2**31 - 1)) + self.t_
        batch_size = self._batch_size(len(targets))
        self._start_optimizer(net, resumes, len(targets), batch_size)

        monitor = Monitor(self, len(targets), validate)
        shuffle = self.shuffle and batch_size < len(targets)  # a batch is the same in any order
        most_epochs, epoch_steps = 1 if incremental else self.max_iter, math.ceil(len(targets) / batch_size)
        try:
            for epochs, engine in stages(self, net, most_epochs, epoch_steps, batch_size):
                net.fit(
                    X, targets, batch_size, epochs, shuffle=shuffle, sample_weight=weights,
                    callbacks=[monitor], verbose=False, engine=engine, threads=self.threads,
                )  # fmt: skip
                if monitor.converged:
                    break
        except DivergenceError:
            raise ValueError(
                f"Solver produced non-finite parameter weights in epoch {self.n_iter_ + 1}. "
                "Scale the data, or lower learning_rate_init."
            ) from None
        except KeyboardInterrupt:
            warnings.warn("Training interrupted by user.", stacklevel=3)
        self._keep(net, objective)
        if not incremental and not monitor.converged and self.n_iter_ == self.max_iter:
            message = (
                f"Stochastic Optimizer: Maximum iterations ({self.max_iter}) reached and the optimization "
                "hasn't converged yet."
            )
            warnings.warn(message, ConvergenceWarning, stacklevel=3)
        return self

    def _start_network(
        self, X: Any, outputs: int, objective: Objective, random: np.random.RandomState, fresh: bool
    ) -> Network:
        dtype = np.float32 if (X if fresh else self._network).dtype == np.float32 else np.float64
        model = Model(
            self._layers(outputs), X.shape[1], objective, self._optimizer(self.learning_rate_init), dtype
        )
        params = [tuple(np.empty(array.shape, dtype) for array in layer) for layer in model.parameters]
        variables = Variables(params, [()] * len(params), model.initial_slots(params))
        net = Network.restore(model, 0, variables, Position())
        try:
            net.set_weights(self._initial_weights(X.shape[1], outputs, random) if fresh else self._weights())
        except ValueError as error:
            raise ValueError(
                f"coefs_ and intercepts_ do not suit hidden_layer_sizes and y: {error}"
            ) from None
        return net

    def _hold_out(
        self, X: Any, targets: Array, weights: Array | None, objective: Objective, random: Any
    ) -> tuple[tuple[Any, Array, Any], Callable[[Network], float]]:
        """Split as scikit-learn does: the rows to train on, and a function that scores on the rest."""
        binary = is_classifier(self) and targets.shape[1] == 1
        splits = train_test_split(
            np.arange(len(targets)),
            test_size=self.validation_fraction,
            random_state=random,
            stratify=targets if binary else None,
        )
        if len(splits[1]) < 2:
            raise ValueError("The validation set is too small. Increase validation_fraction, or add rows.")
        training, (held_x, held_targets, held_weights) = (
            (X[rows], targets[rows], None if weights is None else weights[rows]) for rows in splits
        )

        def validate(net: Network) -> float:
            predictions = objective.prediction(net.predict(held_x, engine=self.engine, threads=self.threads))
            return self._validation_score(predictions, held_targets, held_weights)

        return training, validate

    def _start_records(self, fresh: bool) -> None:
        self.n_iter_ = 0
        if fresh:
            self.t_ = 0
            self.loss_curve_: list[float] = []
        if fresh or self.early_stopping != (self.best_loss_ is None):
            self._stalled_epochs, self._best_weights = 0, None
            self.best_loss_ = None if self.early_stopping else math.inf
            self.validation_scores_ = [] if self.early_stopping else None
            self.best_validation_score_ = -math.inf if self.early_stopping else None

    def _batch_size(self, rows: int) -> int:
        if self.batch_size == "auto":
            return min(200, rows)
        if int(self.batch_size) > rows:
            message = "Got `batch_size` less than 1 or larger than sample size. It is going to be clipped"
            warnings.warn(message, stacklevel=4)
        return min(int(self.batch_size), rows)

    def _start_optimizer(self, net: Network, resumes: bool, rows: int, batch_size: int) -> None:
        """`partial_fit` goes on with the last call's averages and rate. `fit` never does."""
        if not resumes or self._rate_policy() == "constant":
            self._rate = self.learning_rate_init
        if resumes:
            earlier = self._network
            if len(earlier.variables.slots[0]) == len(net.variables.slots[0]):  # else the solver has changed
                net.variables = net.variables._replace(slots=earlier.variables.slots)
                net.position = earlier.position
            if self._rate != self.learning_rate_init:
                net.optimizer = self._optimizer(self._rate)
        elif self._rate_policy() == "invscaling":
            steps = math.ceil(rows / batch_size)
            net.optimizer = self._optimizer(InverseScaling(self._rate, self.power_t, self.t_, rows, steps))

    def _keep(self, net: Network, objective: Objective) -> None:
        if self._best_weights is not None:
            net.set_weights(self._best_weights)
        if self._rate_policy() == "invscaling":
            self._rate = self.learning_rate_init / (self.t_ + 1) ** self.power_t
        net.history = None  # it would only swell a pickle
        self._network, self._objective = net, objective
        self._forget_weight_attributes()
        self.n_layers_, self.n_outputs_ = sum(map(bool, net.variables.params)) + 1, net.model.shapes[-1][0]
        self.out_activation_ = objective.out_activation

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags


def _row_weights(sample_weight: Any, rows: int) -> Array | None:
    if sample_weight is None:
        return None
    weights = np.asarray(sample_weight, float)
    if weights.shape not in ((), (rows,)):
        raise ValueError(f"sample_weight has shape {weights.shape}, but X has {rows:,} rows")
    if (wrong := np.flatnonzero(~(np.isfinite(weights) & (weights >= 0)))).size:
        raise ValueError(f"sample_weight at row {wrong[0]} is negative, NaN or infinite")
    if not weights.any():
        raise ValueError("sample_weight must have at least one weight that is not zero")
    return np.broadcast_to(weights, rows)
