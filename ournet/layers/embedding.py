"""The ways into a sequence model: vectors for tokens, vectors for positions, and masks for padding."""

import math
from dataclasses import dataclass, field

import numpy as np

from ournet.checks.settings import flag, number, one_of, whole_number
from ournet.initializers import INITIALIZERS
from ournet.layers.base import Mask, Mode, Named, Parameter
from ournet.layers.windows import require_axes
from ournet.regularizers import Regularizer, optional_regularizer
from ournet.support.arrays import Array, Arrays, Shape


@dataclass(frozen=True)
class Embedding(Named):
    """Token i becomes row i of a table. With `mask_zero`, token 0 is padding.

    It is a dense layer on one-hot rows, without the product: a row of the table collects the deltas of its
    tokens.
    """

    input_dim: int
    output_dim: int
    embeddings_initializer: str = "uniform"
    embeddings_regularizer: Regularizer | None = None
    mask_zero: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("input_dim", whole_number)
        self.check("output_dim", whole_number)
        self.check("embeddings_initializer", one_of, INITIALIZERS)
        self.check("embeddings_regularizer", optional_regularizer)
        self.check("mask_zero", flag)

    def output_shape(self, input_shape: Shape) -> Shape:
        return (*input_shape, self.output_dim)

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        shape = self.input_dim, self.output_dim
        return (Parameter(shape, self.embeddings_initializer, self.embeddings_regularizer),)

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Array]:
        return params[0][x.astype(np.int64)], x

    def backward(self, delta: Array, params: Arrays, saved: Array) -> Array:
        return np.zeros_like(saved)  # a token cannot change a little

    def gradients(self, delta: Array, params: Arrays, saved: Array) -> Arrays:
        table = np.zeros_like(params[0])
        np.add.at(table, saved.astype(np.int64), delta)
        return (table,)

    def next_mask(self, mask: Mask, saved: Array) -> Mask:
        return saved != 0 if self.mask_zero else None


@dataclass(frozen=True)
class PositionEmbedding(Named):
    """Adds a learned vector for each step, without which attention could not tell the steps' order."""

    initializer: str = field(default="uniform", kw_only=True)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("initializer", one_of, INITIALIZERS)

    def parameters(self, input_shape: Shape) -> tuple[Parameter, ...]:
        require_axes(input_shape, 1)
        return (Parameter(input_shape, self.initializer),)

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, None]:
        return x + params[0], None

    def backward(self, delta: Array, params: Arrays, saved: None) -> Array:
        return delta

    def gradients(self, delta: Array, params: Arrays, saved: None) -> Arrays:
        return (delta.sum(axis=0),)


@dataclass(frozen=True)
class Masking(Named):
    """A step whose features all equal `mask_value` is padding, and becomes zeros."""

    mask_value: float = 0.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("mask_value", number, -math.inf)

    def output_shape(self, input_shape: Shape) -> Shape:
        require_axes(input_shape, 1)
        return input_shape

    def forward(self, x: Array, params: Arrays, mode: Mode) -> tuple[Array, Array]:
        mask: Array = (x != self.mask_value).any(axis=-1)
        return x * mask[..., None], mask

    def backward(self, delta: Array, params: Arrays, saved: Array) -> Array:
        return delta * saved[..., None]

    def next_mask(self, mask: Mask, saved: Array) -> Mask:
        return saved
