"""The settings that layers with a kernel share."""

from dataclasses import dataclass

from ournet.checks.settings import flag, one_of
from ournet.initializers import INITIALIZERS
from ournet.layers.activations import ACTIVATIONS
from ournet.layers.base import Layer, Named, Parameter
from ournet.regularizers import Regularizer, optional_regularizer
from ournet.support.arrays import Shape


@dataclass(frozen=True, kw_only=True)
class WithKernel(Named):
    """A layer with a kernel, and a bias for each output."""

    use_bias: bool = True
    kernel_initializer: str = "glorot_uniform"
    bias_initializer: str = "zeros"
    kernel_regularizer: Regularizer | None = None
    bias_regularizer: Regularizer | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("use_bias", flag)
        self.check("kernel_initializer", one_of, INITIALIZERS)
        self.check("bias_initializer", one_of, INITIALIZERS)
        self.check("kernel_regularizer", optional_regularizer)
        self.check("bias_regularizer", optional_regularizer)

    def kernel_and_bias(self, kernel_shape: Shape, bias_shape: Shape) -> tuple[Parameter, ...]:
        kernel = Parameter(kernel_shape, self.kernel_initializer, self.kernel_regularizer)
        bias = Parameter(bias_shape, self.bias_initializer, self.bias_regularizer)
        return (kernel, bias) if self.use_bias else (kernel,)


class Affine(WithKernel):
    """`Dense(64, activation="relu")` is short for two layers."""

    activation: str | None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.activation is not None:
            self.check("activation", one_of, ACTIVATIONS)

    def expand(self) -> tuple[Layer, ...]:
        if self.activation is None:
            return (self,)
        name = self.name and activation_name(self.name)
        following = (layer.changed(name=name, inline=True) for layer in ACTIVATIONS[self.activation])
        return (self.changed(activation=None), *following)


def activation_name(name: str) -> str:
    """What the `activation=` of a named layer is called, once it is a layer of its own."""
    return f"{name}.activation"
