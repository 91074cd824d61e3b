"""From what users pass as data to inputs, targets and weights that training can trust."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from ournet.checks.settings import is_built_in
from ournet.data.frames import in_order, names_of
from ournet.data.rows import Rows, as_numbers
from ournet.layers import Dense
from ournet.losses import BinaryCrossEntropy, ClassLoss, CrossEntropy
from ournet.model.architecture import Model
from ournet.scoring import Batch
from ournet.support.arrays import Array, Shape


class Data(NamedTuple):
    """Checked inputs, targets and weights. With `subset`, only those rows count."""

    x: Rows
    y: Rows
    weights: Rows | None = None
    subset: Array | None = None

    @property
    def size(self) -> int:
        return len(self.x if self.subset is None else self.subset)

    def rows(self, part: slice) -> slice | Array:
        """The numbers of a part of the rows that count."""
        return part if self.subset is None else self.subset[part]

    def batch(self, rows: slice | Array) -> Batch:
        weights = None if self.weights is None else self.weights[rows]
        return Batch(self.x.for_numpy(rows), self.y[rows], weights)


def read_inputs(model: Model, x: Any) -> Rows:
    # All that Dense does with its input is to multiply it, which a sparse matrix can do.
    may_stay_sparse = type(model.layers[0]) is Dense
    x = in_order("x", x, frame_columns(model))
    return Rows("x", x, model.input_shape, model.dtype, may_stay_sparse, model.vocabulary)


def frame_columns(model: Model) -> tuple[str, ...] | None:
    """The names of a frame's columns. Those of a sequence's features are not: a frame's row is its steps."""
    return model.columns if model.columns and len(model.columns) == model.input_shape[0] else None


def target_names(y: Any) -> tuple[str, ...] | None:
    """One column is in no order, and may be class numbers where others were one-hot."""
    names = names_of(y)
    return names if names is not None and len(names) > 1 else None


def read_data(model: Model, x: Any, y: Any, sample_weight: Any = None) -> Data:
    inputs, targets = read_inputs(model, x), read_targets(model, y)
    weights = None if sample_weight is None else _read_weights(model, sample_weight)
    for other in (targets, weights):
        if other is not None and len(other) != len(inputs):
            raise ValueError(f"x has {len(inputs):,} rows, but {other.name} has {len(other):,}")
    return Data(inputs.require_finite(), targets, weights)


def _read_weights(model: Model, sample_weight: Any) -> Rows:
    """One for each row, or for each step that has a target."""
    given, steps = as_numbers("sample_weight", sample_weight), model.shapes[-1][:-1]
    if steps and given.shape[1:] == (*steps, 1):
        given = given[..., 0]
    shape = steps if steps and given.shape[1:] not in ((), (1,)) else (1,)
    weights = Rows("sample_weight", given, shape, model.dtype).require_finite()
    weights.require(lambda part: part >= 0, "a weight cannot be negative")
    return weights


def read_targets(model: Model, y: Any) -> Rows:
    y = y if target_names(y) is None else in_order("y", y, model.target_columns)
    y = y if hasattr(y, "shape") else as_numbers("y", y)
    loss, (*steps, outputs) = model.loss, model.shapes[-1]
    if math.prod(steps) > 1 and tuple(y.shape[1:]) in ((), (1,)):
        raise ValueError(
            f"y has one target for each row, but the output has shape {model.shapes[-1]} and needs one for "
            "each step. For one output a row, use return_sequences=False, global pooling or Flatten"
        )
    targets = Rows("y", y, _target_shape(model, tuple(y.shape[1:])), model.dtype).require_finite()
    if isinstance(loss, CrossEntropy) and targets.shape[-1] == 1:
        ignored = np.nan if loss.ignore_class is None else loss.ignore_class
        hint = "; CrossEntropy(ignore_class=...) skips one other" if np.isnan(ignored) else ""
        targets.require(
            lambda part: (part >= 0) & (part < outputs) & (part == np.floor(part)) | (part == ignored),
            f"with {outputs} outputs, a label is a whole number from 0 to {outputs - 1}{hint}",
        )
    elif isinstance(loss, CrossEntropy | BinaryCrossEntropy):
        targets.require(lambda part: (part >= 0) & (part <= 1), "a target probability lies between 0 and 1")
        if isinstance(loss, CrossEntropy):
            if loss.ignore_class is not None:
                raise ValueError("ignore_class needs class numbers as targets, not one-hot rows")
            targets.require(
                lambda part: np.abs(part.reshape(len(part), -1, outputs).sum(axis=2) - 1) < 1e-3,
                "a row of targets sums to 1" + "; give a padded step any class" * bool(steps),
            )
    return targets


def are_plain_targets(model: Model, y: Array) -> bool:
    """A quick test of an array of the right shape. Those that fail may still pass `read_targets`."""
    loss = model.loss
    if isinstance(loss, CrossEntropy):
        is_numbered = y.dtype.kind in "iu" and y.size == len(y) * math.prod(model.shapes[-1][:-1])
        return is_numbered and -(loss.ignore_class == -1) <= int(y.min()) and y.max() < model.shapes[-1][-1]
    return not isinstance(loss, BinaryCrossEntropy) or (y.min() >= 0 and y.max() <= 1)


def _target_shape(model: Model, given: Shape) -> Shape:
    """The output's, except that its last axis may be one class number, or anything for a user's loss."""
    loss, steps, outputs = model.loss, model.shapes[-1][:-1], model.shapes[-1][-1]
    if isinstance(loss, CrossEntropy):
        if outputs == 1:
            raise ValueError("CrossEntropy needs an output for each class; with one, use BinaryCrossEntropy")
        return (*steps, 1 if given in (steps, (*steps, 1)) else outputs)
    author = next(kind for kind in type(loss).__mro__ if "value" in vars(kind))
    if is_built_in(author) or isinstance(loss, ClassLoss):
        return (*steps, outputs)
    return (*steps, max(given[-1], 1) if len(given) > len(steps) else 1)
