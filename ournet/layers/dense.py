"""The fully connected layer, which the report calls linear."""

from dataclasses import dataclass

from ournet.arrays import Array, Arrays, Shape
from ournet.checks import whole_number
from ournet.layers.affine import Affine
from ournet.layers.base import Mode, Parameter


def dense_forward(x: Array, params: Arrays) -> Array:
    """Eq. 12: y = xW + b, for x (rows, inputs), W (inputs, units) and b (units,)."""
    kernel, *bias = params
    return x @ kernel + bias[0] if bias else x @ kernel


def dense_backward(delta: Array, kernel: Array) -> Array:
    """Eq. 13: input j reaches output i through W[j, i], so ∂L/∂x = δWᵀ."""
    return delta @ kernel.T


def dense_gradients(delta: Array, x: Array, use_bias: bool) -> Arrays:
    """Eq. 14: ∂L/∂W = xᵀδ and ∂L/∂b = δ, each summed over the rows."""
    return (x.T @ delta, delta.sum(axis=0)) if use_bias else (x.T @ delta,)


@dataclass(frozen=True)
class Dense(Affine):
    """Every input feeds every one of `units` outputs."""

    units: int
    activation: str | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("units", whole_number)

    def output_shape(self, input_shape: Shape) -> Shape:
        if len(input_shape) != 1:
            raise ValueError(f"it takes flat rows, not rows of shape {input_shape}: put Flatten() before it")
        return (self.units,)

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        return self.kernel_and_bias((*input_shape, self.units))

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Array]:
        return dense_forward(x, params), x

    def backward(self, delta: Array, params: Arrays, saved: Array) -> Array:
        return dense_backward(delta, params[0])

    def gradients(self, delta: Array, params: Arrays, saved: Array) -> Arrays:
        return dense_gradients(delta, saved, self.use_bias)
