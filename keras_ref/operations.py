"""The operations that people write between Keras layers, such as `x[:, :3]` and `x / 255`, as layers."""

import math
from numbers import Real
from typing import Any

import numpy as np

import ournet
from keras_ref.graph import Node
from keras_ref.parts import Unsupported
from ournet.layers.activations import ACTIVATIONS

ALL = slice(None)


def operation_layers(node: Node) -> list[ournet.Layer]:
    """For an operation on one tensor."""
    operation, args, (x,) = node.operation, node.arguments.args, node.input_tensors
    kind = type(operation).__name__
    if type(operation).__module__.startswith("keras."):
        if kind == "GetItem":
            return _picked(x.shape[1:], args[1])
        if kind in ("Relu", "Sigmoid", "Tanh", "Silu", "Softplus"):
            return list(ACTIVATIONS[kind.lower()])
        if kind == "ReLU" and (operation.negative_slope, operation.max_value, operation.threshold) == (
            0,
            None,
            0,
        ):
            return [ournet.ReLU()]
        numbers = [float(value) for value in args if isinstance(value, Real)]
        if len(numbers) == 1 and (found := _scale_and_offset(kind, numbers[0], args[0] is x)):
            return [ournet.Rescaling(*found)]
    raise Unsupported(f"the operation {kind} is not supported")


def _scale_and_offset(kind: str, number: float, comes_second: bool) -> tuple[float, float] | None:
    if kind in ("Divide", "TrueDivide"):
        return (1 / number, 0) if comes_second and number else None
    if kind == "Subtract":
        return (1, -number) if comes_second else (-1, number)
    return {"Add": (1.0, number), "Multiply": (number, 0.0)}.get(kind)


def _picked(shape: tuple[Any, ...], key: Any) -> list[ournet.Layer]:
    """A single column, as in `x[:, 0]`, keeps an axis of size 1: a network's rows always have one."""
    parts = list(key) if isinstance(key, tuple) else [key]
    if not shape or not all(part is Ellipsis or isinstance(part, slice | int | None) for part in parts):
        raise Unsupported(f"the index {key!r} is not supported")
    missing = [ALL] * (len(shape) + 1 - sum(isinstance(part, slice | int) for part in parts))
    at = parts.index(...) if ... in parts else len(parts)
    whole: list[Any] = [*parts[:at], *missing, *parts[at + 1 :]]
    rows, *within = whole
    if rows != ALL:
        raise Unsupported(f"the index {key!r} picks among a batch's rows, which is not supported")
    if within[:-1] == [ALL] * (len(shape) - 1) and (len(shape) == 1 or isinstance(within[-1], slice)):
        return [ournet.Columns(np.ravel(np.arange(shape[-1])[within[-1]]).tolist())]
    if None in shape:
        raise Unsupported(f"the index {key!r} is not supported on rows of unknown length")
    positions = np.atleast_1d(np.arange(math.prod(shape)).reshape(shape)[tuple(within)])
    return [ournet.Flatten(), ournet.Columns(positions.ravel().tolist()), ournet.Reshape(positions.shape)]
