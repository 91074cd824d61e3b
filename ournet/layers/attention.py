"""Self-attention."""

import math
import operator
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from ournet.checks.settings import flag, number, whole_number
from ournet.initializers import initialize
from ournet.layers.activations import Softmax
from ournet.layers.affine import WithKernel
from ournet.layers.base import Mask, Mode, Parameter
from ournet.layers.dense import dense_backward, dense_forward, dense_gradients
from ournet.layers.dropout import survivors, thinned
from ournet.layers.recurrent import require_sequence
from ournet.support.arrays import Array, Arrays, Shape

SOFTMAX = Softmax()
HIDDEN = -1e9  # a score whose exponential is 0. Unlike −∞, a whole row of them gives no NaN


class Attended(NamedTuple):
    x: Array
    queries: Array  # (rows, heads, steps, key_dim), as are the next two
    keys: Array
    values: Array
    visible: Array | None  # whether each step may look at each other
    attention: Array  # (rows, heads, steps, steps)
    factors: Array | None  # of dropout
    mixed: Array  # (rows, steps, heads × key_dim)


@dataclass(frozen=True)
class MultiHeadAttention(WithKernel):
    """Each step takes a weighted mean of all steps' values: softmax(QKᵀ / √key_dim) V, in each head.

    Q, K and V are dense layers on the input. A fourth one mixes the heads' results.
    """

    num_heads: int
    key_dim: int
    dropout: float = field(default=0.0, kw_only=True)
    use_causal_mask: bool = field(default=False, kw_only=True)

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Attended]:
        *projections, output = self._dense_layers(params)
        queries, keys, values = (self._by_head(dense_forward(x, layer)) for layer in projections)
        visible = self._visible(x.shape[1], mode.mask)
        scores = queries @ keys.mT * (1 / math.sqrt(self.key_dim))
        attention = SOFTMAX.function(scores if visible is None else np.where(visible, scores, HIDDEN))
        if self.dropout:  # Keras then gives a padded step no attention at all, in place of an even spread
            attention = thinned(attention, visible)
        factors = survivors(attention, self.dropout, mode)
        mixed = self._side_by_side(thinned(attention, factors) @ values)
        saved = Attended(x, queries, keys, values, visible, attention, factors, mixed)
        return dense_forward(mixed, output), saved

    def _to_projections(self, delta: Array, params: Arrays, saved: Attended) -> list[Array]:
        """The deltas of Q, K and V. In each product AB, A gets δBᵀ and B gets Aᵀδ, as in Eq. 13 and 14."""
        to_mixed = self._by_head(dense_backward(delta, self._dense_layers(params)[-1][0]))
        to_values = thinned(saved.attention, saved.factors).mT @ to_mixed
        to_attention = thinned(to_mixed @ saved.values.mT, saved.factors)
        to_scores = SOFTMAX.chain(to_attention, saved.attention, saved.attention)
        to_scores = thinned(to_scores, saved.visible) * (1 / math.sqrt(self.key_dim))
        to_queries, to_keys = to_scores @ saved.keys, to_scores.mT @ saved.queries
        return [self._side_by_side(each) for each in (to_queries, to_keys, to_values)]

    def backpropagate(self, delta: Array, params: Arrays, saved: Attended) -> tuple[Array, Arrays]:
        deltas = self._to_projections(delta, params, saved)
        pairs = [*((each, saved.x) for each in deltas), (delta, saved.mixed)]
        flat = chain(*(dense_gradients(each, x, self.use_bias) for each, x in pairs))
        gradients = tuple(each.reshape(param.shape) for each, param in zip(flat, params, strict=True))
        return self._input_delta(deltas, params), gradients

    def backward(self, delta: Array, params: Arrays, saved: Attended) -> Array:
        return self._input_delta(self._to_projections(delta, params, saved), params)

    def _input_delta(self, deltas: list[Array], params: Arrays) -> Array:
        kernels = (layer[0] for layer in self._dense_layers(params))
        return reduce(operator.add, map(dense_backward, deltas, kernels))

    def _visible(self, steps: int, mask: Mask) -> Array | None:
        """Padding neither looks nor is seen. With a causal mask, no step sees a later one."""
        earlier = np.tri(steps, dtype=bool) if self.use_causal_mask else None
        if mask is None:
            return earlier
        real = mask[:, None, :, None] & mask[:, None, None, :]
        return real if earlier is None else real & earlier

    def _by_head(self, x: Array) -> Array:
        return x.reshape(*x.shape[:2], self.num_heads, self.key_dim).swapaxes(1, 2)

    def _side_by_side(self, x: Array) -> Array:
        return x.swapaxes(1, 2).reshape(len(x), x.shape[2], -1)

    def _dense_layers(self, params: Arrays) -> list[Arrays]:
        """Keras gives the heads an axis of their own. Without it, these are four plain kernels and biases."""
        count, width = len(params) // 4, self.num_heads * self.key_dim
        shapes = [(-1, width)] * 3 + [(width, -1)]
        layers = (params[start : start + count] for start in range(0, len(params), count))
        return [
            (kernel.reshape(shape), *(each.reshape(-1) for each in bias))
            for (kernel, *bias), shape in zip(layers, shapes, strict=True)
        ]

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("num_heads", whole_number)
        self.check("key_dim", whole_number)
        self.check("dropout", number, 0, 1)
        self.check("use_causal_mask", flag)

    def output_shape(self, input_shape: Shape) -> Shape:
        require_sequence(input_shape)
        return input_shape

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        features, heads, width = (
            input_shape[-1],
            (self.num_heads, self.key_dim),
            self.num_heads * self.key_dim,
        )
        projection = self._declared((features, *heads), heads, (features, width))
        return projection * 3 + self._declared((*heads, features), (features,), (width, features))

    def _declared(self, kernel_shape: Shape, bias_shape: Shape, matrix: Shape) -> tuple[Parameter, ...]:
        kernel, *bias = self.kernel_and_bias(kernel_shape, bias_shape)
        return kernel._replace(initializer=partial(self._drawn_as, matrix)), *bias

    def _drawn_as(self, matrix: Shape, shape: Shape, rng: Any) -> Array:
        return initialize(self.kernel_initializer, matrix, rng)
