"""The settings that Dense and Conv2D share."""

from dataclasses import dataclass, replace

from ournet.arrays import Shape
from ournet.checks import flag, one_of
from ournet.initializers import INITIALIZERS
from ournet.layers.activations import ACTIVATIONS
from ournet.layers.base import Layer, Parameter
from ournet.regularizers import Regularizer, optional_regularizer


class WithActivation(Layer):
    """`Dense(64, activation="relu")` is short for two layers."""

    activation: str | None

    def expand(self) -> tuple[Layer, ...]:
        if self.activation is None:
            return (self,)
        return (replace(self, activation=None), *ACTIVATIONS[self.activation])  # type: ignore[type-var]


@dataclass(frozen=True, kw_only=True)
class Affine(WithActivation):
    """A layer with a kernel, and a bias for each output."""

    use_bias: bool = True
    kernel_initializer: str = "glorot_uniform"
    bias_initializer: str = "zeros"
    kernel_regularizer: Regularizer | None = None
    bias_regularizer: Regularizer | None = None

    def __post_init__(self) -> None:
        if self.activation is not None:
            self.check("activation", one_of, ACTIVATIONS)
        self.check("use_bias", flag)
        self.check("kernel_initializer", one_of, INITIALIZERS)
        self.check("bias_initializer", one_of, INITIALIZERS)
        self.check("kernel_regularizer", optional_regularizer)
        self.check("bias_regularizer", optional_regularizer)

    def kernel_and_bias(self, kernel_shape: Shape) -> tuple[Parameter, ...]:
        kernel = Parameter(kernel_shape, self.kernel_initializer, self.kernel_regularizer)
        bias = Parameter(kernel_shape[-1:], self.bias_initializer, self.bias_regularizer)
        return (kernel, bias) if self.use_bias else (kernel,)
