"""The layers and losses in PyTorch. Images stay NHWC, which PyTorch sees as its fast channels-last layout."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from experiments.contenders import forward
from experiments.contenders.base import Unsupported
from experiments.contenders.forward import activations, each
from experiments.contenders.parts import kind

# Keras's kernels are (*window, in, out); these axes give PyTorch's order.
_KERNEL_AXES = {2: (1, 0), 3: (2, 0, 1), 4: (3, 2, 0, 1)}
_AS_IN_KERAS = ("Embedding", "PositionEmbedding", "MultiHeadAttention")
# The functions behind `torch.nn`'s recurrent modules.
_CELLS = {
    ("SimpleRNN", "tanh"): torch.rnn_tanh,
    ("SimpleRNN", "relu"): torch.rnn_relu,
    ("GRU", "tanh"): torch.gru,
    ("LSTM", "tanh"): torch.lstm,
}


def _padded(x: Any, margins: Any, value: float = 0.0) -> Any:
    sides = [side for both in reversed(margins) for side in both]
    return functional.pad(x, (0, 0, *sides), value=value) if any(sides) else x


def _slid(function: Callable[..., Any], layer: Any, x: Any, *arguments: Any, fill: float = 0.0) -> Any:
    """PyTorch's `function` on a channels-first view, with Keras's padding."""
    if layer.padding != "valid":
        x = _padded(x, layer.windows(x.shape[1:]).padding, fill)
    return function(x.movedim(-1, 1), *arguments).movedim(1, -1)


def _convolve_1d(run: Pass, layer: Any, x: Any, kernel: Any, bias: Any = None) -> Any:
    """Patches by slices, then a product: on a CPU that beats `conv1d`."""
    windows = layer.windows(x.shape[1:])
    x = _padded(x, windows.padding)
    cells = [x[places] for places in windows.visited()]
    return functional.linear(torch.cat(cells, -1), kernel.flatten(1), bias)


def _convolve_2d(run: Pass, layer: Any, x: Any, kernel: Any, bias: Any = None) -> Any:
    return _slid(functional.conv2d, layer, x, kernel, bias, layer.strides, 0, layer.dilation_rate)


def _convolve_transposed(run: Pass, layer: Any, x: Any, kernel: Any, bias: Any = 0) -> Any:
    full = functional.conv_transpose2d(
        x.movedim(-1, 1), kernel, None, layer.strides, 0, 0, 1, layer.dilation_rate
    )
    return _padded(full.movedim(1, -1), forward.uncropped(layer, x)) + bias


def _max_pool(run: Pass, layer: Any, x: Any) -> Any:
    function = functional.max_pool1d if x.ndim == 3 else functional.max_pool2d
    return _slid(function, layer, x, layer.pool_size, layer.strides, fill=-np.inf)


def _average_pool(run: Pass, layer: Any, x: Any) -> Any:
    function = functional.avg_pool1d if x.ndim == 3 else functional.avg_pool2d
    means = _slid(function, layer, x, layer.pool_size, layer.strides)
    if layer.padding == "same":  # only real cells count
        return means / _slid(function, layer, torch.ones_like(x[:1, ..., :1]), layer.pool_size, layer.strides)
    return means


def _batch_normalize(run: Pass, layer: Any, x: Any, gamma: Any, beta: Any, mean: Any, variance: Any) -> Any:
    if run.mask is not None:  # PyTorch's own takes no mask
        return forward.batch_normalize(run, layer, x, gamma, beta, mean, variance)
    training = run.training and layer.trainable
    # PyTorch averages the unbiased variance and Keras the biased one, so convert on the way in and out.
    count = x.numel() // x.shape[-1]
    unbias = count / max(count - 1, 1) if training else 1.0
    moving = variance * unbias
    x = functional.batch_norm(
        x.movedim(-1, 1), mean, moving, gamma, beta, training, 1 - layer.momentum, layer.epsilon
    )
    torch.div(moving, unbias, out=variance)
    return x.movedim(1, -1)


def _embed(run: Pass, layer: Any, x: Any, table: Any) -> Any:
    run.mask = x != 0 if layer.mask_zero else None
    return functional.embedding(x.long(), table)


def _recur(run: Pass, layer: Any, x: Any, kernel: Any, recurrent: Any, *bias: Any) -> Any:
    if (kind(layer), layer.activation) not in _CELLS:
        raise Unsupported(f"{kind(layer)} with the activation {layer.activation}")
    if run.training and layer.dropout:
        x = x * run.dropped(torch.ones_like(x[:, :1]), layer.dropout)
    mask = run.mask
    if layer.go_backwards:
        x, mask = x.flip(1), None if mask is None else mask.flip(1)
    if mask is not None:  # the kernels take no mask, so the real steps go first
        x = x.take_along_dim((~mask).argsort(dim=1, stable=True)[..., None], 1)
    if bias:  # Keras has a second one only in a GRU
        bias = bias[0].unbind(1) if kind(layer) == "GRU" else (bias[0], torch.zeros_like(bias[0]))
    zeros = x.new_zeros(1, len(x), layer.units)
    start, weights = (zeros, zeros) if kind(layer) == "LSTM" else zeros, (kernel, recurrent, *bias)
    function = _CELLS[kind(layer), layer.activation]
    y, last, *_ = function(x, start, weights, bool(bias), 1, 0.0, run.training, False, True)
    if mask is None:
        return y if layer.return_sequences else last[0]
    y = _padded(y, [(1, 0)]).take_along_dim(mask.cumsum(1)[..., None], 1)  # the latest real step's output
    return y if layer.return_sequences else y[:, -1]


def _attend(run: Pass, layer: Any, x: Any, *weights: Any) -> Any:
    kernels, biases = (weights[::2], weights[1::2]) if layer.use_bias else (weights, [None] * 4)
    q, k, v = (
        functional.linear(x, kernel.flatten(1).T, None if bias is None else bias.flatten())
        .unflatten(2, (layer.num_heads, -1))
        .transpose(1, 2)
        for kernel, bias in zip(kernels[:3], biases, strict=False)
    )
    visible, causal = None, layer.use_causal_mask
    if run.mask is not None:
        real, visible = run.mask[:, None, :, None], run.mask[:, None, None]
        visible = visible & torch.ones(x.shape[1], x.shape[1], dtype=torch.bool).tril() if causal else visible
        q, visible, causal = q * real, visible | ~real, False  # padding looks at every step alike
    mixed = functional.scaled_dot_product_attention(q, k, v, visible, layer.dropout * run.training, causal)
    if layer.dropout and run.mask is not None:  # only then does Keras give padding no attention at all
        mixed = mixed * real
    return functional.linear(mixed.transpose(1, 2).flatten(2), kernels[3].flatten(0, 1).T, biases[3])


class Pass(forward.Pass):
    xp = torch
    layers = forward.SHARED | {
        **activations(
            ReLU=torch.relu, Sigmoid=torch.sigmoid, Softmax=lambda x: x.softmax(-1), Tanh=torch.tanh
        ),
        **activations(SiLU=functional.silu, Softplus=functional.softplus, GELU=functional.gelu),
        "LeakyReLU": lambda run, layer, x: functional.leaky_relu(x, layer.negative_slope),
        "ELU": lambda run, layer, x: functional.elu(x, layer.alpha),
        "Dense": lambda run, layer, x, *weights: functional.linear(x, *weights),
        "BatchNormalization": _batch_normalize,
        "LayerNormalization": lambda run, layer, x, *weights: torch.layer_norm(
            x, x.shape[-1:], *weights, layer.epsilon
        ),
        "Conv1D": _convolve_1d,
        "Conv2D": _convolve_2d,
        "Conv2DTranspose": _convolve_transposed,
        "ZeroPadding1D": lambda run, layer, x: _padded(x, [layer.padding]),
        **each(_max_pool, "MaxPooling1D", "MaxPooling2D"),
        **each(_average_pool, "AveragePooling1D", "AveragePooling2D"),
        "Embedding": _embed,
        **each(_recur, "SimpleRNN", "GRU", "LSTM"),
        "MultiHeadAttention": _attend,
    }

    def dropped(self, x: Any, rate: float) -> Any:
        return functional.dropout(x, rate, self.training)

    def remember(self, *state: Any) -> None:
        self.weights[self.at.stop - len(state) : self.at.stop] = [array.detach() for array in state]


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


def counted_rows(loss: Any, output: Any, y: Any, mask: Any) -> tuple[Any, Any]:
    """Each step as a row of its own, without padding and ignored classes."""
    if (ignored := getattr(loss, "ignore_class", None)) is not None:
        mask = (y != ignored) & (True if mask is None else mask)
    if mask is not None:
        return output[mask], y[mask]
    return (output.flatten(0, -2), y.flatten(0, output.ndim - 2)) if output.ndim > 2 else (output, y)


def to_torch(layer: Any, weight: np.ndarray) -> Any:
    layout = torch.channels_last if weight.ndim == 4 else torch.contiguous_format
    return (
        torch.from_numpy(_swap_gates(layer, weight)).permute(_axes(layer, weight)).clone(memory_format=layout)
    )


def from_torch(layer: Any, weight: Any) -> np.ndarray:
    return _swap_gates(layer, weight.detach().numpy().transpose(np.argsort(_axes(layer, weight)))).copy()


def _axes(layer: Any, weight: Any) -> tuple[int, ...]:
    return (
        tuple(range(weight.ndim))
        if weight.ndim < 2 or kind(layer) in _AS_IN_KERAS
        else _KERNEL_AXES[weight.ndim]
    )


def _swap_gates(layer: Any, weight: np.ndarray) -> np.ndarray:
    """A GRU has its update gate first in Keras, and second in PyTorch."""
    if kind(getattr(layer, "layer", layer)) != "GRU":
        return weight
    first, second, third = np.split(weight, 3, axis=-1)
    return np.concatenate([second, first, third], axis=-1)
