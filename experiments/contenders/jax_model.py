"""The network, its losses and its optimizers, written by hand in JAX."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from experiments.contenders.parts import kind, window

Weights = list[list[Any]]  # by layer


def _convolve(layer: Any, x: Any, kernel: Any, bias: Any = 0) -> Any:
    strides, layout = window(layer)[1], ("NHWC", "HWIO", "NHWC")
    return (
        lax.conv_general_dilated(x, kernel, strides, layer.padding.upper(), dimension_numbers=layout) + bias
    )


def _pool(layer: Any, x: Any, start: float, combine: Callable[..., Any]) -> Any:
    size, strides = window(layer)
    return lax.reduce_window(x, start, combine, (1, *size, 1), (1, *strides, 1), layer.padding.upper())


def _average_pool(layer: Any, x: Any) -> Any:
    real_cells = _pool(layer, jnp.ones_like(x[:1, :, :, :1]), 0.0, lax.add)
    return _pool(layer, x, 0.0, lax.add) / real_cells


def _normalize(layer: Any, x: Any, gamma: Any, beta: Any, mean: Any, variance: Any) -> Any:
    return (x - mean) * (gamma * lax.rsqrt(variance + layer.epsilon)) + beta


# Each takes the layer, its input and its weights, and acts as it does outside training.
LAYERS: dict[str, Callable[..., Any]] = {
    "Dense": lambda layer, x, kernel, bias=0: x @ kernel + bias,
    "ReLU": lambda layer, x: jax.nn.relu(x),
    "Sigmoid": lambda layer, x: jax.nn.sigmoid(x),
    "Softmax": lambda layer, x: jax.nn.softmax(x),
    "Tanh": lambda layer, x: jnp.tanh(x),
    "LeakyReLU": lambda layer, x: jnp.where(x > 0, x, layer.negative_slope * x),
    "ELU": lambda layer, x: jax.nn.elu(x, layer.alpha),
    "GELU": lambda layer, x: jax.nn.gelu(x, approximate=False),
    "SiLU": lambda layer, x: jax.nn.silu(x),
    "Dropout": lambda layer, x: x,
    "BatchNormalization": _normalize,
    "Flatten": lambda layer, x: x.reshape(len(x), -1),
    "Conv2D": _convolve,
    "MaxPooling2D": lambda layer, x: _pool(layer, x, -jnp.inf, lax.max),
    "AveragePooling2D": _average_pool,
}


def _huber(loss: Any, output: Any, y: Any) -> Any:
    error = jnp.abs(output - y)
    return jnp.where(error <= loss.delta, error**2 / 2, loss.delta * (error - loss.delta / 2)).mean()


LOSSES: dict[str, Callable[..., Any]] = {
    "MeanSquaredError": lambda loss, output, y: jnp.square(output - y).mean(),
    "MeanAbsoluteError": lambda loss, output, y: jnp.abs(output - y).mean(),
    "Huber": _huber,
    "CrossEntropy": lambda loss, logits, y: -(y * jax.nn.log_softmax(logits)).sum(axis=-1).mean(),
    "BinaryCrossEntropy": lambda loss, logits, y: (jax.nn.softplus(logits) - y * logits).mean(),
}

ACCURACIES: dict[str, Callable[..., Any]] = {
    "CrossEntropy": lambda logits, y: (logits.argmax(axis=-1) == y.argmax(axis=-1)).mean(),
    "BinaryCrossEntropy": lambda logits, y: ((logits > 0) == (y > 0.5)).mean(),
}


def predict(layers: list[Any], trained: Weights, moving: Weights, x: Any) -> Any:
    for layer, own, statistics in zip(layers, trained, moving, strict=True):
        x = LAYERS[kind(layer)](layer, x, *own, *statistics)
    return x


def forward(layers: list[Any], trained: Weights, moving: Weights, x: Any, seed: int, step: Any) -> Any:
    """The output in training, and the new moving statistics."""
    moved = list(moving)
    for index, layer in enumerate(layers):
        batch = []
        if kind(layer) == "BatchNormalization":
            axes = tuple(range(x.ndim - 1))
            batch = [x.mean(axes), x.var(axes)]
            moved[index] = [
                layer.momentum * old + (1 - layer.momentum) * new
                for old, new in zip(moving[index], batch, strict=True)
            ]
        elif kind(layer) == "Dropout":
            key = jax.random.fold_in(jax.random.key(seed), step * len(layers) + index)
            x = jnp.where(jax.random.bernoulli(key, 1 - layer.rate, x.shape), x / (1 - layer.rate), 0)
        x = LAYERS[kind(layer)](layer, x, *trained[index], *batch)
    return x, moved


def slot_count(optimizer: Any) -> int:
    """How many arrays of state the optimizer keeps for each weight."""
    return 2 if kind(optimizer) == "Adam" else 1 if optimizer.momentum else 0


def update(optimizer: Any, step: Any, rate: Any, weight: Any, gradient: Any, *slots: Any) -> tuple[Any, ...]:
    """The new weight, then its new slots. `step` counts from 1."""
    if kind(optimizer) == "Adam":
        mean = slots[0] + (1 - optimizer.beta_1) * (gradient - slots[0])
        square = slots[1] + (1 - optimizer.beta_2) * (gradient**2 - slots[1])
        t = step.astype(weight.dtype)
        rate = rate * jnp.sqrt(1 - optimizer.beta_2**t) / (1 - optimizer.beta_1**t)
        return weight - rate * mean / (jnp.sqrt(square) + optimizer.epsilon), mean, square
    if not slots:
        return (weight - rate * gradient,)
    velocity = optimizer.momentum * slots[0] - rate * gradient
    return weight + (
        optimizer.momentum * velocity - rate * gradient if optimizer.nesterov else velocity
    ), velocity
