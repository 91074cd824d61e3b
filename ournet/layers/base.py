"""What a layer is. Equation numbers in this package are those of Stepanovsky (2021).

A layer holds only settings, and its methods are pure: they change none of their arguments.
Arrays carry the batch's rows on their first axis; an `input_shape` is that of one row.
"""

from typing import Any, NamedTuple

from ournet.arrays import Array, Arrays, Shape
from ournet.checks import Settings
from ournet.randomness import uniform
from ournet.regularizers import Regularizer


class Parameter(NamedTuple):
    """Declares one of a layer's arrays. The network creates and keeps it."""

    shape: Shape
    initializer: str = "zeros"
    regularizer: Regularizer | None = None


class Mode(NamedTuple):
    """What a forward pass may depend on, beside its input and parameters."""

    training: bool
    state: Arrays = ()
    key: float = 0
    layer: int = 0

    def uniform(self, like: Array) -> Array:
        """Random numbers in [0, 1), shaped like `like`: one draw for this layer and step."""
        return uniform(like, self.key, self.layer)


class Layer(Settings):
    def output_shape(self, input_shape: Shape) -> Shape:
        return input_shape

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        """The arrays that the optimizer trains."""
        return ()

    def state(self, input_shape: Shape) -> tuple[Parameter, ...]:
        """The arrays that `next_state` updates instead."""
        return ()

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Any]:
        """Eq. 2: the output, and whatever the other methods will need as `saved`."""
        raise NotImplementedError

    def backward(self, delta: Array, params: Arrays, saved: Any) -> Array:
        """Eq. 9: from ∂L/∂output to ∂L/∂input."""
        raise NotImplementedError

    def gradients(self, delta: Array, params: Arrays, saved: Any) -> Arrays:
        """Eq. 10: from ∂L/∂output to ∂L/∂parameter, for each parameter."""
        return ()

    def next_state(self, state: Arrays, saved: Any) -> Arrays:
        return state

    def expand(self) -> tuple["Layer", ...]:
        """The layers that this one is short for."""
        return (self,)


class Activation(Layer):
    """A layer with no parameters: a function, and the chain rule through it."""

    def function(self, x: Array) -> Array:
        raise NotImplementedError

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        """∂L/∂x, given delta = ∂L/∂y and y = function(x)."""
        raise NotImplementedError

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Any]:
        y = self.function(x)
        return y, (x, y)

    def backward(self, delta: Array, params: Arrays, saved: Any) -> Array:
        return self.chain(delta, *saved)
