"""From images to flat rows."""

import math
from dataclasses import dataclass

from ournet.arrays import Array, Shape
from ournet.layers.base import Activation


@dataclass(frozen=True)
class Flatten(Activation):
    """Lays each row's values out in one line: by height, then width, then channel."""

    def output_shape(self, input_shape: Shape) -> Shape:
        return (math.prod(input_shape),)

    def function(self, x: Array) -> Array:
        return x.reshape(len(x), -1)

    def chain(self, delta: Array, x: Array, y: Array) -> Array:
        return delta.reshape(x.shape)
