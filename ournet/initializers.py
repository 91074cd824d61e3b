"""Initial weights, drawn from the distributions that Keras uses."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from ournet.support.arrays import Array, Shape

VARIANCES: dict[str, Callable[[int, int], float]] = {
    "glorot": lambda fan_in, fan_out: 2 / (fan_in + fan_out),
    "he": lambda fan_in, fan_out: 2 / fan_in,
    "lecun": lambda fan_in, fan_out: 1 / fan_in,
}
INITIALIZERS = (
    *("zeros", "ones", "uniform", "orthogonal"),
    *(f"{rule}_{form}" for rule in VARIANCES for form in ("uniform", "normal")),
)
Initializer = str | Callable[[Shape, "np.random.Generator"], Array]

# The standard deviation that is left when a unit normal is cut at ±2.
TRUNCATED_DEVIATION = 0.87962566103423978


def initialize(name: Initializer, shape: Shape, rng: np.random.Generator) -> Array:
    """Draw in float64, so that a seed gives float32 and float64 networks the same start."""
    if callable(name):
        return np.reshape(name(shape, rng), shape)
    if name in ("zeros", "ones"):
        return np.full(shape, float(name == "ones"))
    if name == "uniform":
        return rng.uniform(-0.05, 0.05, shape)
    if name == "orthogonal":
        return orthogonal(math.prod(shape[:-1]), shape[-1], rng).reshape(shape)
    rule, form = name.split("_")
    variance = VARIANCES[rule](*fans(shape))
    if form == "uniform":
        limit = math.sqrt(3 * variance)
        return rng.uniform(-limit, limit, shape)
    return truncated_normal(shape, rng) * (math.sqrt(variance) / TRUNCATED_DEVIATION)


def fans(shape: Shape) -> tuple[int, int]:
    """How many inputs feed one output, and how many outputs one input feeds."""
    *window, inputs, outputs = shape if len(shape) > 1 else (math.prod(shape),) * 2
    return inputs * math.prod(window), outputs * math.prod(window)


def orthogonal(rows: int, columns: int, rng: np.random.Generator) -> Array:
    """Multiplying by it keeps lengths, so a state neither grows nor fades from step to step."""
    q, r = np.linalg.qr(rng.standard_normal((max(rows, columns), min(rows, columns))))
    q = q * np.sign(np.diag(r))
    return q.T if rows < columns else q


def truncated_normal(shape: Shape, rng: np.random.Generator) -> Array:
    values = rng.standard_normal(shape)
    while (outside := np.abs(values) > 2).any():
        values[outside] = rng.standard_normal(outside.sum())
    return values
