"""What the classifier and the regressor each make of their targets."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from numbers import Real
from typing import Any, ClassVar, Self

import numpy as np
from scipy import sparse
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.preprocessing import LabelBinarizer
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.metaestimators import available_if
from sklearn.utils.multiclass import is_multilabel

from ournet.checks.settings import number
from ournet.sklearn import objectives
from ournet.sklearn.objectives import BinaryLogLoss, LogLoss, Objective
from ournet.sklearn.perceptron import Perceptron
from ournet.sklearn.samples import Samples
from ournet.support.arrays import Array

REGRESSION_LOSSES: dict[str, Objective] = {
    "squared_error": objectives.SquaredError(),
    "absolute_error": objectives.AbsoluteError(),
    "poisson": objectives.PoissonDeviance(),
}
LOG_LOSS, BINARY_LOG_LOSS = LogLoss(), BinaryLogLoss()


def _is_stochastic(estimator: Perceptron) -> bool:
    if estimator.solver == "lbfgs":
        raise AttributeError(
            "partial_fit is only available for stochastic optimizers. lbfgs is not stochastic."
        )
    return True


@dataclass(repr=False, eq=False)
class MLPClassifier(ClassifierMixin, Perceptron):
    """`sklearn.neural_network.MLPClassifier`, with more parameters, which docs/sklearn.md describes.

    They are `dropout`, `layers`, `scoring`, `class_weight`, and `engine` and `threads` as in `Network.fit`.
    """

    class_weight: Any = field(default=None, kw_only=True)

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Perceptron._parameter_constraints,
        "class_weight": [dict, StrOptions({"balanced"}), None],
    }
    _has_sparse_labels = False

    @available_if(_is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None, classes: Any = None) -> Self:
        """Train for one epoch. The first call must list all the `classes`."""
        return self._fit(X, y, sample_weight, incremental=True, classes=classes)

    def predict(self, X: Any) -> Array:
        """Each row's label or, for several labels, a row of zeros and ones."""
        logits = self._last_layers_output(X)  # a probability above a half is a logit above 0
        if logits.shape[1] > 1 and type(self._network.loss) is BinaryLogLoss:
            labels = (logits > 0).astype(int)
            return sparse.csr_array(labels) if self._has_sparse_labels else labels
        # scikit-learn needs only its binarizer, so a model that was restored by hand may have nothing else.
        owner: Any = self if hasattr(self, "classes_") else getattr(self, "_label_binarizer", self)
        classes = np.asarray(owner.classes_)
        if logits.shape[1] > 1:
            return classes.take(logits.argmax(axis=1))
        return classes.take(logits[:, 0] > 0, mode="clip")  # there may be only one class

    def predict_proba(self, X: Any) -> Array:
        """A column for each of `classes_`."""
        outputs = self._outputs(X)
        if outputs.shape[1] == 1:
            return np.hstack([1 - outputs, outputs])
        if type(self._network.loss) is BinaryLogLoss and self.out_activation_ == "logistic":
            # scikit-learn asks that no label's probability be rounded to 0 or 1.
            limits = np.finfo(outputs.dtype)
            return outputs.clip(limits.tiny, 1 - limits.epsneg)
        return outputs

    def predict_log_proba(self, X: Any) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(self.predict_proba(X))

    def _objective(self, outputs: int) -> Objective:
        return (
            BINARY_LOG_LOSS
            if outputs == 1 or getattr(self, "out_activation_", "") == "logistic"
            else LOG_LOSS
        )

    def _samples(
        self, X: Any, y: Any, weights: Array | None, incremental: bool, classes: Any
    ) -> tuple[Samples, Objective]:
        if not hasattr(self, "classes_"):
            if incremental and classes is None:
                raise ValueError("classes must be passed on the first call to partial_fit.")
            binarizer = LabelBinarizer().fit(y if classes is None or is_multilabel(y) else classes)
            self.classes_, self._has_sparse_labels = binarizer.classes_, binarizer.sparse_input_
        elif classes is not None and not np.array_equal(np.unique(classes), self.classes_):
            raise ValueError(f"classes={classes!r} is not the same as on the last call: {self.classes_!r}")
        net = vars(self).get("_network")
        if net and (y.ndim > 1) != (type(net.loss) is BinaryLogLoss and self.n_outputs_ > 1):
            raise ValueError(
                f"`y` has shape {y.shape}, but the earlier fit had another number of labels in a row"
            )
        if y.ndim > 1:
            if not is_multilabel(y):
                raise ValueError("with several columns, `y` must hold zeros and ones")
            if self.class_weight is not None:
                raise ValueError("class_weight needs one class for each row; use sample_weight")
            return Samples(X, y, (y.toarray() if sparse.issparse(y) else y) != 0, weights), BINARY_LOG_LOSS
        one_hot = y[:, None] == self.classes_
        is_known = np.count_nonzero(one_hot) == len(y)
        if not incremental and not (is_known and one_hot.any(axis=0).all()):
            raise ValueError(
                "warm_start can only be used where `y` has the same classes as in the previous call to fit. "
                f"Previously got {self.classes_}, `y` has {np.unique(y)}"
            )
        if not is_known:
            unknown = np.unique(y[~one_hot.any(axis=1)]).tolist()
            raise ValueError(f"`y` has classes not in `self.classes_`: {unknown}")
        if self.class_weight is not None:
            by_class = self._class_weights(y, weights, incremental)[one_hot.argmax(axis=1)]
            weights = by_class if weights is None else by_class * weights
        if len(self.classes_) > 2:
            return Samples(X, y, one_hot, weights), LOG_LOSS
        # One output: the chance that it is not the first class.
        return Samples(X, y, ~one_hot[:, :1], weights), BINARY_LOG_LOSS

    def _class_weights(self, y: Array, weights: Array | None, incremental: bool) -> Array:
        if isinstance(self.class_weight, Mapping):
            known = dict.fromkeys(np.asarray(self.classes_).tolist(), 1.0)
            # As in scikit-learn, a class may be absent from a fold, if all that are present are named.
            if self.class_weight.keys() - known.keys() and known.keys() - self.class_weight.keys():
                raise ValueError(
                    f"class_weight names {list(self.class_weight)}, but the classes are {list(known)}"
                )
            given = known | dict(self.class_weight)
            found = np.array([number(f"class_weight[{label!r}]", given[label]) for label in known])
            if not found.any():
                raise ValueError("class_weight must have at least one weight that is not zero")
            return found
        if incremental:
            raise ValueError(
                'partial_fit sees only some rows, so it cannot use class_weight="balanced": give a dictionary'
            )
        with np.errstate(divide="ignore"):
            found = compute_class_weight("balanced", classes=self.classes_, y=y, sample_weight=weights)
        return np.nan_to_num(found, posinf=0)  # for a class whose rows weigh nothing

    def _validation_score(self, predictions: Array, held: Samples) -> float:
        _, y, targets, weights = held
        if y.ndim == 1 and targets.shape[1] > 1:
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
    """`sklearn.neural_network.MLPRegressor`, with more parameters, which docs/sklearn.md describes.

    They are `dropout`, `layers`, `scoring`, `huber_delta`, and `engine` and `threads` as in `Network.fit`.
    """

    huber_delta: float = field(default=1.0, kw_only=True)

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **Perceptron._parameter_constraints,
        "loss": [StrOptions({*REGRESSION_LOSSES, "huber"})],
        "huber_delta": [Interval(Real, 0, None, closed="neither")],
    }

    @available_if(_is_stochastic)
    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train for one epoch."""
        return self._fit(X, y, sample_weight, incremental=True)

    def predict(self, X: Any) -> Array:
        """Shape (rows,) for one output, else (rows, outputs)."""
        outputs = self._outputs(X)
        return outputs[:, 0] if outputs.shape[1] == 1 else outputs

    def _objective(self, outputs: int) -> Objective:
        return (
            objectives.HuberError(self.huber_delta) if self.loss == "huber" else REGRESSION_LOSSES[self.loss]
        )

    def _samples(
        self, X: Any, y: Any, weights: Array | None, incremental: bool, classes: Any
    ) -> tuple[Samples, Objective]:
        y = y if type(y) is np.ndarray or not sparse.issparse(y) else y.toarray()
        targets = y.reshape(len(y), -1)
        if self.loss == "poisson" and (targets < 0).any():
            raise ValueError(f"loss='poisson' needs targets of at least 0, but y has {targets.min()}")
        return Samples(X, y, targets, weights), self._objective(targets.shape[1])

    def _validation_score(self, predictions: Array, held: Samples) -> float:
        """R², as `r2_score` gives it. That function's input checks can take longer than an epoch."""
        _, _, targets, weights = held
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
