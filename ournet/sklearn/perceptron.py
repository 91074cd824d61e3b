"""Fitting, as far as the classifier and the regressor do it alike."""

from __future__ import annotations

import math
import operator
import warnings
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_classifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.validation import column_or_1d, validate_data

from ournet.data.batches import Position
from ournet.fitting.adapting import never_adapted
from ournet.model.architecture import Model
from ournet.model.variables import Variables
from ournet.network import Network
from ournet.sklearn import building, descent, lbfgs, pickling
from ournet.sklearn.fitted import WEIGHT_ATTRIBUTES, X_RULES, Fitted
from ournet.sklearn.objectives import Objective
from ournet.sklearn.parameters import InverseScaling
from ournet.sklearn.samples import Samples, hold_out, row_weights
from ournet.support.arrays import Array
from ournet.support.trees import leaves, with_leaves


class Perceptron(Fitted, BaseEstimator):
    _slowdown = 1.0  # what the adaptive policy divides the rate by
    _earlier_rows = 0  # those of `t_` that were seen in other tasks

    def _samples(
        self, X: Any, y: Any, weights: Array | None, incremental: bool, classes: Any
    ) -> tuple[Samples, Objective]:
        """The rows with a column of targets for each output, and the loss that suits them."""
        raise NotImplementedError

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train until progress stalls, for `max_iter` epochs at most."""
        return self._fit(X, y, sample_weight, incremental=False)

    def _fit(self, X: Any, y: Any, sample_weight: Any, incremental: bool, classes: Any = None) -> Self:
        values = tuple(map(vars(self).get, self._parameter_constraints))
        if not (incremental and self._was_fitted_with(values)):
            self._validate_params()
            building.hidden_widths(self)
        if incremental and self.early_stopping:
            raise ValueError("partial_fit does not support early_stopping=True")
        goes_on = (incremental or self.warm_start) and self.__sklearn_is_fitted__()
        earlier = self._current_network() if goes_on else None
        if earlier is None:  # after a failure, old weights must not meet new classes
            for name in (*WEIGHT_ATTRIBUTES, "_network", "_is_assigned", "_fitted_with", "classes_", "t_"):
                self.__dict__.pop(name, None)
        if not (incremental and self._is_plain_batch(X, y)):  # scikit-learn's checks take longer than a step
            rules = {"multi_output": True, "y_numeric": not is_classifier(self), **X_RULES}
            X, y = validate_data(self, X, y, reset=earlier is None, **rules)
            y = column_or_1d(y, warn=True) if y.shape[1:] == (1,) else y
        samples, objective = self._samples(X, y, row_weights(sample_weight, y.shape[0]), incremental, classes)

        self.n_iter_, validate = 0, None
        if earlier and incremental and self._can_go_on(values, samples):
            net, self._task = earlier, None
        else:
            random, self._fitted_with = check_random_state(self.random_state), ()
            net = self._start_network(earlier, samples, objective, random)
            self._start_records(samples, objective, incremental)
            if self.early_stopping and self.solver != "lbfgs":
                samples, validate = hold_out(self, net, samples, random)
            self._start_optimizer(net, earlier if incremental else None, len(samples.targets), random)

        if self.solver == "lbfgs":
            complaint = lbfgs.solve(self, net, samples)
        else:
            if self.batch_size != "auto" and int(self.batch_size) > len(samples.targets):
                message = "Got `batch_size` less than 1 or larger than sample size. It is going to be clipped"
                warnings.warn(message, stacklevel=3)
            size, epochs = self._batch_size(len(samples.targets)), 1 if incremental else int(self.max_iter)
            complaint = descent.solve(self, net, samples, size, epochs, validate)
        if net is not earlier:
            self._hold(net)
        net.history, self._fitted_with = None, values
        self._refresh_weight_attributes()
        if complaint and not incremental:
            warnings.warn(complaint, ConvergenceWarning, stacklevel=3)
        return self

    def _was_fitted_with(self, values: tuple[Any, ...]) -> bool:
        return bool(self._fitted_with) and all(map(operator.is_, values, self._fitted_with))

    def _can_go_on(self, values: tuple[Any, ...], samples: Samples) -> bool:
        """Whether `partial_fit` may use the network as it stands, with all that is compiled for it."""
        net, (rows, outputs) = self._network, samples.targets.shape
        rate = net.optimizer.learning_rate
        has_rate = not isinstance(rate, InverseScaling) or rate.epoch_rows == rows
        return has_rate and (outputs,) == net.model.shapes[-1] and self._was_fitted_with(values)

    def _is_plain_batch(self, X: Any, y: Any) -> bool:
        if not self._is_plain_input(X) or type(y) is not np.ndarray:
            return False
        is_shaped = y.shape == (len(X),) or (self.n_outputs_ > 1 and y.shape == (len(X), self.n_outputs_))
        return is_shaped and (y.dtype.kind in "biuf" or (y.dtype.kind == "U" and hasattr(self, "classes_")))

    def _start_network(
        self, earlier: Network | None, samples: Samples, objective: Objective, random: Any
    ) -> Network:
        """With the weights to start from."""
        inputs, outputs, columns = samples.X.shape[1], samples.targets.shape[1], None
        if self.layers is not None:
            columns = self._columns()
            layers = building.given_layers(self, inputs, outputs, columns)
        elif earlier and self._is_assigned:
            layers = building.perceptron_layers(self, [len(bias) for bias in self.intercepts_[:-1]], outputs)
        else:
            layers = building.perceptron_layers(self, building.hidden_widths(self), outputs)
        dtype = np.float32 if (earlier or samples.X).dtype == np.float32 else np.float64
        model = Model(layers, inputs, objective, self._optimizer(self.learning_rate_init), dtype, columns)
        if earlier is None:
            net = Network.restore(model, 0, building.initial_variables(self, model, random), Position())
            for name in never_adapted(model, net.variables):
                net.adapt(samples.X, name)
            return net
        wanted, held = leaves([model.parameters, model.state]), leaves(earlier.variables[:2])
        if (shapes := [array.shape for array in wanted]) != [array.shape for array in held]:
            source = "hidden_layer_sizes" if self.layers is None else "layers"
            raise ValueError(
                f"coefs_ and intercepts_ do not suit {source} and y, which need the shapes {shapes}"
            )
        if (model.layers, model.loss, model.optimizer) == (earlier.layers, earlier.loss, earlier.optimizer):
            return earlier  # with all that is compiled for it
        params, state = with_leaves([model.parameters, model.state], held)
        return Network.restore(model, 0, Variables(params, state, model.initial_slots(params)), Position())

    def _start_records(self, samples: Samples, objective: Objective, incremental: bool) -> None:
        """Curves go on in a warm start. The best so far holds only for the data and measure that gave it."""
        validates = bool(self.early_stopping) and self.solver != "lbfgs"
        measure = objective, self.alpha, self.dropout, self.scoring, self.validation_fraction
        task = None if incremental else samples.fingerprint(measure)
        is_new = not hasattr(self, "t_") or not hasattr(self, "loss_curve_")
        if is_new:
            self.t_ = 0
            self.loss_curve_: list[float] = []
        changes_kind = is_new or validates != (getattr(self, "validation_scores_", None) is not None)
        if changes_kind or not hasattr(self, "validation_loss_curve_"):
            self.validation_scores_: Any = [] if validates else None
            self.validation_loss_curve_: Any = [] if validates else None
        if changes_task := is_new or (not incremental and task != self._task):
            self._earlier_rows = self.t_
        if changes_kind or changes_task or not hasattr(self, "_no_improvement_count"):
            self._no_improvement_count = 0
            self.best_loss_ = None if validates else math.inf
            self.best_validation_score_ = -math.inf if validates else None
        self._task = task

    def _batch_size(self, rows: int) -> int:
        return min(200 if self.batch_size == "auto" else int(self.batch_size), rows)

    def _start_optimizer(self, net: Network, resumed: Network | None, rows: int, random: Any) -> None:
        """`partial_fit` goes on with the last call's averages and rate. `fit` never does."""
        if resumed is None or resumed.position == Position():
            # Counting the rows seen gives each warm start its own shuffling and dropout.
            seed, position = int(random.randint(2**31 - 1)) + self.t_, Position()
            slots, self._slowdown = net.model.initial_slots(net.variables.params), 1.0
        else:
            seed, position, slots = resumed.seed, resumed.position, resumed.variables.slots
            if list(map(len, slots)) != list(map(len, net.variables.slots)):  # the solver has changed
                position, slots = Position(), net.variables.slots
        rate: Any = self.learning_rate_init / (self._slowdown if self._rate_policy() == "adaptive" else 1)
        if self._rate_policy() == "invscaling":
            steps, seen = math.ceil(rows / self._batch_size(rows)), self.t_ - self._earlier_rows
            rate = InverseScaling(rate, self.power_t, seen, rows, steps, position.step)
        if (optimizer := self._optimizer(rate)) != net.optimizer:
            net.optimizer = optimizer
        net.seed, net.position, net.variables = seed, position, net.variables._replace(slots=slots)

    def _hold(self, net: Network) -> None:
        objective: Any = net.loss
        self._network, self.out_activation_ = net, objective.out_activation
        self.n_outputs_ = net.model.shapes[-1][0]
        self.n_layers_ = 1 + sum(bool(place.declared_params) for place in net.model.single_layers)

    def __getstate__(self) -> dict[str, Any]:
        return pickling.state_of(self)

    def __setstate__(self, state: dict[str, Any]) -> None:
        pickling.restore(self, state)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags
