"""The rows of one fit: their weights, and the part that early stopping holds out."""

from __future__ import annotations

import math
import zlib
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import train_test_split

from ournet.data.reading import read_inputs
from ournet.network import Network
from ournet.sklearn.fitted import WEIGHT_ATTRIBUTES
from ournet.sklearn.monitor import Validate
from ournet.sklearn.objectives import activated
from ournet.support.arrays import Array

FINGERPRINT_VALUES = 2**18


class Samples(NamedTuple):
    X: Any
    y: Any  # as given
    targets: Array  # a column for each output
    weights: Array | None

    def at(self, rows: Array) -> Samples:
        weights = None if self.weights is None else self.weights[rows]
        return Samples(self.X[rows], self.y[rows], self.targets[rows], weights)

    def fingerprint(self, settings: Any) -> int:
        """Tells one task from another, by all targets and weights and by evenly spaced rows of a large X."""
        some = self.X[:: math.prod(self.X.shape) // FINGERPRINT_VALUES + 1]
        total = zlib.crc32(repr(settings).encode())
        for part in (some if isinstance(some, np.ndarray) else some.data, self.targets, self.weights):
            if part is not None:
                total = zlib.crc32(np.ascontiguousarray(part, float).data, total)
        return total


def row_weights(sample_weight: Any, rows: int) -> Array | None:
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


def hold_out(estimator: Any, net: Network, samples: Samples, random: Any) -> tuple[Samples, Validate]:
    """Split as scikit-learn does: the rows to train on, and a function that judges a network on the rest."""
    read_inputs(net.model, samples.X).require_finite()  # while rows have the caller's numbers
    binary = is_classifier(estimator) and samples.targets.shape[1] == 1
    training, rest = train_test_split(
        np.arange(len(samples.targets)),
        test_size=estimator.validation_fraction,
        random_state=random,
        stratify=samples.targets if binary else None,
    )
    if len(rest) < 2:
        raise ValueError("The validation set is too small. Increase validation_fraction, or add rows.")
    held = samples.at(rest)
    if held.weights is not None and not held.weights.any():
        raise ValueError("The validation set weighs nothing. Increase validation_fraction, or add rows.")
    targets = held.targets.astype(net.dtype)

    def validate(net: Network) -> tuple[float, float]:
        objective: Any = net.loss
        with np.errstate(all="ignore"):
            output = net.predict(held.X, engine=estimator.engine, threads=estimator.threads)
            loss = float(np.average(objective.value(output, targets), weights=held.weights))
            predictions = activated(objective.out_activation, output)
            if not np.isfinite(predictions).all():
                return loss, math.nan
            if estimator.scoring is None:
                return loss, estimator._validation_score(predictions, held)
        return loss, -loss if estimator.scoring == "loss" else _scorers_score(estimator, net, held)

    return samples.at(training), validate


def _scorers_score(estimator: Any, net: Network, held: Samples) -> float:
    """A scorer wants a fitted estimator, so it gets a stand-in that holds the network in training."""
    hidden = {*WEIGHT_ATTRIBUTES, "feature_names_in_"}  # the rows are an array by now
    stand_in = object.__new__(type(estimator))
    vars(stand_in).update({name: value for name, value in vars(estimator).items() if name not in hidden})
    stand_in._hold(net)
    weights = {} if held.weights is None else {"sample_weight": held.weights}
    score = float(get_scorer(estimator.scoring)(stand_in, held.X, held.y, **weights))
    if math.isnan(score):  # no epoch would count as better than the initial weights
        raise ValueError(
            f"scoring={estimator.scoring!r} gives NaN on the {len(held.targets):,} rows held out. "
            "If they lack a class, increase validation_fraction."
        )
    return score
