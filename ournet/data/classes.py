"""What goes by the targets' classes: their weights, and the validation split."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ournet.checks.settings import number
from ournet.data.reading import Data
from ournet.data.rows import Rows
from ournet.losses import BinaryCrossEntropy, CrossEntropy
from ournet.model.architecture import Model
from ournet.support.arrays import Array


def class_numbers(model: Model, targets: Rows) -> Array | None:
    """The class of each row or step, if it has just one."""
    *steps, width = targets.shape
    if not (
        isinstance(model.loss, CrossEntropy) or (isinstance(model.loss, BinaryCrossEntropy) and width == 1)
    ):
        return None
    parts = (part.reshape(len(part), *steps, width) for _, part in targets.scan())
    numbers = [part.argmax(axis=-1) if width > 1 else np.rint(part[..., 0]) for part in parts]
    return np.concatenate(numbers).astype(np.intp)


def with_class_weights(model: Model, data: Data, class_weight: Any, counted: Array | None = None) -> Data:
    """As in Keras, a class that is not named weighs 1.

    "balanced" gives each class the same total weight, among the rows and steps that are `counted`.
    """
    classes = class_numbers(model, data.y)
    if classes is None:
        raise ValueError("class_weight needs one class for each row or step; use sample_weight")
    table = np.ones(max(model.shapes[-1][-1], 2))
    known = (classes >= 0) & (classes < len(table))  # all but an ignored class
    classes, own = classes * known, step_weights(data, classes.shape) * known
    if isinstance(class_weight, Mapping):
        for label, weight in class_weight.items():
            if label not in range(len(table)):
                raise ValueError(
                    f"class_weight names class {label!r}, but classes run from 0 to {len(table) - 1}"
                )
            table[int(label)] = number(f"the weight of class {label}", weight)
    elif isinstance(class_weight, str) and class_weight == "balanced":
        rows = data.rows(slice(None))
        shares = own if counted is None else own * counted
        totals = np.bincount(classes[rows].ravel(), shares[rows].ravel(), len(table))
        table[totals > 0] = totals.sum() / (np.count_nonzero(totals) * totals[totals > 0])
    else:
        raise ValueError(
            f'class_weight must be "balanced" or a dictionary such as {{0: 1, 1: 5}}, not {class_weight!r}'
        )
    weights = Rows("class_weight", table[classes] * own, classes.shape[1:] or (1,), model.dtype)
    return data._replace(weights=weights.require_finite())


def step_weights(data: Data, shape: tuple[int, ...], rows: slice | Array = slice(None)) -> Array:
    """The sample weights of `rows`, with one for each step: `shape` is (rows, *steps)."""
    weights = np.ones((1, 1)) if data.weights is None else data.weights[rows]
    return np.broadcast_to(weights.reshape((*weights.shape, *(1,) * len(shape))[: len(shape)]), shape)


def split(model: Model, data: Data, fraction: float, seed: int, shuffle: bool) -> tuple[Data, Data]:
    """Training and validation rows. The latter come from each class in proportion, or from the end."""
    count = round(data.size * fraction)
    if not 0 < count < data.size:
        raise ValueError(f"validation_split={fraction} of {data.size} rows leaves one side with none")
    classes = class_numbers(model, data.y) if len(data.y.shape) == 1 else None
    held_out = np.zeros(data.size, bool)
    if shuffle:
        order = np.random.default_rng([seed, 2]).permutation(data.size)
        if classes is not None:
            order = order[np.argsort(classes[order], kind="stable")]
        held_out[order[((np.arange(count) + 0.5) * (data.size / count)).astype(np.intp)]] = True
    else:
        held_out[-count:] = True
        classes = _marked_classes(data.y) if classes is None else classes
        if classes is not None and _are_sorted(classes, count):
            raise ValueError(
                "with shuffle=False, validation_split holds out the last rows, but these rows are sorted by "
                "class: pass shuffle=True, or validation_data"
            )
    return data._replace(subset=np.flatnonzero(~held_out)), data._replace(subset=np.flatnonzero(held_out))


def _marked_classes(targets: Rows) -> Array | None:
    """Whatever the loss, one-hot rows are classes, and so is one column of 0 and 1."""
    numbers = []
    for _, part in targets.scan():
        is_one_hot = part.shape[1] == 1 or (part.sum(axis=1) == 1).all()
        if len(targets.shape) > 1 or not (is_one_hot and ((part == 0) | (part == 1)).all()):
            return None
        numbers.append(part @ np.arange(1, part.shape[1] + 1))
    return np.concatenate(numbers)


def _are_sorted(classes: Array, held_out: int) -> bool:
    """Whether each class lies in one run, or so nearly that most held-out rows are of a barely seen class."""
    kinds, numbers = np.unique(classes, return_inverse=True)
    if 1 < len(kinds) == np.count_nonzero(np.diff(numbers)) + 1:
        return True
    last, rest = (
        np.bincount(part, None, len(kinds)) / len(part) for part in np.split(numbers, [-held_out])[::-1]
    )
    # Many rare classes can do that by chance, but not in long runs.
    in_runs = np.mean(np.diff(numbers) == 0) > 0.75
    return bool(in_runs and last[rest < last / 20].sum() > 0.5)
