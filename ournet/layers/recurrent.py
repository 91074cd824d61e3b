"""Backpropagation through time. `cells.py` has what each kind of recurrent layer does in one step."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ournet.checks.settings import flag, number, one_of, whole_number
from ournet.initializers import INITIALIZERS
from ournet.layers.activations import ACTIVATIONS
from ournet.layers.affine import WithKernel
from ournet.layers.base import Mask, Mode, Named, Parameter
from ournet.layers.blocks import merged, merged_shape, shares
from ournet.layers.dense import dense_backward, dense_forward, dense_gradients
from ournet.layers.dropout import survivors, thinned
from ournet.layers.windows import require_axes
from ournet.regularizers import Regularizer, optional_regularizer
from ournet.support.arrays import Array, Arrays, Shape

MAX_STEPS = 20_000
MERGE_MODES = {"concat": "concatenate", "sum": "add", "mul": "multiply", "ave": "average"}


def require_sequence(input_shape: Shape) -> None:
    require_axes(input_shape, 1)
    if input_shape[0] > MAX_STEPS:
        raise ValueError(f"a sequence has {input_shape[0]:,} steps; the limit is {MAX_STEPS:,}")


class Unrolled(NamedTuple):
    """What a forward pass saves. The dictionaries go by step, in the order in which the steps ran."""

    x: Array  # after dropout
    factors: Array | None  # of that dropout
    mask: Mask
    earlier: dict[int, Array]  # the h that each step started from
    saved: dict[int, Any]  # by `step`


@dataclass(frozen=True)
class Recurrent(WithKernel):
    """Carries a state along (rows, steps, features). Its first array, h, is the output.

    Each step takes two sums: xₜW from the input, and hU from the step before. A padded step leaves the state
    as it is.
    """

    units: int
    activation: str | None = "tanh"
    return_sequences: bool = field(default=False, kw_only=True)
    go_backwards: bool = field(default=False, kw_only=True)
    dropout: float = field(default=0.0, kw_only=True)
    recurrent_initializer: str = field(default="orthogonal", kw_only=True)
    recurrent_regularizer: Regularizer | None = field(default=None, kw_only=True)
    gates: ClassVar[int]  # W and U have this many blocks of `units` columns
    states: ClassVar[int] = 1

    def step(self, from_x: Array, from_h: Array, state: Arrays) -> tuple[Arrays, Any]:
        """The next state, and what to save."""
        raise NotImplementedError

    def step_back(self, deltas: Arrays, saved: Any) -> tuple[Array, Array, Arrays]:
        """From the next state's deltas to those of `from_x`, `from_h` and, apart from hU, the state."""
        raise NotImplementedError

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Unrolled]:
        for_x, for_h = self.two_layers(params)
        factors = survivors(x[:, :1], self.dropout, mode)  # the same features drop out at every step
        x = thinned(x, factors)
        from_x = dense_forward(x, for_x)  # no step waits for another here, so one product serves them all
        state = (np.zeros((len(x), self.units), x.dtype),) * self.states
        outputs, earlier, saved = [], {}, {}
        for t in range(x.shape[1])[:: -1 if self.go_backwards else 1]:
            earlier[t] = state[0]
            following, saved[t] = self.step(from_x[:, t], dense_forward(state[0], for_h), state)
            state = unless_padding(mode.mask, t, following, state)
            outputs.append(state[0])
        y = np.stack(outputs, axis=1) if self.return_sequences else outputs[-1]
        return y, Unrolled(x, factors, mode.mask, earlier, saved)

    def through_time(self, delta: Array, params: Arrays, unrolled: Unrolled) -> tuple[Array, Array]:
        """The deltas of every step's two sums. h gets one delta as an output, and one from the next step."""
        zeros = (np.zeros((len(delta), self.units), delta.dtype),) * self.states
        deltas = zeros if self.return_sequences else (delta, *zeros[1:])
        to_x, to_h = {}, {}
        for turn, t in reversed(list(enumerate(unrolled.saved))):
            if self.return_sequences:
                deltas = (deltas[0] + delta[:, turn], *deltas[1:])
            reaching = unless_padding(unrolled.mask, t, deltas, zeros)
            to_x[t], to_h[t], (direct, *others) = self.step_back(reaching, unrolled.saved[t])
            through_kernel = dense_backward(to_h[t], params[1])
            earlier = (through_kernel if direct is None else through_kernel + direct, *others)
            deltas = unless_padding(unrolled.mask, t, earlier, deltas)
        return by_step(to_x), by_step(to_h)

    def backpropagate(self, delta: Array, params: Arrays, saved: Unrolled) -> tuple[Array, Arrays]:
        to_x, to_h = self.through_time(delta, params, saved)
        return self._input_delta(to_x, params, saved), self._gradients(to_x, to_h, params, saved)

    def backward(self, delta: Array, params: Arrays, saved: Unrolled) -> Array:
        return self._input_delta(self.through_time(delta, params, saved)[0], params, saved)

    def gradients(self, delta: Array, params: Arrays, saved: Unrolled) -> Arrays:
        return self._gradients(*self.through_time(delta, params, saved), params, saved)

    def _input_delta(self, to_x: Array, params: Arrays, saved: Unrolled) -> Array:
        return thinned(dense_backward(to_x, params[0]), saved.factors)

    def _gradients(self, to_x: Array, to_h: Array, params: Arrays, saved: Unrolled) -> Arrays:
        """All steps share W and U, so Eq. 14 sums over steps as it does over rows."""
        for_x, for_h = self.two_layers(params)
        kernel, *bias = dense_gradients(to_x, saved.x, len(for_x) > 1)
        recurrent, *second_bias = dense_gradients(to_h, by_step(saved.earlier), len(for_h) > 1)
        return kernel, recurrent, *([np.stack(bias + second_bias)] if second_bias else bias)

    def two_layers(self, params: Arrays) -> tuple[Arrays, Arrays]:
        """The parameters of the sum from x, and of the sum from h."""
        return (params[0], *params[2:]), (params[1],)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("units", whole_number)
        if self.activation is not None:
            self.check("activation", one_of, ACTIVATIONS)
        self.check("return_sequences", flag)
        self.check("go_backwards", flag)
        self.check("dropout", number, 0, 1)
        self.check("recurrent_initializer", one_of, INITIALIZERS)
        self.check("recurrent_regularizer", optional_regularizer)

    def output_shape(self, input_shape: Shape) -> Shape:
        require_sequence(input_shape)
        return (input_shape[0], self.units) if self.return_sequences else (self.units,)

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        width = self.gates * self.units
        kernel, *bias = self.kernel_and_bias((input_shape[-1], width), (width,))
        recurrent = Parameter((self.units, width), self.recurrent_initializer, self.recurrent_regularizer)
        return kernel, recurrent, *map(self.bias_parameter, bias)

    def bias_parameter(self, usual: Parameter) -> Parameter:
        return usual


def unless_padding(mask: Mask, t: int, values: Arrays, otherwise: Arrays) -> Arrays:
    if mask is None:
        return values
    real = mask[:, t, None]
    return tuple(np.where(real, value, other) for value, other in zip(values, otherwise, strict=True))


def by_step(arrays: dict[int, Array]) -> Array:
    return np.stack([arrays[t] for t in range(len(arrays))], axis=1)


@dataclass(frozen=True)
class Bidirectional(Named):
    """Runs a recurrent layer each way, with weights of its own, and merges the outputs step by step."""

    layer: Recurrent
    merge_mode: str = "concat"

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Any]:
        (one, first), (other, second) = self._both_ways(params)
        ahead, saved_ahead = one.forward(x, first, mode.inside(0, mode.mask))
        back, saved_back = other.forward(x, second, mode.inside(1, mode.mask))
        outputs = [ahead, self._turned(back)]
        y = self._without_padding(merged(MERGE_MODES[self.merge_mode], outputs), mode.mask)
        return y, (outputs, saved_ahead, saved_back)

    def backpropagate(self, delta: Array, params: Arrays, saved: Any) -> tuple[Array, Arrays]:
        (one, first), (other, second) = self._both_ways(params)
        outputs, saved_ahead, saved_back = saved
        delta = self._without_padding(delta, saved_ahead.mask)
        ahead, back = shares(MERGE_MODES[self.merge_mode], delta, outputs)
        ahead, first = one.backpropagate(ahead, first, saved_ahead)
        back, second = other.backpropagate(self._turned(back), second, saved_back)
        return ahead + back, (*first, *second)

    def _both_ways(self, params: Arrays) -> list[tuple[Recurrent, Arrays]]:
        half, reverse = len(params) // 2, self.layer.changed(go_backwards=not self.layer.go_backwards)
        return [(self.layer, params[:half]), (reverse, params[half:])]

    def _turned(self, y: Array) -> Array:
        return y[:, ::-1] if self.layer.return_sequences else y

    def _without_padding(self, y: Array, mask: Mask) -> Array:
        return y * mask[..., None] if mask is not None and self.layer.return_sequences else y

    def __post_init__(self) -> None:
        super().__post_init__()
        if not isinstance(self.layer, Recurrent):
            raise TypeError(f"Bidirectional takes a SimpleRNN, GRU or LSTM, not {self.layer!r}")
        if self.layer.go_backwards:
            raise ValueError("Bidirectional runs its layer both ways: drop go_backwards")
        self.check("merge_mode", one_of, MERGE_MODES)
        # One flag decides whether both ways train.
        vars(self).update(trainable=self.trainable and self.layer.trainable)
        vars(self).update(layer=self.layer if self.layer.trainable else self.layer.changed(trainable=True))

    def output_shape(self, input_shape: Shape) -> Shape:
        return merged_shape(MERGE_MODES[self.merge_mode], [self.layer.output_shape(input_shape)] * 2)

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        return self.layer.parameters(input_shape) * 2
