"""What a layer is. Equation numbers in this package are those of Stepanovsky (2021).

A layer holds only settings, and its methods are pure: they change none of their arguments.
Arrays carry the batch's rows on their first axis; an `input_shape` is that of one row.
"""

from copy import copy
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

from ournet.checks.settings import Settings, flag, optional_text
from ournet.initializers import Initializer
from ournet.regularizers import Regularizer
from ournet.support.arrays import Array, Arrays, Shape
from ournet.support.randomness import inner_stream, uniform

Mask = Array | None  # (rows, steps), false where a sequence is only padding


class Parameter(NamedTuple):
    """Declares one of a layer's arrays. The network creates and keeps it."""

    shape: Shape
    initializer: Initializer = "zeros"
    regularizer: Regularizer | None = None


class Mode(NamedTuple):
    """What a forward pass may depend on, beside its input and parameters."""

    training: bool
    state: Arrays = ()
    key: float = 0
    layer: int = -1  # which stream of random numbers; the network as a whole has −1
    mask: Mask = None

    def uniform(self, like: Array) -> Array:
        """Random numbers in [0, 1), shaped like `like`: one draw for this layer and step."""
        return uniform(like, self.key, self.layer)

    def inside(self, index: int, mask: Mask) -> "Mode":
        """The mode for one of a block's layers, with its own state and random numbers."""
        state: Any = self.state[index] if self.state else ()
        return Mode(self.training, state, self.key, inner_stream(self.layer, index), mask)


class Layer(Settings):
    name: str | None = None
    trainable: bool = True

    def __init__(self, *, name: str | None = None, trainable: bool = True) -> None:
        if (name, trainable) != (None, True):
            vars(self).update(name=optional_text("name", name), trainable=flag("trainable", trainable))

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
        """Eq. 9: from δ = ∂L/∂output to ∂L/∂input."""
        if type(self).backpropagate is Layer.backpropagate:
            raise NotImplementedError(f"{type(self).__name__} needs a backward method")
        return self.backpropagate(delta, params, saved)[0]

    def gradients(self, delta: Array, params: Arrays, saved: Any) -> Arrays:
        """Eq. 10: from δ = ∂L/∂output to ∂L/∂parameter, for each parameter."""
        if type(self).backpropagate is Layer.backpropagate:
            return ()
        return self.backpropagate(delta, params, saved)[1]

    def backpropagate(self, delta: Array, params: Arrays, saved: Any) -> tuple[Array, Arrays]:
        """Both of those. A layer in which they share work may write this method in their place."""
        return self.backward(delta, params, saved), self.gradients(delta, params, saved) if params else ()

    def next_state(self, state: Arrays, saved: Any) -> Arrays:
        return state

    def next_mask(self, mask: Mask, saved: Any) -> Mask:
        """The output's mask, given the input's. It is dropped anyway if the output has other steps."""
        return mask

    def expand(self) -> tuple["Layer", ...]:
        """The layers that this one is short for."""
        return (self,)

    def changed(self, **settings: Any) -> Self:
        """A copy with other settings, which are not checked."""
        layer = copy(self)
        vars(layer).update(settings)
        return layer


@dataclass(frozen=True, kw_only=True)
class Named(Layer):
    """Gives a frozen dataclass the keywords `name` and `trainable`."""

    name: str | None = field(default=None, repr=False)
    trainable: bool = field(default=True, repr=False)

    def __post_init__(self) -> None:
        self.check("name", optional_text)
        self.check("trainable", flag)


class Activation(Layer):
    """A layer with no parameters: a function, and the chain rule through it."""

    inline = False  # true if it was written as the `activation=` of the layer before it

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


class DropsMask(Layer):
    """A layer that mixes or moves steps. As in Keras, no mask goes through it."""

    def next_mask(self, mask: Mask, saved: Any) -> Mask:
        return None
