"""Metrics, with scikit-learn's definitions.

Each takes targets and outputs of shape (rows, N), and weights of shape (rows,). With several columns it is
the plain mean of each column's own value.
"""

import warnings
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ournet.support.arrays import Array


def mae(targets: Array, outputs: Array, weights: Array) -> float:
    return float(_mean(np.abs(outputs - targets), weights).mean())


def mse(targets: Array, outputs: Array, weights: Array) -> float:
    return float(_mean(np.square(outputs - targets), weights).mean())


def rmse(targets: Array, outputs: Array, weights: Array) -> float:
    return float(np.sqrt(_mean(np.square(outputs - targets), weights)).mean())


def r2(targets: Array, outputs: Array, weights: Array) -> float:
    """1 − Σ(y − z)² / Σ(z − z̄)². A constant target gives 1 if it is met, and otherwise 0."""
    if len(targets) < 2:
        return np.nan
    shifted = targets - targets[weights.argmax()]  # a constant's mean is then exact
    spread = _mean(np.square(shifted - _mean(shifted, weights)), weights)
    error = _mean(np.square(outputs - targets), weights)
    return float(1 - np.divide(error, spread, out=(error > 0) * 1.0, where=spread > 0).mean())


def precision(targets: Array, decisions: Array, weights: Array) -> float:
    """Of the rows that are called positive, the share that is. 0 if none is called so."""
    return _share(weights @ (targets * decisions), weights @ decisions)


def recall(targets: Array, decisions: Array, weights: Array) -> float:
    """Of the positive rows, the share that is called so."""
    return _share(weights @ (targets * decisions), weights @ targets)


def auc(targets: Array, outputs: Array, weights: Array) -> float:
    """The chance that a positive row scores above a negative one, a tie counting half.

    That is the area under the ROC curve. A column without both kinds of row has none, and is left out.
    """
    areas = []
    for truth, scores in zip(targets.T, outputs.T, strict=True):
        _, ranks = np.unique(scores, return_inverse=True)
        positive, negative = np.bincount(ranks, weights * truth), np.bincount(ranks, weights * (1 - truth))
        if pairs := positive.sum() * negative.sum():
            areas.append(positive @ (np.cumsum(negative) - negative / 2) / pairs)
    if not areas:
        warnings.warn("the AUC is NaN, since all these rows are of one class", stacklevel=2)
    return float(np.mean(areas)) if areas else np.nan


def _mean(values: Array, weights: Array) -> Array:
    return weights @ values / weights.sum()


def _share(part: Array, whole: Array) -> float:
    return float(np.divide(part, whole, out=np.zeros_like(part), where=whole > 0).mean())


class Metric(NamedTuple):
    function: Callable[[Array, Array, Array], float]
    mode: str  # "max" if more is better
    takes: str  # "values"; or, beside targets of 0 and 1, "scores" or "decisions"


METRICS = {
    "auc": Metric(auc, "max", "scores"),
    "precision": Metric(precision, "max", "decisions"),
    "recall": Metric(recall, "max", "decisions"),
    "mae": Metric(mae, "min", "values"),
    "mse": Metric(mse, "min", "values"),
    "rmse": Metric(rmse, "min", "values"),
    "r2": Metric(r2, "max", "values"),
}
MODES = {"loss": "min", "accuracy": "max", **{name: metric.mode for name, metric in METRICS.items()}}
