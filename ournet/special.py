"""Functions that layers and losses share, in forms that cannot overflow."""

import math
from functools import cache
from typing import Any

import numpy as np

from ournet.support.arrays import Array, primitive

MANY_ROWS = 2**14


@primitive
def sum_rows(x: Array) -> Array:
    """The sum over all axes but the last. NumPy adds one row at a time, which many rows need float64 for."""
    axes = 0 if x.ndim == 2 else tuple(range(x.ndim - 1))
    if x.size > MANY_ROWS * x.shape[-1]:
        return np.add.reduce(x, axes, np.float64).astype(x.dtype)
    return np.add.reduce(x, axes)


def sigmoid(x: Array) -> Array:
    """1 / (1 + e⁻ˣ), Eq. 15. For negative x, both parts are multiplied by eˣ."""
    small = np.exp(-np.abs(x))
    return np.maximum(small, x >= 0) / (1 + small)


def softmax(x: Array) -> Array:
    """eˣ / Σeˣ along each row, Eq. 20. Subtracting the row's maximum changes nothing."""
    powers = np.exp(x - x.max(axis=-1, keepdims=True))
    return powers / powers.sum(axis=-1, keepdims=True)


def log_softmax(x: Array) -> Array:
    shifted = x - x.max(axis=-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(axis=-1, keepdims=True))


def normal_cdf(x: Array) -> Array:
    """Φ(x). NumPy has no erf, so the tail is exp(−x²/2) times a polynomial in 1 / (1 + |x|/4)."""
    low, coefficients = _tail_polynomial(x.dtype.itemsize)
    t = (1 / (1 + np.abs(x) / 4) - low) * (2 / (1 - low)) - 1
    polynomial = t * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        polynomial = polynomial * t + coefficient
    tail = np.exp(-0.5 * np.square(x)) * polynomial
    return np.where(x < 0, tail, 1 - tail)


@cache
def _tail_polynomial(itemsize: int) -> tuple[float, list[float]]:
    """Interpolate Φ(−x) exp(x²/2) for x up to 9; beyond, the tail is below 1e-18."""
    low = 1 / (1 + 9 / 4)

    def scaled_tail(t: Array) -> Any:
        distances = 4 * (1 / (low + (t + 1) * (1 - low) / 2) - 1)
        return np.array([math.erfc(x / math.sqrt(2)) / 2 * math.exp(x * x / 2) for x in distances])

    series = np.polynomial.chebyshev.chebinterpolate(scaled_tail, 8 if itemsize == 4 else 17)
    return low, np.polynomial.chebyshev.cheb2poly(series)[::-1].tolist()
