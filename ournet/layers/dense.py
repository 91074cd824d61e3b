"""The fully connected layer, which the report calls linear."""

from dataclasses import dataclass

from ournet.checks.settings import whole_number
from ournet.layers.affine import Affine
from ournet.layers.base import Mode, Parameter
from ournet.special import sum_rows
from ournet.support.arrays import Array, Arrays, Shape


def dense_forward(x: Array, params: Arrays) -> Array:
    """Eq. 12: y = xW + b, for x (rows, inputs), W (inputs, units) and b (units,)."""
    y = times(x, params[0])
    return y + params[1] if len(params) > 1 else y


def dense_backward(delta: Array, kernel: Array) -> Array:
    """Eq. 13: input j reaches output i through W[j, i], so ∂L/∂x = δWᵀ."""
    return times(delta, kernel.T)


def dense_gradients(delta: Array, x: Array, use_bias: bool) -> Arrays:
    """Eq. 14: ∂L/∂W = xᵀδ and ∂L/∂b = δ, each summed over the rows."""
    kernel = as_rows(x).T @ as_rows(delta)
    return (kernel, sum_rows(delta)) if use_bias else (kernel,)


def as_rows(x: Array) -> Array:
    """Each step of a sequence, or pixel of an image, counts as one more row."""
    return x if x.ndim == 2 else x.reshape(-1, x.shape[-1])


def times(x: Array, matrix: Array) -> Array:
    """x @ matrix, as one large product where NumPy would take a small one for each row."""
    return x @ matrix if x.ndim == 2 else (as_rows(x) @ matrix).reshape(*x.shape[:-1], -1)


@dataclass(frozen=True)
class Dense(Affine):
    """Every input along the last axis feeds every one of `units` outputs."""

    units: int
    activation: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("units", whole_number)

    def output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape[:-1], self.units)

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        return self.kernel_and_bias((input_shape[-1], self.units), (self.units,))

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Array]:
        return dense_forward(x, params), x

    def backward(self, delta: Array, params: Arrays, saved: Array) -> Array:
        return dense_backward(delta, params[0])

    def gradients(self, delta: Array, params: Arrays, saved: Array) -> Arrays:
        return dense_gradients(delta, saved, self.use_bias)
