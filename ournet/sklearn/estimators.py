"""What the classifier and the regressor each make of their targets."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils.multiclass import is_multilabel, unique_labels

from ournet.checks.settings import one_of
from ournet.sklearn.objectives import BinaryLogLoss, LogLoss, Objective, PoissonDeviance, SquaredError
from ournet.sklearn.perceptron import Perceptron
from ournet.support.arrays import Array

REGRESSION_LOSSES: dict[str, Objective] = {"squared_error": SquaredError(), "poisson": PoissonDeviance()}


class MLPClassifier(ClassifierMixin, Perceptron):
    """`sklearn.neural_network.MLPClassifier` with the solvers "adam" and "sgd", and three more parameters.

    `dropout` is the rate after each hidden layer. `engine` and `threads` are those of `Network.fit`.
    """

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch. The first call must list all the `classes`."""
        if not self.__sklearn_is_fitted__():
            if classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
        elif classes is not None and not np.array_equal(unique_labels(classes), self.classes_):
            raise ValueError(f"classes={classes!r} is not the same as on the last call: {self.classes_!r}")
        return self._fit(X, y, sample_weight, incremental=True, classes=classes)

    def predict(self, X: Any) -> Array:
        """Each row's label or, for several labels, a row of zeros and ones."""
        outputs = self._outputs(X)
        if self._binarizer.y_type_ == "multiclass":  # the same result, without the binarizer's slow checks
            return self.classes_[outputs.argmax(axis=1)]
        if self._binarizer.y_type_ == "binary" and len(self.classes_) == 2:
            return self.classes_[(outputs[:, 0] > 0.5).astype(int)]
        return self._binarizer.inverse_transform(outputs)

    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`."""
        outputs = self._outputs(X)
        return np.hstack([1 - outputs, outputs]) if self.n_outputs_ == 1 else outputs

    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _targets(self, y: Any, fresh: bool, incremental: bool, classes: Any) -> tuple[Array, Objective]:
        if fresh:
            self._binarizer = LabelBinarizer().fit(y if classes is None or is_multilabel(y) else classes)
            self.classes_ = self._binarizer.classes_
        if self._binarizer.y_type_ == "multilabel-indicator" or y.ndim > 1:
            return self._binarizer.transform(y).astype(bool), BinaryLogLoss()
        one_hot = y[:, None] == self.classes_
        if not (known := one_hot.any(axis=1)).all():
            raise ValueError(f"`y` has classes not in `self.classes_`: {np.unique(y[~known]).tolist()}")
        if not incremental and not (present := one_hot.any(axis=0)).all():
            raise ValueError(
                f"warm_start needs the same classes, but `y` lacks {self.classes_[~present].tolist()}"
            )
        if len(self.classes_) > 2:
            return one_hot, LogLoss()
        return ~one_hot[:, :1], BinaryLogLoss()  # one output: the chance that it is not the first class

    def _validation_score(self, predictions: Array, targets: Array, weights: Array | None) -> float:
        if self._binarizer.y_type_ == "multiclass":
            correct = predictions.argmax(axis=1) == targets.argmax(axis=1)
        else:
            correct = ((predictions > 0.5) == targets).all(axis=1)
        return float(np.average(correct, weights=weights))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_label = True
        return tags


@dataclass(repr=False, eq=False)
class _LossFirst:
    """As the last base class, it puts `loss` where scikit-learn has it: first among the arguments."""

    loss: str = "squared_error"


@dataclass(repr=False, eq=False)
class MLPRegressor(RegressorMixin, Perceptron, _LossFirst):
    """`sklearn.neural_network.MLPRegressor` with the solvers "adam" and "sgd", and three more parameters.

    `dropout` is the rate after each hidden layer. `engine` and `threads` are those of `Network.fit`.
    """

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch."""
        return self._fit(X, y, sample_weight, incremental=True)

    def predict(self, X: Any) -> Array:
        """Shape (rows,) for one output, else (rows, outputs)."""
        outputs = self._outputs(X)
        return outputs[:, 0] if self.n_outputs_ == 1 else outputs

    def _targets(self, y: Any, fresh: bool, incremental: bool, classes: Any) -> tuple[Array, Objective]:
        objective = REGRESSION_LOSSES[one_of("loss", self.loss, REGRESSION_LOSSES)]
        targets = (y.toarray() if hasattr(y, "toarray") else y).reshape(y.shape[0], -1)
        if self.loss == "poisson" and (targets < 0).any():
            raise ValueError(f"loss='poisson' needs targets of at least 0, but y has {targets.min()}")
        return targets, objective

    def _validation_score(self, predictions: Array, targets: Array, weights: Array | None) -> float:
        """R², as `r2_score` gives it. That function's input checks can take longer than an epoch."""
        errors, variances = (
            np.average(np.square(targets - guess), axis=0, weights=weights)
            for guess in (predictions, np.average(targets, axis=0, weights=weights))
        )
        unexplained = np.divide(errors, variances, out=np.sign(errors, dtype=float), where=variances > 0)
        return float(1 - unexplained.mean())

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
