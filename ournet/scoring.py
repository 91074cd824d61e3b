"""A batch's loss: the mean of a `Loss` over the rows, or over all their steps, with weights and masks."""

from typing import Any, NamedTuple

import numpy as np

from ournet.layers.base import Mask
from ournet.losses import ClassLoss, CrossEntropy, Loss
from ournet.support.arrays import Array


class Batch(NamedTuple):
    x: Array
    y: Array  # shaped like the output, or with one class number in place of its last axis
    weights: Array | None = None  # (rows, 1), or (rows, steps)


class Score(NamedTuple):
    loss: Any  # without penalties
    accuracy: Any  # None unless the loss is for classes
    count: Any  # what the total loss was divided by
    weights: Array | None  # of each row's or step's loss; 0 where it is ignored
    target: Any = None


def score(loss: Loss, output: Array, batch: Batch, mask: Mask) -> Score:
    target = as_target(loss, batch.y, output)
    return mean_score(loss, batch, mask, *row_scores(loss, output, target))._replace(target=target)


def row_scores(loss: Loss, output: Array, target: Array) -> list[Array]:
    """Each row's or step's loss and, for classes, whether it is right."""
    losses = loss.value(output, target)
    return [losses, loss.correct(output, target)] if isinstance(loss, ClassLoss) else [losses]


def mean_score(loss: Loss, batch: Batch, mask: Mask, losses: Array, correct: Array | None = None) -> Score:
    """As in Keras, weights scale only the loss, while padding and ignored classes do not count at all."""
    weights = (
        None
        if batch.weights is None
        else batch.weights.reshape((*batch.weights.shape, *(1,) * losses.ndim)[: losses.ndim])
    )
    count, scored = loss.count_rows(losses, weights), losses.size
    if (counted := what_counts(loss, batch.y, mask)) is not None:
        real = counted.astype(batch.y.dtype)
        weights = real if weights is None else weights * real
        correct = None if correct is None else correct * real
        count = scored = np.maximum(real.sum(), 1)
    total = (losses if weights is None else losses * weights).sum()
    return Score(total / count, None if correct is None else correct.sum() / scored, count, weights)


def output_delta(loss: Loss, output: Array, scored: Score) -> Array:
    """∂L/∂output. L is a mean, so each row's derivative counts 1 / count."""
    delta = loss.gradient(output, scored.target) / scored.count
    return delta if scored.weights is None else delta * scored.weights[..., None]


def as_target(loss: Loss, y: Array, output: Array) -> Array:
    """Turn class numbers into one-hot rows."""
    if not isinstance(loss, CrossEntropy) or y.shape == output.shape:
        return y
    return (y == np.arange(output.shape[-1], dtype=output.dtype)).astype(output.dtype)


def what_counts(loss: Loss, y: Array, mask: Mask) -> Mask:
    """False for each row or step that is padding or has the ignored class. None if all count."""
    if not isinstance(loss, CrossEntropy) or loss.ignore_class is None:
        return mask
    labelled = y[..., 0] != loss.ignore_class
    return labelled if mask is None else labelled & mask
