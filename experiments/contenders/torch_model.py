"""The layers and losses in PyTorch. Images stay NHWC, which PyTorch sees as its fast channels-last layout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from experiments.contenders.parts import kind, window

# Keras's kernels are (in, out) and (height, width, in, out); these axes give PyTorch's order.
_KERNEL_AXES = {1: (0,), 2: (1, 0), 4: (3, 2, 0, 1)}


def _padded(layer: Any, x: Any, value: float = 0.0) -> Any:
    """An NCHW view. "same" padding puts its odd cell last, as in Keras."""
    if layer.padding == "same":
        rows, columns = (
            max((-(-length // stride) - 1) * stride + size - length, 0)
            for length, size, stride in zip(x.shape[1:3], *window(layer), strict=True)
        )
        sides = (0, 0, columns // 2, columns - columns // 2, rows // 2, rows - rows // 2)
        x = functional.pad(x, sides, value=value)
    return x.movedim(-1, 1)


def _convolve(layer: Any, x: Any, *weights: Any) -> Any:
    return functional.conv2d(_padded(layer, x), *weights, stride=window(layer)[1]).movedim(1, -1)


def _max_pool(layer: Any, x: Any) -> Any:
    return functional.max_pool2d(_padded(layer, x, -np.inf), *window(layer)).movedim(1, -1)


def _average_pool(layer: Any, x: Any) -> Any:
    means = functional.avg_pool2d(_padded(layer, x), *window(layer))
    if layer.padding == "same":  # only real cells count
        means = means / functional.avg_pool2d(
            _padded(layer, torch.ones_like(x[:1, :, :, :1])), *window(layer)
        )
    return means.movedim(1, -1)


def _normalize(layer: Any, x: Any, gamma: Any, beta: Any, mean: Any, variance: Any) -> Any:
    training = torch.is_grad_enabled()
    # PyTorch averages the unbiased variance and Keras the biased one, so convert on the way in and out.
    count = x.numel() // x.shape[-1]
    unbias = count / max(count - 1, 1) if training else 1.0
    moving = variance * unbias
    x = functional.batch_norm(
        x.movedim(-1, 1), mean, moving, gamma, beta, training, 1 - layer.momentum, layer.epsilon
    )
    torch.div(moving, unbias, out=variance)
    return x.movedim(1, -1)


# Each takes the layer, its input and its weights. It acts as in training while gradients are on.
LAYERS: dict[str, Callable[..., Any]] = {
    "Dense": lambda layer, x, *weights: functional.linear(x, *weights),
    "ReLU": lambda layer, x: torch.relu(x),
    "Sigmoid": lambda layer, x: torch.sigmoid(x),
    "Softmax": lambda layer, x: torch.softmax(x, -1),
    "Tanh": lambda layer, x: torch.tanh(x),
    "LeakyReLU": lambda layer, x: functional.leaky_relu(x, layer.negative_slope),
    "ELU": lambda layer, x: functional.elu(x, layer.alpha),
    "GELU": lambda layer, x: functional.gelu(x),
    "SiLU": lambda layer, x: functional.silu(x),
    "Dropout": lambda layer, x: functional.dropout(x, layer.rate, torch.is_grad_enabled()),
    "BatchNormalization": _normalize,
    "Flatten": lambda layer, x: x.flatten(1),
    "Conv2D": _convolve,
    "MaxPooling2D": _max_pool,
    "AveragePooling2D": _average_pool,
}

LOSSES: dict[str, Callable[..., Any]] = {
    "MeanSquaredError": lambda loss, output, y: functional.mse_loss(output, y),
    "MeanAbsoluteError": lambda loss, output, y: functional.l1_loss(output, y),
    "Huber": lambda loss, output, y: functional.huber_loss(output, y, delta=loss.delta),
    "CrossEntropy": lambda loss, logits, labels: functional.cross_entropy(logits, labels),
    "BinaryCrossEntropy": lambda loss, logits, y: functional.binary_cross_entropy_with_logits(logits, y),
}

CORRECT: dict[str, Callable[..., Any]] = {
    "CrossEntropy": lambda logits, labels: logits.argmax(-1) == labels,
    "BinaryCrossEntropy": lambda logits, y: (logits > 0) == (y > 0.5),
}


def forward(layers: list[Any], weights: list[list[Any]], x: Any) -> Any:
    for layer, own in zip(layers, weights, strict=True):
        x = LAYERS[kind(layer)](layer, x, *own)
    return x


def to_torch(weight: np.ndarray) -> Any:
    layout = torch.channels_last if weight.ndim == 4 else torch.contiguous_format
    return torch.from_numpy(weight).permute(_KERNEL_AXES[weight.ndim]).clone(memory_format=layout)


def from_torch(weight: Any) -> np.ndarray:
    return weight.detach().numpy().transpose(np.argsort(_KERNEL_AXES[weight.ndim])).copy()
