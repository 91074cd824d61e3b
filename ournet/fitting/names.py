"""Keras's names for losses and optimizers with their default settings."""

from collections.abc import Mapping
from typing import Any

from ournet import losses, optimizers
from ournet.checks.settings import one_of

LOSSES = {
    **dict.fromkeys(("mse", "mean_squared_error"), losses.MeanSquaredError()),
    **dict.fromkeys(("mae", "mean_absolute_error"), losses.MeanAbsoluteError()),
    "huber": losses.Huber(),
    "binary_crossentropy": losses.BinaryCrossEntropy(),
    **dict.fromkeys(("categorical_crossentropy", "sparse_categorical_crossentropy"), losses.CrossEntropy()),
}
OPTIMIZERS = {
    kind.__name__.lower(): kind()
    for kind in (optimizers.SGD, optimizers.Adagrad, optimizers.RMSprop, optimizers.Adam, optimizers.AdamW)
}


def by_name(setting: str, part: Any, known: Mapping[str, Any]) -> Any:
    return known[one_of(setting, part.lower(), known)] if isinstance(part, str) else part
