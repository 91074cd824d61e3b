"""One step of each recurrent layer, forwards and back. `recurrent.py` has the loops round them.

σ is the sigmoid, with derivative σ (1 − σ). `squash` is the layer's activation, which is tanh by default.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ournet.checks.settings import flag
from ournet.initializers import initialize
from ournet.layers.activations import ACTIVATIONS
from ournet.layers.base import Activation, Parameter
from ournet.layers.normalization import Rescaling
from ournet.layers.recurrent import Recurrent
from ournet.special import sigmoid
from ournet.support.arrays import Array, Arrays, Shape


class Cell(Recurrent):
    @property
    def squash(self) -> Activation:
        return (ACTIVATIONS[self.activation or "linear"] or (Rescaling(1),))[0]


class SimpleRNN(Cell):
    """h′ = tanh(xW + b + hU)"""

    gates = 1

    def step(self, from_x: Array, from_h: Array, state: Arrays) -> tuple[Arrays, Any]:
        total = from_x + from_h
        h = self.squash.function(total)
        return (h,), (total, h)

    def step_back(self, deltas: Arrays, saved: Any) -> tuple[Array, Array, Any]:
        to_total = self.squash.chain(deltas[0], *saved)
        return to_total, to_total, (None,)  # h acts only through U


class GRU(Cell):
    """h′ = z h + (1 − z) n: the update gate z chooses between the old state and a candidate n.

    z = σ(x_z + h_z), r = σ(x_r + h_r) and n = tanh(x_n + r h_n), for the thirds of xW + b₀ and of hU + b₁.
    """

    gates = 3

    def step(self, from_x: Array, from_h: Array, state: Arrays) -> tuple[Arrays, Any]:
        (h,) = state
        x_z, x_r, x_n = np.split(from_x, 3, axis=-1)
        h_z, h_r, h_n = np.split(from_h, 3, axis=-1)
        z, r = sigmoid(x_z + h_z), sigmoid(x_r + h_r)
        total = x_n + r * h_n
        n = self.squash.function(total)
        return (n + z * (h - n),), (h, h_n, z, r, total, n)

    def step_back(self, deltas: Arrays, saved: Any) -> tuple[Array, Array, Arrays]:
        (delta,), (h, h_n, z, r, total, n) = deltas, saved
        to_n = self.squash.chain(delta * (1 - z), total, n)
        to_z = delta * (h - n) * z * (1 - z)
        to_r = to_n * h_n * r * (1 - r)
        to_x = np.concatenate([to_z, to_r, to_n], axis=-1)
        to_h = np.concatenate([to_z, to_r, to_n * r], axis=-1)
        return to_x, to_h, (delta * z,)

    def two_layers(self, params: Arrays) -> tuple[Arrays, Arrays]:
        if not self.use_bias:
            return super().two_layers(params)
        kernel, recurrent, biases = params
        return (kernel, biases[0]), (recurrent, biases[1])

    def bias_parameter(self, usual: Parameter) -> Parameter:
        return usual._replace(shape=(2, *usual.shape))


@dataclass(frozen=True)
class LSTM(Cell):
    """c′ = f c + i g and h′ = o tanh(c′): gates decide what the memory c forgets, takes in and gives out.

    i, f, g and o are the quarters of xW + b + hU, through σ, σ, tanh and σ.
    """

    unit_forget_bias: bool = field(default=True, kw_only=True)
    gates, states = 4, 2

    def step(self, from_x: Array, from_h: Array, state: Arrays) -> tuple[Arrays, Any]:
        _, c = state
        sum_i, sum_f, sum_g, sum_o = np.split(from_x + from_h, 4, axis=-1)
        i, f, g, o = sigmoid(sum_i), sigmoid(sum_f), self.squash.function(sum_g), sigmoid(sum_o)
        next_c = f * c + i * g
        squashed = self.squash.function(next_c)
        return (o * squashed, next_c), (c, i, f, sum_g, g, o, next_c, squashed)

    def step_back(self, deltas: Arrays, saved: Any) -> tuple[Array, Array, Any]:
        (to_h, to_c), (c, i, f, sum_g, g, o, next_c, squashed) = deltas, saved
        to_c = to_c + self.squash.chain(to_h * o, next_c, squashed)  # c′ acts on h′, and on the next step
        to_i = to_c * g * i * (1 - i)
        to_f = to_c * c * f * (1 - f)
        to_g = self.squash.chain(to_c * i, sum_g, g)
        to_o = to_h * squashed * o * (1 - o)
        to_total = np.concatenate([to_i, to_f, to_g, to_o], axis=-1)
        return to_total, to_total, (None, to_c * f)  # h acts only through U

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("unit_forget_bias", flag)

    def bias_parameter(self, usual: Parameter) -> Parameter:
        return usual._replace(initializer=self._remembering_bias) if self.unit_forget_bias else usual

    def _remembering_bias(self, shape: Shape, rng: "np.random.Generator") -> Array:
        """A forget gate that starts open lets deltas reach far back from the first step of training."""
        bias = initialize(self.bias_initializer, shape, rng)
        bias[self.units : 2 * self.units] = 1
        return bias
