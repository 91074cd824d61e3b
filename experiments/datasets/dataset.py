"""What every loader returns, and the error and size limit that they share."""

import math
from dataclasses import dataclass

import numpy as np

MAX_VALUES = 2**30  # per array: 4 GiB as float32
LARGEST_VALUE = float(np.finfo(np.float32).max)


class DataError(ValueError):
    """Data that is missing or unusable. The message is one line, written for the user."""


@dataclass(frozen=True, eq=False)
class Dataset:
    """Inputs are floats. Targets are class numbers of shape (rows,), or floats of shape (rows, outputs)."""

    x_train: np.ndarray
    y_train: np.ndarray
    x_test: np.ndarray
    y_test: np.ndarray
    name: str = ""
    class_names: tuple[str, ...] = ()  # empty for regression
    notes: tuple[str, ...] = ()  # how a user's file was understood
    standard: bool = True  # False if it stands in for a published set, and differs from it

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.x_train.shape[1:]


def check_size(shape: tuple[int, ...], source: object) -> None:
    """Refuse an array that is too large, before any memory is set aside for it."""
    if math.prod(max(size, 1) for size in shape) > MAX_VALUES:
        sizes = " x ".join(f"{size:,}" for size in shape)
        raise DataError(f"{source}: {sizes} values are more than the limit of {MAX_VALUES:,} per array")
