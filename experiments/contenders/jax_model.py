"""The layers, losses and optimizers, written by hand in JAX."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from experiments.contenders import forward
from experiments.contenders.forward import activations, each
from experiments.contenders.parts import kind
from ournet.layers.attention import HIDDEN

NHWC = ("NHWC", "HWIO", "NHWC")


def _convolve_1d(run: Pass, layer: Any, x: Any, kernel: Any, bias: Any = 0) -> Any:
    """Patches by slices, then a product: on a CPU that beats XLA's convolution."""
    windows = layer.windows(x.shape[1:])
    x = jnp.pad(x, ((0, 0), *windows.padding, (0, 0)))
    cells = [x[places] for places in windows.visited()]
    return jnp.concatenate(cells, axis=-1) @ kernel.reshape(-1, layer.filters) + bias


def _convolve_2d(run: Pass, layer: Any, x: Any, kernel: Any, bias: Any = 0) -> Any:
    settings = layer.strides, layer.padding.upper(), None, layer.dilation_rate
    return lax.conv_general_dilated(x, kernel, *settings, NHWC) + bias


def _convolve_transposed(run: Pass, layer: Any, x: Any, kernel: Any, bias: Any = 0) -> Any:
    ends = zip(layer.kernel_size, layer.dilation_rate, forward.uncropped(layer, x), strict=True)
    padding = [[(size - 1) * dilation + end for end in both] for size, dilation, both in ends]
    return lax.conv_transpose(x, kernel, layer.strides, padding, layer.dilation_rate, NHWC, True) + bias


def _pool(layer: Any, x: Any, start: float, combine: Callable[..., Any]) -> Any:
    window = (1, *layer.pool_size, 1), (1, *layer.strides, 1)
    return lax.reduce_window(x, start, combine, *window, layer.padding.upper())


def _average_pool(run: Pass, layer: Any, x: Any) -> Any:
    return _pool(layer, x, 0.0, lax.add) / _pool(layer, jnp.ones_like(x[:1, ..., :1]), 0.0, lax.add)


def _layer_normalize(run: Pass, layer: Any, x: Any, gamma: Any, beta: Any) -> Any:
    return jax.nn.standardize(x, epsilon=layer.epsilon) * gamma + beta


def _embed(run: Pass, layer: Any, x: Any, table: Any) -> Any:
    run.mask = x != 0 if layer.mask_zero else None
    return table.at[x.astype(int)].get(mode="promise_in_bounds")


def _recur(run: Pass, layer: Any, x: Any, kernel: Any, recurrent: Any, bias: Any = 0) -> Any:
    """A scan over the steps, with the input's product taken before it."""
    bias, recurrent_bias = bias if jnp.ndim(bias) == 2 else (bias, 0)

    def squash(total: Any) -> Any:
        return run.layers[kind(layer.squash)](run, layer.squash, total)

    def cell(from_x: Any, h: Any, c: Any = None) -> tuple[Any, ...]:
        from_h = h @ recurrent + recurrent_bias
        if kind(layer) == "LSTM":
            i, f, g, o = jnp.split(from_x + from_h, 4, axis=-1)
            c = jax.nn.sigmoid(f) * c + jax.nn.sigmoid(i) * squash(g)
            return jax.nn.sigmoid(o) * squash(c), c
        if kind(layer) == "GRU":
            (x_z, x_r, x_n), (h_z, h_r, h_n) = jnp.split(from_x, 3, axis=-1), jnp.split(from_h, 3, axis=-1)
            z = jax.nn.sigmoid(x_z + h_z)
            return (z * h + (1 - z) * squash(x_n + jax.nn.sigmoid(x_r + h_r) * h_n),)
        return (squash(from_x + from_h),)

    def step(state: Any, inputs: Any) -> Any:
        from_x, real = inputs
        new = cell(from_x, *state)
        if real is not None:
            new = tuple(jnp.where(real[:, None], *both) for both in zip(new, state, strict=True))
        return new, new[0] if layer.return_sequences else None

    if run.training and layer.dropout:
        x = x * run.dropped(jnp.ones_like(x[:, :1]), layer.dropout)
    inputs = x.swapaxes(0, 1) @ kernel + bias, None if run.mask is None else run.mask.T
    start = (jnp.zeros((len(x), layer.units), x.dtype),) * layer.states
    state, outputs = lax.scan(step, start, inputs, reverse=layer.go_backwards)
    return outputs[:: -1 if layer.go_backwards else 1].swapaxes(0, 1) if layer.return_sequences else state[0]


def _attend(run: Pass, layer: Any, x: Any, *weights: Any) -> Any:
    """`jax.nn.dot_product_attention` is this on a CPU, but has no dropout, and a float32 softmax."""
    kernels, biases = (weights[::2], weights[1::2]) if layer.use_bias else (weights, [0] * 4)
    q, k, v = (jnp.einsum("bti,ihd->bthd", x, kernels[at]) + biases[at] for at in range(3))
    scores = jnp.einsum("bqhd,bkhd->bhqk", q, k) * layer.key_dim**-0.5
    if layer.use_causal_mask:
        scores = jnp.where(jnp.tri(x.shape[1], dtype=bool), scores, HIDDEN)
    if run.mask is not None:
        scores = jnp.where(run.mask[:, None, :, None] & run.mask[:, None, None], scores, HIDDEN)
    mixed = jnp.einsum("bhqk,bkhd->bqhd", run.dropped(jax.nn.softmax(scores), layer.dropout), v)
    if layer.dropout and run.mask is not None:  # only then does Keras give padding no attention at all
        mixed = mixed * run.mask[..., None, None]
    return jnp.einsum("bthd,hdo->bto", mixed, kernels[3]) + biases[3]


class Pass(forward.Pass):
    xp = jnp
    layers = forward.SHARED | {
        **activations(ReLU=jax.nn.relu, Sigmoid=jax.nn.sigmoid, Softmax=jax.nn.softmax, Tanh=jnp.tanh),
        **activations(SiLU=jax.nn.silu, Softplus=jax.nn.softplus, GELU=lambda x: jax.nn.gelu(x, False)),
        "LeakyReLU": lambda run, layer, x: jnp.where(x > 0, x, layer.negative_slope * x),
        "ELU": lambda run, layer, x: jax.nn.elu(x, layer.alpha),
        "Dense": lambda run, layer, x, kernel, bias=0: x @ kernel + bias,
        "BatchNormalization": forward.batch_normalize,
        "LayerNormalization": _layer_normalize,
        "Conv1D": _convolve_1d,
        "Conv2D": _convolve_2d,
        "Conv2DTranspose": _convolve_transposed,
        "ZeroPadding1D": lambda run, layer, x: jnp.pad(x, ((0, 0), layer.padding, (0, 0))),
        **each(lambda run, layer, x: _pool(layer, x, -jnp.inf, lax.max), "MaxPooling1D", "MaxPooling2D"),
        **each(_average_pool, "AveragePooling1D", "AveragePooling2D"),
        "Embedding": _embed,
        **each(_recur, "SimpleRNN", "GRU", "LSTM"),
        "MultiHeadAttention": _attend,
    }

    def __init__(self, weights: list[Any], seed: int = 0, step: Any = None) -> None:
        super().__init__(weights, training=step is not None)
        self.stream, self.step = 10_000 * seed, step

    def dropped(self, x: Any, rate: float) -> Any:
        if not (self.training and rate):
            return x
        self.stream += 1
        key = jax.random.fold_in(jax.random.key(self.stream), self.step)
        return jnp.where(jax.random.bernoulli(key, 1 - rate, x.shape), x / (1 - rate), 0)

    def remember(self, *state: Any) -> None:
        self.weights[self.at.stop - len(state) : self.at.stop] = state


def _huber(loss: Any, output: Any, y: Any) -> Any:
    error = jnp.abs(output - y)
    return jnp.where(error <= loss.delta, error**2 / 2, loss.delta * (error - loss.delta / 2))


# The terms of which each is the mean.
LOSSES: dict[str, Callable[..., Any]] = {
    "MeanSquaredError": lambda loss, output, y: jnp.square(output - y),
    "MeanAbsoluteError": lambda loss, output, y: jnp.abs(output - y),
    "Huber": _huber,
    "CrossEntropy": lambda loss, logits, y: -(y * jax.nn.log_softmax(logits)).sum(axis=-1, keepdims=True),
    "BinaryCrossEntropy": lambda loss, logits, y: jax.nn.softplus(logits) - y * logits,
}
CORRECT: dict[str, Callable[..., Any]] = {
    "CrossEntropy": lambda logits, y: (logits.argmax(axis=-1) == y.argmax(axis=-1))[..., None],
    "BinaryCrossEntropy": lambda logits, y: (logits > 0) == (y > 0.5),
}


def scores(loss: Any, output: Any, y: Any, counted: Any) -> list[Any]:
    """The loss, and for classes the accuracy."""
    if y.ndim < output.ndim:
        if loss.ignore_class is not None:
            counted = (y != loss.ignore_class) & (True if counted is None else counted)
        y = jax.nn.one_hot(y.astype(int), output.shape[-1], dtype=output.dtype)
    terms = [LOSSES[kind(loss)](loss, output, y)]
    terms += [CORRECT[kind(loss)](output, y)] if kind(loss) in CORRECT else []
    return [term.mean(where=None if counted is None else counted[..., None]) for term in terms]


def slot_count(optimizer: Any) -> int:
    """How many arrays of state the optimizer keeps for each weight."""
    return 2 if kind(optimizer) != "SGD" else 1 if optimizer.momentum else 0


def update(optimizer: Any, step: Any, rate: Any, weight: Any, gradient: Any, *slots: Any) -> tuple[Any, ...]:
    """The new weight, then its new slots. `step` counts from 1."""
    if kind(optimizer) != "SGD":
        if optimizer.weight_decay:
            weight = weight * (1 - optimizer.weight_decay * rate)
        mean = slots[0] + (1 - optimizer.beta_1) * (gradient - slots[0])
        square = slots[1] + (1 - optimizer.beta_2) * (gradient**2 - slots[1])
        t = step.astype(weight.dtype)
        rate = rate * jnp.sqrt(1 - optimizer.beta_2**t) / (1 - optimizer.beta_1**t)
        return weight - rate * mean / (jnp.sqrt(square) + optimizer.epsilon), mean, square
    if not slots:
        return (weight - rate * gradient,)
    velocity = optimizer.momentum * slots[0] - rate * gradient
    change = optimizer.momentum * velocity - rate * gradient if optimizer.nesterov else velocity
    return weight + change, velocity
