"""Scaling of inputs: fitted on the training rows, applied in place to both parts."""

from typing import Literal, get_args

import numpy as np

from experiments.datasets.dataset import DataError
from ournet import Normalization

Scaling = Literal["standard", "minmax", "divide255", "raw"]
CHUNK_VALUES = 2**17


def scale_in_place(train: np.ndarray, test: np.ndarray, scaling: Scaling) -> None:
    """Scale each feature of two float arrays. A feature that is constant in training is only shifted."""
    if scaling == "raw":
        return
    offset, spread = _fit(train, scaling)
    spread = np.where(spread > 0, spread, 1)
    for part in (train, test):
        part -= offset.astype(part.dtype)
        part /= spread.astype(part.dtype)


def scaled(
    values: np.ndarray, train: np.ndarray, test: np.ndarray, scaling: Scaling, dtype: str
) -> list[np.ndarray]:
    """Scaled copies of the `train` and `test` rows. Rounding comes last: float32 would flatten timestamps."""
    parts = [values[rows].astype(np.result_type(values, dtype), copy=False) for rows in (train, test)]
    if values.size:
        scale_in_place(parts[0], parts[1], scaling)
    return [part.astype(dtype, order="C", copy=False) for part in parts]


def _fit(train: np.ndarray, scaling: Scaling) -> tuple[np.ndarray, np.ndarray]:
    if scaling == "standard":
        return _mean_and_deviation(train)
    if scaling == "minmax":
        return train.min(axis=0), np.ptp(train, axis=0)
    if scaling == "divide255":
        return np.array(0), np.array(255)
    raise DataError(f"scaling must be one of {', '.join(get_args(Scaling))}, not {scaling!r}")


def _mean_and_deviation(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """In float64, a few rows at a time: `x.std` would copy the whole array."""
    first = x[0].astype(np.float64)  # measured from here, a constant feature has a deviation of exactly 0
    rows = max(1, CHUNK_VALUES // first.size)
    parts = ((x[start : start + rows] - first).reshape(-1, first.size) for start in range(0, len(x), rows))
    shift, variance = (values.reshape(first.shape) for values in Normalization().statistics(parts))
    return first + shift, np.sqrt(variance)
