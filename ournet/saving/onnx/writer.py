"""Collects ONNX nodes and constants."""

from __future__ import annotations

from functools import cached_property
from typing import Any

import numpy as np
from onnx import helper, numpy_helper

from ournet.engines.trace import Node
from ournet.saving.onnx.rows import ROWS
from ournet.support.arrays import Array

Value = str | Array  # the name of a result, or an array that is known already


class Writer:
    def __init__(self, source: str, row_axes: dict[Node, tuple[int, ...]], opset: int, prefix: str) -> None:
        self.source, self.row_axes, self.opset, self.prefix = source, row_axes, opset, prefix
        self.nodes: list[Any] = []
        self.constants: list[Any] = []
        self._names: dict[Any, str] = {}

    def add(self, operator: str, *inputs: Any, name: str | None = None, **attributes: Any) -> str:
        """A list among the inputs is one of whole numbers."""
        output = f"{self.prefix}{name or operator}_{len(self.nodes)}"
        self.nodes.append(
            helper.make_node(operator, list(map(self._name, inputs)), [output], output, **attributes)
        )
        return output

    def cast(self, x: Value, dtype: Any) -> str:
        return self.add("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def transpose(self, x: Value, order: Any) -> Value:
        if list(order) == sorted(order):
            return x
        return self.add("Transpose", x, perm=order) if isinstance(x, str) else x.transpose(order)

    def reshape(self, x: Value, shape: Any) -> Value:
        return (
            self.add("Reshape", x, shape)
            if isinstance(x, str) or isinstance(shape, str)
            else x.reshape(shape)
        )

    def shape(self, node: Node) -> Any:
        """A node's shape, worked out from the input's if it follows the rows."""
        if not (axes := self.row_axes[node]):
            return list(node.shape)
        per_row = [size // ROWS * (axis in axes) for axis, size in enumerate(node.shape)]
        fixed = [size * (axis not in axes) for axis, size in enumerate(node.shape)]
        return self.add("Add", self.add("Mul", self._rows, per_row), fixed)

    @cached_property
    def _rows(self) -> str:
        return self.add("Gather", self.add("Shape", self.source), [0])

    def _name(self, value: Any) -> str:
        if isinstance(value, str):
            return value
        array = np.asarray(value, np.int64 if isinstance(value, list | int) else None)
        key = array.dtype, array.shape, array.tobytes()
        if key not in self._names:
            self._names[key] = f"{self.prefix}constant_{len(self.constants)}"
            self.constants.append(numpy_helper.from_array(array, self._names[key]))
        return self._names[key]
